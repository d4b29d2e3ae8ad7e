"""ESPnet's epoch for the usual settings, without its bookkeeping.

At one utterance an update, its timers, reports and gradient norm take as long as a small network's
forward pass. The weights come out the same.
"""

import logging
import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from espnet2.schedulers.abs_scheduler import AbsBatchStepScheduler
from espnet2.torch_utils.device_funcs import to_device
from torch import Tensor

type _Batch = tuple[list[str], dict[str, Tensor]]

# What the gradient goes through in ESPnet's own epoch, and the values that ask for nothing.
PLAIN_UPDATE: dict[str, object] = {
    "accum_grad": 1,
    "grad_clip": math.inf,
    "grad_noise": False,
    "use_amp": False,
}
_EXTRAS = "no_forward_run", "use_wandb", "create_graph_in_tensorboard"
_AHEAD_BYTES = 2**22


def is_plain(*, options: Any, schedulers: Any, distributed_option: Any, **_: Any) -> bool:
    return (
        all(getattr(options, key) == value for key, value in PLAIN_UPDATE.items())
        and not any(getattr(options, key) for key in _EXTRAS)
        and not any(isinstance(each, AbsBatchStepScheduler) for each in schedulers)
        and not (distributed_option.distributed or options.ngpu > 1)
    )


def train_plain_epoch(
    *,
    model: torch.nn.Module,
    iterator: Iterable[_Batch],
    optimizers: list[torch.optim.Optimizer],
    reporter: Any,
    options: Any,
    **_: Any,
) -> None:
    (optimizer,) = optimizers
    model.train()
    total, count = 0.0, 0
    for update, (names, batch) in enumerate(_read_ahead(iterator), 1):
        loss = model(**(to_device(batch, "cuda") if options.ngpu else batch), utt_id=names)[0]
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        total, count = total + loss.item() * len(names), count + len(names)
        if update % (options.log_interval or 100) == 0:
            logging.info(
                "%depoch: %d updates, loss=%.5f", reporter.get_epoch(), update, total / count
            )
    reporter.register({"loss": total / count, "optim0_lr0": optimizer.param_groups[0]["lr"]})
    reporter.next()


def _read_ahead(batches: Iterable[_Batch]) -> Iterator[_Batch]:
    """Loading several in a row is twice as fast, since an update empties the caches."""
    ahead, size = [], 0
    for batch in batches:
        ahead.append(batch)
        size += sum(each.nbytes for each in batch[1].values())
        if size >= _AHEAD_BYTES:
            yield from ahead
            ahead, size = [], 0
    yield from ahead

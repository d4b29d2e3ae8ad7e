"""ESPnet's epoch for the usual settings, without its bookkeeping.

At one utterance an update, its timers, reports and gradient norm take as long as a small network's
forward pass. The weights come out the same.
"""

import logging
import math
from collections.abc import Iterable
from typing import Any

import torch
from espnet2.schedulers.abs_scheduler import AbsBatchStepScheduler
from espnet2.torch_utils.device_funcs import to_device

from p2a_plugin.task.batches import Batch

# What the gradient goes through in ESPnet's own epoch, and the values that ask for nothing.
PLAIN_UPDATE: dict[str, object] = {
    "accum_grad": 1,
    "grad_clip": math.inf,
    "grad_noise": False,
    "use_amp": False,
}
_EXTRAS = "no_forward_run", "use_wandb", "create_graph_in_tensorboard"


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
    iterator: Iterable[Batch],
    optimizers: list[torch.optim.Optimizer],
    reporter: Any,
    options: Any,
    **_: Any,
) -> None:
    (optimizer,) = optimizers
    model.train()
    total, count = 0.0, 0
    for update, (names, batch) in enumerate(iterator, 1):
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

"""Several seeds of one config in one process, each as ESPnet's trainer would train it alone.

Each has its own start, data order, learning rate, best epoch and early stop.
"""

import argparse
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from espnet2.schedulers.abs_scheduler import AbsBatchStepScheduler, AbsValEpochStepScheduler
from espnet2.tasks.abs_task import scheduler_classes
from espnet2.torch_utils.set_all_random_seed import set_all_random_seed
from espnet2.train.distributed_utils import DistributedOption
from torch import Tensor

from p2a_plugin.core.errors import UserError
from p2a_plugin.models.losses import LOSSES, rmse
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.stacked import Table, share, stack, unstack
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.task.espnet_model import ESPnetSequenceModel
from p2a_plugin.task.p2a import P2ATask
from p2a_plugin.task.tmdn.trainer import PLAIN_SETTINGS

type _History = list[dict[str, float]]

_ALSO_PLAIN: dict[str, object] = {"max_minutes": None, "init_param": []}


@dataclass
class _Member:
    seed: int
    network: Any
    # It holds this seed's learning rate for the scheduler, and updates nothing.
    optimizer: torch.optim.Optimizer
    scheduler: Any
    history: _History = field(default_factory=list)
    active: bool = True

    @property
    def rate(self) -> float:
        return self.optimizer.param_groups[0]["lr"] * self.active

    @property
    def epochs_since_best(self) -> int:
        losses = [each["valid_loss"] for each in self.history]
        return len(losses) - 1 - losses.index(min(losses))


class SideBySide:
    @staticmethod
    def suits(args: argparse.Namespace) -> bool:
        by_batch = args.scheduler and issubclass(
            scheduler_classes[args.scheduler], AbsBatchStepScheduler
        )
        criteria = [*map(list, args.best_model_criterion), list(args.early_stopping_criterion)]
        return (
            all(getattr(args, key) == n for key, n in (PLAIN_SETTINGS | _ALSO_PLAIN).items())
            and criteria == [["valid", "loss", "min"]] * 2
            and args.model != "tmdn"
            and len(args.inputs) == 1
            and args.optim in ("adam", "adamw")
            and not by_batch
        )

    def __init__(self, args: argparse.Namespace, seeds: Sequence[int]) -> None:
        self.args, self.device = args, "cuda" if args.ngpu else "cpu"
        self.members = [self._member(seed) for seed in seeds]
        self.spec = ModelSpec.from_config(vars(args), "the study")
        self.model = ESPnetSequenceModel(
            stack([each.network for each in self.members]).requires_grad_(),
            self.spec.normaliser,
            LOSSES[args.loss],
            args.average_updates,
        ).to(self.device)
        (self.optimizer,) = P2ATask.build_optimizers(args, self.model)
        self.learnt = [each for each in self.model.parameters() if each.requires_grad]
        self.batches = P2ATask.build_iter_factory(args, DistributedOption(), "train")
        self.numbers, self.training = self._load(self.batches)
        _, self.validation = self._load(
            P2ATask.build_iter_factory(args, DistributedOption(), "valid")
        )

    def train(self) -> Iterator[tuple[int, tuple[TrainedModel, _History] | UserError]]:
        """Each seed's number and outcome, as soon as it stops."""
        for epoch in range(1, self.args.max_epoch + 1):
            start, running = time.perf_counter(), sum(each.active for each in self.members)
            figures = torch.stack([self._train_epoch(epoch), *self._validate()], 1).tolist()
            seconds = (time.perf_counter() - start) / running
            for number, (member, own) in enumerate(zip(self.members, figures, strict=True)):
                if not member.active:
                    continue
                record = dict(zip(("train_loss", "valid_loss", "valid_rmse_mm"), own, strict=True))
                if not math.isfinite(sum(own)):
                    member.active = False
                    yield number, UserError(f"The loss became {sum(own)} in epoch {epoch}.")
                    continue
                member.history.append(
                    record | {"epoch": epoch, "seconds": seconds, "rate": member.rate}
                )
                self._end_epoch(number, member)
                if not member.active or epoch == self.args.max_epoch:
                    yield number, (TrainedModel(self.spec, member.network), member.history)
            if not any(each.active for each in self.members):
                return

    def _member(self, seed: int) -> _Member:
        set_all_random_seed(seed)
        args, network = self.args, P2ATask.build_model(self.args).network
        (optimizer,) = P2ATask.build_optimizers(args, torch.nn.Linear(1, 1))
        optimizer.step()  # or a scheduler warns that it came first
        scheduler = args.scheduler and scheduler_classes[args.scheduler](
            optimizer, **args.scheduler_conf
        )
        return _Member(seed, network, optimizer, scheduler)

    def _load(self, factory: Any) -> tuple[dict[str, int], Table]:
        names = [name for batch in factory.build_iter(1, False).batch_sampler for name in batch]
        loaded = (factory.dataset[name][1] for name in names)
        examples = [(torch.from_numpy(n["inputs"]), torch.from_numpy(n["ema"])) for n in loaded]
        numbers = {name: number for number, name in enumerate(names)}
        return numbers, Table.of(examples, self.spec.stride, self.device)

    def _order(self, seed: int, epoch: int) -> list[int]:
        self.batches.seed = seed
        return [self.numbers[name] for (name,) in self.batches.build_iter(epoch).batch_sampler]

    def _train_epoch(self, epoch: int) -> Tensor:
        """[seeds] mean losses."""
        self.model.train()
        count, full_rate = len(self.members), self.optimizer.param_groups[0]["lr"]
        shares = torch.tensor([[each.rate / full_rate] for each in self.members])
        slowed, shares = bool((shares != 1).any()), shares.to(self.device)
        orders = [self._order(each.seed, epoch) for each in self.members]
        total = torch.zeros(count, device=self.device)
        for numbers in zip(*orders, strict=True):
            losses = self.model.loss(
                *self.training.run(self.model.active(), numbers), self.model.mm
            )
            self.optimizer.zero_grad()
            losses.sum().backward()
            # Adam's step is proportional to its rate, so a slower seed takes a part of it.
            before = [share(each, count).clone() for each in self.learnt] if slowed else []
            self.optimizer.step()
            for old, new in zip(before, self.learnt, strict=False):
                share(new, count).lerp_(old, 1 - shares)
            total += losses.detach()
        return total / len(orders[0])

    @torch.no_grad()
    def _validate(self) -> Tensor:
        """[2, seeds]: the mean loss and RMSE."""
        self.model.eval()
        figures = []
        for number in range(len(self.validation.steps)):
            compared = self.validation.run(self.model.network, [number] * len(self.members))
            figures.append(
                torch.stack([each(*compared, self.model.mm) for each in (self.model.loss, rmse)])
            )
        return torch.stack(figures).mean(0)

    def _end_epoch(self, number: int, member: _Member) -> None:
        if isinstance(member.scheduler, AbsValEpochStepScheduler):
            member.scheduler.step(member.history[-1]["valid_loss"])
        elif member.scheduler:
            member.scheduler.step()
        if member.epochs_since_best == 0:
            unstack(self.model.network, number, len(self.members), member.network)
        member.active = self.args.patience is None or member.epochs_since_best <= self.args.patience

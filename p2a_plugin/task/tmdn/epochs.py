"""One epoch for a stack of networks: of minibatches, or of scaled conjugate gradients."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

import torch
from torch import Tensor

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.progress import progress
from p2a_plugin.models.tmdn.frames import Examples
from p2a_plugin.models.tmdn.mdn import Stack
from p2a_plugin.task.average import update_average
from p2a_plugin.task.tmdn.espnet_model import ESPnetTMDNModel
from p2a_plugin.task.tmdn.scg import SCG

# An epoch is only the span between checkpoints here.
_SCG_UPDATES_AN_EPOCH = 10


@dataclass(frozen=True)
class Minibatches:
    """A pass over the training frames in a new order, then one validation."""

    model: ESPnetTMDNModel
    optimizer: torch.optim.Optimizer
    train: Examples
    valid: Examples
    patience: int | None
    batch_frames: int
    average_updates: int

    def active(self) -> list[int]:
        return self.model.active(self.patience)

    def run_epoch(self, title: str) -> dict[str, float]:
        model, rows = self.model, self.active()
        working, gradient = model.working, model.working.blank()
        model.hidden.grad, model.output.grad = gradient.tensors
        # Stopped networks go on too, unseen: to leave rows out would cost more in copies.
        everyone, updates = range(len(working.mixtures)), int(model.updates)
        total = model.train_losses.new_zeros(len(everyone), dtype=torch.float64)
        order = torch.randperm(len(self.train.frames)).to(total.device)
        for numbers in progress(order.split(self.batch_frames), title):
            total += len(numbers) * model.losses(working, everyone, self.train, numbers, gradient)
            self.optimizer.step()
            updates += 1
            update_average(model.average.tensors, working.tensors, updates, self.average_updates)
        if not total[rows].isfinite().all():
            raise UserError(f"The loss was not finite in {title}. Lower optim_conf's lr.")
        model.updates.fill_(updates)
        model.train_losses[rows] = (total[rows] / len(order)).to(model.train_losses.dtype)
        model.keep_best(model.average, rows, self.valid)
        return {"optim0_lr0": self.optimizer.param_groups[0]["lr"]}


@dataclass(frozen=True)
class Update:
    subset: int
    subsets: int
    first_on_subset: bool
    in_last_stage: bool


def plan(schedule: Sequence[Sequence[int]]) -> list[Update]:
    """List every update of a schedule of (subsets, updates on each) stages."""
    return [
        Update(subset, subsets, repeat == 0, stage == len(schedule))
        for stage, (subsets, repeats) in enumerate(schedule, 1)
        for subset in range(subsets)
        for repeat in range(repeats)
    ]


@dataclass(frozen=True)
class ConjugateGradients:
    """Updates on ever larger subsets of the training frames, each followed by a validation."""

    model: ESPnetTMDNModel
    optimizer: SCG
    train: Examples
    valid: Examples
    patience: int | None
    updates: Sequence[Update]
    # The training frames in the order that the subsets are cut from.
    order: Tensor

    def active(self) -> list[int]:
        return self.model.active(self.patience) if self._remaining() else []

    def run_epoch(self, title: str) -> dict[str, float]:
        start, work = perf_counter(), 0.0
        for update in progress(self._remaining()[:_SCG_UPDATES_AN_EPOCH], title):
            if rows := self.active():
                self._update(update, rows)
                work += len(rows) * self._cost(update)
        least, most = (left * (perf_counter() - start) / work for left in self._work_left())
        return {"updates": int(self.model.updates), "least_left": least, "most_left": most}

    def _update(self, update: Update, rows: list[int]) -> None:
        model = self.model
        numbers = self.order[update.subset :: update.subsets].sort().values

        def objective(weights: list[Tensor], rows: list[int]) -> tuple[Tensor, Sequence[Tensor]]:
            stack = Stack(weights[0], weights[1], [model.network.mixtures_of[row] for row in rows])
            gradient = stack.blank()
            return model.losses(stack, rows, self.train, numbers, gradient), gradient.tensors

        if update.first_on_subset:
            self.optimizer.restart(objective, rows)
        self.optimizer.update(objective, rows)
        model.updates += 1
        model.train_losses[rows] = self.optimizer.losses[rows].to(model.train_losses.dtype)
        model.keep_best(model.working, rows, self.valid)
        if not update.in_last_stage:
            model.idle_checks.zero_()

    def _remaining(self) -> Sequence[Update]:
        return self.updates[int(self.model.updates) :]

    def _cost(self, update: Update) -> float:
        """Return one network's work in passes over a frame: two a gradient, one a validation."""
        gradients = 3 if update.first_on_subset else 2
        return 2 * gradients * len(self.order) / update.subsets + len(self.valid.frames)

    def _work_left(self) -> tuple[float, float]:
        """Return the work left if no network improves again, and if none stops early."""
        costs = [self._cost(update) for update in self._remaining()]
        before_last = sum(not update.in_last_stage for update in self._remaining())
        idle = self.model.idle_checks[self.active()].tolist()
        spans = (before_last + (self.patience or len(costs)) - checks for checks in idle)
        return sum(sum(costs[:span]) for span in spans), len(idle) * sum(costs)

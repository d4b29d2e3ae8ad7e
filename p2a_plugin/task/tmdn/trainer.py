"""Training a TMDN's networks within ESPnet's loop of epochs and checkpoints."""

import argparse
from dataclasses import dataclass
from typing import Any

import torch
from espnet2.iterators.abs_iter_factory import AbsIterFactory
from espnet2.schedulers.abs_scheduler import AbsEpochStepScheduler, AbsValEpochStepScheduler

from p2a_plugin.core.errors import UserError
from p2a_plugin.models.tmdn.frames import Examples, Frames
from p2a_plugin.task.espnet_model import end_to_end
from p2a_plugin.task.plain_epoch import PLAIN_UPDATE
from p2a_plugin.task.tmdn.choices import choose
from p2a_plugin.task.tmdn.epochs import ConjugateGradients, Minibatches, plan
from p2a_plugin.task.tmdn.espnet_model import ESPnetStackModel
from p2a_plugin.task.tmdn.scg import SCG
from p2a_plugin.task.trainer import Options, P2ATrainer, TrainingEnded

type _Method = ConjugateGradients | Minibatches

# What ESPnet's own epoch would act on, and the values that ask for nothing.
PLAIN_SETTINGS: dict[str, object] = PLAIN_UPDATE | {
    "batch_size": 1,
    "num_iters_per_epoch": None,
    "iterator_type": "sequence",
    "keep_nbest_models": 1,
    "freeze_param": [],
    "exclude_weight_decay": False,
}


@dataclass
class _Given(AbsIterFactory):
    """Hands every epoch the same object, where ESPnet expects its batches."""

    method: _Method

    def build_iter(self, epoch: int, shuffle: bool | None = None) -> _Method:
        return self.method


class StackTrainer(P2ATrainer):
    @classmethod
    def check_settings(cls, args: argparse.Namespace, scheduler: object) -> None:
        """Raise ValueError for settings that would be ignored, or would tie the networks."""
        for key, value in (PLAIN_SETTINGS | {"loss": "squared"}).items():
            if getattr(args, key) != value:
                raise ValueError(f"{key} does not apply to a TMDN")
        if args.ngpu > 1 or (args.dist_world_size or 1) > 1:
            raise ValueError("a TMDN trains on one machine and one GPU at most")
        for key in "batch_frames", "patience":
            if (value := getattr(args, key)) is None and key == "patience":
                continue
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{key} must be a whole number above 0, not {value!r}")
        by_epoch = isinstance(scheduler, AbsEpochStepScheduler) and args.optim != "scg"
        if scheduler and (not by_epoch or isinstance(scheduler, AbsValEpochStepScheduler)):
            raise ValueError("a TMDN takes only a scheduler that counts epochs, and none with scg")
        if not _is_schedule(args.subset_schedule):
            raise ValueError("subset_schedule must list [subsets, updates on each] pairs")

    @classmethod
    def run(cls, *, trainer_options: Options, **arguments: Any) -> None:
        model: ESPnetStackModel = arguments["model"]
        train, valid = (_load(model, arguments[f"{n}_iter_factory"]) for n in ("train", "valid"))
        model.network.fit_scales(train.frames, train.positions)
        model.start()
        method = _method(model, arguments["optimizers"][0], train, valid, trainer_options)
        arguments |= dict.fromkeys(("train_iter_factory", "valid_iter_factory"), _Given(method))
        # Each network has its own patience, and ESPnet's would stop them all at once.
        trainer_options.patience = None
        super().run(trainer_options=trainer_options, **arguments)

    @classmethod
    def train_one_epoch(cls, *, iterator: Any, reporter: Any, **arguments: Any) -> bool:
        method: _Method = iterator
        if not method.active():
            raise TrainingEnded
        cls.keep_to_budget(arguments["options"], reporter.get_epoch())
        facts = method.run_epoch(f"epoch {reporter.get_epoch()}")
        loss = method.model.train_losses.mean()
        reporter.register({"loss": loss, "active": len(method.active())} | facts)
        reporter.next()
        return False

    @classmethod
    def validate_one_epoch(cls, *, iterator: Any, reporter: Any, **_: Any) -> None:
        """The networks have been validated one by one. This sums up their best points."""
        model: ESPnetStackModel = iterator.model
        if not (loss := model.best_losses.mean()).isfinite():
            raise UserError(f"The validation loss is {loss.item()}. Check the validation set.")
        errors = model.normaliser.distance_in_mm(choose(model.network, iterator.valid))
        reporter.register({"loss": loss, "rmse_mm": float(errors.mean())})
        reporter.next()


def _is_schedule(schedule: object) -> bool:
    def is_stage(stage: object) -> bool:
        match stage:
            case [int(subsets), int(updates)]:
                return subsets > 0 and updates > 0 and subsets * updates <= 10**6
        return False

    return isinstance(schedule, list) and bool(schedule) and all(map(is_stage, schedule))


def _load(model: ESPnetStackModel, factory: AbsIterFactory) -> Examples:
    """A whole set, on the model's device."""
    # Read twice, so that the features are never held twice.
    positions, lengths = [], []
    for _, batch in factory.build_iter(1, shuffle=False):
        lengths += batch["ema_lengths"].tolist()
        positions.append(end_to_end(batch["ema"], batch["ema_lengths"].tolist()))
    features = batch["inputs"].new_empty(sum(lengths), batch["inputs"].shape[2])
    parts = features.split([len(each) for each in positions])
    for part, (_, batch) in zip(parts, factory.build_iter(1, shuffle=False), strict=True):
        part.copy_(end_to_end(batch["inputs"], batch["ema_lengths"].tolist()))
    network, device = model.network, model.hidden.device
    frames = Frames(features.to(device), lengths, network.context)
    return Examples(frames, torch.cat(positions).to(device), network.scales)


def _method(
    model: ESPnetStackModel,
    optimizer: torch.optim.Optimizer,
    train: Examples,
    valid: Examples,
    options: Options,
) -> _Method:
    if not isinstance(optimizer, SCG):
        sizes = options.batch_frames, options.average_updates
        return Minibatches(model, optimizer, train, valid, options.patience, *sizes)
    if max(subsets for subsets, _ in options.subset_schedule) > len(train.frames):
        raise UserError(f"subset_schedule asks for more subsets than {len(train.frames)} frames.")
    order = torch.randperm(len(train.frames), generator=torch.Generator().manual_seed(options.seed))
    updates = plan(options.subset_schedule)
    return ConjugateGradients(model, optimizer, train, valid, options.patience, updates, order)

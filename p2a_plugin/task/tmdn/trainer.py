"""Training a TMDN's networks within ESPnet's loop of epochs and checkpoints."""

import argparse
import math
from typing import Any

import torch
from espnet2.iterators.abs_iter_factory import AbsIterFactory
from espnet2.schedulers.abs_scheduler import AbsEpochStepScheduler, AbsValEpochStepScheduler
from espnet2.tasks.abs_task import scheduler_classes

from p2a_plugin.core.errors import UserError
from p2a_plugin.models.config import TrainingSettings
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.tmdn.frames import Examples, Frames
from p2a_plugin.task.espnet_model import end_to_end
from p2a_plugin.task.tmdn.choices import choose
from p2a_plugin.task.tmdn.epochs import ConjugateGradients, Minibatches, plan
from p2a_plugin.task.tmdn.espnet_model import ESPnetTMDNModel
from p2a_plugin.task.tmdn.scg import SCG
from p2a_plugin.task.trainer import Options, P2ATrainer, TrainingEnded

type _Method = ConjugateGradients | Minibatches

# What ESPnet's own epoch would act on, and the values that ask for nothing.
_UNUSED: dict[str, object] = {
    "loss": "squared",
    "pretrained": None,
    "accum_grad": 1,
    "grad_clip": math.inf,
    "grad_noise": False,
    "use_amp": False,
    "batch_size": 1,
    "num_iters_per_epoch": None,
    "iterator_type": "sequence",
    "keep_nbest_models": 1,
    "freeze_param": [],
    "exclude_weight_decay": False,
}


class TMDNTrainer(P2ATrainer):
    @classmethod
    def wrap(cls, network: Any, spec: ModelSpec, settings: TrainingSettings) -> ESPnetTMDNModel:
        return ESPnetTMDNModel(network, spec.normaliser)

    @classmethod
    def check_settings(cls, args: argparse.Namespace) -> None:
        """Raise ValueError for settings that would be ignored, or would tie the networks."""
        for key, value in _UNUSED.items():
            if getattr(args, key) != value:
                raise ValueError(f"{key} does not apply to a TMDN")
        if args.ngpu > 1 or (args.dist_world_size or 1) > 1:
            raise ValueError("a TMDN trains on one machine and one GPU at most")
        if args.patience is not None and not (isinstance(args.patience, int) and args.patience > 0):
            raise ValueError(f"patience must be a whole number above 0, not {args.patience!r}")
        kind = scheduler_classes.get(args.scheduler, object)
        by_epoch = issubclass(kind, AbsEpochStepScheduler) and args.optim != "scg"
        if args.scheduler and (not by_epoch or issubclass(kind, AbsValEpochStepScheduler)):
            raise ValueError("a TMDN takes only a scheduler that counts epochs, and none with scg")
        if any(len(stage) != 2 or math.prod(stage) > 10**6 for stage in args.subset_schedule):
            raise ValueError("subset_schedule must list [subsets, updates on each] pairs")

    @classmethod
    def run(cls, *, trainer_options: Options, **arguments: Any) -> None:
        model: ESPnetTMDNModel = arguments["model"]
        train = _load(model, arguments["train_iter_factory"])
        valid = _load(model, arguments["valid_iter_factory"])
        model.network.fit_scales(train.frames, train.positions)
        model.start()
        (optimizer,) = arguments["optimizers"]
        trainer_options.state = _method(model, optimizer, train, valid, trainer_options)
        # Each network has its own patience, and ESPnet's would stop them all at once.
        trainer_options.patience = None
        super().run(trainer_options=trainer_options, **arguments)

    @classmethod
    def stop_if_done(cls, options: Options) -> None:
        if not options.state.active():
            raise TrainingEnded

    @classmethod
    def train(cls, **arguments: Any) -> bool:
        method, reporter = arguments["options"].state, arguments["reporter"]
        facts = method.run_epoch(f"epoch {reporter.get_epoch()}")
        loss = method.model.train_losses.mean()
        reporter.register({"loss": loss, "active": len(method.active())} | facts)
        reporter.next()
        return False

    @classmethod
    def validate(cls, **arguments: Any) -> None:
        """Report the mean of the networks' best losses, each of which is already validated."""
        method, reporter = arguments["options"].state, arguments["reporter"]
        model: ESPnetTMDNModel = method.model
        if not (loss := model.best_losses.mean()).isfinite():
            raise UserError(f"The validation loss is {loss.item()}. Check the validation set.")
        errors = model.normaliser.distance_in_mm(choose(model.network, method.valid))
        reporter.register({"loss": loss, "rmse_mm": float(errors.mean())})
        reporter.next()


def _load(model: ESPnetTMDNModel, factory: AbsIterFactory) -> Examples:
    """Load a whole set on to the model's device."""
    # Read twice, so that the features are never held twice.
    positions, lengths = [], []
    for _, batch in factory.build_iter(1, shuffle=False):
        lengths += batch["ema_lengths"].tolist()
        positions.append(end_to_end(batch["ema"], batch["ema_lengths"].tolist()))
    features = batch["inputs"].new_empty(sum(lengths), batch["inputs"].shape[2])
    parts = features.split(list(map(len, positions)))
    for part, (_, batch) in zip(parts, factory.build_iter(1, shuffle=False), strict=True):
        part.copy_(end_to_end(batch["inputs"], batch["ema_lengths"].tolist()))
    network, device = model.network, model.hidden.device
    frames = Frames(features.to(device), lengths, network.context)
    return Examples(frames, torch.cat(positions).to(device), network.scales)


def _method(
    model: ESPnetTMDNModel,
    optimizer: torch.optim.Optimizer,
    train: Examples,
    valid: Examples,
    options: Options,
) -> _Method:
    if not isinstance(optimizer, SCG):
        sizes = options.settings.batch_frames, options.settings.average_updates
        return Minibatches(model, optimizer, train, valid, options.patience, *sizes)
    if max(subsets for subsets, _ in options.settings.subset_schedule) > len(train.frames):
        raise UserError(f"subset_schedule asks for more subsets than {len(train.frames)} frames.")
    order = torch.randperm(len(train.frames), generator=torch.Generator().manual_seed(options.seed))
    updates = plan(options.settings.subset_schedule)
    return ConjugateGradients(model, optimizer, train, valid, options.patience, updates, order)

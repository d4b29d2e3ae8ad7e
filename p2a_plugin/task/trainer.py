"""ESPnet's loop of epochs, with a time budget and checkpoints that survive a kill."""

import argparse
import errno
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from espnet2.train.trainer import Trainer, TrainerOptions

from p2a_plugin.core.files import read_json
from p2a_plugin.models.config import TrainingSettings
from p2a_plugin.models.network import Network
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.task.checkpoints import Checkpoints
from p2a_plugin.task.espnet_model import ESPnetP2AModel

log = logging.getLogger(__name__)


@dataclass
class Options(TrainerOptions):
    """What ESPnet hands to every epoch: its own options, ours, and the state of the run."""

    settings: TrainingSettings
    checkpoints: Checkpoints
    # What a subclass keeps from epoch to epoch.
    state: Any = None


class TrainingEnded(Exception):
    """Leaves ESPnet's loop between two epochs, for a reason that it has no hook for."""


class P2ATrainer(Trainer):
    """A network names its subclass of this, which gives `wrap`, `train` and `validate`."""

    @classmethod
    def wrap(cls, network: Network, spec: ModelSpec, settings: TrainingSettings) -> ESPnetP2AModel:
        raise NotImplementedError

    @classmethod
    def check_settings(cls, args: argparse.Namespace) -> None:
        """Raise ValueError for settings that this trainer cannot honour."""

    @classmethod
    def stop_if_done(cls, options: Options) -> None:
        """Raise TrainingEnded before an epoch, if ESPnet's own early stopping does not apply."""

    @classmethod
    def train(cls, **arguments: Any) -> bool:
        raise NotImplementedError

    @classmethod
    def validate(cls, **arguments: Any) -> None:
        super().validate_one_epoch(**arguments)

    @classmethod
    def build_options(cls, args: argparse.Namespace) -> Options:
        ours = TrainingSettings.parse(vars(args), args.config), Checkpoints(Path(args.output_dir))
        return Options(*vars(super().build_options(args)).values(), *ours)

    @classmethod
    def run(cls, *, trainer_options: Options, **arguments: Any) -> None:
        checkpoints = trainer_options.checkpoints
        keep_freed_memory()
        (checkpoints.folder / "out_of_time").unlink(missing_ok=True)
        if trainer_options.resume and not arguments["distributed_option"].dist_rank:
            checkpoints.recover(trainer_options.best_model_criterion)
        _wait_for_the_first_rank()
        try:
            with suppress(TrainingEnded):
                super().run(trainer_options=trainer_options, **arguments)
        except RuntimeError as error:
            if not checkpoints.is_saving:
                raise
            # torch reports a full disk as an error about its own offsets.
            raise OSError(errno.EIO, f"cannot save. Is the disk full? ({error})") from None
        checkpoints.after_saving()

    @classmethod
    def train_one_epoch(cls, **arguments: Any) -> bool:
        options: Options = arguments["options"]
        options.checkpoints.after_saving()
        cls.stop_if_done(options)
        if options.settings.max_minutes and arguments["reporter"].get_epoch() > 1:
            _keep_to_budget(options.checkpoints.folder, options.settings.max_minutes)
        return cls.train(**arguments)

    @classmethod
    def validate_one_epoch(cls, **arguments: Any) -> None:
        cls.validate(**arguments)
        if not arguments["distributed_option"].dist_rank:
            arguments["options"].checkpoints.before_saving()


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's buffers to the system, only to fault them in again.

    It keeps up to twice the largest block that was ever freed, if that is below 32 MiB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


def _keep_to_budget(folder: Path, minutes: float) -> None:
    """End before an epoch that would overrun the budget, if it is as long as the last."""
    _wait_for_the_first_rank()
    seconds = [epoch["seconds"] for epoch in read_json(folder / "history.json")]
    if sum(seconds) + seconds[-1] > 60 * minutes:
        (folder / "out_of_time").touch()
        log.info("Out of time. Raise max_minutes from %g to go on.", minutes)
        raise TrainingEnded


def _wait_for_the_first_rank() -> None:
    if torch.distributed.is_initialized():
        torch.distributed.barrier()

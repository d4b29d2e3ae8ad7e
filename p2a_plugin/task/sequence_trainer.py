"""Training any sequence network, in ESPnet's own epoch."""

import argparse
from collections.abc import Sized
from contextlib import nullcontext
from typing import Any

from espnet2.train.trainer import Trainer

from p2a_plugin.core.progress import progress
from p2a_plugin.models.config import TrainingSettings
from p2a_plugin.models.losses import LOSSES
from p2a_plugin.models.network import Network
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.task.average import WeightAverage
from p2a_plugin.task.espnet_model import ESPnetP2AModel, ESPnetSequenceModel
from p2a_plugin.task.trainer import Options, P2ATrainer


class SequenceTrainer(P2ATrainer):
    @classmethod
    def wrap(cls, network: Network, spec: ModelSpec, settings: TrainingSettings) -> ESPnetP2AModel:
        return ESPnetSequenceModel(network, spec.normaliser, LOSSES[settings.loss])

    @classmethod
    def check_settings(cls, args: argparse.Namespace) -> None:
        if args.optim == "scg":
            raise ValueError("scg trains only a TMDN")

    @classmethod
    def run(cls, *, trainer_options: Options, **arguments: Any) -> None:
        # ESPnet has loaded `init_param` by now, so the average starts from those weights.
        if (span := trainer_options.settings.average_updates) > 1:
            network, (optimizer,) = arguments["model"].network, arguments["optimizers"]
            trainer_options.state = WeightAverage(network, optimizer, span)
        super().run(trainer_options=trainer_options, **arguments)

    @classmethod
    def train(cls, **arguments: Any) -> bool:
        batches, average = arguments.pop("iterator"), arguments["options"].state
        total = len(batches) if isinstance(batches, Sized) else None
        shown = progress(batches, f"epoch {arguments['reporter'].get_epoch()}", total)
        with average.learning() if average else nullcontext():
            return Trainer.train_one_epoch(iterator=shown, **arguments)

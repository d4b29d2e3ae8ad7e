"""The ESPnet task: timed phones to articulator trajectories."""

import argparse
import math
from pathlib import Path

import numpy as np
import torch
from espnet2.tasks.abs_task import AbsTask, scheduler_classes
from espnet2.train.class_choices import ClassChoices
from espnet2.train.collate_fn import CommonCollateFn
from espnet2.utils.types import str2bool, str_or_none

from p2a_plugin.errors import UserError
from p2a_plugin.features.normalise import Normaliser
from p2a_plugin.features.phones import Vocabulary
from p2a_plugin.formats.files import read_lines
from p2a_plugin.inference.spec import ModelSpec
from p2a_plugin.inference.store import TrainedModel
from p2a_plugin.models import MODELS, Network
from p2a_plugin.task.espnet_model import ESPnetP2AModel
from p2a_plugin.task.preprocessor import Preprocessor
from p2a_plugin.task.trainer import P2ATrainer

model_choices = ClassChoices("model", MODELS, type_check=Network, default="brnn")

# Where ESPnet's own defaults suit large recognisers, or would alter the papers' methods.
_DEFAULTS = {
    "optim": "adam",
    "grad_clip": math.inf,
    "batch_type": "unsorted",
    "batch_size": 1,
    "best_model_criterion": [["valid", "loss", "min"]],
    "keep_nbest_models": 1,
    "log_interval": 100,
    "num_workers": 0,
    "num_att_plot": 0,
    "use_matplotlib": False,
}


class P2ATask(AbsTask):
    class_choices_list = [model_choices]
    trainer = P2ATrainer

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        parser.prog, parser.usage = "p2a train", "%(prog)s --config FILE [options]"
        parser.description = __doc__
        group = parser.add_argument_group("Task related")
        group.add_argument("--token_list", type=str_or_none, help="A file of phones, <unk> first")
        group.add_argument("--channels", type=str_or_none, help="A file of the channels' names")
        group.add_argument(
            "--stats_dir", type=str_or_none, help="The `train` folder that --collect_stats wrote"
        )
        for name in "mean", "std":
            group.add_argument(
                f"--ema_{name}", type=float, nargs="+", help="In mm. Filled in from --stats_dir"
            )
        group.add_argument(
            "--simulated", type=str2bool, default=False, help="The training data are simulated"
        )
        for choices in cls.class_choices_list:
            choices.add_arguments(group)
        parser.set_defaults(required=["output_dir", "token_list", "channels"], **_DEFAULTS)

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> CommonCollateFn:
        return CommonCollateFn(float_pad_value=0.0, int_pad_value=0)

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> Preprocessor:
        spec = _spec(args)
        return Preprocessor(
            Vocabulary(spec.token_list), None if args.collect_stats else spec.normaliser
        )

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return ("text", "durations") if inference else ("text", "durations", "ema")

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return ()

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> ESPnetP2AModel:
        return ESPnetP2AModel(_spec(args).build_network(_config_name(args)))

    @classmethod
    def check_settings(cls, args: argparse.Namespace) -> None:
        """Refuse a config that cannot train, with its name and the cause."""
        source = _config_name(args)
        # ESPnet would take a grad_clip of 0 and learn nothing. `.inf` turns clipping off.
        for key in "grad_clip", "batch_size", "accum_grad", "max_epoch":
            if not isinstance(value := getattr(args, key), int | float) or not value > 0:
                raise UserError(f"{source}: {key} must be a number above 0, not {value!r}.")
        try:
            (optimizer,) = cls.build_optimizers(args, cls.build_model(args))
            if args.scheduler is not None:
                scheduler_classes[args.scheduler](optimizer, **args.scheduler_conf)
        except (TypeError, ValueError, KeyError) as error:
            hint = " YAML reads 1e-3 as text: write 1.0e-3." if "'str'" in str(error) else ""
            raise UserError(f"{source}: bad optimiser or scheduler: {error}.{hint}") from None

    @classmethod
    def build_model_from_file(
        cls, config_file: Path | str, model_file: Path | str, device: str | torch.device = "cpu"
    ) -> tuple[ESPnetP2AModel, argparse.Namespace]:
        """Unlike ESPnet's, this refuses weights that do not fit."""
        model = TrainedModel.from_files(Path(config_file), Path(model_file))
        return ESPnetP2AModel(model.network).to(device), argparse.Namespace(**vars(model.spec))


def _config_name(args: argparse.Namespace) -> str:
    return getattr(args, "config", None) or "the training options"


def _spec(args: argparse.Namespace) -> ModelSpec:
    """Replace file names in `args` by their contents, so that the saved config stands alone."""
    for key in "token_list", "channels":
        if isinstance(getattr(args, key), str):
            setattr(args, key, read_lines(Path(getattr(args, key))))
    if getattr(args, "stats_dir", None):
        sums = np.load(Path(args.stats_dir, "ema_stats.npz"))
        count = np.load(Path(args.stats_dir, "present_stats.npz"))["sum"]
        normaliser = Normaliser.from_sums(count, sums["sum"], sums["sum_square"])
        args.ema_mean, args.ema_std = normaliser.mean.tolist(), normaliser.std.tolist()
        args.stats_dir = None
    elif getattr(args, "collect_stats", False):
        args.ema_mean, args.ema_std = [0.0] * len(args.channels), [1.0] * len(args.channels)
    return ModelSpec.from_config(vars(args), _config_name(args))

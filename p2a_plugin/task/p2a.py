"""The ESPnet task: timed phones or speech to articulator trajectories."""

import argparse
import base64
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from espnet2.tasks.abs_task import AbsTask, optim_classes, scheduler_classes
from espnet2.train.class_choices import ClassChoices
from espnet2.train.collate_fn import CommonCollateFn
from espnet2.utils.nested_dict_action import NestedDictAction
from espnet2.utils.types import float_or_none, str2bool, str_or_none

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_lines
from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.corpora.drift import DEFAULT_WIDTH
from p2a_plugin.formats.data_folder import LSF_WIDTH
from p2a_plugin.inputs.frontends.frontend import CORPUS_LSF, FRONTENDS, Frontend
from p2a_plugin.inputs.phones import KINDS, phone_input_kinds, phonological_features
from p2a_plugin.inputs.units import DEFAULT_UNIT_COUNT
from p2a_plugin.models import MODELS, Network
from p2a_plugin.models.brnn.kernels.pace import paced
from p2a_plugin.models.locate import locate
from p2a_plugin.models.losses import LOSSES
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.tmdn.network import PAPER_CONTEXT, TMDN
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.models.transfer import transfer
from p2a_plugin.phonetics.phone_sets import PhoneSet
from p2a_plugin.task.batches import Batches
from p2a_plugin.task.espnet_model import ESPnetP2AModel, ESPnetSequenceModel
from p2a_plugin.task.preprocessor import Preprocessor
from p2a_plugin.task.tmdn.espnet_model import ESPnetStackModel
from p2a_plugin.task.tmdn.scg import SCG
from p2a_plugin.task.tmdn.trainer import StackTrainer
from p2a_plugin.task.trainer import P2ATrainer

model_choices = ClassChoices("model", MODELS, type_check=Network, default="brnn")
optim_classes["scg"] = SCG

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


class _TrainerByModel(P2ATrainer):
    """An ESPnet task names one trainer, and ours depends on the model."""

    @classmethod
    def run(cls, **arguments: Any) -> None:
        if isinstance(arguments["model"], ESPnetStackModel):
            return StackTrainer.run(**arguments)
        with paced() as pace:
            batches = Batches(arguments.pop("train_iter_factory"), pace)
            return P2ATrainer.run(train_iter_factory=batches, **arguments)


class P2ATask(AbsTask):
    class_choices_list = [model_choices]
    trainer = _TrainerByModel

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        parser.prog, parser.usage = "p2a train", "%(prog)s --config FILE [options]"
        parser.description = __doc__
        group = parser.add_argument_group("Task related")
        add = group.add_argument
        add("--inputs", nargs="+", default=["phones"], help="phones, speech or both")
        add("--phone_inputs", nargs="*", default=[], help=f"Beside the phone: {', '.join(KINDS)}")
        add(
            "--unit_count",
            type=int,
            default=DEFAULT_UNIT_COUNT,
            help="SentencePiece's runs of phones",
        )
        add("--unit_model", help="The file of stage 4, and in a saved config its content")
        add("--token_features", type=yaml.safe_load, help="Filled in from PanPhon")
        add("--frontend", default="lsf", help=f"The features of speech: {', '.join(FRONTENDS)}")
        add(
            "--frontend_conf",
            action=NestedDictAction,
            default={},
            help="The audio's channel, or an encoder",
        )
        add("--token_list", type=str_or_none, help="A file of phones, <unk> first")
        add("--channels", type=str_or_none, help="A file of the channels' names")
        add("--stats_dir", type=str_or_none, help="The `train` folder that --collect_stats wrote")
        for name in "ema_mean", "ema_std", "speech_mean", "speech_std":
            add(f"--{name}", type=float, nargs="+", help="Filled in from --stats_dir")
        add("--simulated", type=str2bool, default=False, help="The training data are simulated")
        add(
            "--drift_normalisation",
            type=str2bool,
            default=False,
            help="Positions are measured from the session's trend, which stage 3 subtracts",
        )
        add("--drift_width", type=float, default=DEFAULT_WIDTH, help="The trend's, in utterances")
        add("--pretrained", type=str_or_none, help="A packed BRNN to start from")
        add("--loss", default="squared", help=f"Not for a TMDN: {' or '.join(LOSSES)}")
        add("--max_minutes", type=float_or_none, help="The time budget, over all resumptions")
        add("--batch_frames", type=int, default=256, help="TMDN: the frames of a minibatch")
        add("--average_updates", type=int, default=1, help="The span of the weights' average")
        add(
            "--subset_schedule",
            type=yaml.safe_load,
            default=[[20, 5], [10, 10], [5, 20], [2, 50], [1, 2600]],
            help="TMDN with scg: stages of [subsets, updates on each]",
        )
        for choices in cls.class_choices_list:
            choices.add_arguments(group)
        parser.set_defaults(required=["output_dir", "channels"], **_DEFAULTS)

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> CommonCollateFn:
        return CommonCollateFn(float_pad_value=0.0, int_pad_value=0)

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> Preprocessor:
        return Preprocessor(_spec(args), train, raw=args.collect_stats)

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return () if inference else ("ema",)

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return "text", "durations", "speech"

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> ESPnetP2AModel:
        spec = _spec(args)
        network = spec.build_network(_config_name(args))
        if isinstance(network, TMDN) and not args.pretrained:
            return ESPnetStackModel(network, spec.normaliser)
        if args.pretrained:
            transfer(
                TrainedModel.from_packed(locate(args.pretrained)), spec, network, args.pretrained
            )
        if args.loss not in LOSSES:
            raise UserError(f"{_config_name(args)}: loss must be {' or '.join(LOSSES)}.")
        return ESPnetSequenceModel(
            network, spec.normaliser, LOSSES[args.loss], args.average_updates
        )

    @classmethod
    def check_settings(cls, args: argparse.Namespace) -> None:
        """Refuse a config that cannot train, with its name and the cause."""
        source = _config_name(args)
        # ESPnet would take a grad_clip of 0 and learn nothing. `.inf` turns clipping off.
        positive = ["grad_clip", "batch_size", "accum_grad", "max_epoch", "average_updates"]
        for key in positive + ["max_minutes"] * (args.max_minutes is not None):
            if not isinstance(value := getattr(args, key), int | float) or not value > 0:
                raise UserError(f"{source}: {key} must be a number above 0, not {value!r}.")
        model, scheduler = cls.build_model(args), None
        stacked = isinstance(model, ESPnetStackModel)
        if args.optim == "scg" and not stacked:
            raise UserError(f"{source}: scg trains only a TMDN.")
        try:
            (optimizer,) = cls.build_optimizers(args, model)
            if args.scheduler is not None:
                scheduler = scheduler_classes[args.scheduler](optimizer, **args.scheduler_conf)
        except (TypeError, ValueError, KeyError) as error:
            hint = " YAML reads 1e-3 as text: write 1.0e-3." if "'str'" in str(error) else ""
            raise UserError(f"{source}: bad optimiser or scheduler: {error}.{hint}") from None
        try:
            if stacked:
                StackTrainer.check_settings(args, scheduler)
        except ValueError as error:
            raise UserError(f"{source}: {error}.") from None

    @classmethod
    def build_model_from_file(
        cls, config_file: Path | str, model_file: Path | str, device: str | torch.device = "cpu"
    ) -> tuple[ESPnetP2AModel, argparse.Namespace]:
        """Unlike ESPnet's, this refuses weights that do not fit."""
        model = TrainedModel.from_files(Path(config_file), Path(model_file))
        args = argparse.Namespace(**model.spec.as_config())
        return ESPnetP2AModel(model.network).to(device), args


def _config_name(args: argparse.Namespace) -> str:
    return getattr(args, "config", None) or "the training options"


def _spec(args: argparse.Namespace) -> ModelSpec:
    """Replace file names in `args` by their contents, so that the saved config stands alone."""
    frontend = Frontend.from_config(vars(args), _config_name(args))
    for key in "token_list", "channels":
        if isinstance(getattr(args, key), str):
            setattr(args, key, read_lines(Path(getattr(args, key))))
    if "features" in phone_input_kinds(vars(args), _config_name(args)) and not args.token_features:
        phone_set = PhoneSet.of(tokens := args.token_list or [])
        args.token_features = [phonological_features(token, phone_set) for token in tokens]
    if (args.unit_model or "").endswith(".model"):
        args.unit_model = base64.b64encode(Path(args.unit_model).read_bytes()).decode()
    if args.stats_dir:
        for name in ("ema", "speech") if frontend else ("ema",):
            normaliser = _read_statistics(Path(args.stats_dir), name)
            setattr(args, f"{name}_mean", normaliser.mean.tolist())
            setattr(args, f"{name}_std", normaliser.std.tolist())
        args.stats_dir = None
    elif args.collect_stats:
        args.ema_mean, args.ema_std = [0.0] * len(args.channels), [1.0] * len(args.channels)
        args.speech_mean, args.speech_std = [0.0], [1.0]
    if frontend and frontend.name == CORPUS_LSF and len(args.speech_mean or ()) > LSF_WIDTH:
        _keep_the_corpus_window(args)
    return ModelSpec.from_config(vars(args), _config_name(args))


def _read_statistics(folder: Path, name: str) -> Normaliser:
    sums = np.load(folder / f"{name}_stats.npz")
    count = np.load(folder / "present_stats.npz")["sum"] if name == "ema" else sums["count"]
    return Normaliser.from_sums(count, sums["sum"], sums["sum_square"])


def _keep_the_corpus_window(args: argparse.Namespace) -> None:
    """Each row of these features already is a context window, so the TMDN must add none."""
    if args.model != "tmdn":
        return
    if args.model_conf.get("context", [0]) not in ([0], list(PAPER_CONTEXT)):
        raise UserError(f"{_config_name(args)}: the corpus's LSFs come with their own context.")
    args.model_conf = args.model_conf | {"context": [0]}

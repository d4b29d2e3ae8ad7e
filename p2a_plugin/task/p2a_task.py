"""The ESPnet task: timed phones or speech to articulator trajectories."""

import argparse
import math
import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from espnet2.tasks.abs_task import AbsTask, scheduler_classes
from espnet2.train.collate_fn import CommonCollateFn
from espnet2.utils.get_default_kwargs import get_default_kwargs

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_lines
from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.schema import add_options
from p2a_plugin.inputs import INPUTS
from p2a_plugin.models import MODELS
from p2a_plugin.models.config import TrainingSettings, schemas
from p2a_plugin.models.locate import locate
from p2a_plugin.models.network import Network
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.models.transfer import transfer
from p2a_plugin.task.espnet_model import ESPnetP2AModel
from p2a_plugin.task.preprocessor import Preprocessor, data_names, matrices_only
from p2a_plugin.task.tmdn.scg import SCG
from p2a_plugin.task.trainer import P2ATrainer

# ESPnet's own defaults for these suit large recognisers, or would alter the papers' methods.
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


class _TrainerOfTheModel(P2ATrainer):
    """An ESPnet task names one trainer, and ours depends on the model."""

    @classmethod
    def run(cls, **arguments: Any) -> None:
        _trainer(arguments["model"].network).run(**arguments)


class P2ATask(AbsTask):
    trainer = _TrainerOfTheModel

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        parser.prog, parser.usage = "p2a train", "%(prog)s --config FILE [options]"
        parser.description = __doc__
        add_options(parser, schemas())
        parser.add_argument("--corpora", type=yaml.safe_load, help="The corpora that stage 1 joins")
        parser.add_argument("--stats_dir", help="The `train` folder that --collect_stats wrote")
        (optim,) = (action for action in parser._actions if action.dest == "optim")
        optim.choices = [*(optim.choices or ()), "scg"]
        parser.set_defaults(required=["output_dir"], **_DEFAULTS)

    @classmethod
    def get_default_config(cls) -> dict[str, Any]:
        config = super().get_default_config()
        model = pkgutil.resolve_name(MODELS.get(config["model"], MODELS["brnn"]))
        given = config["model_conf"] if config["model"] in MODELS else {}
        defaults = {
            k: v
            for k, v in get_default_kwargs(model).items()
            if k not in ("one_hot", "label_columns")
        }
        return config | {"model_conf": defaults | {"stride": 1} | given}

    @classmethod
    def main(cls, args: argparse.Namespace | None = None, cmd: Sequence[str] | None = None) -> None:
        args = args or cls.get_parser().parse_args(cmd)
        super().main(args if args.print_config else cls.completed(args))

    @classmethod
    def completed(cls, args: argparse.Namespace) -> argparse.Namespace:
        """Refuse a config that cannot train, and put the contents of the files that it names in it.

        ESPnet saves the result as config.yaml, which then describes the model alone.
        """
        config, source = dict(vars(args)), _config_name(args)
        if not args.channels:
            raise UserError(f"{source}: the config gives no channels.")
        if isinstance(args.channels, str):
            config["channels"] = read_lines(Path(args.channels))
        # In a saved config, these keys hold the tokens themselves.
        keys = [kind.tokens_key for kind in INPUTS if kind.tokens_key]
        files = {key: Path(config.pop(key)) for key in keys if _is_file_name(config[key])}
        spec = ModelSpec.parse(config, source)
        for model_input in spec.inputs:
            if model_input.tokens_key in files:
                tokens = files[model_input.tokens_key].read_bytes()
                # Parsed again, since units need the phones that were read before them.
                config |= type(model_input).parse(config, source).with_tokens(tokens).as_config()
        features = [model_input.name for model_input in spec.feature_inputs]
        for name in ["ema", *features] if args.stats_dir else ():
            normaliser = _read_statistics(Path(args.stats_dir), name)
            config[f"{name}_mean"] = normaliser.mean.tolist()
            config[f"{name}_std"] = normaliser.std.tolist()
        config |= ModelSpec.parse(config, source).pinned().as_config()
        config |= dict(TrainingSettings.parse(config, source)) | {"stats_dir": None}
        args = argparse.Namespace(**config)
        if not args.collect_stats:
            cls._check_training(args)
        return args

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> CommonCollateFn:
        return CommonCollateFn(float_pad_value=0.0, int_pad_value=0)

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> Callable[..., Any]:
        return matrices_only if args.collect_stats else Preprocessor(_spec(args), train)

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return () if inference else ("ema",)

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for kind in INPUTS for name in data_names(kind)))

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> ESPnetP2AModel:
        if args.collect_stats:
            return ESPnetP2AModel(torch.nn.Linear(1, 1))  # ESPnet builds an optimizer even so
        spec, settings = _spec(args), TrainingSettings.parse(vars(args), _config_name(args))
        network = spec.build_network(trusted=args.model)
        if settings.pretrained:
            pretrained = TrainedModel.from_packed(locate(settings.pretrained), args.model)
            transfer(pretrained, spec, network)
        return _trainer(network).wrap(network, spec, settings)

    @classmethod
    def build_optimizers(
        cls, args: argparse.Namespace, model: torch.nn.Module
    ) -> list[torch.optim.Optimizer]:
        if args.optim == "scg":
            return [SCG(model.parameters(), **args.optim_conf)]
        return super().build_optimizers(args, model)

    @classmethod
    def build_model_from_file(
        cls, config_file: Path | str, model_file: Path | str, device: str | torch.device = "cpu"
    ) -> tuple[ESPnetP2AModel, argparse.Namespace]:
        """Load a model. Unlike ESPnet's own method, this refuses weights that do not fit."""
        model = TrainedModel.from_files(Path(config_file), Path(model_file))
        args = argparse.Namespace(**model.spec.as_config())
        return ESPnetP2AModel(model.network).to(device), args

    @classmethod
    def _check_training(cls, args: argparse.Namespace) -> None:
        source, model = _config_name(args), cls.build_model(args)
        names = [name for name, _ in model.named_parameters()]
        for prefix in args.freeze_param:
            if not any(f"{name}.".startswith(f"{prefix}.") for name in names):
                raise UserError(
                    f"{source}: freeze_param {prefix} begins none of {', '.join(names)}."
                )
        try:
            _trainer(model.network).check_settings(args)
        except ValueError as error:
            raise UserError(f"{source}: {error}.") from None
        try:
            (optimizer,) = cls.build_optimizers(args, model)
            if args.scheduler is not None:
                scheduler_classes[args.scheduler](optimizer, **args.scheduler_conf)
        except (TypeError, ValueError, KeyError) as error:
            hint = " YAML reads 1e-3 as text: write 1.0e-3." if "'str'" in str(error) else ""
            raise UserError(f"{source}: bad optimiser or scheduler: {error}.{hint}") from None


def _trainer(network: Network) -> type[P2ATrainer]:
    return pkgutil.resolve_name(network.trainer)


def _config_name(args: argparse.Namespace) -> str:
    return args.config or "the training options"


def _spec(args: argparse.Namespace) -> ModelSpec:
    return ModelSpec.parse(vars(args), _config_name(args))


def _is_file_name(value: object) -> bool:
    """Tell a path from a SentencePiece model in base64, which is long and has no dot."""
    return isinstance(value, str) and ("." in value or len(value) < 200)


def _read_statistics(folder: Path, name: str) -> Normaliser:
    sums = np.load(folder / f"{name}_stats.npz")
    count = np.load(folder / "present_stats.npz")["sum"] if name == "ema" else sums["count"]
    return Normaliser.from_sums(count, sums["sum"], sums["sum_square"])

"""Stage 6: train, or resume."""

import argparse
import logging
import shlex
from contextlib import suppress
from dataclasses import replace

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_yaml
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.pipeline.distributed import train_distributed
from p2a_plugin.pipeline.espnet_run import run_task, task_arguments
from p2a_plugin.pipeline.experiment import Experiment, exclusively
from p2a_plugin.pipeline.hardware import require_gpus, using_cores
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    # Training always goes by the config, even if only --tag has led to it.
    data = ModelData(replace(recipe, config_named=True))
    data.require_before(6)
    experiment = Experiment(data)
    with exclusively(recipe):
        _train(experiment)
    epochs = experiment.best_epoch, len(experiment.history)
    log.info("%s: epoch %d of %d is best", experiment.folder, *epochs)


def _train(experiment: Experiment) -> None:
    recipe, folder = experiment.recipe, experiment.folder
    if not experiment.mismatch() and experiment.finished() and recipe.weights.exists():
        log.info("%s is already trained", folder)
        return
    args = _checked_arguments(experiment.data)
    experiment.claim()
    if experiment.history:
        # A later release may describe the same phones differently. A kill may have cut the file.
        with suppress(UserError, OSError):
            saved = ModelSpec.parse(read_yaml(folder / "config.yaml"), folder)
            args.token_features = saved.as_config().get("token_features") or args.token_features
    verb, log_file = "Resuming" if experiment.history else "Training", folder / "train.log"
    log.info("%s %s, up to epoch %d. ESPnet's log: %s", verb, args.config, args.max_epoch, log_file)
    try:
        if recipe.processes > 1:
            train_distributed(experiment, args, log_file)
        else:
            with using_cores(recipe.nj):
                run_task(args, log_file)
    finally:
        experiment.disown_if_inputs_changed()
    if not experiment.history:
        raise UserError(f"{folder}: these settings train for no epoch.")
    experiment.record(finished=True)


def _checked_arguments(data: ModelData) -> argparse.Namespace:
    """Refuse whatever can be refused, before an earlier experiment is moved for it."""
    recipe, stats = data.recipe, data.statistics().folder
    options = [
        *("--config", recipe.train_config, *recipe.train_args),
        *("--output_dir", recipe.experiment_dir, "--resume", "true", "--ngpu", recipe.ngpu),
        *("--stats_dir", stats / "train"),
        *("--train_shape_file", stats / "train/ema_shape"),
        *("--valid_shape_file", stats / "valid/ema_shape"),
    ]
    args = task_arguments(data, options, data.spec.inputs)
    from p2a_plugin.task.p2a_task import P2ATask

    if not (recipe.train_cmd and recipe.processes > 1):
        require_gpus(recipe.ngpu, f"--ngpu {recipe.ngpu}")
    args.dist_world_size = recipe.num_nodes if recipe.num_nodes > 1 else None
    try:
        args = P2ATask.completed(args)
    except UserError as error:
        if not recipe.train_args:
            raise
        raise UserError(f"{error} --train_args adds: {shlex.join(recipe.train_args)}") from None
    if args.batch_size < (count := recipe.processes):
        raise UserError(
            f"{count} processes share each batch, but batch_size is {args.batch_size}. Add "
            f"--train_args '--batch_size {count}', or use the machines for a --study."
        )
    return args

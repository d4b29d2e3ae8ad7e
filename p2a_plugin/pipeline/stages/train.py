"""Stage 6: train, or resume."""

import argparse
import logging
import shlex

from p2a_plugin.core.errors import UserError
from p2a_plugin.pipeline.distributed import train_distributed
from p2a_plugin.pipeline.espnet_run import run_task, task_arguments
from p2a_plugin.pipeline.experiment import Experiment, exclusively
from p2a_plugin.pipeline.hardware import require_gpus, using_cores
from p2a_plugin.pipeline.products import Products
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    products = Products(recipe)
    products.require_before(6)
    experiment = Experiment(products)
    with exclusively(recipe):
        _train(experiment)
    epochs = experiment.best_epoch, len(experiment.history)
    log.info("%s: epoch %d of %d is best", experiment.folder, *epochs)


def _train(experiment: Experiment) -> None:
    if not experiment.mismatch() and experiment.finished() and experiment.recipe.weights.exists():
        log.info("%s is already trained", experiment.folder)
        return
    args = checked_arguments(experiment.products)
    experiment.claim()
    log_file = experiment.folder / "train.log"
    verb = "Resuming" if (experiment.folder / "checkpoint.pth").exists() else "Training"
    log.info("%s %s, up to epoch %d. ESPnet's log: %s", verb, args.config, args.max_epoch, log_file)
    try:
        if _processes(experiment.recipe) > 1:
            train_distributed(experiment, args, log_file)
        else:
            with using_cores(experiment.recipe.nj):
                run_task(args, log_file)
    finally:
        experiment.disown_if_inputs_changed()
    if not experiment.history:
        raise UserError(f"{experiment.folder}: these settings train for no epoch.")
    experiment.record(finished=True)


def checked_arguments(products: Products) -> argparse.Namespace:
    """Everything that can be refused is, before an earlier experiment is moved for it."""
    recipe, stats = products.recipe, products.stats().folder
    args = task_arguments(
        products,
        [
            *("--config", recipe.train_config, *recipe.train_args),
            *("--output_dir", recipe.experiment_dir, "--resume", "true", "--ngpu", recipe.ngpu),
            *("--stats_dir", stats / "train"),
            *("--train_shape_file", stats / "train/ema_shape"),
            *("--valid_shape_file", stats / "valid/ema_shape"),
        ],
    )
    from p2a_plugin.task.p2a import P2ATask

    if not (recipe.launcher and _processes(recipe) > 1):
        require_gpus(recipe.ngpu, f"--ngpu {recipe.ngpu}")
    args.dist_world_size = recipe.num_nodes if recipe.num_nodes > 1 else None
    try:
        P2ATask.check_settings(args)
    except UserError as error:
        if not recipe.train_args:
            raise
        raise UserError(f"{error} --train_args adds: {shlex.join(recipe.train_args)}") from None
    if args.batch_size < (count := _processes(recipe)):
        raise UserError(
            f"{count} processes share each batch, but batch_size is {args.batch_size}. Add "
            f"--train_args '--batch_size {count}', or use the machines for a --study."
        )
    return args


def _processes(recipe: Recipe) -> int:
    return recipe.num_nodes * max(recipe.ngpu, 1)

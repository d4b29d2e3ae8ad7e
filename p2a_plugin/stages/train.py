"""Stage 6: train, or resume."""

import argparse
import logging

import filelock

from p2a_plugin.errors import UserError
from p2a_plugin.stages.espnet_run import run_task, task_arguments
from p2a_plugin.stages.experiment import Experiment
from p2a_plugin.stages.gpus import require_gpus
from p2a_plugin.stages.products import Products
from p2a_plugin.stages.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    products = Products(recipe)
    products.require_before(6)
    experiment = Experiment(products)
    lock = filelock.FileLock(recipe.expdir / f".{recipe.tag}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"{experiment.folder} is being trained by another run.") from None
    try:
        _train(experiment)
    finally:
        lock.release()
    best = min(experiment.history, key=lambda record: record["valid_loss"])
    log.info(
        "%s: epoch %d of %d is best", experiment.folder, best["epoch"], len(experiment.history)
    )


def _train(experiment: Experiment) -> None:
    if not experiment.mismatch() and experiment.finished() and experiment.recipe.weights.exists():
        log.info("%s is already trained", experiment.folder)
        return
    args = _checked_arguments(experiment.products)
    experiment.claim()
    log_file = experiment.folder / "train.log"
    verb = "Resuming" if (experiment.folder / "checkpoint.pth").exists() else "Training"
    log.info("%s, up to epoch %d. ESPnet's log: %s", verb, args.max_epoch, log_file)
    try:
        run_task(args, log_file)
    finally:
        experiment.disown_if_inputs_changed()
    if not experiment.history:
        raise UserError(f"{experiment.folder}: these settings train for no epoch.")
    experiment.record(finished=True)


def _checked_arguments(products: Products) -> argparse.Namespace:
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

    require_gpus(recipe.ngpu, f"--ngpu {recipe.ngpu}")
    P2ATask.check_settings(args)
    return args

"""A process that takes a study's runs one after another, until none is left.

It imports ESPnet once, and forks for each run, so that a crash costs only that run. Workers share
nothing but the study's folder, and so may be on different machines.
"""

import importlib
import logging
import multiprocessing
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

import filelock

from p2a_plugin.core.errors import UserError, describe
from p2a_plugin.core.files import read_json, write_text
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stages import train
from p2a_plugin.pipeline.study.layout import Layout
from p2a_plugin.pipeline.study.plan import Run
from p2a_plugin.pipeline.study.result import write_result

_STDIN = 0


def work(recipe: Recipe, plan: Path) -> None:
    # Adam imports torch's compiler when it is first built.
    for module in "p2a_plugin.task.p2a_task", "torch._dynamo":
        importlib.import_module(module)
    logging.getLogger("p2a_plugin").handlers = []
    layout = Layout(recipe)
    for number, (system, seed, fold, key) in enumerate(read_json(plan)):
        claim = filelock.FileLock(layout.folder / ".claims" / str(number), timeout=0)
        with suppress(filelock.Timeout), claim:
            if not layout.is_over(run := Run(system, {}, seed, fold)):
                _in_a_child(layout, run, key)


def _in_a_child(layout: Layout, run: Run, key: str) -> None:
    child = multiprocessing.get_context("fork").Process(target=_train, args=(layout, run, key))
    child.start()
    # Standard input ends when the study's own process does, however that was stopped.
    if _STDIN in wait([child.sentinel, _STDIN]):
        child.kill()
        sys.exit(1)
    child.join()
    if not layout.is_over(run):
        cause = f"Its process ended with status {child.exitcode}. Memory may have run out."
        write_text(layout.failure_file(run), cause)


def _train(layout: Layout, run: Run, key: str) -> None:
    try:
        train.run(recipe := layout.recipe(run))
        write_result(recipe, layout.result_file(run), key)
    except (Exception, SystemExit) as error:
        cause = describe(error) if isinstance(error, UserError | OSError) else repr(error)
        if isinstance(error, SystemExit):
            cause = "ESPnet refused its config. The reason is in workers.log."
        traceback.print_exc()
        write_text(layout.failure_file(run), cause)

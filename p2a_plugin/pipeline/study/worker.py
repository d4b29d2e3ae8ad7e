"""A process that takes a study's runs one after another, until none is left.

It imports ESPnet once, and forks for each run, so that a crash costs only that run. Workers share
nothing but the study's folder, and so may be on different machines.
"""

import importlib
import logging
import multiprocessing
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait
from pathlib import Path

import filelock

from p2a_plugin.core.errors import UserError, describe
from p2a_plugin.core.files import read_json, write_text
from p2a_plugin.pipeline.stages import train
from p2a_plugin.pipeline.study.layout import Layout
from p2a_plugin.pipeline.study.plan import Run
from p2a_plugin.pipeline.study.prepare import Work
from p2a_plugin.pipeline.study.result import finish, train_side_by_side

_STDIN = 0


def work(layout: Layout, plan: Path) -> None:
    # Adam imports torch's compiler when it is first built.
    for module in "p2a_plugin.task.p2a", "torch._dynamo":
        importlib.import_module(module)
    logging.getLogger("p2a_plugin").handlers = []
    for number, rows in enumerate(read_json(plan)):
        group = [(Run(system, {}, seed, fold), key) for system, seed, fold, key in rows]
        try:
            with filelock.FileLock(layout.folder / ".claims" / str(number), timeout=0):
                if group := [each for each in group if not layout.is_over(each[0])]:
                    _in_a_child(layout, group)
        except filelock.Timeout:
            continue


def _in_a_child(layout: Layout, group: Work) -> None:
    child = multiprocessing.get_context("fork").Process(target=_train, args=(layout, group))
    child.start()
    # Standard input ends when the study's own process does, however that was stopped.
    if _STDIN in wait([child.sentinel, _STDIN]):
        child.kill()
        sys.exit(1)
    child.join()
    for run, _ in group:
        if not layout.is_over(run):
            cause = f"Its process ended with status {child.exitcode}. Memory may have run out."
            write_text(layout.failure_file(run), cause)


def _train(layout: Layout, group: Work) -> None:
    runs = [run for run, _ in group]

    def when_trained(number: int, fault: Exception | None) -> None:
        run, key = group[number]
        with _recorded(layout, [run]):
            if fault:
                raise fault
            finish(layout.recipe(run), layout.result_file(run), key)

    with _recorded(layout, runs):
        recipes = [layout.recipe(run) for run in runs]
        if len(runs) > 1 and train_side_by_side(recipes, when_trained):
            return
        for number, run in enumerate(runs):
            with _recorded(layout, [run]):
                train.run(recipes[number])
                when_trained(number, None)


@contextmanager
def _recorded(layout: Layout, runs: list[Run]) -> Iterator[None]:
    """A fault becomes the failure of those runs that are not over."""
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = describe(error) if isinstance(error, UserError | OSError) else repr(error)
        if isinstance(error, SystemExit):
            cause = "ESPnet refused its config. The reason is in workers.log."
        traceback.print_exc()
        for run in runs:
            if not layout.is_over(run):
                write_text(layout.failure_file(run), cause)

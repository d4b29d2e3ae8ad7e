"""A whole study: prepare, hand the runs to workers, follow them, and report."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from subprocess import Popen

from tqdm import tqdm

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import read_json, read_text, write_json
from p2a_plugin.core.ownership import claim_folder
from p2a_plugin.core.processes import started
from p2a_plugin.core.threads import cores
from p2a_plugin.pipeline.cluster import with_resources
from p2a_plugin.pipeline.datasets import Datasets
from p2a_plugin.pipeline.experiment import exclusively
from p2a_plugin.pipeline.hardware import require_gpus
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.study.folds import fold_speakers
from p2a_plugin.pipeline.study.layout import Layout
from p2a_plugin.pipeline.study.plan import Run, Study
from p2a_plugin.pipeline.study.prepare import Work, prepare
from p2a_plugin.pipeline.study.report import write_report

log = logging.getLogger(__name__)

# One utterance an update leaves most of a GPU idle, so several runs share it.
_WORKERS_A_GPU = 4
_CLUSTER_JOBS, _POLL_SECONDS = 16, 0.25


def dispatch(recipe: Recipe, worker: Sequence[str]) -> None:
    """Run the recipe's study. `worker` is the command that starts one, up to the plan's file."""
    assert recipe.study is not None
    if recipe.train_args or recipe.download_model or recipe.num_nodes > 1:
        raise UserError(
            "A study takes no --train_args, --download_model or --num_nodes. Put settings in its "
            "file, and spread it with cmd.sh and --nj."
        )
    study = Study.read(recipe.study, lambda: len(fold_speakers(Datasets(recipe))))
    layout, runs = Layout(recipe), study.runs()
    systems = len({run.system for run in runs})
    folds = f" x {study.folds} folds" if study.folds else ""
    log.info("%d runs: %d systems x %d seeds%s", len(runs), systems, study.seeds, folds)
    if not recipe.train_cmd:
        require_gpus(layout.base.ngpu, f"--ngpu {layout.base.ngpu}")
    with exclusively(layout.base):
        claim_folder(layout.folder, recipe.purpose, "--tag")
        work = prepare(layout, runs, study)
        log.info("%d are left to train", len(work))
        if work:
            _train(layout, work, worker)
        failed = [run for run in runs if not layout.result_file(run).exists()]
        write_report(study, layout, runs)
    if failed:
        causes = defaultdict(list)
        for run in failed:
            causes[_cause(layout, run)].append(run.title)
        lines = [f"{first_few(titles, 1)}: {cause}" for cause, titles in causes.items()]
        summary = f"{len(failed)} of {len(runs)} runs failed. The same command retries."
        raise UserError("\n".join([summary, *lines[:10]]))


def _train(layout: Layout, work: Work, worker: Sequence[str]) -> None:
    recipe, plan = layout.base, layout.folder / "plan.json"
    write_json(plan, [(run.system, run.seed, run.fold, key) for run, key in work])
    local = min(_WORKERS_A_GPU * recipe.ngpu or cores(), cores())
    count = min(recipe.nj or (_CLUSTER_JOBS if recipe.train_cmd else local), len(work))
    # One thread a run, so that its result does not depend on how many workers there are.
    variables = [{"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"} for _ in range(count)]
    if recipe.ngpu and not recipe.train_cmd:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        for number, environment in enumerate(variables):
            gpu = number % recipe.ngpu
            environment["CUDA_VISIBLE_DEVICES"] = visible[gpu] if visible[0] else str(gpu)
    log.info("%d worker(s). Their log: %s", count, log_file := layout.folder / "workers.log")
    command = [*with_resources(recipe.train_cmd, 1, min(recipe.ngpu, 1)), *worker, str(plan)]
    with started([(command, environment) for environment in variables], log_file) as workers:
        _follow(layout, [run for run, _ in work], workers)


def _follow(layout: Layout, runs: list[Run], workers: Sequence[Popen[bytes]]) -> None:
    start, done = time.monotonic(), 0
    waiting = {
        number: (layout.result_file(run), layout.failure_file(run))
        for number, run in enumerate(runs)
    }
    while waiting:
        abandoned = all(process.poll() is not None for process in workers)
        ended = [number for number, files in waiting.items() if any(map(Path.exists, files))]
        for number in ended:
            run, (result, _), done = runs[number], waiting.pop(number), done + 1
            left = tqdm.format_interval((time.monotonic() - start) / done * len(waiting))
            if result.exists():
                outcome = f"valid {read_json(result)['valid']['rmse_mm']:.3f} mm"
            else:
                outcome = f"failed: {_cause(layout, run)}"
            log.info("%d/%d  %s left  %s: %s", done, len(runs), left, run.title, outcome)
        if abandoned:
            return
        time.sleep(max(_POLL_SECONDS, len(waiting) / 500))


def _cause(layout: Layout, run: Run) -> str:
    file = layout.failure_file(run)
    untaken = f"no worker took it. See {layout.folder}/workers.log."
    return read_text(file) if file.exists() else untaken

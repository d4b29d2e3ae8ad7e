"""A study's runs.csv, RESULTS.md and figures."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from p2a_plugin.core.files import read_json, write_text
from p2a_plugin.core.means import known_mean
from p2a_plugin.core.ownership import remove
from p2a_plugin.corpora.origin import Origin, is_simulated
from p2a_plugin.evaluation.tables import Table, figure, markdown
from p2a_plugin.formats.writers import csv_text
from p2a_plugin.pages.figures import save_figure
from p2a_plugin.pipeline.study import figures
from p2a_plugin.pipeline.study.layout import Layout
from p2a_plugin.pipeline.study.plan import Run, Study
from p2a_plugin.pipeline.study.statistics import System, difference

log = logging.getLogger(__name__)

_MOST_VIOLINS, _MOST_PANELS = 8, 16
_SCORES = [(role, key) for role in ("valid", "test") for key in ("rmse_mm", "pearson")]
_FACTS = "epochs", "best_epoch", "seconds"

type _Results = list[tuple[Run, dict[str, Any] | None]]


def write_report(study: Study, layout: Layout, runs: Sequence[Run]) -> None:
    files = zip(runs, map(layout.result_file, runs), strict=True)
    results = [(run, read_json(file) if file.exists() else None) for run, file in files]
    data = layout.base.datadir / layout.base.train_set
    origin, simulated = Origin.read(data), is_simulated(data)
    write_text(layout.folder / "runs.csv", _runs_csv(study, results, simulated))
    for stale in "RESULTS.md", "violins.p??", "sweep.p??":
        for path in layout.folder.glob(stale):
            remove(path)
    if not (systems := _systems(results)):
        return
    title = f"{study.path.stem} on {origin.title if origin else 'hand-made data'}"
    title += " (simulated)" if simulated else ""
    table, notes = _summary(study, systems, title)
    if study.by_speaker:
        notes.append(
            "Each speaker is held out in turn, and scored on their validation sentences. The "
            "predictions are given their mean and standard deviation in their training sentences."
        )
    if failed := sum(result is None for _, result in results):
        notes.append(f"{failed} run(s) failed, and their seeds are left out.")
    tables = [table, *_speaker_tables(systems)]
    print("", *(f"{table.as_text()}\n" for table in tables), *notes, "", sep="\n", flush=True)
    blocks = [*map(Table.as_markdown, tables), *map(markdown, notes)]
    write_text(layout.folder / "RESULTS.md", "\n\n".join(blocks) + "\n")

    last = next(reversed(study.grid.values()), [])
    is_sweep = len(last) > 1 and all(type(value) in (int, float) for value in last)
    drawings = [figures.violins] if len(systems) <= _MOST_VIOLINS else []
    drawings += [figures.sweep] if is_sweep and len(systems) <= _MOST_PANELS * len(last) else []
    for draw in drawings:
        paths = [layout.folder / f"{draw.__name__}.{form}" for form in ("pdf", "png")]
        save_figure(paths, draw, systems, title, f"{_scored(study)} RMSE (mm)")
    log.info("%s: runs.csv, RESULTS.md and %d figure(s)", layout.folder, len(drawings))


def _runs_csv(study: Study, results: _Results, simulated: bool) -> str:
    names = {"valid": "valid", "test": _scored(study).replace("-", "_")}
    header = ["run", *study.grid, "seed", "fold", "status", "simulated"]
    measures = [*(f"{names[role]}_{key}" for role, key in _SCORES), *_FACTS]
    rows: list[list[Any]] = [header + measures]
    for run, result in results:
        row = [run.name, *run.point.values(), run.seed, run.fold]
        if result:
            scores = [result[role][key] for role, key in _SCORES]
            rows.append([*row, "done", simulated, *scores, *(result[key] for key in _FACTS)])
        else:
            rows.append([*row, "failed", simulated, *[None] * len(measures)])
    return csv_text(rows)


def _systems(results: _Results) -> list[System]:
    """Gather each system's seeds. A seed counts only if all of its folds have finished."""
    seeds: dict[str, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for run, result in results:
        seeds[run.system][run.seed].append(result)
    points = {run.system: run.point for run, _ in results}
    whole = {title: list(filter(all, folds.values())) for title, folds in seeds.items()}
    return [System.of(title, points[title], done) for title, done in whole.items() if done]


def _summary(study: Study, systems: Sequence[System], title: str) -> tuple[Table, list[str]]:
    # The folds come from the training and validation sets, so they may choose.
    medians = [np.median(system.test_mm if study.folds else system.valid_mm) for system in systems]
    best, rows = systems[medians.index(min(medians))], []
    for system in systems:
        spread = figures.five_numbers(system.test_mm)
        cells = map(figure, [np.median(system.valid_mm), *spread, np.median(system.pearson)])
        rows.append([system.title, str(len(system.errors)), *cells, against_best(system, best)])
    header = ["system", "seeds", "valid", "least", "q1", "median", "q3", "most", "r"]
    chooser = "held-out folds" if study.folds else "validation set"
    notes = [
        f"Best on the {chooser}, by median: {best.title}.",
        f"RMSE in mm over seeds. From least to r, it is of the {_scored(study)} utterances.",
        "The last column is the difference of means, with a 95% bootstrap interval over seeds and "
        "utterances.",
    ]
    return Table(title, [*header, "against the best"], rows), notes


def against_best(system: System, best: System) -> str:
    """Return the difference in RMSE and its interval, as the summary shows them."""
    if system is best:
        return ""
    # A model from phones leaves out unlabelled speakers, whom a model from audio is scored on.
    if system.errors.shape[1] != best.errors.shape[1]:
        return "not comparable: other utterances"
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(*difference(system, best))


def _speaker_tables(systems: Sequence[System]) -> list[Table]:
    rows = [
        [system.title, speaker, figure(float(np.median(known_mean(mm.T))))]
        for system in systems
        for speaker, mm in zip(system.by_speaker, system.speaker_mm, strict=True)
    ]
    table = Table("By speaker", ["system", "speaker", "median RMSE (mm)"], rows, name_columns=2)
    return [table] if len(rows) > len(systems) else []


def _scored(study: Study) -> str:
    return "held-out" if study.folds else "test"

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
    files = map(layout.result_file, runs)
    results = [
        (run, read_json(n) if n.exists() else None) for run, n in zip(runs, files, strict=True)
    ]
    data = layout.base.datadir / layout.base.train_set
    origin, simulated = Origin.read(data), is_simulated(data)
    write_text(layout.folder / "runs.csv", _runs_csv(study, results, simulated))
    for stale in "RESULTS.md", "violins.p??", "sweep.p??":
        for path in layout.folder.glob(stale):
            remove(path)
    if not (systems := _systems(results)):
        return
    title = f"{study.path.stem} on {origin.title if origin else 'hand-made data'}"
    title += " (simulated)" * simulated
    table, notes = _summary(study, systems, title)
    if study.by_speaker:
        notes.append(
            "Each speaker is held out in turn, and scored on their validation sentences. The "
            "predictions are given their mean and standard deviation in their training sentences."
        )
    if failed := sum(result is None for _, result in results):
        notes.append(f"{failed} run(s) failed, and their seeds are left out.")
    tables = [table, *_speaker_tables(systems)]
    print("", *(f"{own.as_text()}\n" for own in tables), *notes, "", sep="\n", flush=True)
    write_text(
        layout.folder / "RESULTS.md",
        "\n\n".join([*(own.as_markdown() for own in tables), *map(markdown, notes)]) + "\n",
    )

    last = next(reversed(study.grid.values()), [])
    is_sweep = len(last) > 1 and all(type(each) in (int, float) for each in last)
    drawings = [figures.violins] * (len(systems) <= _MOST_VIOLINS)
    drawings += [figures.sweep] * (is_sweep and len(systems) <= _MOST_PANELS * len(last))
    for draw in drawings:
        paths = [layout.folder / f"{draw.__name__}.{form}" for form in ("pdf", "png")]
        save_figure(paths, draw, systems, title, f"{_scored(study)} RMSE (mm)")
    log.info("%s: runs.csv, RESULTS.md and %d figure(s)", layout.folder, len(drawings))


def _runs_csv(study: Study, results: _Results, simulated: bool) -> str:
    names = {"valid": "valid", "test": _scored(study).replace("-", "_")}
    header = ["run", *study.grid, "seed", "fold", "status", "simulated"]
    rows: list[list[Any]] = [header + [f"{names[n]}_{key}" for n, key in _SCORES] + list(_FACTS)]
    for run, result in results:
        row = [
            run.name,
            *run.point.values(),
            run.seed,
            run.fold,
            "done" if result else "failed",
            simulated,
        ]
        figures = [result[n][k] for n, k in _SCORES] + [result[k] for k in _FACTS] if result else []
        rows.append(row + (figures or [None] * (len(_SCORES) + len(_FACTS))))
    return csv_text(rows)


def _systems(results: _Results) -> list[System]:
    """A seed counts if all of its folds have finished."""
    seeds: dict[str, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for run, result in results:
        seeds[run.system][run.seed].append(result)
    points = {run.system: run.point for run, _ in results}
    whole = {title: [folds for folds in own.values() if all(folds)] for title, own in seeds.items()}
    return [System.of(title, points[title], own) for title, own in whole.items() if own]


def _summary(study: Study, systems: Sequence[System], title: str) -> tuple[Table, list[str]]:
    # The folds come from the training and validation sets, so they may choose.
    best = min(systems, key=lambda n: float(np.median(n.test_mm if study.folds else n.valid_mm)))
    rows = []
    for each in systems:
        spread = [
            np.median(each.valid_mm),
            *figures.five_numbers(each.test_mm),
            np.median(each.pearson),
        ]
        gap = "" if each is best else "{:+.3f} ({:+.3f} to {:+.3f})".format(*difference(each, best))
        rows.append([each.title, str(len(each.errors)), *map(figure, spread), gap])
    header = [
        "system",
        "seeds",
        "valid",
        "least",
        "q1",
        "median",
        "q3",
        "most",
        "r",
        "against the best",
    ]
    chooser = "held-out folds" if study.folds else "validation set"
    notes = [
        f"Best on the {chooser}, by median: {best.title}.",
        f"RMSE in mm over seeds. From least to r, it is of the {_scored(study)} utterances.",
        "The last column is the difference of means, with a 95% bootstrap interval over seeds and "
        "utterances.",
    ]
    return Table(title, header, rows), notes


def _speaker_tables(systems: Sequence[System]) -> list[Table]:
    rows = [
        [system.title, speaker, figure(float(np.median(known_mean(mm.T))))]
        for system in systems
        for speaker, mm in zip(system.by_speaker, system.speaker_mm, strict=True)
    ]
    table = Table("By speaker", ["system", "speaker", "median RMSE (mm)"], rows, name_columns=2)
    return [table] * (len(rows) > len(systems))


def _scored(study: Study) -> str:
    return "held-out" if study.folds else "test"

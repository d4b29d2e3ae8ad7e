"""Results as tables, and tables as plain text and Markdown."""

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from p2a_plugin.evaluation.published import Published
from p2a_plugin.evaluation.results import Results, SetResult

_MEASURES = {"rmse_mm": "RMSE (mm)", "pearson": "r", "pooled_rmse_mm": "pooled RMSE (mm)"}
_BASELINES = {"phone_mean": "phone mean", "training_mean": "training mean"}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The first columns name a row, and the rest are figures.
    name_columns: int = 1

    def as_text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = (
            "  ".join(
                cell.ljust(width) if column < self.name_columns else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            for line in lines
        )
        return "\n".join([self.title, *padded])

    def as_markdown(self) -> str:
        rule = ["---"] * self.name_columns + ["---:"] * (len(self.header) - self.name_columns)
        lines = [map(_markdown, self.header), rule, *(map(_markdown, row) for row in self.rows)]
        body = (f"|{'|'.join(line)}|" for line in lines)
        return "\n".join([f"### {_markdown(self.title)}", "", *body])


def summary_table(results: Results) -> Table:
    rows = []
    for result in results.sets:
        rows.append([result.name, "model", *_figures(result.scores)])
        for key, name in _BASELINES.items():
            rows.append([result.name, name, *_figures(result.scores["baselines"][key])])
        if published := _published(results, result):
            rows.append([result.name, published.system, figure(published.rmse_mm), "", ""])
    return Table(results.title, ["set", "predictor", *_MEASURES.values()], rows, name_columns=2)


def channel_table(results: Results, result: SetResult) -> Table:
    header = ["channel", *_MEASURES.values(), *(f"{name} (mm)" for name in _BASELINES.values())]
    systems = [result.scores, *(result.scores["baselines"][key] for key in _BASELINES)]
    by_row = [(name, [each["channels"][name] for each in systems]) for name in result.channels]
    rows = [
        [name, *_figures(model), *(figure(baseline["rmse_mm"]) for baseline in baselines)]
        for name, (model, *baselines) in [*by_row, ("mean", systems)]
    ]
    if published := _published(results, result):
        header.append("published (mm)")
        for row in rows:
            rough = published.coils_mm.get(row[0].rpartition("_")[0])
            row.append(f"about {rough}" if rough else "")
    simulated = ", simulated" if results.simulated else ""
    return Table(f"{result.name} ({len(result.utterances)} utterances{simulated})", header, rows)


def all_notes(results: Results) -> list[str]:
    return [*results.notes, *([results.published.caveat] if results.published else [])]


def environments() -> dict[str, str]:
    return {
        "date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "python version": platform.python_version(),
        "espnet version": version("espnet"),
        "pytorch version": version("torch"),
        "p2a_plugin version": version("p2a_plugin"),
    }


def terminal_text(results: Results) -> str:
    tables = [*(channel_table(results, result) for result in results.sets), summary_table(results)]
    return "\n\n".join([*(table.as_text() for table in tables), *all_notes(results)])


def results_markdown(results: Results) -> str:
    tables = [summary_table(results), *(channel_table(results, result) for result in results.sets)]
    blocks = [
        "# RESULTS",
        "## Environments",
        "\n".join(f"- {name}: `{value}`" for name, value in environments().items()),
        f"## {_markdown(results.tag)}",
        _markdown(f"Weights: {results.weights}."),
        *map(_markdown, all_notes(results)),
        *(table.as_markdown() for table in tables),
    ]
    return "\n\n".join(blocks) + "\n"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _figures(scores: dict[str, Any]) -> list[str]:
    return [figure(scores[key]) for key in _MEASURES]


def _published(results: Results, result: SetResult) -> Published | None:
    return results.published if result.name == "test" else None


def _markdown(text: str) -> str:
    """Users' names stay text. An underscore inside a word is no markup, and is left readable."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

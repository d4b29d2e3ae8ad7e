"""Results as tables, and tables as plain text and Markdown."""

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from p2a_plugin.core.records import coil_of
from p2a_plugin.evaluation.published import Published
from p2a_plugin.evaluation.results import Results, SetResult

_MEASURES = {"rmse_mm": "RMSE (mm)", "pearson": "r", "pooled_rmse_mm": "pooled RMSE (mm)"}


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
        lines = [map(markdown, self.header), rule, *(map(markdown, row) for row in self.rows)]
        body = (f"|{'|'.join(line)}|" for line in lines)
        return "\n".join([f"### {markdown(self.title)}", "", *body])


def summary_table(results: Results) -> Table:
    rows = []
    for result in results.sets:
        rows.append([result.name, "model", *_figures(result.scores)])
        if part := result.scores.get("without_velum"):
            title = f"model, {part['channel_count']} channels without the velum"
            rows.append([result.name, title, *_figures(part)])
        rows += [[result.name, name, *_figures(each)] for name, each in result.baselines.items()]
        if published := _published(results, result):
            rows.append([result.name, published.system, str(published.rmse_mm), "", ""])
    return Table(results.title, ["set", "predictor", *_MEASURES.values()], rows, name_columns=2)


def channel_table(results: Results, result: SetResult) -> Table:
    trivial = {key.replace("_", " "): each for key, each in result.scores["baselines"].items()}
    header = ["channel", *_MEASURES.values(), *(f"{name} (mm)" for name in trivial)]
    systems = [result.scores, *trivial.values()]
    by_row = [(name, [each["channels"][name] for each in systems]) for name in result.channels]
    rows = [
        [name, *_figures(model), *(figure(baseline["rmse_mm"]) for baseline in baselines)]
        for name, (model, *baselines) in [*by_row, ("mean", systems)]
    ]
    if published := _published(results, result):
        header.append("published (mm)")
        for row in rows:
            by_coil = published.channels_mm.get(coil_of(row[0]), "")
            row.append(published.channels_mm.get(row[0], by_coil))
    simulated = ", simulated" if results.simulated else ""
    return Table(f"{result.name} ({len(result.utterances)} utterances{simulated})", header, rows)


def mixture_table(results: Results, result: SetResult) -> Table | None:
    """Richmond's (2009) table, with how often the reference lies near the chosen trajectory."""
    variants, choices = result.scores["variants"], result.scores["choices"]
    if not variants:
        return None
    systems = [*variants.values(), result.scores]
    titles = [f"{key[3:]} mix" if key.startswith("mix") else "low-pass" for key in variants]

    def row(scores: Sequence[dict[str, Any]], chosen: Sequence[str]) -> list[str]:
        shares = (f"{scores[-1][f'within_{n}_std']:.0%}" for n in (1, 2))
        return [*(figure(each["rmse_mm"]) for each in scores), *chosen, *shares]

    rows = []
    for name in result.channels:
        chosen = [f"{choices[key][name]:g}" for key in ("mixtures", "cutoff_hz")]
        rows.append([name, *row([each["channels"][name] for each in systems], chosen)])
    rows.append(["mean", *row(systems, ["", ""])])
    rows.append(["mean, pooled", *(figure(each["pooled_rmse_mm"]) for each in systems), *[""] * 4])
    header = ["channel", *titles, "chosen", "mixtures", "cut-off (Hz)", "in 1 std", "in 2 std"]
    simulated = ", simulated" if results.simulated else ""
    return Table(f"{result.name}: RMSE (mm) by number of mixtures{simulated}", header, rows)


def phonetic_tables(results: Results, result: SetResult) -> list[Table]:
    """The derived measures, the closures in stops, and the duration model."""
    scores, name = result.scores, result.name + ", simulated" * results.simulated
    measures = [
        [key, each["unit"], figure(each["rmse"]), figure(each["pearson"])]
        for key, each in scores["measures"].items()
        if not key.endswith("_velocity")
    ]
    closures = [
        [place, str(each["stops"]), f"{each['closed_mm']:.1f}"]
        + [f"{each[key]:.0%}" for key in ("frames_closed", "reference_closed", "closed")]
        + [figure(each["undershoot_mm"])]
        for place, each in scores["closures"].items()
    ]
    closing = [
        "stops of the",
        "count",
        "closed within (mm)",
        "any frame",
        "reference",
        "model",
        "undershoot (mm)",
    ]
    lengths = [f"{value:.1f}" for value in scores.get("durations", {}).values()]
    timing = [list(row) for row in zip(["duration model", "phone mean"], lengths, strict=False)]
    tables = [
        Table(f"{name}: derived measures", ["measure", "unit", "RMSE", "r"], measures, 2),
        Table(f"{name}: stops that reach their closure", closing, closures),
        Table(f"{name}: phone durations for text", ["predictor", "RMSE (ms)"], timing),
    ]
    return [table for table in tables if table.rows]


def comparison_table(title: str, scores: dict[str, Any]) -> Table:
    rows = [
        [name, *_figures(each)] for name, each in [*scores["channels"].items(), ("mean", scores)]
    ]
    return Table(title, ["channel", *_MEASURES.values()], rows)


def _set_tables(results: Results) -> list[Table]:
    makers = channel_table, mixture_table
    return [table for each in results.sets for make in makers if (table := make(results, each))]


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
    tables = [
        *phonetic_tables(results, results.sets[-1]),
        *_set_tables(results),
        summary_table(results),
    ]
    return "\n\n".join([*(table.as_text() for table in tables), *all_notes(results)])


def results_markdown(results: Results) -> str:
    tables = [summary_table(results), *_set_tables(results)]
    tables += [table for each in results.sets for table in phonetic_tables(results, each)]
    blocks = [
        "# RESULTS",
        "## Environments",
        "\n".join(f"- {name}: `{value}`" for name, value in environments().items()),
        f"## {markdown(results.tag)}",
        markdown(f"Weights: {results.weights}."),
        *map(markdown, all_notes(results)),
        *(table.as_markdown() for table in tables),
    ]
    return "\n\n".join(blocks) + "\n"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _figures(scores: dict[str, Any]) -> list[str]:
    return [figure(scores[key]) for key in _MEASURES]


def _published(results: Results, result: SetResult) -> Published | None:
    return results.published if result.name == "test" else None


def markdown(text: str) -> str:
    """Users' names stay text. An underscore inside a word is no markup, and is left readable."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

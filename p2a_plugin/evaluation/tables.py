"""Results as tables, and tables as plain text and Markdown."""

import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from p2a_plugin.core.records import coil_of
from p2a_plugin.evaluation.published import Published
from p2a_plugin.evaluation.results import Results, baselines_of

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
        for title, scores in result.views.items():
            systems = {"model": scores}
            if part := scores.get("without_velum"):
                systems[f"model, {part['channel_count']:g} channels without the velum"] = part
            trend = scores.get("with_trend")
            systems |= {"model, with the trend": trend} if trend else {}
            systems |= baselines_of(scores)
            for name, rival in baselines_of(trend).items() if trend else ():
                systems[f"{name}, with the trend"] = rival
            rows += [[title, name, *_figures(figures)] for name, figures in systems.items()]
        if published := _published(results, result.name):
            rows.append([result.name, published.system, str(published.rmse_mm), "", ""])
    return Table(results.title, ["set", "predictor", *_MEASURES.values()], rows, name_columns=2)


def channel_table(results: Results, title: str, scores: dict[str, Any]) -> Table:
    trivial = baselines_of(scores | {"variants": {}})
    header = ["channel", *_MEASURES.values(), *(f"{name} (mm)" for name in trivial)]
    systems = [scores, *trivial.values()]
    by_row = {name: [system["channels"][name] for system in systems] for name in scores["channels"]}
    rows = [
        [name, *_figures(model), *(figure(baseline["rmse_mm"]) for baseline in baselines)]
        for name, (model, *baselines) in [*by_row.items(), ("mean", systems)]
    ]
    if published := _published(results, title):
        header.append("published (mm)")
        for row in rows:
            by_coil = published.channels_mm.get(coil_of(row[0]), "")
            row.append(published.channels_mm.get(row[0], by_coil))
    simulated = ", simulated" if results.simulated else ""
    return Table(f"{title} ({scores['utterances']} utterances{simulated})", header, rows)


def mixture_table(results: Results, title: str, whole: dict[str, Any]) -> Table | None:
    """Return Richmond's (2009) table, with how often the reference lies near the trajectory."""
    variants, choices = whole["variants"], whole["choices"]
    if not variants:
        return None
    systems = [*variants.values(), whole]
    titles = [f"{key[3:]} mix" if key.startswith("mix") else "low-pass" for key in variants]

    def row(scores: Sequence[dict[str, Any]], chosen: Sequence[str]) -> list[str]:
        shares = (f"{scores[-1][f'within_{count}_std']:.0%}" for count in (1, 2))
        return [*(figure(system["rmse_mm"]) for system in scores), *chosen, *shares]

    rows = []
    for name in whole["channels"]:
        chosen = [f"{choices[key][name]:g}" for key in ("mixtures", "cutoff_hz")]
        rows.append([name, *row([system["channels"][name] for system in systems], chosen)])
    rows.append(["mean", *row(systems, ["", ""])])
    pooled = [figure(system["pooled_rmse_mm"]) for system in systems]
    rows.append(["mean, pooled", *pooled, "", "", "", ""])
    header = ["channel", *titles, "chosen", "mixtures", "cut-off (Hz)", "in 1 std", "in 2 std"]
    simulated = ", simulated" if results.simulated else ""
    return Table(f"{title}: RMSE (mm) by number of mixtures{simulated}", header, rows)


def phonetic_tables(results: Results, title: str, scores: dict[str, Any]) -> list[Table]:
    """Return the tables of derived measures, of closures in stops, and of phone durations."""
    name = f"{title}, simulated" if results.simulated else title
    measures = [
        [key, figures["unit"], figure(figures["rmse"]), figure(figures["pearson"])]
        for key, figures in scores["measures"].items()
        if not key.endswith("_velocity")
    ]
    closures = [
        [place, str(figures["stops"]), f"{figures['closed_mm']:.1f}"]
        + [f"{figures[key]:.0%}" for key in ("frames_closed", "reference_closed", "closed")]
        + [figure(figures["undershoot_mm"])]
        for place, figures in scores["closures"].items()
    ]
    closing = ["stops of the", "count", "closed within (mm)", "any frame", "reference", "model"]
    closing.append("undershoot (mm)")
    lengths = [f"{value:.1f}" for value in scores.get("durations", {}).values()]
    timing = [list(row) for row in zip(["duration model", "phone mean"], lengths, strict=False)]
    tables = [
        Table(f"{name}: derived measures", ["measure", "unit", "RMSE", "r"], measures, 2),
        Table(f"{name}: stops that reach their closure", closing, closures),
        Table(f"{name}: phone durations for text", ["predictor", "RMSE (ms)"], timing),
    ]
    return [table for table in tables if table.rows]


def comparison_table(title: str, scores: dict[str, Any]) -> Table:
    by_row = [*scores["channels"].items(), ("mean", scores)]
    rows = [[name, *_figures(figures)] for name, figures in by_row]
    return Table(title, ["channel", *_MEASURES.values()], rows)


def _set_tables(results: Results, views: Iterable[tuple[str, dict[str, Any]]]) -> list[Table]:
    makers = channel_table, mixture_table
    return [table for view in views for make in makers if (table := make(results, *view))]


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
    """Return the tables for the terminal, where single speakers appear only in the summary."""
    wholes = [next(iter(result.views.items())) for result in results.sets]
    tables = [*phonetic_tables(results, *wholes[-1]), *_set_tables(results, wholes)]
    tables.append(summary_table(results))
    return "\n\n".join([*(table.as_text() for table in tables), *all_notes(results)])


def results_markdown(results: Results) -> str:
    views = [view for result in results.sets for view in result.views.items()]
    tables = [summary_table(results), *_set_tables(results, views)]
    tables += [table for view in views for table in phonetic_tables(results, *view)]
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


def _published(results: Results, title: str) -> Published | None:
    return results.published if title == "test" else None


def markdown(text: str) -> str:
    """Escape Markdown in users' names. An underscore inside a word is no markup, and stays."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

"""The two figures of Biasutto-Lervat and Ouni (2018), for any study."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from p2a_plugin.core.records import coil_of
from p2a_plugin.pages.figures import BLUE, WIDTH
from p2a_plugin.pipeline.study.statistics import System

_PANELS_A_ROW = 4


def violins(systems: Sequence[System], title: str, measure: str) -> Figure:
    """Draw the RMSE over all channels, and then for each coil. A dot is a seed."""
    names = systems[0].channels
    panels = {"all channels": list(range(len(names)))}
    for column, name in enumerate(names):
        panels.setdefault(coil_of(name), []).append(column)
    figure, grid = _panels(len(panels), title, measure, share=False)
    for axes, (name, columns) in zip(grid, panels.items(), strict=True):
        for place, system in enumerate(systems):
            values = system.channel_mm[:, columns].mean(1)
            if np.ptp(values) > 0:
                parts: Any = axes.violinplot(values, [place], widths=0.8, showextrema=False)
                parts["bodies"][0].set(facecolor=BLUE, alpha=0.2)
            spread = np.random.default_rng(0).uniform(-0.12, 0.12, len(values))
            axes.plot(place + spread, values, ".", color=BLUE, markersize=4)
            axes.hlines(np.median(values), place - 0.3, place + 0.3, color="black", linewidth=1)
        titles = [system.title for system in systems]
        slant = {"rotation": 40, "ha": "right"} if sum(map(len, titles)) > 26 else {}
        axes.set_xticks(range(len(systems)), titles, **slant)  # type: ignore[arg-type]
        axes.set(title=name, xlim=(-0.6, len(systems) - 0.4))
    return figure


def sweep(systems: Sequence[System], title: str, measure: str) -> Figure:
    """Draw the RMSE's median, quartiles and extremes against the grid's last key."""
    key, panels = list(systems[0].point)[-1], defaultdict(list)
    for system in sorted(systems, key=lambda system: system.point[key]):
        panels[system.title.rpartition(" ")[0]].append(system)
    figure, grid = _panels(len(panels), title, measure, share=True)
    for axes, (name, panel) in zip(grid, panels.items(), strict=True):
        x, spreads = range(len(panel)), [five_numbers(system.test_mm) for system in panel]
        least, low, median, high, most = np.transpose(spreads)
        axes.fill_between(x, least, most, color=BLUE, alpha=0.12, linewidth=0, label="extremes")
        axes.fill_between(x, low, high, color=BLUE, alpha=0.3, linewidth=0, label="quartiles")
        axes.plot(x, median, ".-", color=BLUE, label="median")
        axes.set_xticks(x, [f"{system.point[key]:g}" for system in panel])
        axes.set(title=name, xlabel=key.rpartition(".")[2])
    figure.legend(*grid[0].get_legend_handles_labels(), ncols=3, loc="outside lower center")
    return figure


def five_numbers(values: np.ndarray) -> np.ndarray:
    return np.quantile(values, [0, 0.25, 0.5, 0.75, 1])


def _panels(count: int, title: str, measure: str, share: bool) -> tuple[Figure, list[Axes]]:
    columns = 3 if count in (5, 6, 9) else min(count, _PANELS_A_ROW)
    rows = -(-count // columns)
    figure = Figure((WIDTH, 2.7 * rows + 0.6), layout="constrained")
    grid = list(figure.subplots(rows, columns, sharey=share, squeeze=False).flat)
    for spare in grid[count:]:
        spare.remove()
    figure.suptitle(title)
    figure.supylabel(measure, fontsize="medium")
    return figure, grid[:count]

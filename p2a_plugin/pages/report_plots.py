"""The report's figures, as SVG."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from p2a_plugin.core.records import FRAME_RATE
from p2a_plugin.evaluation.results import SetResult, baselines_of
from p2a_plugin.pages.figures import BLUE, FAINT, RED, WIDTH, svg

_MODEL, _REFERENCE = BLUE, RED
_COLOURS = {"model": _MODEL, "low-passed mean": "#7db4dd", "phone mean": "#7f8b99"}
_LONGEST_PLOT = 6 * FRAME_RATE


@svg
def learning_curves(history: Sequence[dict[str, float]]) -> Figure:
    figure = Figure((WIDTH, 3), layout="constrained")
    losses, side = figure.subplots(1, 2, width_ratios=(2, 1))
    series = {key: [record[key] for record in history] for key in history[0]}
    losses.plot(series["epoch"], series["train_loss"], ".-", color=_MODEL, label="training")
    losses.plot(series["epoch"], series["valid_loss"], ".-", color=_REFERENCE, label="validation")
    best = series["epoch"][int(np.argmin(series["valid_loss"]))]
    losses.axvline(best, color=FAINT, zorder=0, label=f"best epoch: {best}")
    losses.legend()
    if "active_networks" in series:
        losses.set(ylabel="negative log likelihood")
        side.plot(series["epoch"], series["valid_rmse_mm"], ".-", color=_REFERENCE)
        side.set(ylabel="validation RMSE (mm)")
    else:
        losses.set(ylabel="loss", yscale="log")
        losses.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
        losses.yaxis.set_major_formatter(StrMethodFormatter("{x:.4g}"))
        losses.yaxis.set_minor_formatter(NullFormatter())
        side.step(series["epoch"], series["rate"], where="mid", color=_MODEL)
        side.set(ylabel="learning rate", ylim=(0, None))
    for axes in losses, side:
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@svg
def channel_errors(whole: dict[str, Any]) -> Figure:
    figure, channels = Figure((WIDTH, 3), layout="constrained"), list(whole["channels"])
    axes, places = figure.subplots(), np.arange(len(channels))
    systems = {"model": whole} | baselines_of(whole)
    width = 0.8 / len(systems)
    for number, (label, scores) in enumerate(systems.items()):
        errors = [scores["channels"][name]["rmse_mm"] or 0 for name in channels]
        shift = (number + 0.5) * width - 0.4
        axes.bar(places + shift, errors, width, color=_COLOURS.get(label, FAINT), label=label)
    axes.set_xticks(places, [name.replace("_", "\n") for name in channels])
    axes.set_ylabel("RMSE (mm)")
    figure.legend(ncols=len(systems), loc="outside upper right")
    return figure


@svg
def phone_errors(scores: dict[str, Any]) -> Figure:
    phones = {name: figures["rmse_mm"] or 0 for name, figures in scores["phones"].items()}
    worst_first = sorted(phones, key=phones.__getitem__, reverse=True)[:60]
    figure = Figure((WIDTH, 2.6), layout="constrained")
    axes = figure.subplots()
    axes.bar(range(len(worst_first)), [phones[name] for name in worst_first], color=_MODEL)
    crowded = len(worst_first) * max(map(len, worst_first)) > 110
    axes.set_xticks(range(len(worst_first)), worst_first, rotation=90 if crowded else 0)
    axes.set(ylabel="RMSE (mm)", xmargin=0.01)
    return figure


@svg
def trajectories(result: SetResult, number: int) -> Figure:
    """Draw up to six seconds of an utterance: one row a coil, x on the left, y on the right."""
    utterance, prediction = result.utterances[number], result.predicted.ema[number]
    shown = slice(min(len(prediction), _LONGEST_PLOT))
    times = np.arange(shown.stop) / FRAME_RATE
    edges = np.array(utterance.labels.edges)
    edges = edges[edges <= shown.stop] / FRAME_RATE
    rows = -(-len(result.channels) // 2)
    height = 1.15 * rows + 0.9

    # Fixed margins: a layout engine would take longer than all the scoring.
    figure = Figure((WIDTH, height))
    margins = {"left": 0.06, "right": 0.995, "top": 1 - 0.5 / height, "bottom": 0.45 / height}
    grid = figure.add_gridspec(rows, 2, hspace=0.32, wspace=0.12, **margins)
    for column, channel in enumerate(result.channels):
        axes = figure.add_subplot(grid[divmod(column, 2)])
        across = axes.get_xaxis_transform()
        axes.vlines(edges, 0, 1, transform=across, color=FAINT, linewidth=0.4)
        axes.plot(times, utterance.ema[shown, column], color=_REFERENCE, lw=1.1, label="reference")
        axes.plot(times, prediction[shown, column], color=_MODEL, lw=1.1, label="model")
        if result.predicted.std is not None:
            middle = prediction[shown, column]
            reach = 2 * result.predicted.std[number][shown, column]
            band = {"color": _MODEL, "alpha": 0.15, "lw": 0, "label": "± 2 std"}
            axes.fill_between(times, middle - reach, middle + reach, **band)  # type: ignore[arg-type]
        axes.set_xlim(0, shown.stop / FRAME_RATE)
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.ticklabel_format(useOffset=False)
        axes.text(0, 1.36 if column < 2 else 1.05, f"{channel} (mm)", transform=axes.transAxes)
        if column < 2 and result.scores["phones"]:
            middles = (edges[:-1] + edges[1:]) / 2
            for place, (phone, x) in enumerate(zip(utterance.labels.phones, middles, strict=False)):
                y = 1.03 + 0.14 * (place % 2)
                axes.text(x, y, phone, transform=across, ha="center", size=7)
        if column >= len(result.channels) - 2:
            axes.set_xlabel("seconds from the start of speech")
        else:
            axes.set_xticks([])
    figure.legend(*axes.get_legend_handles_labels(), ncols=3, loc="upper right", borderaxespad=0)
    return figure

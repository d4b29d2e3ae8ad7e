"""The figures of the corpus check, as SVG."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from p2a_plugin.core.records import coil_of
from p2a_plugin.corpora.checks.delay import LAGS_MS, Delay
from p2a_plugin.corpora.checks.session import Session
from p2a_plugin.corpora.drift import trend
from p2a_plugin.pages.figures import BLUE, FAINT, RED, WIDTH, svg
from p2a_plugin.phonetics.measures import coils

_COLOURS = BLUE, RED, "#2a9d5c", "#e0a800", "#7b4fa3", "#1d2329"
_MOST_POINTS = 4000


@svg
def means(session: Session) -> Figure:
    """Figure 2 of Richmond (2009), for every channel."""
    rows = -(-len(session.channels) // 2)
    height = 1.2 * rows + 0.8
    figure = Figure((WIDTH, height))
    margins = {"left": 0.06, "right": 0.995, "top": 1 - 0.45 / height, "bottom": 0.45 / height}
    grid = figure.add_gridspec(rows, 2, hspace=0.5, wspace=0.12, **margins)
    numbers, smooth = session.numbers, trend(session.means)
    for column, channel in enumerate(session.channels):
        axes = figure.add_subplot(grid[divmod(column, 2)])
        # As pixels, since a vector dot for each of thousands of utterances would swell the page.
        axes.plot(numbers, session.means[:, column], ".", color=FAINT, ms=4, rasterized=True)
        axes.plot(numbers, smooth[:, column], color=BLUE)
        for jump in session.jumps:
            if coil_of(session.channels[jump.channel]) == coil_of(channel):
                axes.axvline(numbers[jump.place - 1 : jump.place + 1].mean(), color=RED, lw=1)
        axes.text(0, 1.05, f"{channel} (mm)", transform=axes.transAxes)
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.ticklabel_format(useOffset=False)
        if column >= len(session.channels) - 2:
            axes.set_xlabel("utterance")
    return figure


@svg
def overlay(session: Session, ranges: Sequence[tuple[int, int]]) -> Figure:
    """Figure 1 of Richmond (2009), for every coil that has both axes."""
    names = list(coils(session.channels, session.means))
    rows = max(1, -(-len(names) // 4))
    figure = Figure((WIDTH, 2.5 * rows + 0.4), layout="constrained")
    panels = [
        figure.add_subplot(rows, 4, place + 1, title=column) for place, column in enumerate(names)
    ]
    for place, (first, last) in enumerate(ranges):
        inside = np.flatnonzero((first <= session.numbers) & (session.numbers <= last))
        if not inside.size:
            continue
        frames = np.concatenate([session.utterances[number].ema for number in inside.tolist()])
        frames, colour = frames[:: -(-len(frames) // _MOST_POINTS)], _COLOURS[place % len(_COLOURS)]
        for axes, places in zip(panels, coils(session.channels, frames).values(), strict=True):
            axes.plot(*places.T, ".", color=colour, ms=2, mew=0, alpha=0.4, rasterized=True)
        if panels:
            panels[0].plot([], [], "o", color=colour, label=f"utterances {first} to {last}")
    for axes in panels:
        axes.set_aspect("equal", "datalim")
        axes.set(xlabel="back (mm)", ylabel="up (mm)")
        axes.ticklabel_format(useOffset=False)
    if panels and panels[0].get_legend_handles_labels()[0]:
        figure.legend(ncols=len(ranges), loc="outside upper right")
    return figure


@svg
def delays(estimates: Sequence[Delay]) -> Figure:
    figure = Figure((WIDTH, 2.6), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color=FAINT, zorder=0)
    for delay, colour in zip(estimates, _COLOURS, strict=False):
        axes.plot(LAGS_MS, delay.explained, color=colour, label=str(delay))
        axes.plot(delay.ms, delay.explained.max(), "o", color=colour)
    axes.set(xlabel="delay (ms)", ylabel="variance explained", ylim=(0, None), xmargin=0)
    figure.legend(loc="outside right upper")
    return figure

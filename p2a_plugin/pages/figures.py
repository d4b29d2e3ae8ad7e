"""Figures in one style: as files, or as SVG for pages that need no other file."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from p2a_plugin.core.files import replacing

BLUE, RED, FAINT = "#0b62a4", "#d1495b", "#c4c9cf"
WIDTH = 10.0
_STYLE = {
    # The browser draws the text, so phones need no particular font; and `$` is a phone too.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def svg[**P](draw: Callable[P, Figure]) -> Callable[P, str]:
    """Make a function that draws a figure return it as the address of an image."""

    @wraps(draw)
    def address(*args: P.args, **kwargs: P.kwargs) -> str:
        image = io.BytesIO()
        with _styled():
            draw(*args, **kwargs).savefig(image, format="svg", dpi=150, metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"

    return address


def save_figure(paths: Iterable[Path], draw: Callable[..., Figure], *arguments: object) -> None:
    """Draw a figure, and save it to each path in the format of its suffix."""
    with _styled():
        figure = draw(*arguments)
        for path in paths:
            with replacing(path) as scratch:
                figure.savefig(scratch, format=path.suffix[1:], dpi=110)


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield

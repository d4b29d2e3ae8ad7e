"""HTML pages that need no other file and no network, and the SVG figures within them."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps

import jinja2
import matplotlib
from matplotlib.figure import Figure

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
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            draw(*args, **kwargs).savefig(image, format="svg", dpi=150, metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"

    return address


def render(template: str, **values: object) -> str:
    """`template` is a path within the package."""
    loader = jinja2.PackageLoader("p2a_plugin", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return pages.get_template(template).render(**values)

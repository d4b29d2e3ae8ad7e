"""report.html: one page that needs no other file and no network."""

import base64
from collections.abc import Iterator

import jinja2
import numpy as np

from p2a_plugin.evaluation import plots, tables
from p2a_plugin.evaluation.metrics import known_mean, score
from p2a_plugin.evaluation.results import Results, SetResult


def report_html(results: Results) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("p2a_plugin", "evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["image"] = lambda svg: (
        f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    )
    return pages.get_template("report.html.jinja").render(
        results=results, plots=plots, tables=tables, examples=_examples
    )


def _examples(result: SetResult) -> Iterator[tuple[str, int, float]]:
    """The rank, number and RMSE of a typical utterance and of the worst one."""
    errors = [
        float(known_mean(score([utterance], [prediction]).rmse_mm))
        for utterance, prediction in zip(result.utterances, result.predictions, strict=True)
    ]
    order = np.argsort(errors).tolist()
    for number, rank in {order[(len(order) - 1) // 2]: "median", order[-1]: "worst"}.items():
        yield rank, number, errors[number]

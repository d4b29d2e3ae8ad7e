"""report.html."""

from collections.abc import Iterator

import numpy as np

from p2a_plugin.core.means import known_mean
from p2a_plugin.evaluation import tables
from p2a_plugin.evaluation.metrics import score
from p2a_plugin.evaluation.results import Results, SetResult
from p2a_plugin.pages import report_plots as plots
from p2a_plugin.pages.render import render


def report_html(results: Results) -> str:
    parts = {"results": results, "plots": plots, "tables": tables, "examples": _examples}
    return render("pages/report.html.jinja", title=results.title, **parts)


def _examples(result: SetResult) -> Iterator[tuple[str, int, float]]:
    """The rank, number and RMSE of a typical utterance and of the worst one."""
    errors = [
        float(known_mean(score([utterance], [prediction]).rmse_mm))
        for utterance, prediction in zip(result.utterances, result.predictions, strict=True)
    ]
    order = np.argsort(errors).tolist()
    for number, rank in {order[(len(order) - 1) // 2]: "median", order[-1]: "worst"}.items():
        yield rank, number, errors[number]

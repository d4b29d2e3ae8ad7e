"""An experiment's results as the page report.html."""

from collections.abc import Iterator

from p2a_plugin.core.means import known_mean
from p2a_plugin.evaluation import tables
from p2a_plugin.evaluation.metrics import utterance_rmse
from p2a_plugin.evaluation.results import Results, SetResult, SetScores, baselines_of
from p2a_plugin.pages import report_plots as plots
from p2a_plugin.pages.render import render


def report_html(results: Results) -> str:
    parts = {"plots": plots, "tables": tables, "examples": _examples, "baselines_of": baselines_of}
    return render("pages/report.html.jinja", title=results.title, results=results, **parts)


def _examples(result: SetScores) -> Iterator[tuple[str, SetResult, int, float]]:
    """Yield the rank, speaker, number and RMSE of a typical utterance and of the worst one."""
    ranked = []
    for speaker in result.speakers:
        references = [utterance.ema for utterance in speaker.utterances]
        errors = known_mean(utterance_rmse(references, speaker.predicted.ema).T).tolist()
        ranked += [(speaker, number, mm) for number, mm in enumerate(errors)]
    ranked.sort(key=lambda entry: entry[2])
    for place, rank in {(len(ranked) - 1) // 2: "median", len(ranked) - 1: "worst"}.items():
        yield rank, *ranked[place]

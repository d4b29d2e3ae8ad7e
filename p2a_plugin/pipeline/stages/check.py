"""Stage 2: what is odd about the prepared data. It reports, and changes nothing."""

import logging

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.files import write_text
from p2a_plugin.corpora.checks.survey import Survey, default_ranges
from p2a_plugin.corpora.corpus import SPEAKER_SETS
from p2a_plugin.corpora.origin import Origin, is_simulated
from p2a_plugin.pages import corpus_check_plots as plots
from p2a_plugin.pages.render import render
from p2a_plugin.pipeline.datasets import Datasets
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    sets = Datasets(recipe)
    further = [name for name in SPEAKER_SETS if Origin.read(recipe.datadir / name)]
    names = dict.fromkeys([recipe.train_set, recipe.valid_set, *recipe.test_sets, *further])
    origin, survey = sets.origin, Survey.of(sets.train, [sets[name] for name in names])
    numbers = {number for session in survey.sessions for number in session.numbers.tolist()}
    for first, last in recipe.overlay:
        if not any(first <= number <= last for number in numbers):
            raise UserError(
                f"--overlay: no utterance is numbered {first} to {last}. "
                f"The numbers run from {min(numbers)} to {max(numbers)}."
            )
    page = render(
        "pages/corpus_check.html.jinja",
        title=f"Corpus check of {origin.title if origin else 'hand-made data'}",
        simulated=is_simulated(sets.train.path),
        survey=survey,
        plots=plots,
        ranges=recipe.overlay,
        default_ranges=default_ranges,
    )
    write_text(path := recipe.expdir / "corpus_check.html", page)
    found = [finding for finding in survey.findings if finding.cases]
    for finding in found:
        log.warning("%s: %s.", finding.title, first_few(finding.cases, 3).rstrip("."))
    log.info("%s: %s", path, f"{len(found)} kind(s) of fault" if found else "nothing odd found")

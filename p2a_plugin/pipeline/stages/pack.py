"""Stage 9: the model as one zip that needs nothing else of the recipe."""

import logging
import shlex
from dataclasses import replace

from p2a_plugin.pages.model_card import model_card
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.prediction import load_model
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    path = recipe.experiment_dir / f"p2a_{recipe.tag}.zip"
    model = load_model(Experiment.trained(recipe))
    card = model_card(path.name, model, recipe.corpus_licence, None)
    replace(model.packed(), card=card).write(path)
    log.info("%s: packed. Try: p2a predict %s INPUT --out DIR", path, shlex.quote(str(path)))

"""Stage 9: the model as one zip that needs nothing else of the recipe."""

import logging
import shlex

from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.prediction import load_model
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    path = recipe.experiment_dir / f"p2a_{recipe.tag}.zip"
    load_model(Experiment.trained(recipe)).packed().write(path)
    log.info("%s: packed. Try: p2a predict %s INPUT --out DIR", path, shlex.quote(str(path)))

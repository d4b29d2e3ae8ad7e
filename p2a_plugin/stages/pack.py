"""Stage 9: the model as one zip that needs nothing else of the recipe."""

import logging

from p2a_plugin.stages.infer import load_model
from p2a_plugin.stages.products import Products
from p2a_plugin.stages.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    path = recipe.experiment_dir / f"p2a_{recipe.tag}.zip"
    load_model(Products(recipe, trained=True)).pack(path)
    log.info("%s: packed", path)

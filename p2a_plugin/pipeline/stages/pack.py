"""Stage 9: the model as one zip that needs nothing else of the recipe."""

import logging
import shlex

import numpy as np

from p2a_plugin.formats.packed import Packed
from p2a_plugin.inputs.frontends.frontend import CORPUS_LSF
from p2a_plugin.inputs.frontends.loudness import frame_levels, speech_level
from p2a_plugin.models.speaker import Speaker
from p2a_plugin.phonetics.measures import Anatomy
from p2a_plugin.pipeline.products import Products
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stages.infer import load_model

log = logging.getLogger(__name__)

_MOST_LEVELS = 200


def run(recipe: Recipe) -> None:
    path = recipe.experiment_dir / f"p2a_{recipe.tag}.zip"
    packed_model(Products(recipe, trained=True)).write(path)
    log.info("%s: packed. Try: p2a predict %s INPUT --out DIR", path, shlex.quote(str(path)))


def packed_model(products: Products) -> Packed:
    model, train = load_model(products), products.train
    # Less any drift, as the model's own positions are.
    positions = np.concatenate([each.ema for each in products.targets(products.recipe.train_set)])
    anatomy = Anatomy.fit(train.channels, positions)
    return model.packed(Speaker(anatomy, products.durations, _levels(products)))


def _levels(products: Products) -> list[float]:
    frontend = products.frontend
    if frontend is None or frontend.name == CORPUS_LSF:
        return []
    files = list(products.train.audio().values())
    some = files[:: -(-len(files) // _MOST_LEVELS)]
    levels = [speech_level(frame_levels(path, frontend.channel)) for path in some]
    return np.quantile(levels, [0, 0.5, 1]).tolist()

"""Stage 9: the model as one zip that needs nothing else of the recipe."""

import logging
import shlex

import numpy as np

from p2a_plugin.features.frontend import CORPUS_LSF
from p2a_plugin.features.loudness import frame_levels, speech_level
from p2a_plugin.features.measures import Anatomy
from p2a_plugin.formats.packed import Packed
from p2a_plugin.inference.speaker import Speaker
from p2a_plugin.stages.infer import load_model
from p2a_plugin.stages.products import Products
from p2a_plugin.stages.recipe import Recipe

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

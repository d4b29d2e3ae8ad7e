"""Stage 4: the training set's phones, and the tokens of any other input that has some."""

import logging

from p2a_plugin.core.files import replacing
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    data = ModelData(recipe)
    data.require_before(4)
    if not (inputs := [own for own in data.spec.inputs if own.tokens_key]):
        log.info("%s takes no phones", recipe.train_config)
    for own in inputs:
        (output := data.tokens(own)).claim()
        with replacing(output.file) as scratch:
            scratch.write_bytes(own.make_tokens([*data.sources(recipe.train_set).values()]))
        output.seal()
        log.info("%s: written", output.file)

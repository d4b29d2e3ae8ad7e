"""Stage 4: the training set's phones, and the tokens of any other input that has some."""

import logging

from p2a_plugin.core.files import replacing
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    data = ModelData(recipe)
    data.require_before(4)
    if not (inputs := [model_input for model_input in data.spec.inputs if model_input.tokens_key]):
        log.info("%s takes no phones", recipe.train_config)
    for model_input in inputs:
        output, train = data.tokens(model_input), data.sources(recipe.train_set)
        output.claim()
        with replacing(output.file) as scratch:
            scratch.write_bytes(model_input.make_tokens(list(train.values())))
        output.seal()
        log.info("%s: written", output.file)

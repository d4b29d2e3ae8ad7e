"""Stage 4: the training set's phones."""

import logging

from p2a_plugin.features.phones import UNKNOWN, Vocabulary
from p2a_plugin.formats.files import write_text
from p2a_plugin.stages.products import Products
from p2a_plugin.stages.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    products = Products(recipe)
    products.require_before(4)
    if products.frontend:
        log.info("%s takes no phones", recipe.train_config)
        return
    tokens = Vocabulary.of(each.labels for each in products.train.utterances).tokens
    write_text(products.token_file, "".join(f"{token}\n" for token in tokens))
    products.tokens().seal()
    log.info("%s: %d phones and %s", products.token_file, len(tokens) - 1, UNKNOWN)

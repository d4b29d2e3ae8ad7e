"""Stage 4: the training set's phones, and a SentencePiece model of them if the config takes one."""

import logging

from p2a_plugin.core.files import replacing, write_text
from p2a_plugin.inputs.units import train_units
from p2a_plugin.phonetics.timed_phones import UNKNOWN, Vocabulary, speech_span
from p2a_plugin.pipeline.products import Products
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    products = Products(recipe)
    products.require_before(4)
    if not products.takes_phones:
        log.info("%s takes no phones", recipe.train_config)
        return
    labels = [speech_span(each.labels)[0] for each in products.train.utterances]
    vocabulary, product = Vocabulary.of(labels), products.tokens()
    token_file, *unit_files = (product.folder / name for name in product.files)
    write_text(token_file, "".join(f"{token}\n" for token in vocabulary.tokens))
    for file in unit_files:
        numbers = (vocabulary.numbers(each.phones) for each in labels)
        with replacing(file) as scratch:
            scratch.write_bytes(train_units(numbers, len(vocabulary.tokens), products.unit_count))
    product.seal()
    log.info("%s: %d phones and %s", token_file, len(vocabulary.tokens) - 1, UNKNOWN)

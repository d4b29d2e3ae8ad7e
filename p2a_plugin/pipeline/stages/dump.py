"""Stage 3: the frames that training reads, without outer silence."""

import logging

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.progress import progress
from p2a_plugin.corpora.origin import Origin
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.formats.kaldi import write_matrices
from p2a_plugin.pipeline.products import Products
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    products = Products(recipe)
    for name in recipe.train_set, recipe.valid_set:
        products.digest(name)  # refuses a set that lacks the model's input
        _dump_positions(products, name)
        if products.frontend:
            dump_features(products, name)


def _dump_positions(products: Products, name: str) -> None:
    data, dump = products.data(name), products.dump(name)
    if Origin.read(products.recipe.dumpdir / name):
        raise UserError(f"{dump.folder} is a data folder. Give another --dumpdir.")
    if dump.is_current():
        log.info("%s is up to date", dump.folder)
        return
    utterances = products.targets(name)
    DataFolder(dump.folder, data.channels, tuple(utterances)).write()
    dump.seal()
    log.info("%s: %d frames", dump.folder, sum(len(each.ema) for each in utterances))


def dump_features(products: Products, name: str) -> None:
    dump = products.features(name)
    if dump.is_current():
        log.info("%s is up to date", dump.folder)
        return
    names = [each.name for each in products.data(name).utterances]
    features = progress(products.speech(name).features(products.recipe.nj), name, len(names))
    write_matrices(dump.folder / "feats.scp", zip(names, features, strict=True))
    dump.seal()
    log.info("%s: %d utterances", dump.folder, len(names))

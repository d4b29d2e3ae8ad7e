"""Stage 3: the frames that training reads, without outer silence."""

import logging

from p2a_plugin.errors import UserError
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.stages.origin import Origin
from p2a_plugin.stages.products import Products, speech
from p2a_plugin.stages.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    products = Products(recipe)
    for name in recipe.train_set, recipe.valid_set:
        data, dump = products.data(name), products.dump(name)
        if Origin.read(dump.folder):
            raise UserError(f"{dump.folder} is a data folder. Give another --dumpdir.")
        if dump.is_current():
            log.info("%s is up to date", dump.folder)
            continue
        utterances = speech(data)
        DataFolder(dump.folder, data.channels, tuple(utterances)).write()
        dump.seal()
        log.info("%s: %d frames", dump.folder, sum(len(each.ema) for each in utterances))

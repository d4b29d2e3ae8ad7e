"""Stage 5: ESPnet's shape files, and the sums that give each channel's mean and deviation."""

import logging

from p2a_plugin.inputs.frontends.encoder import STRIDE
from p2a_plugin.pipeline.espnet_run import run_task, task_arguments
from p2a_plugin.pipeline.products import Products
from p2a_plugin.pipeline.recipe import Recipe

log = logging.getLogger(__name__)


def run(recipe: Recipe) -> None:
    products = Products(recipe)
    products.require_before(5)
    stats = products.stats()
    if stats.is_current():
        log.info("%s is up to date", stats.folder)
        return
    options = "--collect_stats", "true", "--batch_size", 16, "--output_dir", stats.folder
    args = task_arguments(products, options)
    # ESPnet builds a model here too, and the statistics serve every model.
    args.phone_inputs, args.model_conf = [], {"units": 1, "stride": STRIDE}
    run_task(args, stats.folder / "stats.log")
    stats.seal()
    log.info("%s: done", stats.folder)

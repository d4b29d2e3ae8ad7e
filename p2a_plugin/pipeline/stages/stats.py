"""Stage 5: ESPnet's shape files, and the sums that give the means and standard deviations."""

from p2a_plugin.pipeline.espnet_run import run_task, task_arguments
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.recipe import Recipe


def run(recipe: Recipe) -> None:
    data = ModelData(recipe)
    data.require_before(5)
    output = data.statistics()

    def collect() -> None:
        options = "--collect_stats", "true", "--batch_size", 16, "--output_dir", output.folder
        args = task_arguments(data, options, data.spec.feature_inputs)
        run_task(args, output.folder / "stats.log")

    output.update(collect)

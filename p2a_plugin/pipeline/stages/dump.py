"""Stage 3: the frames that training reads, without outer silence."""

from collections.abc import Mapping
from functools import partial

from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.inputs.base import Source
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.recipe import Recipe


def run(recipe: Recipe) -> None:
    data = ModelData(recipe)
    for name in data.training_sets:
        sources = data.sources(name)
        data.target_dump(name).update(partial(_dump_targets, data, name))
        dump_inputs(data, name, sources)


def dump_inputs(data: ModelData, name: str, sources: Mapping[str, Source]) -> None:
    for model_input in data.spec.inputs:
        if model_input.dump_files:
            output = data.input_dump(model_input, name)
            output.update(partial(model_input.dump, sources, output.file, data.recipe.nj))


def _dump_targets(data: ModelData, name: str) -> None:
    utterances = tuple(data.targets.of(data.sets[name]))
    DataFolder(data.target_dump(name).folder, data.sets[name].channels, utterances).write()

"""Stages 3 to 5 for a study: once for each kind of input, however many runs take it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence

import yaml

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json, write_text
from p2a_plugin.core.ownership import remove
from p2a_plugin.core.schema import Schema
from p2a_plugin.inputs import INPUTS
from p2a_plugin.inputs.base import Source
from p2a_plugin.models.spec import Targets
from p2a_plugin.pipeline.datasets import Datasets
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.stages import dump, stats, tokens
from p2a_plugin.pipeline.study.folds import write_folds, write_speaker_folds
from p2a_plugin.pipeline.study.layout import Layout
from p2a_plugin.pipeline.study.plan import Run, Study

# Each run with a digest of all that its result follows from.
type Work = list[tuple[Run, str]]


def prepare(layout: Layout, runs: Sequence[Run], study: Study) -> Work:
    """Return the runs that lack a result of the present data and config, with inputs ready."""
    alike = defaultdict(list)
    schemas: list[type[Schema]] = [Targets, *INPUTS]
    keys = ["inputs", *(key for schema in schemas for key in schema.model_fields)]
    for run in runs:
        text, file = yaml.safe_dump(run.config), layout.recipe(run).train_config
        if not file.exists() or file.read_text() != text:
            write_text(file, text)
        alike[json.dumps([run.config.get(key) for key in keys]), run.fold].append(run)
    if study.folds:
        folders = [layout.fold_dir(number + 1) / "data" for number in range(study.folds)]
        (write_speaker_folds if study.by_speaker else write_folds)(Datasets(layout.base), folders)
    work: dict[tuple[str, int | None], tuple[Run, str]] = {}
    for group in alike.values():
        try:
            work |= {(run.name, run.fold): (run, key) for run, key in _prepare(layout, group)}
        except UserError as error:
            for run in group:
                remove(layout.result_file(run))
                write_text(layout.failure_file(run), str(error))
    return [work[run.name, run.fold] for run in runs if (run.name, run.fold) in work]


def _prepare(layout: Layout, runs: Sequence[Run]) -> Work:
    """Prepare runs that all take the same inputs."""
    recipe = layout.recipe(runs[0])
    model_data, names = ModelData(recipe), (recipe.train_set, *recipe.test_sets)
    data, work = [model_data.digest(name) for name in names], []
    for run in runs:
        key = hashlib.sha256(json.dumps([run.config, data], sort_keys=True).encode()).hexdigest()
        remove(layout.failure_file(run))
        if not (file := layout.result_file(run)).exists() or read_json(file)["made_from"] != key:
            remove(file)
            work.append((run, key))
    if not work:
        return []
    known = _sources_of_the_corpus(layout, runs[0]) if runs[0].fold else {}
    for name in names:
        sources = {key: known.get(key, source) for key, source in model_data.sources(name).items()}
        dump.dump_inputs(model_data, name, sources)
    for stage in dump, tokens, stats:
        stage.run(recipe)
    return work


def _sources_of_the_corpus(layout: Layout, run: Run) -> dict[str, Source]:
    """Dump the features of the whole corpus once, for every fold to copy from."""
    whole, known = ModelData(layout.recipe(run, whole_corpus=True)), dict[str, Source]()
    for name in whole.training_sets:
        dump.dump_inputs(whole, name, whole.sources(name))
        known |= whole.dumped_sources(name)
    return known

"""Stages 3 to 5 for a study: once for each kind of input, however many runs take it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import yaml

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_json, write_text
from p2a_plugin.pipeline.products import Products
from p2a_plugin.pipeline.request import input_options
from p2a_plugin.pipeline.stages import dump, stats, tokens
from p2a_plugin.pipeline.study.folds import write_folds
from p2a_plugin.pipeline.study.layout import Layout
from p2a_plugin.pipeline.study.plan import Run

# Each run with a digest of all that its result follows from.
type Work = list[tuple[Run, str]]


def prepare(layout: Layout, runs: Sequence[Run], folds: int | None) -> Work:
    """The runs that have no result of the present data and config, with their inputs ready."""
    alike = defaultdict(list)
    for run in runs:
        text, file = yaml.safe_dump(run.config), layout.recipe(run).train_config
        if not file.exists() or file.read_text() != text:
            write_text(file, text)
        alike[json.dumps([run.config.get(key) for key in input_options()]), run.fold].append(run)
    if folds:
        whole = Products(layout.base)
        write_folds(
            [whole.train, whole.valid], [layout.fold_dir(n + 1) / "data" for n in range(folds)]
        )
    work: dict[tuple[str, int | None], tuple[Run, str]] = {}
    for own in alike.values():
        try:
            work |= {(run.name, run.fold): (run, key) for run, key in _prepare(layout, own)}
        except UserError as error:
            for run in own:
                layout.result_file(run).unlink(missing_ok=True)
                write_text(layout.failure_file(run), str(error))
    return [work[run.name, run.fold] for run in runs if (run.name, run.fold) in work]


def _prepare(layout: Layout, runs: Sequence[Run]) -> Work:
    """These runs all take the same inputs."""
    recipe = layout.recipe(runs[0])
    products, names = Products(recipe), (recipe.train_set, *recipe.test_sets)
    data, work = [products.digest(name) for name in names], []
    for run in runs:
        key = hashlib.sha256(json.dumps([run.config, data], sort_keys=True).encode()).hexdigest()
        layout.failure_file(run).unlink(missing_ok=True)
        if not (file := layout.result_file(run)).exists() or read_json(file)["made_from"] != key:
            file.unlink(missing_ok=True)
            work.append((run, key))
    if not work:
        return []
    if products.frontend:
        known = _features_of_the_corpus(layout, runs[0]) if runs[0].fold else {}
        for name in names:
            products.speech(name).dumped |= known
            dump.dump_features(products, name)
    for stage in dump, tokens, stats:
        stage.run(recipe)
    return work


def _features_of_the_corpus(layout: Layout, run: Run) -> dict[str, tuple[Path, str]]:
    """Every fold copies from these."""
    whole = Products(layout.recipe(run, whole_corpus=True))
    known: dict[str, tuple[Path, str]] = {}
    for name in whole.recipe.train_set, whole.recipe.valid_set:
        dump.dump_features(whole, name)
        known |= whole.dumped_features(name)
    return known

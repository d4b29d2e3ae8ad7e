"""Training a study's runs, and reducing each to its result and its best weights."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

from p2a_plugin.core.files import replacing, write_json, write_text
from p2a_plugin.evaluation.metrics import score, utterance_rmse
from p2a_plugin.models.trained import PREFIX, TrainedModel
from p2a_plugin.phonetics.timed_phones import speech_span
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.products import Products, trimmed
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stages import train
from p2a_plugin.pipeline.stages.infer import load_model, predict_set


def train_side_by_side(
    recipes: Sequence[Recipe], when_trained: Callable[[int, Exception | None], None]
) -> bool:
    """Recipes that differ only in their seed. False, with nothing done, if that cannot be."""
    from p2a_plugin.task.side_by_side import SideBySide

    first = Products(recipes[0])
    first.require_before(6)
    args = train.checked_arguments(first)
    if not SideBySide.suits(args):
        return False
    experiments = [Experiment(first.for_seed(recipe)) for recipe in recipes]
    trainer = SideBySide(args, [each.products.request.config["seed"] for each in experiments])
    for number, outcome in trainer.train():
        if not isinstance(outcome, Exception):
            _save(experiments[number], *outcome)
        when_trained(number, outcome if isinstance(outcome, Exception) else None)
    return True


def _save(experiment: Experiment, model: TrainedModel, history: list[dict[str, float]]) -> None:
    experiment.claim()
    config = experiment.products.request.config | model.spec.as_config()
    config |= model.spec.frontend.as_config() if model.spec.frontend else {}
    write_text(experiment.folder / "config.yaml", yaml.safe_dump(config))
    with replacing(experiment.recipe.weights) as scratch, scratch.open("wb") as stream:
        torch.save(model.network.state_dict(prefix=PREFIX), stream)
    write_json(experiment.folder / "history.json", history)
    experiment.record(finished=True)


def finish(recipe: Recipe, result_file: Path, key: str) -> None:
    products = Products(recipe, trained=True)
    model, experiment = load_model(products), Experiment(products)
    model.network.to("cuda" if recipe.ngpu else "cpu")
    sets = zip(("valid", "test"), recipe.test_sets, strict=True)
    result = {role: _scores(products, name, model) for role, name in sets}
    _keep_only_the_best(recipe.weights)
    history = experiment.history
    facts = {"epochs": len(history), "best_epoch": experiment.best_epoch, "made_from": key}
    write_json(result_file, result | facts | {"seconds": sum(each["seconds"] for each in history)})


def _scores(products: Products, name: str, model: TrainedModel) -> dict[str, Any]:
    data, predicted = products.data(name), predict_set(products, name, model, variants=False)
    speech = [predicted[each.name].ema[speech_span(each.labels)[1]] for each in data.utterances]
    utterances = trimmed(data)
    by_utterance = utterance_rmse([each.ema for each in utterances], speech).round(5)
    rows = np.where(np.isnan(by_utterance), None, by_utterance).tolist()  # type: ignore[call-overload]
    return score(utterances, speech).by_name(data.channels) | {"utterance_rmse_mm": rows}


def _keep_only_the_best(weights: Path) -> None:
    if weights.is_symlink():
        weights.resolve().replace(weights)
    for path in weights.parent.glob("*.pth"):
        if path != weights:
            path.unlink()
    shutil.rmtree(weights.parent / "tensorboard", ignore_errors=True)

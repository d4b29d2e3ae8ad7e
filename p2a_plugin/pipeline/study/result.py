"""Reducing a trained run of a study to its scores and its best weights."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from p2a_plugin.core.files import write_json
from p2a_plugin.evaluation.metrics import score, utterance_rmse
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.phonetics.timed_phones import speech_span
from p2a_plugin.pipeline.datasets import trimmed
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.stages.infer import load_model, predict_set


def write_result(recipe: Recipe, result_file: Path, key: str) -> None:
    experiment, model = Experiment.trained(recipe), load_model(recipe)
    model.network.to("cuda" if recipe.ngpu else "cpu")
    sets = zip(("valid", "test"), recipe.test_sets, strict=True)
    result = {role: _scores(experiment.data, name, model) for role, name in sets}
    _keep_only_the_best(recipe.weights)
    history = experiment.history
    facts = {"epochs": len(history), "best_epoch": experiment.best_epoch, "made_from": key}
    write_json(result_file, result | facts | {"seconds": sum(each["seconds"] for each in history)})


def _scores(model_data: ModelData, name: str, model: TrainedModel) -> dict[str, Any]:
    data, predicted = model_data.sets[name], predict_set(model_data, name, model, variants=False)
    speech = [predicted[each.name].ema[speech_span(each.labels)[1]] for each in data.utterances]
    utterances = trimmed(data)
    by_utterance = utterance_rmse([each.ema for each in utterances], speech).round(5)
    rows = np.where(np.isnan(by_utterance), None, by_utterance).tolist()  # type: ignore[call-overload]
    return score(utterances, speech).by_name(data.channels) | {"utterance_rmse_mm": rows}


def _keep_only_the_best(weights: Path) -> None:
    if weights.is_symlink():
        weights.resolve().replace(weights)
    for pattern in "checkpoint.pth", "latest.pth", "*epoch.pth", "*.*.ave*.pth":
        for path in set(weights.parent.glob(pattern)) - {weights}:
            path.unlink()
    shutil.rmtree(weights.parent / "tensorboard", ignore_errors=True)

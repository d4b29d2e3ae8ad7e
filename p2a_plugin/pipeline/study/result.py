"""Reducing a trained run of a study to its scores and its best weights."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from p2a_plugin.core.files import write_json
from p2a_plugin.evaluation.metrics import score, utterance_rmse
from p2a_plugin.evaluation.over_speakers import mean_scores
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.prediction import load_model, model_facts, predict_set
from p2a_plugin.pipeline.recipe import Recipe
from p2a_plugin.pipeline.scoring import speakers_predictions


def write_result(recipe: Recipe, result_file: Path, key: str) -> None:
    model = load_model(experiment := Experiment.trained(recipe))
    model.network.to("cuda" if recipe.ngpu else "cpu")
    sets = zip(("valid", "test"), recipe.test_sets, strict=True)
    result = {role: _scores(experiment.data, name, model) for role, name in sets}
    _keep_only_the_best(recipe.weights)
    history = experiment.history
    facts = {"epochs": len(history), "best_epoch": experiment.best_epoch, "made_from": key}
    write_json(result_file, result | facts | {"seconds": sum(each["seconds"] for each in history)})


def _scores(data: ModelData, name: str, model: TrainedModel) -> dict[str, Any]:
    predicted, speakers = predict_set(data, name, model, variants=False), {}
    channels, rows = data.sets.train.channels, []
    for own in speakers_predictions(data, name, predicted, model_facts(data, name, model)):
        figures = score(own.utterances, own.predicted.ema).by_name(own.channels)
        speakers[own.speaker] = figures | {"utterances": len(own.utterances)}
        for row in utterance_rmse([u.ema for u in own.utterances], own.predicted.ema).round(5):
            known = {
                n: float(mm) for n, mm in zip(own.channels, row, strict=True) if np.isfinite(mm)
            }
            rows.append([known.get(channel) for channel in channels])
    whole = mean_scores(list(speakers.values()))
    return whole | {"speakers": speakers, "columns": channels, "utterance_rmse_mm": rows}


def _keep_only_the_best(weights: Path) -> None:
    if weights.is_symlink():
        weights.resolve().replace(weights)
    for pattern in "checkpoint.pth", "latest.pth", "*epoch.pth", "*.*.ave*.pth":
        for path in set(weights.parent.glob(pattern)) - {weights}:
            path.unlink()
    shutil.rmtree(weights.parent / "tensorboard", ignore_errors=True)

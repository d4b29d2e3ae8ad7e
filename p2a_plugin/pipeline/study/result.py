"""Reducing a trained run of a study to its scores and its best weights."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from p2a_plugin.core.files import write_json
from p2a_plugin.evaluation.metrics import score, utterance_rmse
from p2a_plugin.evaluation.over_speakers import mean_scores
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.pipeline.experiment import CHECKPOINTS, Experiment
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
    seconds = sum(epoch["seconds"] for epoch in history)
    write_json(result_file, result | facts | {"seconds": seconds})


def _scores(data: ModelData, name: str, model: TrainedModel) -> dict[str, Any]:
    predicted, speakers = predict_set(data, name, model, variants=False), {}
    channels, rows = data.sets.train.channels, []
    for result in speakers_predictions(data, name, predicted, model_facts(data, name, model)):
        figures = score(result.utterances, result.predicted.ema).by_name(result.channels)
        speakers[result.speaker] = figures | {"utterances": len(result.utterances)}
        references = [utterance.ema for utterance in result.utterances]
        for row in utterance_rmse(references, result.predicted.ema).round(5):
            errors = zip(result.channels, row.tolist(), strict=True)
            known = {channel: mm for channel, mm in errors if np.isfinite(mm)}
            rows.append([known.get(channel) for channel in channels])
    whole = mean_scores(list(speakers.values()))
    return whole | {"speakers": speakers, "columns": channels, "utterance_rmse_mm": rows}


def _keep_only_the_best(weights: Path) -> None:
    if weights.is_symlink():
        weights.resolve().replace(weights)
    for pattern in CHECKPOINTS:
        for path in set(weights.parent.glob(pattern)) - {weights}:
            path.unlink()
    shutil.rmtree(weights.parent / "tensorboard", ignore_errors=True)

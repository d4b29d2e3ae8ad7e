"""Predicting a data folder exactly as the packed model does, each speaker in their own mouth."""

from dataclasses import replace
from typing import Any

import numpy as np

from p2a_plugin.core.means import known_mean
from p2a_plugin.core.progress import progress
from p2a_plugin.core.records import Prediction, column_numbers
from p2a_plugin.inference.predict import BATCH_FRAMES, predict
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.speakers import fit_speakers


def load_model(experiment: Experiment) -> TrainedModel:
    recipe = experiment.recipe
    if recipe.download_model:
        return TrainedModel.from_packed(recipe.download_model, recipe.network)
    named = recipe.config.spec.network.model if recipe.config_named else recipe.network
    model = TrainedModel.from_files(experiment.folder / "config.yaml", recipe.weights, named)
    return replace(model, speakers=fit_speakers(experiment, model.spec.normaliser))


def known_speakers(data: ModelData, name: str, model: TrainedModel) -> dict[str, str | None]:
    """Return the model's name for each speaker of a set that it knows. None is its only speaker."""
    assert model.speakers is not None
    named, known = model.speakers.speakers, dict[str, str | None]()
    if not data.recipe.download_model:
        return {speaker: speaker for speaker in data.sets.speakers(name) if speaker in named}
    for speaker in data.sets.speakers(name):
        if speaker not in named and len(named) > 1:
            continue
        # Folders get renamed and names recur between labs, so the mouth must also fit.
        candidate = speaker if speaker in named else None
        learnt = model.as_speaker(candidate).spec.normaliser
        columns = column_numbers(model.spec.channels, data.sets.train.channels, data.recipe.weights)
        distance = np.abs(data.targets.scale(speaker, name).mean - learnt.mean[columns])
        if known_mean(distance / learnt.std[columns]) < 1:
            known[speaker] = candidate
    return known


def predict_set(
    data: ModelData,
    name: str,
    model: TrainedModel,
    batch_frames: int = BATCH_FRAMES,
    variants: bool = True,
) -> dict[str, Prediction[np.ndarray]]:
    """Return predictions by id. A speaker whom the model lacks gets its average mouth."""
    assert model.speakers is not None
    sources, known = data.dumped_sources(name), known_speakers(data, name, model)
    found: dict[str, Prediction[np.ndarray]] = {}
    speech = model.spec.input(Speech) or Speech()
    for speaker, utterances in data.sets.speakers(name).items():
        ids, label = [utterance.name for utterance in utterances], known.get(speaker)
        inputs = [
            replace(sources[key], entries={**sources[key].entries, "speaker": label or ""})
            for key in ids
        ]
        if model.speakers.levels_db:
            inputs = [model.speakers.hear(speech, source)[0] for source in inputs]
        mouth, jobs = model.as_speaker(label), data.recipe.inference_nj
        predicted = progress(predict(mouth, inputs, batch_frames, jobs, variants), name, len(ids))
        found.update(zip(ids, predicted, strict=True))
    return {key: found[key] for key in sources}


def model_facts(data: ModelData, name: str, model: TrainedModel) -> dict[str, Any]:
    """Return what scoring needs to know of the mouths that `predict_set` has used."""
    targets = model.spec.targets.model_dump(include={"channels", "ema_mean", "ema_std"})
    return targets | {"known_speakers": list(known_speakers(data, name, model))}

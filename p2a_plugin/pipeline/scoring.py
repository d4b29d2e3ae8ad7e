"""Scoring a set speaker by speaker, each against their own baselines, palate and closure limits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.records import Prediction, Utterance, column_numbers
from p2a_plugin.corpora.drift import Drift
from p2a_plugin.corpora.mouth_scale import rescaled
from p2a_plugin.evaluation.baselines import Baselines
from p2a_plugin.evaluation.closures import Phonetics
from p2a_plugin.evaluation.results import SetResult, score_set
from p2a_plugin.phonetics.timed_phones import speech_span
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.speakers import fit_durations

_WITH_TREND = "rmse_mm", "pearson", "pooled_rmse_mm", "channels", "baselines"


def speakers_predictions(
    data: ModelData,
    name: str,
    predicted: Mapping[str, Prediction[np.ndarray]],
    model: Mapping[str, Any],
) -> list[SetResult]:
    """Return each speaker's speech and its predictions, in that speaker's channels and mouth.

    `model` gives the `channels` of `predicted`, the `known_speakers`, and the average mouth's
    `ema_mean` and `ema_std`. The results have no scores yet.
    """
    results = []
    for speaker, untrimmed in data.sets.speakers(name).items():
        speech = data.sets.speech_of(speaker, name)
        columns = column_numbers(model["channels"], speech.channels, data.recipe.weights)
        old = Normaliser(*(np.array(model[key])[columns] for key in ("ema_mean", "ema_std")))
        is_unseen, new = speaker not in model["known_speakers"], old
        if is_unseen:
            scale = data.targets.scale(speaker, name)
            places = column_numbers(data.sets.train.channels, speech.channels, speech.path)
            new = Normaliser(scale.mean[places], scale.std[places])
        spans = {utterance.name: speech_span(utterance.labels)[1] for utterance in untrimmed}
        parts = [_moved(predicted[key], span, columns, old, new) for key, span in spans.items()]
        result = SetResult(name, speech.channels, speech.utterances, _gathered(parts), {}, speaker)
        results.append(replace(result, scores={"unseen": is_unseen}))
    return results


def with_scores(data: ModelData, result: SetResult) -> SetResult:
    """Return one speaker's result with all the figures of scores.json."""
    sets, speaker, is_unseen = data.sets, result.speaker, result.scores["unseen"]
    source = sets.describing(speaker, result.name)
    known = sets.speech_of(speaker, source, result.channels)
    has_valid = speaker in sets.speakers(data.recipe.valid_set)
    valid = sets.speech_of(speaker, data.recipe.valid_set, result.channels) if has_valid else known
    baselines = Baselines.fit(known.utterances, valid.utterances)
    # The baseline, like the model, knows only an unseen speaker's mean and standard deviation.
    baselines = replace(baselines, phone_means={}) if is_unseen else baselines
    scores = score_set(result.channels, result.utterances, result.predicted, baselines)
    scores |= Phonetics.fit(known).scores(result.utterances, result.predicted.ema)
    if is_unseen:
        return replace(result, scores=scores | {"unseen": True, "scaled_by": source})
    if drift := data.targets.drift:
        columns = column_numbers(sets.train.channels, result.channels, known.path)
        train, held_out, scored = (
            _without_drift(part.utterances, drift, columns) for part in (known, valid, result)
        )
        steady = Baselines.fit(train, held_out)
        figures = score_set(result.channels, scored, Prediction(result.predicted.ema), steady)
        scores["with_trend"] = {key: figures[key] for key in _WITH_TREND}
    durations = fit_durations(known.utterances, valid.utterances)
    if durations and baselines.phone_means and not data.recipe.download_model:
        labels = [utterance.labels for utterance in result.utterances]
        scores["durations"] = {
            "rmse_ms": durations.rmse_ms(labels),
            "phone_mean_rmse_ms": durations.without_context().rmse_ms(labels),
        }
    return replace(result, scores=scores | {"unseen": False})


def _without_drift(
    utterances: Sequence[Utterance], drift: Drift, columns: list[int]
) -> list[Utterance]:
    """Subtract the drift from the references, which scores as adding it to predictions would."""
    return [
        replace(utterance, ema=utterance.ema - drift.offset(utterance)[columns])
        for utterance in utterances
    ]


def _moved(
    whole: Prediction[np.ndarray],
    frames: slice,
    columns: list[int],
    old: Normaliser,
    new: Normaliser,
) -> Prediction[np.ndarray]:
    """Cut out these frames and columns, and move them from the old mouth to the new one."""

    def moved(mm: np.ndarray) -> np.ndarray:
        return mm[frames, columns] if new is old else rescaled(mm[frames, columns], old, new)

    std = None if whole.std is None else whole.std[frames, columns] * (new.std / old.std)
    return Prediction(moved(whole.ema), std, {key: moved(mm) for key, mm in whole.variants.items()})


def _gathered(parts: Sequence[Prediction[np.ndarray]]) -> Prediction[list[np.ndarray]]:
    stds = [part.std for part in parts if part.std is not None]
    variants = {key: [part.variants[key] for part in parts] for key in parts[0].variants}
    return Prediction([part.ema for part in parts], stds or None, variants)

"""Scoring a set speaker by speaker, each against their own baselines, palate and closure limits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.records import Prediction, Utterance, column_numbers
from p2a_plugin.corpora.mouth_scale import rescaled
from p2a_plugin.evaluation.baselines import Baselines
from p2a_plugin.evaluation.closures import Phonetics
from p2a_plugin.evaluation.results import SetResult, score_set
from p2a_plugin.phonetics.timed_phones import speech_span
from p2a_plugin.pipeline.model_data import ModelData
from p2a_plugin.pipeline.speakers import fit_durations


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
    for speaker, whole in data.sets.speakers(name).items():
        own = data.sets.speech_of(speaker, name)
        columns = column_numbers(model["channels"], own.channels, data.recipe.weights)
        average = Normaliser(*(np.array(model[key])[columns] for key in ("ema_mean", "ema_std")))
        is_unseen, mouth = speaker not in model["known_speakers"], average
        if is_unseen:
            scale = data.targets.scale(speaker, name)
            places = column_numbers(data.sets.train.channels, own.channels, own.path)
            mouth = Normaliser(scale.mean[places], scale.std[places])
        parts = [
            _moved(predicted[u.name], speech_span(u.labels)[1], columns, average, mouth)
            for u in whole
        ]
        facts = {"unseen": is_unseen}
        results.append(
            SetResult(name, own.channels, own.utterances, _gathered(parts), facts, speaker)
        )
    return results


def with_scores(data: ModelData, result: SetResult) -> SetResult:
    """Return one speaker's result with all the figures of scores.json."""
    sets, speaker, is_unseen = data.sets, result.speaker, result.scores["unseen"]
    source = sets.describing(speaker, result.name)
    known = sets.speech_of(speaker, source, result.channels)
    has_valid = speaker in sets.speakers(data.recipe.valid_set)
    valid = sets.speech_of(speaker, data.recipe.valid_set, result.channels) if has_valid else known
    baselines = Baselines.fit(known.utterances, valid.utterances)
    # An unseen speaker lends a prediction no more than their mean and standard deviation.
    baselines = replace(baselines, phone_means={}) if is_unseen else baselines
    scores = score_set(result.channels, result.utterances, result.predicted, baselines)
    scores |= Phonetics.fit(known).scores(result.utterances, result.predicted.ema)
    if is_unseen:
        return replace(result, scores=scores | {"unseen": True, "scaled_by": source})
    if drift := data.targets.drift:
        places = column_numbers(sets.train.channels, result.channels, known.path)
        offsets = {
            u.name: drift.offset(u)[places]
            for own in (known, valid, result)
            for u in own.utterances
        }
        train, held, scored = (_less(own.utterances, offsets) for own in (known, valid, result))
        figures = score_set(
            result.channels, scored, Prediction(result.predicted.ema), Baselines.fit(train, held)
        )
        scores["with_trend"] = {key: figures[key] for key in _WITH_TREND}
    durations = fit_durations(known.utterances, valid.utterances)
    if durations and baselines.phone_means and not data.recipe.download_model:
        labels = [utterance.labels for utterance in result.utterances]
        scores["durations"] = {
            "rmse_ms": durations.rmse_ms(labels),
            "phone_mean_rmse_ms": durations.without_context().rmse_ms(labels),
        }
    return replace(result, scores=scores | {"unseen": False})


_WITH_TREND = "rmse_mm", "pearson", "pooled_rmse_mm", "channels", "baselines"


def _less(utterances: Sequence[Utterance], offsets: Mapping[str, np.ndarray]) -> list[Utterance]:
    """Taking the trend from the reference gives the errors that adding it to a prediction would."""
    return [replace(u, ema=u.ema - offsets[u.name]) for u in utterances]


def _moved(
    whole: Prediction[np.ndarray],
    frames: slice,
    columns: list[int],
    old: Normaliser,
    new: Normaliser,
) -> Prediction[np.ndarray]:
    def moved(mm: np.ndarray) -> np.ndarray:
        return mm[frames, columns] if new is old else rescaled(mm[frames, columns], old, new)

    std = None if whole.std is None else whole.std[frames, columns] * (new.std / old.std)
    return Prediction(moved(whole.ema), std, {key: moved(mm) for key, mm in whole.variants.items()})


def _gathered(parts: Sequence[Prediction[np.ndarray]]) -> Prediction[list[np.ndarray]]:
    stds = [part.std for part in parts if part.std is not None]
    variants = {key: [part.variants[key] for part in parts] for key in parts[0].variants}
    return Prediction([part.ema for part in parts], stds or None, variants)

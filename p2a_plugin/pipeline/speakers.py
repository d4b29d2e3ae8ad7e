"""Fitting each speaker's palate, durations and closure limits, and loading a model with them."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.records import UNLABELLED, Utterance
from p2a_plugin.corpora.mouth_scale import filled
from p2a_plugin.corpora.overlap import utterance_keys
from p2a_plugin.evaluation.closures import Phonetics
from p2a_plugin.inputs.frontends.loudness import frame_levels, speech_level
from p2a_plugin.models.speakers import Speaker, Speakers
from p2a_plugin.phonetics.durations import Durations
from p2a_plugin.phonetics.measures import Anatomy
from p2a_plugin.pipeline.experiment import Experiment
from p2a_plugin.pipeline.model_data import ModelData

# The levels and the average mouth's palate and durations come from at most this many utterances.
_MOST_LEVELS, _MOST_POOLED = 200, 2000


def fit_speakers(experiment: Experiment, model: Normaliser) -> Speakers:
    """Return all that a packed model keeps of the training set. `model` is its own scale."""
    data, origin, before = experiment.data, experiment.data.sets.origin, experiment.learnt_elsewhere
    speakers = {name: _fit_speaker(data, name, model) for name in data.targets.speakers}
    train = data.sets.train
    if len(speakers) > 1:
        some = replace(train, utterances=tuple(_evenly(train.utterances, _MOST_POOLED)))
        anatomy = Anatomy.fit(
            train.channels, np.concatenate([u.ema for u in data.targets.of(some)])
        )
        durations = fit_durations(
            some.utterances, _evenly(data.sets.valid.utterances, _MOST_POOLED)
        )
    else:
        ((anatomy, durations),) = ((own.anatomy, own.durations) for own in speakers.values())
    credits = [*map(asdict, origin.credits if origin else ()), *before.get("credits", ())]
    return Speakers(
        anatomy=anatomy,
        durations=durations,
        speakers=speakers,
        levels_db=levels_db(data),
        learnt=sorted(utterance_keys(train) | set(before.get("learnt") or ())),
        silence=origin.silence.split() if origin else [],
        credits=list({credit["name"]: credit for credit in credits}.values()),
    )


def fit_durations(train: Sequence[Utterance], valid: Sequence[Utterance]) -> Durations | None:
    """Fit the labelled utterances, if there are any. Without validation data `train` serves."""
    learnt, held = (
        [u.labels for u in own if UNLABELLED not in u.labels.phones] for own in (train, valid)
    )
    return Durations.fit(learnt, held or learnt) if learnt else None


def levels_db(data: ModelData) -> list[float]:
    """Return the least, the median and the highest level of the training audio, if it is used."""
    if not data.spec.reads("audio"):
        return []
    sources = _evenly([*data.sources(data.recipe.train_set).values()], _MOST_LEVELS)
    levels = [speech_level(frame_levels(own.audio, own.channel)) for own in sources if own.audio]
    return np.quantile(levels, [0, 0.5, 1]).tolist()


def _fit_speaker(data: ModelData, name: str, model: Normaliser) -> Speaker:
    sets, channels = data.sets, data.sets.train.channels
    train, valid = (sets.speakers(own).get(name, []) for own in data.training_sets)
    scale = data.targets.scale(name, data.recipe.train_set)
    phonetics = Phonetics.fit(sets.speech_of(name, data.recipe.train_set))
    whole = filled(scale, data.targets.average(), channels) if data.targets.pools else model
    return Speaker(
        anatomy=phonetics.anatomy,
        durations=fit_durations(train, valid),
        channels=list(phonetics.channels),
        mean=whole.mean.tolist(),
        std=whole.std.tolist(),
        closed_mm=phonetics.closed_mm,
    )


def _evenly[T](items: Sequence[T], most: int) -> Sequence[T]:
    return items[:: -(-len(items) // most)]

"""Fitting what a packed model keeps of each speaker: palate, durations and closure limits."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.records import UNLABELLED, TimedPhones, Utterance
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


def fit_speakers(experiment: Experiment, normaliser: Normaliser) -> Speakers:
    """Return all that a packed model keeps of the training set, given the model's normaliser."""
    data, origin, before = experiment.data, experiment.data.sets.origin, experiment.learnt_elsewhere
    speakers = {name: _fit_speaker(data, name, normaliser) for name in data.targets.speakers}
    train = data.sets.train
    if len(speakers) > 1:
        sample = replace(train, utterances=tuple(_evenly(train.utterances, _MOST_POOLED)))
        mm = np.concatenate([utterance.ema for utterance in data.targets.of(sample)])
        anatomy = Anatomy.fit(train.channels, mm)
        valid = _evenly(data.sets.valid.utterances, _MOST_POOLED)
        durations = fit_durations(sample.utterances, valid)
    else:
        (speaker,) = speakers.values()
        anatomy, durations = speaker.anatomy, speaker.durations
    credits = [*map(asdict, origin.credits if origin else ()), *before["credits"]]
    return Speakers(
        anatomy=anatomy,
        durations=durations,
        speakers=speakers,
        levels_db=levels_db(data),
        learnt=sorted(utterance_keys(train) | set(before["learnt"])),
        learnt_is_complete=before["learnt_is_complete"],
        silence=origin.silence.split() if origin else [],
        credits=list({credit["name"]: credit for credit in credits}.values()),
    )


def fit_durations(train: Sequence[Utterance], valid: Sequence[Utterance]) -> Durations | None:
    """Fit the labelled utterances, if there are any. Without validation data `train` serves."""
    train_labels, valid_labels = _labels(train), _labels(valid)
    return Durations.fit(train_labels, valid_labels or train_labels) if train_labels else None


def _labels(utterances: Sequence[Utterance]) -> list[TimedPhones]:
    labels = (utterance.labels for utterance in utterances)
    return [timed for timed in labels if UNLABELLED not in timed.phones]


def levels_db(data: ModelData) -> list[float]:
    """Return the least, the median and the highest level of the training audio, if it is used."""
    if not data.spec.reads("audio"):
        return []
    sources = _evenly([*data.sources(data.recipe.train_set).values()], _MOST_LEVELS)
    heard = (frame_levels(source.audio, source.channel) for source in sources if source.audio)
    levels = list(map(speech_level, heard))
    return np.quantile(levels, [0, 0.5, 1]).tolist()


def _fit_speaker(data: ModelData, name: str, normaliser: Normaliser) -> Speaker:
    sets, channels = data.sets, data.sets.train.channels
    train, valid = (sets.speakers(set_name).get(name, []) for set_name in data.training_sets)
    scale = data.targets.scale(name, data.recipe.train_set)
    phonetics = Phonetics.fit(sets.speech_of(name, data.recipe.train_set))
    whole = filled(scale, data.targets.average(), channels) if data.targets.pools else normaliser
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

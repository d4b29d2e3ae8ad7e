"""What a model learns from a set: the positions during speech, in the average speaker's mouth."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.core.records import Utterance
from p2a_plugin.corpora.drift import Drift
from p2a_plugin.corpora.mouth_scale import (
    average_scale,
    by_speaker,
    rescaled,
    scale_of,
    speaker_name,
)
from p2a_plugin.formats.data_folder import DataFolder
from p2a_plugin.phonetics.timed_phones import trim_silence
from p2a_plugin.pipeline.datasets import Datasets, trimmed


class Targets:
    def __init__(self, sets: Datasets, drift_width: float | None, pools: bool = True) -> None:
        """Without `pools`, these are the targets of release 0.1.0: each speaker's own mm."""
        self._sets, self._scales, self.pools = sets, dict[tuple[str, str], Normaliser](), pools
        self._drift_width = drift_width
        self.drift = Drift(trimmed(sets.train), drift_width, not pools) if drift_width else None
        # The dumps and statistics of these targets lie in folders of this name.
        self.name = f"drift{drift_width:g}" if drift_width else ""
        self.speakers = list(sets.speakers(sets.recipe.train_set))

    def unpooled(self) -> "Targets":
        return Targets(self._sets, self._drift_width, pools=False)

    def of(self, data: DataFolder) -> Iterator[Utterance]:
        """Yield each utterance's speech, less any drift, and moved to the average mouth."""
        average = self.average() if self._moves(data) else None
        for utterance in map(self.own_speech, data.utterances):
            if average:
                scale = self.scale(speaker_name(utterance), data.path.name)
                utterance = replace(utterance, ema=rescaled(utterance.ema, scale, average))
            yield utterance

    def own_speech(self, utterance: Utterance) -> Utterance:
        """Return the speech less any drift, in the speaker's own mouth."""
        return self.drift.remove(trim_silence(utterance)) if self.drift else trim_silence(utterance)

    def scale(self, speaker: str, set_name: str) -> Normaliser:
        """Return a speaker's mean and standard deviation, for use on their utterances in a set."""
        key = speaker, self._sets.describing(speaker, set_name)
        if key not in self._scales:
            self._scales[key] = scale_of(map(self.own_speech, self._sets.speakers(key[1])[speaker]))
        return self._scales[key]

    def average(self) -> Normaliser:
        train = self._sets.recipe.train_set
        scales = [self.scale(speaker, train) for speaker in self.speakers]
        return average_scale(scales, self._sets.train.channels)

    def digest(self, data: DataFolder) -> str:
        """Return the set's digest, extended by all that `of` does to its positions."""
        parts = list(map(self.drift.offset, data.utterances)) if self.drift else []
        if self._moves(data):
            speakers = map(speaker_name, data.utterances)
            scales = [self.scale(speaker, data.path.name) for speaker in speakers]
            # Rounded, since the last bits of a sum differ between processors.
            values = [(scale.mean, scale.std) for scale in (self.average(), *scales)]
            parts.append(np.nan_to_num(values).round(3) + 0)
        content = b"".join(part.tobytes() for part in parts)
        return data.digest + (hashlib.sha256(content).hexdigest() if parts else "")

    def _moves(self, data: DataFolder) -> bool:
        """Return whether positions are moved. A lone speaker is their own average."""
        return self.pools and len({*self.speakers, *by_speaker(data.utterances)}) > 1

"""Phones and audio as users give them, checked against what a model needs."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from numbers import Real
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import (
    FRAME_RATE,
    LONGEST_UTTERANCE,
    SILENCE,
    Seconds,
    Segment,
    TimedPhones,
)
from p2a_plugin.formats.audio import Audio
from p2a_plugin.formats.label_files import read_label_file
from p2a_plugin.formats.labels import checked_segments
from p2a_plugin.inference.given_audio import GivenAudio, as_audio, is_audio
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.corpus_lsf import CorpusLSF
from p2a_plugin.inputs.frontends.loudness import find_speech
from p2a_plugin.inputs.label import LabelInput
from p2a_plugin.inputs.phones import Phones
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.models.trained import TrainedModel
from p2a_plugin.phonetics.timed_phones import is_silence, phone_set, to_frames

type GivenPhones = str | Path | Sequence[Segment | tuple[Seconds, Seconds, str]]

# Phones that typically last longer are timed in frames or milliseconds.
_LONGEST_TYPICAL_PHONE: Seconds = 2.0


def is_one(given: Any) -> bool:
    """Return whether this is one utterance's phones or audio, and not a list of them."""
    match given:
        case str() | os.PathLike() | np.ndarray() | [_, Real()] | [Segment(), *_]:
            return True
        case [[Real(), _, _], *_]:
            return True
    return not isinstance(given, Sequence)


@dataclass(frozen=True)
class Reader:
    model: TrainedModel
    model_name: object
    tier: str | None = None
    channel: int | None = None
    unknown_phones: str = "error"
    # What the user has set for the model's inputs of one label, such as `condition`.
    labels: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        label_inputs = (kind for kind in self.model.spec.inputs if isinstance(kind, LabelInput))
        inputs = {kind.name: kind for kind in label_inputs}
        for name, label in self.labels.items():
            if name in inputs:
                inputs[name].check(label)
            elif name != "speaker":
                raise UserError(f"{self.model_name} takes no {name}.")

    def source(self, phones: Any, audio: GivenAudio | None, name: str | None = None) -> Source:
        """Return one utterance's checked input. `name` picks it from a CTM file of several.

        Audio that comes alone may stand in the place of the phones.
        """
        if is_audio(phones):
            if audio is not None:
                raise UserError("Audio was given twice. With audio=, the first input is phones.")
            phones, audio = None, phones
        spec, speech = self.model.spec, self.model.spec.input(Speech)
        if spec.input(CorpusLSF):
            raise UserError(f"{self.model_name} takes the LSFs of mngu0's own package, not audio.")
        if spec.reads("audio") and audio is not None:
            return self._with_audio(speech, as_audio(audio), phones, name)
        if phones is not None and spec.reads("labels"):
            return Source(self._labels(phones, name, 0), entries=self.labels)
        needs = ["timed phones (TextGrid, lab or CTM)"] if spec.reads("labels") else []
        needs += ["audio"] if spec.reads("audio") else []
        where = next((f"{file}: " for file in (phones, audio) if isinstance(file, str | Path)), "")
        raise UserError(f"{where}{self.model_name} needs {' or '.join(needs)}.")

    def _with_audio(
        self, speech: Speech | None, audio: Audio, phones: GivenPhones | None, name: str | None
    ) -> Source:
        speakers, source = self.model.speakers, Source(TimedPhones((), ()), audio, self.channel)
        assert speakers is not None
        source, levels = speakers.hear(speech or Speech(), source)
        found = find_speech(levels, audio)
        if phones is not None:
            labels = self._labels(phones, name, len(levels))
        else:
            labels = found if speakers.durations else TimedPhones.unlabelled(len(levels))
        return replace(source, labels=labels, entries=self.labels)

    def _labels(self, phones: GivenPhones, name: str | None, least_frames: int) -> TimedPhones:
        where = phones if isinstance(phones, str | os.PathLike) else "the phones"
        silence = self.model.speakers.silence if self.model.speakers else []
        segments = [
            replace(segment, phone=SILENCE) if segment.phone in silence else segment
            for segment in _segments(phones, self.tier, name)
        ]
        spoken_segments = (segment for segment in segments if not is_silence(segment.phone))
        lengths = [segment.end - segment.start for segment in spoken_segments]
        if segments[-1].end > LONGEST_UTTERANCE:
            raise UserError(f"{where}: longer than {LONGEST_UTTERANCE:g} seconds.")
        if lengths and median(lengths) > _LONGEST_TYPICAL_PHONE:
            raise UserError(f"{where}: a typical phone lasts {median(lengths):g}. Use seconds.")
        # Through the last instant, so that a recording of that length is covered.
        count = math.floor(segments[-1].end * FRAME_RATE + 1e-3) + 1
        labels = to_frames(segments, max(count, least_frames))
        if not (spoken := phone_set([labels]) - {SILENCE}):
            raise UserError(f"{where}: nothing but silence.")
        self._check_known(spoken, where)
        return labels

    def _check_known(self, spoken: set[str], where: object) -> None:
        if self.unknown_phones not in ("error", "average"):
            raise UserError(f"unknown_phones is error or average, not {self.unknown_phones!r}.")
        known = phones.token_list[1:] if (phones := self.model.spec.input(Phones)) else []
        if known and self.unknown_phones == "error" and (unknown := sorted(spoken - set(known))):
            raise UserError(
                f"{where}: the model has not learnt {first_few(unknown, 10)}. Its phones are: "
                f"{' '.join(known)}. Relabel them, or give --unknown_phones average "
                '(in Python, unknown_phones="average").'
            )


def _segments(phones: GivenPhones, tier: str | None, name: str | None) -> list[Segment]:
    if isinstance(phones, str | os.PathLike):
        return read_label_file(Path(phones), tier, name)
    try:
        rows = (astuple(row) if isinstance(row, Segment) else row for row in phones)
        segments = [Segment(float(start), float(end), str(phone)) for start, end, phone in rows]
    except (TypeError, ValueError):
        raise UserError("Phones are a label file, or (start, end, phone) in seconds.") from None
    return checked_segments(segments, "the phones")

"""What a packed model knows of its speakers and their recordings, besides the network."""

import json
from dataclasses import replace

import numpy as np
from pydantic import FiniteFloat, PositiveFloat

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.schema import Schema
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.frontends.loudness import frame_levels, speech_level
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.phonetics.durations import Durations
from p2a_plugin.phonetics.measures import Anatomy

# Speech this far outside the training recordings' range was recorded at another gain.
_LEVEL_MARGIN_DB = 3.0


class Mouth(Schema):
    anatomy: Anatomy
    # None for a corpus without labels, whose models have also learnt the outer silence.
    durations: Durations | None = None


class Speaker(Mouth):
    # The channels that were recorded.
    channels: list[str]
    # These are in mm, for every channel of the model. Unrecorded ones follow the average mouth.
    mean: list[FiniteFloat]
    std: list[PositiveFloat]
    # By place of articulation, the distance in mm within which a stop counts as closed.
    closed_mm: dict[str, float] = {}


class Speakers(Mouth):
    """The content of speaker.json. Its own anatomy and durations are the average mouth's."""

    # Format 1 names no speaker.
    speakers: dict[str, Speaker] = {}
    # The dB of the quietest, the median and the loudest training recording, for a model from audio.
    levels_db: list[float] = []
    # Hashes of the training utterances and of their sentences. Format 1 has none.
    learnt: list[str] = []
    # This is False if the model, or one that it started from, kept no such hashes.
    learnt_is_complete: bool = False
    # The corpus's further labels for silence.
    silence: list[str] = []
    # Each corpus's name, licence and citation, those of a pretrained model included.
    credits: list[dict[str, str]] = []

    @classmethod
    def from_json(cls, text: bytes, source: object) -> "Speakers":
        try:
            return cls.parse(dict(json.loads(text)), f"{source}, speaker.json")
        except (ValueError, TypeError) as error:
            raise UserError(f"{source}: its speaker.json is damaged: {error}.") from None

    def as_json(self) -> bytes:
        return json.dumps(self.as_config(), allow_nan=False).encode()

    def mouth(self, name: str | None, source: object) -> Mouth:
        """Return the named speaker, or the average mouth."""
        if name is not None and name not in self.speakers:
            names = first_few(self.speakers, 50)
            held = f"Its speakers are {names}" if self.speakers else "It names none"
            raise UserError(f"{source} has no speaker {name!r}. {held}.")
        return self if name is None else self.speakers[name]

    def hear(self, speech: Speech, source: Source) -> tuple[Source, np.ndarray]:
        """Return `source` at a familiar level, and the level of each of its own frames in dB."""
        assert source.audio is not None
        levels = frame_levels(source.audio, speech.channel_of(source))
        gain = self.gain(speech_level(levels))
        return source if gain == 1 else replace(source, gain=gain, dumped={}), levels

    def gain(self, level_db: float) -> float:
        """Return the factor that brings an unfamiliar level to the training recordings' median."""
        least, median, most = self.levels_db or [level_db] * 3
        familiar = least - _LEVEL_MARGIN_DB <= level_db <= most + _LEVEL_MARGIN_DB
        return 1.0 if familiar else 10 ** ((median - level_db) / 20)

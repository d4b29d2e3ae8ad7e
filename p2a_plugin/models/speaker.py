"""What a packed model knows of its speaker, besides the network."""

import json
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.inputs.base import Source
from p2a_plugin.inputs.frontends.loudness import frame_levels, speech_level
from p2a_plugin.inputs.speech import Speech
from p2a_plugin.phonetics.durations import Durations
from p2a_plugin.phonetics.measures import Anatomy

# Speech this far outside the training recordings' range was recorded at another gain.
_LEVEL_MARGIN_DB = 3.0


@dataclass(frozen=True)
class Speaker:
    anatomy: Anatomy
    # None for a corpus without labels, whose models have also learnt the outer silence.
    durations: Durations | None
    # Of the quietest, the median and the loudest training recording. Empty for phones alone.
    levels_db: list[float]
    # Hashes of the training utterances and their sentences. Release 0.1.0 kept none.
    learnt: list[str] | None = None
    # The corpus's further labels for silence.
    silence: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, text: bytes, source: object) -> "Speaker":
        try:
            parts = json.loads(text)
            durations = parts["durations"] and Durations(**parts["durations"])
            return cls(
                Anatomy(**parts["anatomy"]),
                durations,
                parts["levels_db"],
                parts.get("learnt"),
                parts.get("silence", []),
            )
        except (ValueError, TypeError, KeyError) as error:
            raise UserError(f"{source}: its speaker.json is damaged: {error}.") from None

    def as_json(self) -> bytes:
        return json.dumps(asdict(self), allow_nan=False).encode()

    def hear(self, speech: Speech, source: Source) -> tuple[Source, np.ndarray]:
        """Return `source` at a familiar level, and the level of each of its own frames in dB."""
        assert source.audio is not None
        levels = frame_levels(source.audio, speech.channel_of(source))
        gain = self.gain(speech_level(levels))
        return source if gain == 1 else replace(source, gain=gain, dumped={}), levels

    def gain(self, level_db: float) -> float:
        """What brings speech of an unfamiliar level to the training recordings' median."""
        least, median, most = self.levels_db or [level_db] * 3
        familiar = least - _LEVEL_MARGIN_DB <= level_db <= most + _LEVEL_MARGIN_DB
        return 1.0 if familiar else 10 ** ((median - level_db) / 20)

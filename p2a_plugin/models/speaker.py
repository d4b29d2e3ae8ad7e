"""What a packed model knows of its speaker, besides the network."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.formats.audio import Audio
from p2a_plugin.inputs.frontends.frontend import Frontend
from p2a_plugin.inputs.frontends.loudness import frame_levels, speech_level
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

    @classmethod
    def from_json(cls, text: bytes, source: object) -> "Speaker":
        try:
            parts = json.loads(text)
            durations = parts["durations"] and Durations(**parts["durations"])
            return cls(Anatomy(**parts["anatomy"]), durations, parts["levels_db"])
        except (ValueError, TypeError, KeyError) as error:
            raise UserError(f"{source}: its speaker.json is damaged: {error}.") from None

    def as_json(self) -> bytes:
        return json.dumps(asdict(self), allow_nan=False).encode()

    def hear(
        self, frontend: Frontend, audio: Audio, channel: int | None = None
    ) -> tuple[Callable[[slice], np.ndarray], np.ndarray]:
        """What gives the features of any frames at a familiar level, and each frame's own dB."""
        frontend = frontend.for_audio(audio, channel)
        levels = frame_levels(audio, frontend.channel)
        return partial(frontend.extract, audio, gain=self.gain(speech_level(levels))), levels

    def gain(self, level_db: float) -> float:
        """What brings speech of an unfamiliar level to the training recordings' median."""
        least, median, most = self.levels_db or [level_db] * 3
        familiar = least - _LEVEL_MARGIN_DB <= level_db <= most + _LEVEL_MARGIN_DB
        return 1.0 if familiar else 10 ** ((median - level_db) / 20)

"""What a packed model knows of its speaker, besides the network."""

import json
from dataclasses import asdict, dataclass

from p2a_plugin.errors import UserError
from p2a_plugin.features.measures import Anatomy
from p2a_plugin.text.durations import Durations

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

    def gain(self, level_db: float) -> float:
        """What brings speech of an unfamiliar level to the training recordings' median."""
        least, median, most = self.levels_db or [level_db] * 3
        familiar = least - _LEVEL_MARGIN_DB <= level_db <= most + _LEVEL_MARGIN_DB
        return 1.0 if familiar else 10 ** ((median - level_db) / 20)

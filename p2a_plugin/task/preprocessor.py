"""One utterance of a dump, as the network's input and target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from p2a_plugin.errors import UserError
from p2a_plugin.features.normalise import Normaliser
from p2a_plugin.features.phones import Vocabulary
from p2a_plugin.formats.records import TimedPhones


@dataclass(frozen=True)
class Preprocessor:
    vocabulary: Vocabulary
    # None while the statistics are being collected.
    normaliser: Normaliser | None

    def __call__(self, name: str, data: dict[str, Any]) -> dict[str, np.ndarray]:
        labels = TimedPhones(tuple(data["text"].split()), tuple(data["durations"].tolist()))
        ema = data["ema"]
        if len(labels.phones) != len(labels.durations) or labels.frame_count != len(ema):
            raise UserError(f"{name}: its text, durations and {len(ema)} EMA frames do not agree.")
        return {
            "phones": self.vocabulary.frames(labels),
            "ema": self.normaliser.normalise(ema) if self.normaliser else ema,
        }

"""One utterance of a dump, as the network's input and target."""

from typing import Any

import numpy as np

from p2a_plugin.errors import UserError
from p2a_plugin.features.phones import Vocabulary
from p2a_plugin.formats.records import TimedPhones
from p2a_plugin.inference.spec import ModelSpec


class Preprocessor:
    def __init__(self, spec: ModelSpec, normalise: bool) -> None:
        """`normalise` is false while the statistics are being collected."""
        self._takes_speech, self._vocabulary = bool(spec.frontend), Vocabulary(spec.token_list)
        normalisers = {"ema": spec.normaliser, "speech": spec.speech_normaliser}
        self._normalisers = normalisers if normalise else {}

    def __call__(self, name: str, data: dict[str, Any]) -> dict[str, np.ndarray]:
        needed = {"speech"} if self._takes_speech else {"text", "durations"}
        if absent := sorted(needed - data.keys()):
            raise UserError(f"{name}: the config's inputs need data named {', '.join(absent)}.")
        frames = len(data["ema"])
        if self._takes_speech:
            streams = {"speech": data["speech"]}
            if len(data["speech"]) != frames or data["speech"].ndim != 2:
                raise UserError(f"{name}: speech must be features for its {frames} EMA frames.")
        else:
            labels = TimedPhones(tuple(data["text"].split()), tuple(data["durations"].tolist()))
            if len(labels.phones) != len(labels.durations) or labels.frame_count != frames:
                raise UserError(f"{name}: its text, durations and {frames} EMA frames disagree.")
            streams = {"phones": self._vocabulary.frames(labels)}
        return {
            key: self._normalisers[key].normalise(values) if key in self._normalisers else values
            for key, values in (streams | {"ema": data["ema"]}).items()
        }

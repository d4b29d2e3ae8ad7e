"""One utterance of a dump, as the network's input and target."""

from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import TimedPhones
from p2a_plugin.models.spec import ModelSpec

# A model from both inputs trains on this share of utterances without each, to work on one alone.
_WITHOUT_PHONES, _WITHOUT_SPEECH = 0.25, 0.25


class Preprocessor:
    def __init__(self, spec: ModelSpec, train: bool, raw: bool) -> None:
        """`raw` is for collecting the statistics, before which nothing can be normalised."""
        self._spec, self._train, self._raw = spec, train, raw

    def __call__(self, name: str, data: dict[str, Any]) -> dict[str, np.ndarray]:
        spec, frames, labels, speech = self._spec, len(data["ema"]), None, None
        needed = ["text", "durations"] * bool(spec.token_list) + ["speech"] * bool(spec.frontend)
        if absent := [key for key in needed if key not in data]:
            raise UserError(f"{name}: the config's inputs need data named {', '.join(absent)}.")
        if spec.frontend:
            speech = data["speech"]
            if len(speech) != -(-frames // spec.frontend.stride) or speech.ndim != 2:
                raise UserError(f"{name}: speech must be features for its {frames} EMA frames.")
        if spec.token_list:
            labels = TimedPhones(tuple(data["text"].split()), tuple(data["durations"].tolist()))
            if len(labels.phones) != len(labels.durations) or labels.frame_count != frames:
                raise UserError(f"{name}: its text, durations and {frames} EMA frames disagree.")
        if self._raw:
            return {"ema": data["ema"]} | ({} if speech is None else {"speech": speech})
        if self._train and spec.token_list and spec.frontend:
            # ESPnet seeds numpy's own generator at each epoch, so a resumed run draws the same.
            draw = np.random.random()
            labels = None if draw < _WITHOUT_PHONES else labels
            speech = None if draw > 1 - _WITHOUT_SPEECH else speech
        return {
            "inputs": spec.inputs(labels, speech),
            "ema": spec.normaliser.normalise(data["ema"]),
        }

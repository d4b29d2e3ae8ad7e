"""One utterance of a dump, as the network's input and target."""

from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import TimedPhones
from p2a_plugin.inputs.base import Input, Source
from p2a_plugin.models.spec import ModelSpec

# A model from phones and audio trains on this share of utterances without each, to work on either.
_WITHOUT_ONE = 0.25


def data_names(kind: Input | type[Input]) -> list[str]:
    """Return the names of ESPnet's data that an input is computed from."""
    return ["text", "durations"] if kind.reads == "labels" else [kind.name]


class Preprocessor:
    def __init__(self, spec: ModelSpec, train: bool) -> None:
        self._spec, self._train = spec, train

    def __call__(self, name: str, data: dict[str, Any]) -> dict[str, np.ndarray]:
        spec, frames = self._spec, len(data["ema"])
        if absent := [key for kind in spec.inputs for key in data_names(kind) if key not in data]:
            raise UserError(f"{name}: the config's inputs need data named {', '.join(absent)}.")
        labels = TimedPhones.unlabelled(frames)
        given = {kind.name for kind in spec.inputs if kind.reads != "labels"}
        has_labels = spec.reads("labels")
        if self._train and has_labels and spec.reads("audio"):
            # ESPnet seeds numpy's own generator at each epoch, so a resumed run draws the same.
            has_labels = (draw := np.random.random()) >= _WITHOUT_ONE
            if draw > 1 - _WITHOUT_ONE:
                given -= {kind.name for kind in spec.inputs if kind.reads == "audio"}
        if has_labels:
            labels = TimedPhones(tuple(data["text"].split()), tuple(data["durations"].tolist()))
            if len(labels.phones) != len(labels.durations) or labels.frame_count != frames:
                raise UserError(f"{name}: its text, durations and {frames} EMA frames disagree.")
        features = {kind.name for kind in spec.feature_inputs}
        source = Source(
            labels,
            entries={key: data[key] for key in given - features},
            dumped={key: (data[key].view, slice(0, frames)) for key in given & features},
        )
        try:
            inputs = spec.rows(source, slice(0, frames))
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        return {"inputs": inputs, "ema": spec.normaliser.normalise(data["ema"])}


def matrices_only(_name: str, data: dict[str, Any]) -> dict[str, np.ndarray]:
    """Keep what ESPnet takes statistics of. Before it has, nothing can be normalised."""
    return {key: value for key, value in data.items() if np.ndim(value) == 2}

"""What training, prediction, fine-tuning and export need from a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import torch
from torch import Tensor

from p2a_plugin.core.records import Prediction
from p2a_plugin.models.spec import ModelSpec

if TYPE_CHECKING:
    from p2a_plugin.core.onnx_graph import Graph

type NamedAxes = dict[str, tuple[str | None, ...]]


class Network(torch.nn.Module, ABC):
    """A network maps inputs [steps, features] to normalised positions [frames, channels].

    A step is `stride` frames, and an utterance's last step may have fewer. Utterances lie end to
    end along the first axis, and `lengths` gives their frames.
    """

    # The class that trains it. It goes by name, since prediction must not import ESPnet.
    trainer: ClassVar[str]
    # `ModelSpec.build_network` sets this.
    stride = 1

    @classmethod
    def build(cls, spec: ModelSpec, **more: Any) -> Self:
        """Call the constructor with the numbers of channels and features, and `model_conf`."""
        settings = {key: value for key, value in spec.network.model_conf.items() if key != "stride"}
        return cls(len(spec.channels), len(spec.columns), **settings | more)

    @abstractmethod
    def predict(
        self, inputs: Tensor, lengths: Sequence[int], variants: bool = False
    ) -> Prediction[Tensor]:
        """Predict the positions, and with `variants` the other trajectories that stage 8 scores."""

    def choices(self) -> dict[str, list[float]]:
        """Return what validation data chose for each channel, by name."""
        return {}

    def named_axes(self) -> NamedAxes:
        """Return the weights that fine-tuning matches by name, and what their first axes run over.

        That is "channels", "columns" (of the input), "label_columns", or None for any other axis.
        All other weights are copied whole, so without this both models need the same of each.
        """
        return {}

    def to_onnx(self, graph: "Graph", inputs: str) -> str:
        """Add the nodes from inputs [steps, features] to normalised positions [steps, channels]."""
        raise NotImplementedError

    def steps(self, lengths: Sequence[int]) -> list[int]:
        return [-(-length // self.stride) for length in lengths]


def check_count(key: str, count: object, most: int) -> None:
    """Refuse a bad size. The upper limit keeps a stranger's config from asking for all memory."""
    if not isinstance(count, int) or not 0 < count <= most:
        raise ValueError(f"{key} must be a whole number above 0, at most {most}, not {count!r}")

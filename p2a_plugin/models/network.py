"""What the task and the predictor need from a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from p2a_plugin.core.records import Prediction


class Network(torch.nn.Module, ABC):
    """Built from `num_channels`, `num_tokens`, `num_features` and the config's `model_conf`.

    The input is token numbers [steps] or features [steps, num_features], and the size of the other
    kind is 0. A step is `stride` frames, and an utterance's last one may have fewer. Utterances lie
    end to end along the first axis, and `lengths` gives their frames. Positions are normalised.
    """

    stride = 1

    @abstractmethod
    def predict(
        self, inputs: Tensor, lengths: Sequence[int], variants: bool = False
    ) -> Prediction[Tensor]:
        """With `variants`, also the other trajectories that stage 8 scores."""

    def choices(self) -> dict[str, list[float]]:
        """What validation data chose for each channel, by name."""
        return {}

    def steps(self, lengths: Sequence[int]) -> list[int]:
        return [-(-length // self.stride) for length in lengths]


def check_count(key: str, count: object, most: int) -> None:
    """The upper limit keeps a stranger's config from asking for all memory."""
    if not isinstance(count, int) or not 0 < count <= most:
        raise ValueError(f"{key} must be a whole number above 0, at most {most}, not {count!r}")

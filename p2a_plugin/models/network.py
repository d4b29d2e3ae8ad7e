"""What the task and the predictor need from a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from p2a_plugin.formats.records import Prediction


class Network(torch.nn.Module, ABC):
    """Built from `num_channels`, `num_tokens`, `num_features` and the config's `model_conf`.

    The input is token numbers [frames] or normalised speech features [frames, num_features], and
    the size of the other kind is 0. Utterances lie end to end along the first axis, and `lengths`
    gives their frames. Positions are normalised.
    """

    @abstractmethod
    def predict(self, inputs: Tensor, lengths: Sequence[int]) -> Prediction[Tensor]: ...

    def choices(self) -> dict[str, list[float]]:
        """What validation data chose for each channel, by name."""
        return {}


class SequenceNetwork(Network):
    """A network that learns from whole utterances, by one loss."""

    @abstractmethod
    def loss(self, inputs: Tensor, target: Tensor, lengths: Sequence[int]) -> Tensor:
        """The mean of the utterances' losses. `target` is NaN where a coil dropped out."""

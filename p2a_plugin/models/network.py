"""What the task and the predictor need from a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor


class Network(torch.nn.Module, ABC):
    """Built from `num_tokens`, `num_channels` and the config's `model_conf`.

    Utterances lie end to end along the first axis, and `lengths` gives their frames. Positions
    are normalised, and NaN in a target where a coil dropped out.
    """

    @abstractmethod
    def forward(self, phones: Tensor, lengths: Sequence[int]) -> Tensor:
        """Positions [frames, channels] from token numbers [frames]."""

    @abstractmethod
    def loss(self, phones: Tensor, target: Tensor, lengths: Sequence[int]) -> Tensor:
        """The mean of the utterances' losses."""

"""Networks that learn from whole utterances, and whose steps may each cover several frames."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from p2a_plugin.core.records import Prediction
from p2a_plugin.models.network import Network, check_count


class SequenceNetwork(Network):
    def __init__(self, stride: int) -> None:
        super().__init__()
        check_count("stride", stride, 16)
        self.stride = stride

    @abstractmethod
    def at_steps(self, inputs: Tensor, steps: Sequence[int]) -> Tensor:
        """[steps, channels]: the position in the middle of each step."""

    def forward(self, inputs: Tensor, lengths: Sequence[int]) -> Tensor:
        """[frames, channels]."""
        positions = self.at_steps(inputs, self.steps(lengths))
        if self.stride == 1:
            return positions
        rows, weights = (each.to(inputs.device) for each in _cubic(lengths, self.stride))
        return (positions.index_select(0, rows).unflatten(0, (4, -1)) * weights).sum(0)

    def predict(
        self, inputs: Tensor, lengths: Sequence[int], variants: bool = False
    ) -> Prediction[Tensor]:
        return Prediction(self(inputs, lengths))


def _cubic(lengths: Sequence[int], stride: int) -> tuple[Tensor, Tensor]:
    """The four steps around each frame [4 * frames], and their weights [4, frames, 1].

    Each utterance's first and last step repeat.
    """
    offsets, table = _catmull_rom(stride)
    rows, weights, first = [], [], 0
    for length in lengths:
        steps = np.arange(first, first := first + -(-length // stride))
        around = np.minimum(np.maximum(steps[:, None] + offsets, steps[:1, None]), first - 1)
        rows.append(around.reshape(4, -1)[:, :length])
        weights.append(table.repeat(len(steps), 1).reshape(4, -1, 1)[:, :length])
    return torch.from_numpy(np.hstack(rows).ravel()), torch.from_numpy(np.hstack(weights))


@cache
def _catmull_rom(stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Both [4, 1, a step's frames]: how far away the four steps lie, and their weights."""
    below, t = np.divmod((np.arange(stride) + 0.5) / stride - 0.5, 1)
    basis = np.array([[0, -1, 2, -1], [2, 0, -5, 3], [0, 1, 4, -3], [0, 0, -1, 1]]) / 2
    offsets, weights = below + np.arange(-1, 3)[:, None], basis @ t ** np.arange(4)[:, None]
    return offsets[:, None].astype(np.int64), weights[:, None].astype(np.float32)

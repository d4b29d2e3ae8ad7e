"""Networks that learn from whole utterances, and whose steps may each cover several frames."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from p2a_plugin.formats.records import Prediction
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
        rows, weights = (each.to(inputs.device) for each in _cubic(tuple(lengths), self.stride))
        return (positions.index_select(0, rows).unflatten(0, (4, -1)) * weights).sum(0)

    def predict(
        self, inputs: Tensor, lengths: Sequence[int], variants: bool = False
    ) -> Prediction[Tensor]:
        return Prediction(self(inputs, lengths))


def _cubic(lengths: tuple[int, ...], stride: int) -> tuple[Tensor, Tensor]:
    """The four steps around each frame [4 * frames], and their weights [4, frames, 1]."""
    parts = [_cubic_of_one(length, stride) for length in lengths]
    firsts = np.cumsum([0, *(-(-length // stride) for length in lengths)])
    rows = np.hstack([own + first for (own, _), first in zip(parts, firsts, strict=False)])
    weights = np.hstack([own for _, own in parts])
    return torch.from_numpy(rows.ravel()), torch.from_numpy(weights[..., None])


@lru_cache(256)
def _cubic_of_one(length: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Catmull-Rom interpolation, with the utterance's first and last step repeated."""
    below, t = np.divmod((np.arange(length) + 0.5) / stride - 0.5, 1)
    rows = (below + np.arange(-1, 3)[:, None]).clip(0, (length - 1) // stride).astype(np.int64)
    basis = np.array([[0, -1, 2, -1], [2, 0, -5, 3], [0, 1, 4, -3], [0, 0, -1, 1]]) / 2
    return rows, (basis @ t ** np.arange(4)[:, None]).astype(np.float32)

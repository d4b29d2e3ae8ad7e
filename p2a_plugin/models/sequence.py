"""Networks that learn from whole utterances, and whose steps may each cover several frames."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from p2a_plugin.core.records import Prediction
from p2a_plugin.models.network import NamedAxes, Network


class SequenceNetwork(Network):
    """A subclass takes `num_channels`, `num_features` and `model_conf`, and gives `at_steps`."""

    trainer = "p2a_plugin.task.sequence_trainer:SequenceTrainer"

    @abstractmethod
    def at_steps(self, inputs: Tensor, steps: Sequence[int]) -> Tensor:
        """Map [steps, features] to [steps, channels], the positions in the middle of each step.

        Utterances lie end to end, and `steps` gives the number of steps in each.
        """

    def named_axes(self) -> NamedAxes:
        if not isinstance(getattr(self, "output", None), torch.nn.Linear):
            return {}
        return {"output.weight": ("channels",), "output.bias": ("channels",)}

    def forward(self, inputs: Tensor, lengths: Sequence[int]) -> Tensor:
        """Return [frames, channels], by a cubic through the steps' positions."""
        positions = self.at_steps(inputs, self.steps(lengths))
        if self.stride == 1:
            return positions
        rows, weights = (part.to(inputs.device) for part in _cubic(lengths, self.stride))
        return (positions.index_select(0, rows).unflatten(0, (4, -1)) * weights).sum(0)

    def predict(
        self, inputs: Tensor, lengths: Sequence[int], variants: bool = False
    ) -> Prediction[Tensor]:
        return Prediction(self(inputs, lengths))


def _cubic(lengths: Sequence[int], stride: int) -> tuple[Tensor, Tensor]:
    """Return the four steps around each frame [4 * frames], and their weights [4, frames, 1].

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
    """Return how far away the four steps lie and their weights, each [4, 1, a step's frames]."""
    below, t = np.divmod((np.arange(stride) + 0.5) / stride - 0.5, 1)
    basis = np.array([[0, -1, 2, -1], [2, 0, -5, 3], [0, 1, 4, -3], [0, 0, -1, 1]]) / 2
    offsets, weights = below + np.arange(-1, 3)[:, None], basis @ t ** np.arange(4)[:, None]
    return offsets[:, None].astype(np.int64), weights[:, None].astype(np.float32)

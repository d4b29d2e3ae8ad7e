"""A linear map from features to positions, low-pass filtered.

On a speech encoder's features this is the method of Cho et al., "Coding speech through vocal tract
kinematics" (SPARC), 2024.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from p2a_plugin.core.low_pass import low_pass
from p2a_plugin.core.records import FRAME_RATE, Prediction
from p2a_plugin.models.network import NamedAxes
from p2a_plugin.models.sequence import SequenceNetwork


class LinearMap(SequenceNetwork):
    def __init__(self, num_channels: int, num_features: int, cutoff_hz: float = 10.0) -> None:
        super().__init__()
        if not 0 < cutoff_hz < FRAME_RATE / 2:
            raise ValueError(f"cutoff_hz must lie between 0 and 100, not {cutoff_hz!r}")
        self.cutoff_hz, self.output = cutoff_hz, nn.Linear(num_features, num_channels)
        # With more features than a small corpus can pin down, a random start would stay as noise.
        nn.init.zeros_(self.output.weight)

    def at_steps(self, inputs: Tensor, steps: Sequence[int]) -> Tensor:
        return self.output(inputs)

    def named_axes(self) -> NamedAxes:
        return super().named_axes() | {"output.weight": ("channels", "columns")}

    def predict(
        self, inputs: Tensor, lengths: Sequence[int], variants: bool = False
    ) -> Prediction[Tensor]:
        parts = self(inputs, lengths).cpu().split(list(lengths))
        smooth = np.concatenate([low_pass(part.numpy(), self.cutoff_hz) for part in parts])
        return Prediction(torch.from_numpy(smooth))

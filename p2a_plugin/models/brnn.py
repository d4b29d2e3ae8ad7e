"""Bidirectional gated recurrent networks from phones, or speech features, to articulators.

Biasutto-Lervat and Ouni, "Phoneme-to-articulatory mapping using bidirectional gated RNN",
Interspeech 2018.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from p2a_plugin.formats.records import Prediction
from p2a_plugin.kernels.cells import CELLS, Cell
from p2a_plugin.kernels.linear import FrameLinear
from p2a_plugin.kernels.recurrence import recur
from p2a_plugin.models.network import SequenceNetwork

# From [frames, 2, units] to [frames, width].
MERGES: dict[str, Callable[[Tensor], Tensor]] = {
    "concat": lambda states: states.flatten(1),
    "sum": lambda states: states.sum(1),
    "product": lambda states: states[:, 0] * states[:, 1],
}


class OneHotLinear(nn.Module):
    """A linear layer on one-hot phones, done as a look-up.

    Token 0 is a phone that training never saw. A row of its own would stay random, so it is fed
    as an equal mix of the known phones.
    """

    def __init__(self, num_tokens: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(num_tokens - 1, width))
        self.bias = nn.Parameter(torch.empty(width))

    def forward(self, phones: Tensor) -> Tensor:
        table = torch.cat([self.weight.mean(0, keepdim=True), self.weight]) + self.bias
        return table.index_select(0, phones)


class BidirectionalLayer(nn.Module):
    def __init__(self, cell: Cell, projection: nn.Module, units: int) -> None:
        super().__init__()
        self.cell = cell
        self.projection = projection
        self.recurrent = nn.ParameterList(
            torch.empty(2, units, gates * units) for gates in cell.gates_per_matrix
        )
        # The paper gives no initialisation. This is torch's for its own recurrent layers.
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(units**-0.5), units**-0.5)

    def forward(self, inputs: Tensor, lengths: Sequence[int]) -> Tensor:
        projected = self.projection(inputs).unflatten(1, (2, -1))
        return recur(self.cell, projected, list(self.recurrent), lengths)


class BRNN(SequenceNetwork):
    """`layers` bidirectional layers of `units` a direction, each merged, then a linear output."""

    def __init__(
        self,
        num_channels: int,
        num_tokens: int,
        num_features: int,
        cell: str = "gru",
        layers: int = 2,
        units: int = 128,
        merge: str = "concat",
    ) -> None:
        super().__init__()
        for key, name, choices in ("cell", cell, CELLS), ("merge", merge, MERGES):
            if name not in choices:
                raise ValueError(f"{key} must be one of {', '.join(choices)}, not {name!r}")
        for key, count in ("layers", layers), ("units", units):
            if not isinstance(count, int) or count < 1:
                raise ValueError(f"{key} must be a whole number above 0, not {count!r}")
        self.merge = merge
        merged = 2 * units if merge == "concat" else units
        gates = 2 * sum(CELLS[cell].gates_per_matrix) * units
        first = OneHotLinear(num_tokens, gates) if num_tokens else FrameLinear(num_features, gates)
        projections = [first, *(FrameLinear(merged, gates) for _ in range(layers - 1))]
        self.layers = nn.ModuleList(
            BidirectionalLayer(CELLS[cell], projection, units) for projection in projections
        )
        self.output = nn.Linear(merged, num_channels)

    def forward(self, inputs: Tensor, lengths: Sequence[int]) -> Tensor:
        hidden = inputs
        for layer in self.layers:
            hidden = MERGES[self.merge](layer(hidden, lengths))
        return self.output(hidden)

    def predict(self, inputs: Tensor, lengths: Sequence[int]) -> Prediction[Tensor]:
        return Prediction(self(inputs, lengths))

    def loss(self, inputs: Tensor, target: Tensor, lengths: Sequence[int]) -> Tensor:
        """Equation 5: squared error, averaged over an utterance's frames, summed over channels."""
        present = ~target.isnan()
        shares = torch.cat(
            [part / part.sum(0).clamp(min=1) for part in present.split(list(lengths))]
        )
        error = self(inputs, lengths) - target.nan_to_num()
        return (error.square() * shares).sum() / len(lengths)

"""Bidirectional gated recurrent networks from phones, or speech features, to articulators.

Biasutto-Lervat and Ouni, "Phoneme-to-articulatory mapping using bidirectional gated RNN",
Interspeech 2018.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from p2a_plugin.inputs.phones import Phones
from p2a_plugin.models.brnn.kernels.cells import CELLS, Cell
from p2a_plugin.models.brnn.kernels.linear import FrameLinear
from p2a_plugin.models.brnn.kernels.recurrence import recur
from p2a_plugin.models.network import NamedAxes, check_count
from p2a_plugin.models.sequence import SequenceNetwork
from p2a_plugin.models.spec import ModelSpec

if TYPE_CHECKING:
    from p2a_plugin.core.onnx_graph import Graph

# These are the places of ONNX's gates among ours.
_ONNX_GATES = {"gru": [0, 1, 2], "lstm": [0, 2, 1, 3]}
# Each merge maps [frames, 2, units] to [frames, width].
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

    def __init__(self, num_phones: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(num_phones, width))
        self.bias = nn.Parameter(torch.empty(width))

    def forward(self, phones: Tensor) -> Tensor:
        """Take token numbers [frames], or the rows [frames, phones] that stand for them."""
        if phones.ndim == 2:
            tokens = torch.arange(1, len(self.weight) + 1, dtype=phones.dtype, device=phones.device)
            phones = (phones.floor() @ tokens).long()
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
        projected = self.projection(inputs).view(inputs.shape[0], 2, -1)
        return recur(self.cell, projected, list(self.recurrent), lengths)

    def to_onnx(self, graph: "Graph", inputs: str) -> str:
        """Add a node that gives [steps, 2, 1, units]. ONNX's default GRU is the paper's."""
        units, order = self.recurrent[0].shape[1], _ONNX_GATES[self.cell.name]

        def gates(matrix: np.ndarray) -> np.ndarray:
            reordered = matrix.reshape(2, len(order), units, -1)[:, order]
            return reordered.reshape(2, len(order) * units, -1)

        weight, bias = (tensor.detach().numpy() for tensor in self.projection.parameters())
        weight = weight.T if isinstance(self.projection, OneHotLinear) else weight
        recurrent = np.concatenate([matrix.detach().numpy() for matrix in self.recurrent], 2).mT
        biases = np.pad(gates(bias)[..., 0], ((0, 0), (0, len(order) * units)))
        tensors = graph("Unsqueeze", inputs, [1]), gates(weight), gates(recurrent), biases
        return graph(self.cell.name.upper(), *tensors, direction="bidirectional", hidden_size=units)


class BRNN(SequenceNetwork):
    """`layers` bidirectional layers of `units` a direction, each merged, then a linear output.

    With `front_units`, a feed-forward layer of that width comes first. `one_hot` says that the
    input is nothing but each frame's phone. The inputs in `label_columns`, such as a condition,
    also shift the output directly, since much of their effect is a steady posture.
    """

    def __init__(
        self,
        num_channels: int,
        num_features: int,
        cell: str = "gru",
        layers: int = 2,
        units: int = 128,
        merge: str = "concat",
        front_units: int = 0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        one_hot: bool = False,
        label_columns: Sequence[int] = (),
    ) -> None:
        super().__init__()
        for key, name, choices in ("cell", cell, CELLS), ("merge", merge, MERGES):
            if name not in choices:
                raise ValueError(f"{key} must be one of {', '.join(choices)}, not {name!r}")
        check_count("layers", layers, 16)
        check_count("units", units, 2048)
        for key, rate in ("dropout", dropout), ("input_dropout", input_dropout):
            if not (isinstance(rate, int | float) and 0 <= rate < 1):
                raise ValueError(f"{key} must be at least 0 and under 1, not {rate!r}")
        if (input_dropout or front_units) and one_hot:
            raise ValueError("input_dropout and front_units need speech or phone_inputs")
        self.front = None
        if front_units:
            check_count("front_units", front_units, 2048)
            self.front, num_features = FrameLinear(num_features, front_units), front_units
        self.merge, self.dropout, self.input_dropout = merge, dropout, input_dropout
        merged = 2 * units if merge == "concat" else units
        gates = 2 * sum(CELLS[cell].gates_per_matrix) * units
        first = (OneHotLinear if one_hot else FrameLinear)(num_features, gates)
        projections = [first, *(FrameLinear(merged, gates) for _ in range(layers - 1))]
        self.layers = nn.ModuleList(
            BidirectionalLayer(CELLS[cell], projection, units) for projection in projections
        )
        self.output = FrameLinear(merged, num_channels)
        self.label_columns = list(label_columns)
        if label_columns:
            self.posture = nn.Parameter(torch.zeros(len(label_columns), num_channels))

    @classmethod
    def build(cls, spec: ModelSpec, **more: Any) -> Self:
        phones = spec.input(Phones)
        is_alone = phones is not None and len(spec.columns) == len(phones.token_list) - 1
        labels = [spec.columns.index(column) for column in spec.label_columns]
        return super().build(spec, one_hot=is_alone and spec.stride == 1, label_columns=labels)

    def named_axes(self) -> NamedAxes:
        first = "front" if self.front else "layers.0.projection"
        is_table = isinstance(self.get_submodule(first), OneHotLinear)
        return super().named_axes() | {
            f"{first}.weight": ("columns",) if is_table else (None, "columns"),
            "posture": ("label_columns", "channels"),
        }

    def to_onnx(self, graph: "Graph", inputs: str) -> str:
        hidden = graph("Gelu", _onnx_linear(graph, self.front, inputs)) if self.front else inputs
        for layer in self.layers:
            assert isinstance(layer, BidirectionalLayer)
            states = layer.to_onnx(graph, hidden)
            if self.merge == "concat":
                hidden = graph("Flatten", states)
            else:
                reduce = "ReduceSum" if self.merge == "sum" else "ReduceProd"
                hidden = graph(reduce, states, [1, 2], keepdims=0)
        positions = _onnx_linear(graph, self.output, hidden)
        if not self.label_columns:
            return positions
        labels = graph("Gather", inputs, self.label_columns, axis=1)
        return graph("Gemm", labels, self.posture.detach().numpy(), positions)

    def at_steps(self, inputs: Tensor, steps: Sequence[int]) -> Tensor:
        hidden = self._dropped(inputs, self.input_dropout)
        if self.front:
            hidden = self._dropped(nn.functional.gelu(self.front(hidden)), self.dropout)
        for layer in self.layers:
            hidden = self._dropped(MERGES[self.merge](layer(hidden, steps)), self.dropout)
        if not self.label_columns:
            return self.output(hidden)
        return self.output(hidden) + inputs[:, self.label_columns] @ self.posture

    def _dropped(self, values: Tensor, rate: float) -> Tensor:
        if not (self.training and rate):
            return values
        # torch's own dropout draws its mask several times slower on a CPU.
        return values * torch.rand_like(values).ge_(rate).div_(1 - rate)


def _onnx_linear(graph: "Graph", layer: nn.Linear, inputs: str) -> str:
    return graph("Gemm", inputs, layer.weight.detach().numpy().T, layer.bias.detach().numpy())

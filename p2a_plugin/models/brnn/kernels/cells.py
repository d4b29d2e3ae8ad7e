"""The two cells of Biasutto-Lervat and Ouni (2018), one frame at a time in torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

# Both are [2, utterances, units]. The GRU leaves the second one alone.
type State = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Cell:
    name: str
    # How many gates each recurrent matrix feeds, in the order of the input projection.
    gates_per_matrix: tuple[int, ...]
    step: Callable[[Tensor, State, Sequence[Tensor]], State]


def _gru_step(projected: Tensor, state: State, weights: Sequence[Tensor]) -> State:
    """Apply equation 4, with gates z, r, n. Unlike torch's, the reset precedes the product."""
    (h, unused), (w_zr, w_n) = state, weights
    x_zr, x_n = projected.split(w_zr.shape[2], -1)
    z, r = torch.sigmoid(x_zr + h @ w_zr).chunk(2, -1)
    return z * h + (1 - z) * torch.tanh(x_n + (h * r) @ w_n), unused


def _lstm_step(projected: Tensor, state: State, weights: Sequence[Tensor]) -> State:
    """Apply equation 3, with gates i, f, o, n."""
    (h, memory), (w,) = state, weights
    i, f, o, n = (projected + h @ w).chunk(4, -1)
    memory = torch.sigmoid(f) * memory + torch.sigmoid(i) * torch.tanh(n)
    return torch.sigmoid(o) * torch.tanh(memory), memory


CELLS = {
    cell.name: cell for cell in (Cell("gru", (2, 1), _gru_step), Cell("lstm", (4,), _lstm_step))
}

"""The compiled loops as a differentiable torch function, for float32 on the CPU.

Only what must go frame by frame is compiled. The weights' gradients are one product each.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from p2a_plugin.kernels import numba_loops
from p2a_plugin.kernels.cells import Cell
from p2a_plugin.kernels.threads import torch_threads

_FORWARD = {"gru": numba_loops.gru_forward, "lstm": numba_loops.lstm_forward}
_BACKWARD = {"gru": numba_loops.gru_backward, "lstm": numba_loops.lstm_backward}


def recur_compiled(
    cell: Cell, projected: Tensor, weights: Sequence[Tensor], lengths: Sequence[int]
) -> Tensor:
    """See `recurrence.recur`."""
    starts = np.cumsum([0, *lengths], dtype=np.int64)
    return _Recurrence.apply(cell, starts, projected.contiguous(), *weights)


def _run(loop: Callable[..., None], starts: np.ndarray, *tensors: Tensor) -> None:
    with torch_threads():
        loop(starts, *(tensor.detach().contiguous().numpy() for tensor in tensors))


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, cell: Cell, starts: np.ndarray, gates: Tensor, *weights: Tensor
    ) -> Tensor:
        frames, units = len(gates), weights[0].shape[1]
        out, states = gates.new_empty(frames, 2, units), gates.new_empty(2, 2, frames, units)
        _run(_FORWARD[cell.name], starts, gates, *weights, out, *states)
        ctx.cell, ctx.starts, ctx.gates = cell, starts, gates.detach()
        ctx.save_for_backward(states, *weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        states, *weights = ctx.saved_tensors
        d_gates = torch.empty_like(ctx.gates)
        transposed = (matrix.mT for matrix in weights)
        _run(_BACKWARD[ctx.cell.name], ctx.starts, ctx.gates, *transposed, d_out, d_gates, *states)
        # The nth recurrent matrix multiplies the nth state array.
        d_products = d_gates.transpose(0, 1).split([matrix.shape[2] for matrix in weights], 2)
        d_weights = (state.mT @ d for state, d in zip(states, d_products, strict=False))
        return None, None, d_gates, *d_weights

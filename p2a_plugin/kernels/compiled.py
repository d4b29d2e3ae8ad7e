"""The compiled loops as a differentiable torch function, for float32 on a CPU or a GPU.

Only what must go frame by frame is compiled. The weights' gradients are one product each.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from p2a_plugin.kernels import numba_loops
from p2a_plugin.kernels.cells import Cell
from p2a_plugin.kernels.threads import torch_threads

type _Run = Callable[..., None]


def recur_compiled(
    cell: Cell, projected: Tensor, weights: Sequence[Tensor], lengths: Sequence[int]
) -> Tensor:
    """See `recurrence.recur`."""
    run = _run_numba if projected.is_cpu else _run_triton
    starts = torch.tensor([0, *accumulate(lengths)]).to(projected.device, non_blocking=True)
    return _Recurrence.apply(run, cell, starts, projected.contiguous(), *weights)


def _run_numba(loop: str, *tensors: Tensor) -> None:
    with torch_threads():
        getattr(numba_loops, loop)(*(tensor.detach().contiguous().numpy() for tensor in tensors))


def _run_triton(loop: str, starts: Tensor, *tensors: Tensor) -> None:
    from p2a_plugin.kernels import triton_loops  # torch brings Triton only on Linux

    triton_loops.launch(getattr(triton_loops, loop), starts, [n.contiguous() for n in tensors])


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, run: _Run, cell: Cell, starts: Tensor, gates: Tensor, *weights: Tensor
    ) -> Tensor:
        frames, units = len(gates), weights[0].shape[1]
        out, states = gates.new_empty(frames, 2, units), gates.new_empty(2, 2, frames, units)
        run(f"{cell.name}_forward", starts, gates, *weights, out, *states)
        ctx.run, ctx.cell, ctx.starts, ctx.gates = run, cell, starts, gates.detach()
        ctx.save_for_backward(states, *weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        states, *weights = ctx.saved_tensors
        d_gates = torch.empty_like(ctx.gates)
        transposed = (matrix.mT for matrix in weights)
        ctx.run(
            f"{ctx.cell.name}_backward", ctx.starts, ctx.gates, *transposed, d_out, d_gates, *states
        )
        # The nth recurrent matrix multiplies the nth state array.
        by_network = len(weights[0]) // 2, -1
        widths = [matrix.shape[2] for matrix in weights]
        d_products = d_gates.unflatten(0, by_network).transpose(1, 2).split(widths, 3)
        pairs = zip(states.unflatten(2, by_network).transpose(1, 2), d_products, strict=False)
        d_weights = ((state.mT @ d).flatten(0, 1) for state, d in pairs)
        return None, None, None, d_gates, *d_weights

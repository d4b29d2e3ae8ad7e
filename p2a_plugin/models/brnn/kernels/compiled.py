"""The compiled loops as a differentiable torch function, for float32 on a CPU or a GPU.

Only what must go frame by frame is compiled. The weights' gradients are one product each.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate, batched
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from p2a_plugin.models.brnn.kernels import numba_loops
from p2a_plugin.models.brnn.kernels.cells import Cell
from p2a_plugin.models.brnn.kernels.launch import launch
from p2a_plugin.models.brnn.kernels.linear import multiply

type _Run = Callable[..., None]


def recur_compiled(
    cell: Cell, projected: Tensor, weights: Sequence[Tensor], lengths: Sequence[int]
) -> Tensor:
    """Compute `recurrence.recur` with numba's loops on a CPU, or with Triton's on a GPU."""
    run = _run_numba if projected.is_cpu else _run_triton
    layer = run, cell, tuple(lengths), projected.contiguous()
    if torch.is_grad_enabled():
        return _Recurrence.apply(*layer, *weights)
    # Triton's loops always keep what a backward pass needs.
    return _forward(*layer, weights, keep=run is _run_triton)[0]


def _run_numba(loop: str, lengths: tuple[int, ...], *tensors: Tensor) -> None:
    tasks, (_, kept, units) = _tasks(lengths, torch.get_num_threads()), tensors[-1].shape
    held = [tensor.contiguous() for tensor in tensors]
    launch(getattr(numba_loops, loop), tasks, tuple(map(Tensor.data_ptr, held)), units, kept)


@lru_cache(4)
def _tasks(lengths: tuple[int, ...], threads: int) -> np.ndarray:
    """Plan `numba_loops`' tasks. Utterances of like length share one, once every thread has one."""
    lanes = min(numba_loops.LANES, max(2 * len(lengths) // threads, 1))
    starts, tasks = [0, *accumulate(lengths)], []
    for group in batched(sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True), lanes):
        for backward in 0, 1:
            used = [(backward, starts[row + backward] - backward, lengths[row]) for row in group]
            tasks.append(used + [(0, 0, 0)] * (numba_loops.LANES - len(used)))
    # Each thread takes one run of tasks, so the long and the short ones are dealt out in turn.
    return np.array([task for thread in range(threads) for task in tasks[thread::threads]])


def _run_triton(loop: str, lengths: tuple[int, ...], *tensors: Tensor) -> None:
    # Only torch's CUDA build for Linux brings Triton.
    from p2a_plugin.models.brnn.kernels import triton_loops

    if loop.endswith("backward"):
        # The weights, which come between the gates and four other arrays, go in transposed.
        tensors = tensors[0], *(matrix.mT for matrix in tensors[1:-4]), *tensors[-4:]
    starts = _starts(lengths, tensors[0].device)
    triton_loops.launch(getattr(triton_loops, loop), starts, list(map(Tensor.contiguous, tensors)))


@lru_cache(4)
def _starts(lengths: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor([0, *accumulate(lengths)]).to(device, non_blocking=True)


def _forward(
    run: _Run,
    cell: Cell,
    lengths: tuple[int, ...],
    gates: Tensor,
    weights: Sequence[Tensor],
    keep: bool,
) -> tuple[Tensor, Tensor]:
    frames, units = gates.shape[0], weights[0].shape[1]
    out, states = gates.new_empty(frames, 2, units), gates.new_empty(2, 2, frames * keep, units)
    run(f"{cell.name}_forward", lengths, gates, *weights, out, *states.unbind())
    return out, states


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        run: _Run,
        cell: Cell,
        lengths: tuple[int, ...],
        gates: Tensor,
        *weights: Tensor,
    ) -> Tensor:
        out, states = _forward(run, cell, lengths, gates, weights, keep=True)
        ctx.run, ctx.cell, ctx.lengths, ctx.gates = run, cell, lengths, gates.detach()
        ctx.save_for_backward(states, *weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        states, *weights = ctx.saved_tensors
        d_gates = torch.empty_like(ctx.gates)
        arrays = ctx.gates, *weights, d_out, d_gates, *states.unbind()
        ctx.run(f"{ctx.cell.name}_backward", ctx.lengths, *arrays)
        # The nth recurrent matrix multiplies the nth state array.
        widths = [matrix.shape[2] for matrix in weights]
        pairs = zip(arrays[-2:], d_gates.transpose(0, 1).split_with_sizes(widths, 2), strict=False)
        return None, None, None, d_gates, *(multiply(state.mT, d_gate) for state, d_gate in pairs)

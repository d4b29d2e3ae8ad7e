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

from p2a_plugin.kernels import numba_loops
from p2a_plugin.kernels.cells import Cell
from p2a_plugin.kernels.threads import torch_threads

type _Run = Callable[..., None]


def recur_compiled(
    cell: Cell, projected: Tensor, weights: Sequence[Tensor], lengths: Sequence[int]
) -> Tensor:
    """See `recurrence.recur`."""
    run = _run_numba if projected.is_cpu else _run_triton
    # Triton's loops always keep what a backward pass needs.
    keep = torch.is_grad_enabled() or run is _run_triton
    return _Recurrence.apply(run, cell, tuple(lengths), keep, projected.contiguous(), *weights)


def _run_numba(loop: str, lengths: tuple[int, ...], *tensors: Tensor) -> None:
    tasks = _tasks(lengths, len(tensors[1]) // 2, torch.get_num_threads())
    with torch_threads():
        getattr(numba_loops, loop)(tasks, *(each.detach().contiguous().numpy() for each in tensors))


@lru_cache(4)
def _tasks(lengths: tuple[int, ...], networks: int, threads: int) -> np.ndarray:
    """See `numba_loops`. Utterances of like length share a task, once every thread has one."""
    lanes = min(numba_loops.LANES, max(2 * len(lengths) // threads, 1))
    starts, tasks = [0, *accumulate(lengths)], []
    for network, own in enumerate(batched(range(len(lengths)), len(lengths) // networks)):
        for group in batched(sorted(own, key=lengths.__getitem__, reverse=True), lanes):
            for d in 0, 1:
                used = [(2 * network + d, d, starts[n + d] - d, lengths[n]) for n in group]
                tasks.append(used + [(0, 0, 0, 0)] * (numba_loops.LANES - len(used)))
    # Each thread takes one run of tasks, so the long and the short ones are dealt out in turn.
    return np.array([task for thread in range(threads) for task in tasks[thread::threads]])


def _run_triton(loop: str, lengths: tuple[int, ...], *tensors: Tensor) -> None:
    from p2a_plugin.kernels import triton_loops  # torch brings Triton only on Linux

    starts = _starts(lengths, tensors[0].device)
    triton_loops.launch(getattr(triton_loops, loop), starts, [n.contiguous() for n in tensors])


@lru_cache(4)
def _starts(lengths: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor([0, *accumulate(lengths)]).to(device, non_blocking=True)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        run: _Run,
        cell: Cell,
        lengths: tuple[int, ...],
        keep: bool,
        gates: Tensor,
        *weights: Tensor,
    ) -> Tensor:
        frames, units = len(gates), weights[0].shape[1]
        out, states = gates.new_empty(frames, 2, units), gates.new_empty(2, 2, frames * keep, units)
        run(f"{cell.name}_forward", lengths, gates, *weights, out, *states)
        ctx.run, ctx.cell, ctx.lengths, ctx.gates = run, cell, lengths, gates.detach()
        ctx.save_for_backward(states, *weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        states, *weights = ctx.saved_tensors
        d_gates = torch.empty_like(ctx.gates)
        transposed = (matrix.mT for matrix in weights)
        ctx.run(
            f"{ctx.cell.name}_backward",
            ctx.lengths,
            ctx.gates,
            *transposed,
            d_out,
            d_gates,
            *states,
        )
        # The nth recurrent matrix multiplies the nth state array.
        by_network = len(weights[0]) // 2, -1
        widths = [matrix.shape[2] for matrix in weights]
        d_products = d_gates.unflatten(0, by_network).transpose(1, 2).split(widths, 3)
        pairs = zip(states.unflatten(2, by_network).transpose(1, 2), d_products, strict=False)
        d_weights = ((state.mT @ d).flatten(0, 1) for state, d in pairs)
        return None, None, None, None, d_gates, *d_weights

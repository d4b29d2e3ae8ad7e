"""The loops of `numba_loops` for a GPU, with each utterance's first frame in place of the tasks.

One program runs one direction of one utterance. H is the number of units, and B the power of two
that holds them. With KEEP, the recurrent weights stay in registers; else each frame loads them.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

# Three blocks of this size fill a multiprocessor's registers.
_WIDEST_KEPT = 128
# Each utterance's length would otherwise compile a kernel of its own kind.
_kernel = triton.jit(do_not_specialize=["frames"])


def launch(kernel: Any, starts: Tensor, tensors: list[Tensor]) -> None:
    """Run a kernel over all utterances. The last tensor must be a state array, [2, frames, H]."""
    _, frames, units = tensors[-1].shape
    block = triton.next_power_of_2(units)
    keep = block <= _WIDEST_KEPT
    warps = min(8 if keep else 16, max(1, block // 8))
    kernel[(2 * (len(starts) - 1),)](starts, *tensors, frames, units, block, keep, num_warps=warps)


@triton.jit
def _tanh(x: Value) -> Value:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _walk(starts: Value, RETRACE: tl.constexpr) -> tuple[Value, ...]:
    """Return this program's direction, first frame, step (1 or -1) and number of frames."""
    utterance, d = tl.program_id(0) // 2, tl.program_id(0) % 2
    first, end = tl.load(starts + utterance), tl.load(starts + utterance + 1)
    back = d ^ RETRACE
    return d, first + back * (end - 1 - first), 1 - 2 * back, end - first


@triton.jit
def _get(row: Value, H: tl.constexpr, B: tl.constexpr) -> Value:
    return tl.load(row + tl.arange(0, B), tl.arange(0, B) < H, 0.0)


@triton.jit
def _put(row: Value, values: Value, H: tl.constexpr, B: tl.constexpr) -> None:
    tl.store(row + tl.arange(0, B), values, tl.arange(0, B) < H)


@triton.jit
def _square(corner: Value, stride: Value, H: tl.constexpr, B: tl.constexpr) -> Value:
    """Load one gate's [inputs, outputs] block of a matrix whose rows are `stride` apart."""
    i, j = tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
    return tl.load(corner + i * stride + j, (i < H) & (j < H), 0.0)


@triton.jit
def _keep(
    corner: Value, stride: Value, H: tl.constexpr, B: tl.constexpr, KEEP: tl.constexpr
) -> Value:
    """Return the block itself if it stays in registers, and else its address."""
    if KEEP:
        return _square(corner, stride, H, B)
    else:  # noqa: RET505  # Triton needs the branch
        return corner


@triton.jit
def _times(
    v: Value, kept: Value, stride: Value, H: tl.constexpr, B: tl.constexpr, KEEP: tl.constexpr
) -> Value:
    block = kept if KEEP else _square(kept, stride, H, B)
    return tl.sum(v[:, None] * block, 0)


@_kernel
def gru_forward(
    starts: Value, gates: Value, w_zr: Value, w_n: Value, out: Value, before: Value, reset: Value,
    frames: Value, H: tl.constexpr, B: tl.constexpr, KEEP: tl.constexpr,
) -> None:  # fmt: skip
    d, t, step, left = _walk(starts, 0)
    w_z = _keep(w_zr + d * 2 * H * H, 2 * H, H, B, KEEP)
    w_r = _keep(w_zr + d * 2 * H * H + H, 2 * H, H, B, KEEP)
    w_h = _keep(w_n + d * H * H, H, H, B, KEEP)
    h = tl.zeros([B], tl.float32)
    while left > 0:
        g, state = gates + (2 * t + d) * 3 * H, (d * frames + t) * H
        x_z, x_r, x_n = _get(g, H, B), _get(g + H, H, B), _get(g + 2 * H, H, B)
        _put(before + state, h, H, B)
        by_z, by_r = _times(h, w_z, 2 * H, H, B, KEEP), _times(h, w_r, 2 * H, H, B, KEEP)
        z, r = tl.sigmoid(x_z + by_z), tl.sigmoid(x_r + by_r)
        _put(reset + state, h * r, H, B)
        n = _tanh(x_n + _times(h * r, w_h, H, H, B, KEEP))
        h = z * h + (1 - z) * n
        # Several warps read each input, and all must have it before it is overwritten.
        tl.debug_barrier()
        _put(g, z, H, B)
        _put(g + H, r, H, B)
        _put(g + 2 * H, n, H, B)
        _put(out + (2 * t + d) * H, h, H, B)
        t, left = t + step, left - 1


@_kernel
def gru_backward(
    starts: Value, gates: Value, w_zr: Value, w_n: Value, d_out: Value, d_gates: Value,
    before: Value, _reset: Value,
    frames: Value, H: tl.constexpr, B: tl.constexpr, KEEP: tl.constexpr,
) -> None:  # fmt: skip
    d, t, step, left = _walk(starts, 1)
    w_z = _keep(w_zr + d * 2 * H * H, H, H, B, KEEP)
    w_r = _keep(w_zr + (d * 2 + 1) * H * H, H, H, B, KEEP)
    w_h = _keep(w_n + d * H * H, H, H, B, KEEP)
    dh = tl.zeros([B], tl.float32)
    while left > 0:
        g, dg = gates + (2 * t + d) * 3 * H, d_gates + (2 * t + d) * 3 * H
        z, r, n = _get(g, H, B), _get(g + H, H, B), _get(g + 2 * H, H, B)
        h = _get(before + (d * frames + t) * H, H, B)
        e = dh + _get(d_out + (2 * t + d) * H, H, B)
        dn, dz = e * (1 - z) * (1 - n * n), e * (h - n) * z * (1 - z)
        dhr = _times(dn, w_h, H, H, B, KEEP)
        dr = dhr * h * r * (1 - r)
        dh = e * z + dhr * r + _times(dz, w_z, H, H, B, KEEP) + _times(dr, w_r, H, H, B, KEEP)
        _put(dg, dz, H, B)
        _put(dg + H, dr, H, B)
        _put(dg + 2 * H, dn, H, B)
        t, left = t + step, left - 1


@_kernel
def lstm_forward(
    starts: Value, gates: Value, w: Value, out: Value, before: Value, memory_before: Value,
    frames: Value, H: tl.constexpr, B: tl.constexpr, KEEP: tl.constexpr,
) -> None:  # fmt: skip
    d, t, step, left = _walk(starts, 0)
    w += d * 4 * H * H
    w_i, w_f = _keep(w, 4 * H, H, B, KEEP), _keep(w + H, 4 * H, H, B, KEEP)
    w_o = _keep(w + 2 * H, 4 * H, H, B, KEEP)
    h, c = tl.zeros([B], tl.float32), tl.zeros([B], tl.float32)
    while left > 0:
        g, state = gates + (2 * t + d) * 4 * H, (d * frames + t) * H
        x_i, x_f = _get(g, H, B), _get(g + H, H, B)
        x_o, x_n = _get(g + 2 * H, H, B), _get(g + 3 * H, H, B)
        _put(before + state, h, H, B)
        _put(memory_before + state, c, H, B)
        i = tl.sigmoid(x_i + _times(h, w_i, 4 * H, H, B, KEEP))
        f = tl.sigmoid(x_f + _times(h, w_f, 4 * H, H, B, KEEP))
        o = tl.sigmoid(x_o + _times(h, w_o, 4 * H, H, B, KEEP))
        # The registers hold three blocks of 128 x 128, so the fourth is always loaded.
        n = _tanh(x_n + _times(h, w + 3 * H, 4 * H, H, B, False))
        c = f * c + i * n
        h = o * _tanh(c)
        tl.debug_barrier()
        _put(g, i, H, B)
        _put(g + H, f, H, B)
        _put(g + 2 * H, o, H, B)
        _put(g + 3 * H, n, H, B)
        _put(out + (2 * t + d) * H, h, H, B)
        t, left = t + step, left - 1


@_kernel
def lstm_backward(
    starts: Value, gates: Value, w: Value, d_out: Value, d_gates: Value,
    _before: Value, memory_before: Value,
    frames: Value, H: tl.constexpr, B: tl.constexpr, KEEP: tl.constexpr,
) -> None:  # fmt: skip
    d, t, step, left = _walk(starts, 1)
    w += d * 4 * H * H
    w_i, w_f = _keep(w, H, H, B, KEEP), _keep(w + H * H, H, H, B, KEEP)
    w_o = _keep(w + 2 * H * H, H, H, B, KEEP)
    dh, dc = tl.zeros([B], tl.float32), tl.zeros([B], tl.float32)
    while left > 0:
        g, dg = gates + (2 * t + d) * 4 * H, d_gates + (2 * t + d) * 4 * H
        i, f = _get(g, H, B), _get(g + H, H, B)
        o, n = _get(g + 2 * H, H, B), _get(g + 3 * H, H, B)
        c = _get(memory_before + (d * frames + t) * H, H, B)
        squashed, e = _tanh(f * c + i * n), dh + _get(d_out + (2 * t + d) * H, H, B)
        dc += e * o * (1 - squashed * squashed)
        di, df = dc * n * i * (1 - i), dc * c * f * (1 - f)
        do, dn = e * squashed * o * (1 - o), dc * i * (1 - n * n)
        dc *= f
        dh = _times(di, w_i, H, H, B, KEEP) + _times(df, w_f, H, H, B, KEEP)
        dh += _times(do, w_o, H, H, B, KEEP) + _times(dn, w + 3 * H * H, H, H, B, False)
        _put(dg, di, H, B)
        _put(dg + H, df, H, B)
        _put(dg + 2 * H, do, H, B)
        _put(dg + 3 * H, dn, H, B)
        t, left = t + step, left - 1

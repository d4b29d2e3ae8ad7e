"""The loops of `numba_loops` for a GPU, with the same arguments and then the sizes.

One program runs one direction of one utterance. H is the number of units, and B the power of two
that holds them. Up to 128 units the recurrent weights stay in registers. Each frame's inputs are
loaded one frame early.

Triton spreads a tensor over the threads by its shape, so the shapes here are a plan of the threads:
each holds J outputs, and S neighbours share those outputs' inputs. A product's sums then never
leave a warp. A vector is [B * S], with a copy of each unit for each of the S threads.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

J, S = tl.constexpr(2), tl.constexpr(4)
# Three blocks of this size fill a multiprocessor's registers.
_WIDEST_KEPT = tl.constexpr(128)
_WARP = 32
# Each utterance's length would otherwise compile a kernel of its own kind.
_kernel = triton.jit(do_not_specialize=["frames", "sharing"])


def launch(kernel: Any, starts: Tensor, tensors: list[Tensor]) -> None:
    """The second tensor holds weights, and the last is a state array, [2, frames, H]."""
    _, frames, units = tensors[-1].shape
    block, programs = max(triton.next_power_of_2(units), _WARP), 2 * (len(starts) - 1)
    sizes = frames, programs // len(tensors[1]), units, block
    kernel[(programs,)](starts, *tensors, *sizes, num_warps=block * S.value // J.value // _WARP)


@triton.jit
def _sigmoid(x: Value) -> Value:
    return tl.math.fdiv(1.0, 1 + tl.math.exp2(-1.4426950408889634 * x))


@triton.jit
def _tanh(x: Value) -> Value:
    return 2 * _sigmoid(2 * x) - 1


@triton.jit
def _walk(starts: Value, sharing: Value, RETRACE: tl.constexpr) -> tuple[Value, ...]:
    """This program's direction, weights, first frame and step, and how many frames it has."""
    utterance, d = tl.program_id(0) // 2, tl.program_id(0) % 2
    first, end = tl.load(starts + utterance), tl.load(starts + utterance + 1)
    back, own = d ^ RETRACE, utterance // sharing * 2 + d
    return d, own, first + back * (end - 1 - first), 1 - 2 * back, (end - first).to(tl.int32)


@triton.jit
def _places(B: tl.constexpr) -> tuple[Value, Value]:
    """For each place in a vector, its unit and which copy it is."""
    place = tl.arange(0, B * S)
    return tl.multiple_of(tl.max_contiguous(place // (S * J) * J + place % J, J), J), place // J % S


@triton.jit
def _get(row: Value, left: Value, H: tl.constexpr, B: tl.constexpr) -> Value:
    """Zeros if no frame is left."""
    unit, _ = _places(B)
    return tl.load(row + unit, (unit < H) & (left > 0), 0.0)


@triton.jit
def _get_three(row: Value, left: Value, H: tl.constexpr, B: tl.constexpr) -> tuple[Value, ...]:
    return _get(row, left, H, B), _get(row + H, left, H, B), _get(row + 2 * H, left, H, B)


@triton.jit
def _put(row: Value, values: Value, H: tl.constexpr, B: tl.constexpr) -> None:
    unit, copy = _places(B)
    tl.store(row + unit, values, (unit < H) & (copy == 0))


@triton.jit
def _input(k: Value, copy: Value) -> Value:
    """The unit that is the kth input of the thread with this copy."""
    return (k // J * S + copy) * J + k % J


@triton.jit
def _square(corner: Value, stride: Value, H: tl.constexpr, B: tl.constexpr) -> Value:
    """One gate's block of a matrix whose rows are `stride` apart, as [B / S, B / J, S, J]."""
    unit, copy = _places(B)
    i, j = _input(tl.arange(0, B // S)[:, None], copy[None, :]), unit[None, :]
    return tl.load(corner + i * stride + j, (i < H) & (j < H), 0.0).reshape(B // S, B // J, S, J)


@triton.jit
def _keep(corner: Value, stride: Value, H: tl.constexpr, B: tl.constexpr) -> Value:
    """The block itself if it stays in registers, and else where to find it."""
    if B <= _WIDEST_KEPT:
        return _square(corner, stride, H, B)
    else:  # noqa: RET505  # Triton needs the branch
        return corner


@triton.jit
def _times(v: Value, kept: Value, stride: Value, H: tl.constexpr, B: tl.constexpr) -> Value:
    """Each thread's part [B / J, S, J] of v @ block. `_whole` adds the parts."""
    block = kept if len(kept.shape) else _square(kept, stride, H, B)
    k, copy = tl.arange(0, B // S)[:, None], tl.arange(0, S)[None, :]
    unit = _input(k, copy)
    inputs = tl.gather(v, ((unit // J * S + copy) * J + unit % J).reshape(B), 0).reshape(B // S, S)
    # The last of a running sum is one chain of multiply-adds. tl.sum's tree takes twice the work.
    running = tl.cumsum(inputs[:, None, :, None] * block, 0)
    return tl.sum(tl.where(k[:, :, None, None] == B // S - 1, running, -0.0), 0)


@triton.jit
def _whole(parts: Value, B: tl.constexpr) -> Value:
    return tl.sum(parts, 1, keep_dims=True).broadcast_to(B // J, S, J).reshape(B * S)


@_kernel
def gru_forward(
    starts: Value, gates: Value, w_zr: Value, w_n: Value, out: Value, before: Value, reset: Value,
    frames: Value, sharing: Value, H: tl.constexpr, B: tl.constexpr,
) -> None:  # fmt: skip
    d, own, t, step, left = _walk(starts, sharing, 0)
    w_z = _keep(w_zr + own * 2 * H * H, 2 * H, H, B)
    w_r = _keep(w_zr + own * 2 * H * H + H, 2 * H, H, B)
    w_h = _keep(w_n + own * H * H, H, H, B)
    h, g = tl.zeros([B * S], tl.float32), gates + (2 * t + d) * 3 * H
    coming = _get_three(g, left, H, B)
    while left > 0:
        x_z, x_r, x_n = coming
        coming, state = _get_three(g + step * 6 * H, left - 1, H, B), (d * frames + t) * H
        _put(before + state, h, H, B)
        by_r, by_z = _times(h, w_r, 2 * H, H, B), _times(h, w_z, 2 * H, H, B)
        r, z = _sigmoid(x_r + _whole(by_r, B)), _sigmoid(x_z + _whole(by_z, B))
        _put(reset + state, h * r, H, B)
        n = _tanh(x_n + _whole(_times(h * r, w_h, H, H, B), B))
        h = z * h + (1 - z) * n
        _put(g, z, H, B)
        _put(g + H, r, H, B)
        _put(g + 2 * H, n, H, B)
        _put(out + (2 * t + d) * H, h, H, B)
        t, g, left = t + step, g + step * 6 * H, left - 1


@_kernel
def gru_backward(
    starts: Value, gates: Value, w_zr: Value, w_n: Value, d_out: Value, d_gates: Value,
    before: Value, _reset: Value, frames: Value, sharing: Value, H: tl.constexpr, B: tl.constexpr,
) -> None:  # fmt: skip
    d, own, t, step, left = _walk(starts, sharing, 1)
    w_z = _keep(w_zr + own * 2 * H * H, H, H, B)
    w_r = _keep(w_zr + (own * 2 + 1) * H * H, H, H, B)
    w_h = _keep(w_n + own * H * H, H, H, B)
    dh, before = tl.zeros([B * S], tl.float32), before + d * frames * H
    coming = _get_three(gates + (2 * t + d) * 3 * H, left, H, B)
    others = _get(before + t * H, left, H, B), _get(d_out + (2 * t + d) * H, left, H, B)
    while left > 0:
        z, r, n = coming
        h, e, dg = others[0], dh + others[1], d_gates + (2 * t + d) * 3 * H
        t, left = t + step, left - 1
        coming = _get_three(gates + (2 * t + d) * 3 * H, left, H, B)
        others = _get(before + t * H, left, H, B), _get(d_out + (2 * t + d) * H, left, H, B)
        dn, dz = e * (1 - z) * (1 - n * n), e * (h - n) * z * (1 - z)
        dhr, by_z = _whole(_times(dn, w_h, H, H, B), B), _times(dz, w_z, H, H, B)
        dr = dhr * h * r * (1 - r)
        dh = e * z + dhr * r + _whole(by_z + _times(dr, w_r, H, H, B), B)
        _put(dg, dz, H, B)
        _put(dg + H, dr, H, B)
        _put(dg + 2 * H, dn, H, B)


@_kernel
def lstm_forward(
    starts: Value, gates: Value, w: Value, out: Value, before: Value, memory_before: Value,
    frames: Value, sharing: Value, H: tl.constexpr, B: tl.constexpr,
) -> None:  # fmt: skip
    d, own, t, step, left = _walk(starts, sharing, 0)
    w += own * 4 * H * H
    w_i, w_f = _keep(w, 4 * H, H, B), _keep(w + H, 4 * H, H, B)
    w_o = _keep(w + 2 * H, 4 * H, H, B)
    h, c = tl.zeros([B * S], tl.float32), tl.zeros([B * S], tl.float32)
    while left > 0:
        g, state = gates + (2 * t + d) * 4 * H, (d * frames + t) * H
        x_i, x_f, x_o = _get_three(g, left, H, B)
        x_n = _get(g + 3 * H, left, H, B)
        _put(before + state, h, H, B)
        _put(memory_before + state, c, H, B)
        i = _sigmoid(x_i + _whole(_times(h, w_i, 4 * H, H, B), B))
        f = _sigmoid(x_f + _whole(_times(h, w_f, 4 * H, H, B), B))
        o = _sigmoid(x_o + _whole(_times(h, w_o, 4 * H, H, B), B))
        # The registers hold three blocks of 128 x 128, so the fourth is always loaded.
        n = _tanh(x_n + _whole(_times(h, w + 3 * H, 4 * H, H, B), B))
        c = f * c + i * n
        h = o * _tanh(c)
        _put(g, i, H, B)
        _put(g + H, f, H, B)
        _put(g + 2 * H, o, H, B)
        _put(g + 3 * H, n, H, B)
        _put(out + (2 * t + d) * H, h, H, B)
        t, left = t + step, left - 1


@_kernel
def lstm_backward(
    starts: Value, gates: Value, w: Value, d_out: Value, d_gates: Value, _before: Value,
    memory_before: Value, frames: Value, sharing: Value, H: tl.constexpr, B: tl.constexpr,
) -> None:  # fmt: skip
    d, own, t, step, left = _walk(starts, sharing, 1)
    w += own * 4 * H * H
    w_i, w_f = _keep(w, H, H, B), _keep(w + H * H, H, H, B)
    w_o = _keep(w + 2 * H * H, H, H, B)
    dh, dc = tl.zeros([B * S], tl.float32), tl.zeros([B * S], tl.float32)
    while left > 0:
        g, dg = gates + (2 * t + d) * 4 * H, d_gates + (2 * t + d) * 4 * H
        i, f, o = _get_three(g, left, H, B)
        n, c = _get(g + 3 * H, left, H, B), _get(memory_before + (d * frames + t) * H, left, H, B)
        squashed, e = _tanh(f * c + i * n), dh + _get(d_out + (2 * t + d) * H, left, H, B)
        dc += e * o * (1 - squashed * squashed)
        di, df = dc * n * i * (1 - i), dc * c * f * (1 - f)
        do, dn = e * squashed * o * (1 - o), dc * i * (1 - n * n)
        dc *= f
        parts = _times(di, w_i, H, H, B) + _times(df, w_f, H, H, B) + _times(do, w_o, H, H, B)
        dh = _whole(parts + _times(dn, w + 3 * H * H, H, H, B), B)
        _put(dg, di, H, B)
        _put(dg + H, df, H, B)
        _put(dg + 2 * H, do, H, B)
        _put(dg + 3 * H, dn, H, B)
        t, left = t + step, left - 1

"""The loops over time, compiled. They share a file because numba's cache watches only one.

Utterances lie end to end, and `starts` [utterances + 1] holds their first frames. Each
(direction, utterance) pair is one task that writes only its own frames, so results do not depend
on the number of threads. All arrays are float32 and C-ordered; H is the number of units.

    gates, d_gates   [frames, 2, blocks * H]    the input's share of each gate on entry to a
                                                forward loop, and the gates' values on return
    out, d_out       [frames, 2, H]
    state arrays     [2, frames, H]             what the backward pass needs
    weights          [2 * networks, in, out]    transposed for the backward loops. Each network
                                                takes an equal share of the utterances
"""

from typing import Any

import numpy as np
from numba import njit, prange

F = np.float32
Array = np.ndarray

# Everything in fast-math except the promise of no NaN and no infinity.
_MATH: dict[str, Any] = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy"}
_inline = njit(inline="always", **_MATH)
_kernel = njit(parallel=True, cache=True, **_MATH)


@_inline
def tanh(x: F) -> F:
    """Lambert's continued fraction, cut at 11 terms. Unlike libm's tanh, it vectorises."""
    x = F(-8) if x < F(-8) else x
    x = F(8) if x > F(8) else x
    s = x * x
    p = F(64324260) + s * (F(675675) + s * (F(2145) + s))
    q = F(413513100) + s * (F(7567560) + s * (F(45045) + s * F(66)))
    p = F(13749310575) + s * (F(1964187225) + s * p)
    q = F(13749310575) + s * (F(6547290750) + s * q)
    return x * p / q


@_inline
def sigmoid(x: F) -> F:
    return F(0.5) + F(0.5) * tanh(F(0.5) * x)


@_inline
def add_product(out: Array, v: Array, w: Array) -> None:
    """out += v @ w, eight rows a pass so that `out` is stored an eighth as often."""
    whole = v.size - v.size % 8
    for k in range(0, whole, 8):
        a, b, c, d = v[k], v[k + 1], v[k + 2], v[k + 3]
        e, f, g, h = v[k + 4], v[k + 5], v[k + 6], v[k + 7]
        for j in range(out.size):
            out[j] += (a * w[k, j] + b * w[k + 1, j] + c * w[k + 2, j] + d * w[k + 3, j]) + (
                e * w[k + 4, j] + f * w[k + 5, j] + g * w[k + 6, j] + h * w[k + 7, j]
            )
    for k in range(whole, v.size):
        for j in range(out.size):
            out[j] += v[k] * w[k, j]


@_inline
def copy(target: Array, source: Array) -> None:
    # Slice assignment checks for overlap, and is several times slower.
    for j in range(target.size):
        target[j] = source[j]


@_inline
def walk(task: int, starts: Array, matrices: int, retrace: bool) -> tuple[Any, Any, int, int, int]:
    """A task's direction, its weights, and its frames as start, stop and step."""
    utterance, direction = divmod(np.int64(task), 2)
    first, end = starts[utterance], starts[utterance + 1]
    own = utterance // (2 * (starts.size - 1) // matrices) * 2 + direction
    if (direction == 1) != retrace:
        return direction, own, end - 1, first - 1, -1
    return direction, own, first, end, 1


@_kernel
def gru_forward(
    starts: Array, gates: Array, w_zr: Array, w_n: Array, out: Array, before: Array, reset: Array
) -> None:
    size = out.shape[2]
    for task in prange(2 * (starts.size - 1)):
        d, own, start, stop, step = walk(task, starts, len(w_n), False)
        h, hr, n = np.zeros(size, F), np.empty(size, F), np.empty(size, F)
        zr = np.empty(2 * size, F)
        for t in range(start, stop, step):
            g = gates[t, d]
            copy(before[d, t], h)
            copy(zr, g)
            add_product(zr, h, w_zr[own])
            for j in range(2 * size):
                zr[j] = sigmoid(zr[j])
            for j in range(size):
                hr[j] = h[j] * zr[size + j]
            copy(n, g[2 * size :])
            add_product(n, hr, w_n[own])
            for j in range(size):
                n[j] = tanh(n[j])
                h[j] = zr[j] * h[j] + (F(1) - zr[j]) * n[j]
            copy(g[: 2 * size], zr)
            copy(g[2 * size :], n)
            copy(reset[d, t], hr)
            copy(out[t, d], h)


@_kernel
def gru_backward(
    starts: Array,
    gates: Array,
    w_zr: Array,
    w_n: Array,
    d_out: Array,
    d_gates: Array,
    before: Array,
    _reset: Array,
) -> None:
    size = d_out.shape[2]
    for task in prange(2 * (starts.size - 1)):
        d, own, start, stop, step = walk(task, starts, len(w_n), True)
        dh, dhr, dn = np.zeros(size, F), np.empty(size, F), np.empty(size, F)
        dzr = np.empty(2 * size, F)
        for t in range(start, stop, step):
            g, h, incoming = gates[t, d], before[d, t], d_out[t, d]
            for j in range(size):
                z, n, e = g[j], g[2 * size + j], dh[j] + incoming[j]
                dn[j] = e * (F(1) - z) * (F(1) - n * n)
                dzr[j] = e * (h[j] - n) * z * (F(1) - z)
                dh[j] = e * z
                dhr[j] = 0
            add_product(dhr, dn, w_n[own])
            for j in range(size):
                r = g[size + j]
                dzr[size + j] = dhr[j] * h[j] * r * (F(1) - r)
                dh[j] += dhr[j] * r
            add_product(dh, dzr, w_zr[own])
            copy(d_gates[t, d, : 2 * size], dzr)
            copy(d_gates[t, d, 2 * size :], dn)


@_kernel
def lstm_forward(
    starts: Array, gates: Array, w: Array, out: Array, before: Array, memory_before: Array
) -> None:
    size = out.shape[2]
    for task in prange(2 * (starts.size - 1)):
        d, own, start, stop, step = walk(task, starts, len(w), False)
        h, c, a = np.zeros(size, F), np.zeros(size, F), np.empty(4 * size, F)
        i, f, o, n = a[:size], a[size : 2 * size], a[2 * size : 3 * size], a[3 * size :]
        for t in range(start, stop, step):
            copy(before[d, t], h)
            copy(memory_before[d, t], c)
            copy(a, gates[t, d])
            add_product(a, h, w[own])
            for j in range(3 * size):
                a[j] = sigmoid(a[j])
            for j in range(size):
                n[j] = tanh(n[j])
            for j in range(size):
                c[j] = f[j] * c[j] + i[j] * n[j]
                h[j] = o[j] * tanh(c[j])
            copy(gates[t, d], a)
            copy(out[t, d], h)


@_kernel
def lstm_backward(
    starts: Array,
    gates: Array,
    w: Array,
    d_out: Array,
    d_gates: Array,
    _before: Array,
    memory_before: Array,
) -> None:
    size = d_out.shape[2]
    for task in prange(2 * (starts.size - 1)):
        d, own, start, stop, step = walk(task, starts, len(w), True)
        dh, dc, da = np.zeros(size, F), np.zeros(size, F), np.empty(4 * size, F)
        di, df, do, dn = da[:size], da[size : 2 * size], da[2 * size : 3 * size], da[3 * size :]
        for t in range(start, stop, step):
            g, c, incoming = gates[t, d], memory_before[d, t], d_out[t, d]
            i, f, o, n = g[:size], g[size : 2 * size], g[2 * size : 3 * size], g[3 * size :]
            # Short loops, because the compiler will not vectorise one that writes many arrays.
            for j in range(size):
                squashed, e = tanh(f[j] * c[j] + i[j] * n[j]), dh[j] + incoming[j]
                do[j] = e * squashed * o[j] * (F(1) - o[j])
                dc[j] += e * o[j] * (F(1) - squashed * squashed)
            for j in range(size):
                di[j] = dc[j] * n[j] * i[j] * (F(1) - i[j])
                dn[j] = dc[j] * i[j] * (F(1) - n[j] * n[j])
            for j in range(size):
                df[j] = dc[j] * c[j] * f[j] * (F(1) - f[j])
                dc[j] *= f[j]
                dh[j] = 0
            add_product(dh, da, w[own])
            copy(d_gates[t, d], da)

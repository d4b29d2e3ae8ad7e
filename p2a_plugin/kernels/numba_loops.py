"""The loops over time, compiled. They share a file because numba's cache watches only one.

Utterances lie end to end. Reading the recurrent weights is what takes the time, so a task runs one
direction of up to LANES utterances at once. Each writes only its own frames, and every sum is taken
in one order, so results depend neither on the batch nor on the threads. All arrays are float32 and
C-ordered; H is the number of units.

    tasks            [tasks, LANES, 4] int64    each lane's weights, direction, first frame in that
                                                direction, and length. The longest lane is first
    gates, d_gates   [frames, 2, blocks * H]    the input's share of each gate on entry to a
                                                forward loop, and the gates' values on return
    out, d_out       [frames, 2, H]
    state arrays     [2, frames, H]             what the backward pass needs; no frames without one
    weights          [2 * networks, in, out]    transposed for the backward loops
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic

F = np.float32
Array = np.ndarray

# A tile of LANES x _VECTORS sums fills most of the vector registers: 32 wide ones, or else 16.
_WIDE = bool(binding.get_host_cpu_features().get("avx512f"))
LANES, _VECTORS, _FLOATS = (4, 4, 16) if _WIDE else (3, 4, 8)
_PANEL, _CACHE_LINE = _VECTORS * _FLOATS, 64

# Everything in fast-math except the promise of no NaN and no infinity.
_MATH: dict[str, Any] = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy"}
_inline = njit(inline="always", **_MATH)
_helper = njit(**_MATH)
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


def _tile(lanes: int) -> Any:
    """out[:lanes, panel's columns] += v[:lanes, :inputs] @ panels[number], summed in registers.

    It is written in LLVM's own instructions, since the compiler keeps no array in registers.
    """

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        typed = zip(signature.args[:3], arguments[:3], strict=True)
        out, v, panels = (context.make_array(kind)(context, code, value) for kind, value in typed)
        number, whole = arguments[3], arguments[3].type
        vector, inputs = ir.VectorType(ir.FloatType(), _FLOATS), code.extract_value(panels.shape, 1)

        def at(array: Any, row: Any, column: Any) -> Any:
            width = cgutils.unpack_tuple(code, array.shape)[-1]
            return code.gep(array.data, [code.add(code.mul(row, width), column)])

        def vectors(array: Any, row: Any, first: Any) -> list[Any]:
            places = (code.add(first, whole(n * _FLOATS)) for n in range(_VECTORS))
            return [code.bitcast(at(array, row, each), vector.as_pointer()) for each in places]

        homes = [vectors(out, whole(n), code.mul(number, whole(_PANEL))) for n in range(lanes)]
        sums = [
            [cgutils.alloca_once_value(code, code.load(n, align=4)) for n in row] for row in homes
        ]
        with cgutils.for_range(code, inputs) as loop:
            row = code.add(code.mul(number, inputs), loop.index)
            weights = [code.load(each, align=4) for each in vectors(panels, row, whole(0))]
            for lane in range(lanes):
                one = code.load(at(v, whole(lane), loop.index))
                first = code.insert_element(vector(ir.Undefined), one, whole(0))
                spread = code.shuffle_vector(
                    first, first, ir.VectorType(ir.IntType(32), _FLOATS)(None)
                )
                for total, weight in zip(sums[lane], weights, strict=True):
                    term = code.fmul(spread, weight, flags=["contract"])
                    code.store(code.fadd(code.load(total), term, flags=["contract"]), total)
        for own, places in zip(sums, homes, strict=True):
            for total, home in zip(own, places, strict=True):
                code.store(code.load(total), home, align=4)

    return intrinsic(lambda _, out, v, panels, n: (types.void(out, v, panels, n), generate))


_add_one_lane, _add_all_lanes = _tile(1), _tile(LANES)


@_inline
def add_product(out: Array, v: Array, panels: Array, lanes: int, step: int) -> None:
    """out += v @ weights, for at least the first `lanes` rows."""
    for place in range(len(panels)):
        # To and fro, so that a step starts with the panel that is still in the nearest cache.
        number = len(panels) - 1 - place if step % 2 else place
        if lanes == 1:
            _add_one_lane(out, v, panels, number)
        else:
            _add_all_lanes(out, v, panels, number)


@_helper
def rows(count: int, width: int) -> Array:
    """Zeros [count, `width` in whole panels], on cache lines."""
    padded = -(-width // _PANEL) * _PANEL
    room = np.zeros(count * padded + _CACHE_LINE // 4, F)
    skip = -np.int64(room.ctypes.data) % _CACHE_LINE // 4
    return room[skip : skip + count * padded].reshape(count, padded)


@_helper
def packed(w: Array) -> Array:
    """[panels, inputs, _PANEL], so that a product reads straight through memory."""
    inputs, outputs = w.shape
    panels = rows(-(-outputs // _PANEL) * inputs, _PANEL).reshape(-1, inputs, _PANEL)
    for number in range(len(panels)):
        for k in range(inputs):
            source = w[k, number * _PANEL : (number + 1) * _PANEL]
            for j in range(source.size):
                panels[number, k, j] = source[j]
    return panels


@_inline
def copy(target: Array, source: Array, size: int) -> None:
    # Slice assignment checks for overlap, and is several times slower.
    for j in range(size):
        target[j] = source[j]


@_inline
def running(task: Array, step: int) -> int:
    """How many lanes have a frame at this step."""
    count = 0
    for lane in range(LANES):
        count += step < task[lane, 3]
    return count


@_inline
def frame(task: Array, lane: int, step: int) -> int:
    return task[lane, 2] + step * (1 - 2 * task[lane, 1])


@_helper
def _gru_forward(
    task: Array, gates: Array, w_zr: Array, w_n: Array, out: Array, before: Array, reset: Array
) -> None:
    size, d, keep = out.shape[2], task[0, 1], before.shape[1] > 0
    h, hr, n, zr = rows(LANES, size), rows(LANES, size), rows(LANES, size), rows(LANES, 2 * size)
    for step in range(task[0, 3]):
        lanes = running(task, step)
        for a in range(lanes):
            g = gates[frame(task, a, step), d]
            copy(zr[a], g, 2 * size)
            copy(n[a], g[2 * size :], size)
        add_product(zr, h, w_zr, lanes, step)
        for a in range(lanes):
            for j in range(2 * size):
                zr[a, j] = sigmoid(zr[a, j])
            r = zr[a, size:]
            for j in range(size):
                hr[a, j] = h[a, j] * r[j]
        add_product(n, hr, w_n, lanes, step)
        for a in range(lanes):
            t = frame(task, a, step)
            for j in range(size):
                n[a, j] = tanh(n[a, j])
            if keep:
                copy(before[d, t], h[a], size)
                copy(reset[d, t], hr[a], size)
                copy(gates[t, d], zr[a], 2 * size)
                copy(gates[t, d, 2 * size :], n[a], size)
            for j in range(size):
                h[a, j] = zr[a, j] * h[a, j] + (F(1) - zr[a, j]) * n[a, j]
            copy(out[t, d], h[a], size)


@_helper
def _gru_backward(
    task: Array, gates: Array, w_zr: Array, w_n: Array, d_out: Array, d_gates: Array, before: Array
) -> None:
    size, d = d_out.shape[2], task[0, 1]
    dh, dhr, dn, dzr = (
        rows(LANES, size),
        rows(LANES, size),
        rows(LANES, size),
        rows(LANES, 2 * size),
    )
    for step in range(task[0, 3] - 1, -1, -1):
        lanes = running(task, step)
        for a in range(lanes):
            t = frame(task, a, step)
            z, n, h, incoming = gates[t, d], gates[t, d, 2 * size :], before[d, t], d_out[t, d]
            # Short loops, because the compiler will not vectorise one that writes many arrays.
            for j in range(size):
                dh[a, j] += incoming[j]
                dhr[a, j] = 0
            for j in range(size):
                dn[a, j] = dh[a, j] * (F(1) - z[j]) * (F(1) - n[j] * n[j])
                dzr[a, j] = dh[a, j] * (h[j] - n[j]) * z[j] * (F(1) - z[j])
        add_product(dhr, dn, w_n, lanes, step)
        for a in range(lanes):
            t = frame(task, a, step)
            z, r, h, dr = gates[t, d], gates[t, d, size:], before[d, t], dzr[a, size:]
            for j in range(size):
                dr[j] = dhr[a, j] * h[j] * r[j] * (F(1) - r[j])
                dh[a, j] = dh[a, j] * z[j] + dhr[a, j] * r[j]
            copy(d_gates[t, d], dzr[a], 2 * size)
            copy(d_gates[t, d, 2 * size :], dn[a], size)
        add_product(dh, dzr, w_zr, lanes, step)


@_helper
def _lstm_forward(
    task: Array, gates: Array, w: Array, out: Array, before: Array, memory_before: Array
) -> None:
    size, d, keep = out.shape[2], task[0, 1], before.shape[1] > 0
    h, c, sums = rows(LANES, size), rows(LANES, size), rows(LANES, 4 * size)
    for step in range(task[0, 3]):
        lanes = running(task, step)
        for a in range(lanes):
            copy(sums[a], gates[frame(task, a, step), d], 4 * size)
        add_product(sums, h, w, lanes, step)
        for a in range(lanes):
            t = frame(task, a, step)
            i, f, o, n = sums[a], sums[a, size:], sums[a, 2 * size :], sums[a, 3 * size :]
            for j in range(3 * size):
                sums[a, j] = sigmoid(sums[a, j])
            for j in range(size):
                n[j] = tanh(n[j])
            if keep:
                copy(before[d, t], h[a], size)
                copy(memory_before[d, t], c[a], size)
                copy(gates[t, d], sums[a], 4 * size)
            for j in range(size):
                c[a, j] = f[j] * c[a, j] + i[j] * n[j]
                h[a, j] = o[j] * tanh(c[a, j])
            copy(out[t, d], h[a], size)


@_helper
def _lstm_backward(
    task: Array, gates: Array, w: Array, d_out: Array, d_gates: Array, memory_before: Array
) -> None:
    size, d = d_out.shape[2], task[0, 1]
    dh, dc, da = rows(LANES, size), rows(LANES, size), rows(LANES, 4 * size)
    for step in range(task[0, 3] - 1, -1, -1):
        lanes = running(task, step)
        for a in range(lanes):
            t = frame(task, a, step)
            g, c, incoming = gates[t, d], memory_before[d, t], d_out[t, d]
            i, f, o, n = g, g[size:], g[2 * size :], g[3 * size :]
            di, df, do, dn = da[a], da[a, size:], da[a, 2 * size :], da[a, 3 * size :]
            for j in range(size):
                squashed, e = tanh(f[j] * c[j] + i[j] * n[j]), dh[a, j] + incoming[j]
                do[j] = e * squashed * o[j] * (F(1) - o[j])
                dc[a, j] += e * o[j] * (F(1) - squashed * squashed)
            for j in range(size):
                di[j] = dc[a, j] * n[j] * i[j] * (F(1) - i[j])
                dn[j] = dc[a, j] * i[j] * (F(1) - n[j] * n[j])
            for j in range(size):
                df[j] = dc[a, j] * c[j] * f[j] * (F(1) - f[j])
                dc[a, j] *= f[j]
                dh[a, j] = 0
            copy(d_gates[t, d], da[a], 4 * size)
        add_product(dh, da, w, lanes, step)


@_kernel
def gru_forward(
    tasks: Array, gates: Array, w_zr: Array, w_n: Array, out: Array, before: Array, reset: Array
) -> None:
    for n in prange(len(tasks)):
        own = tasks[n, 0, 0]
        _gru_forward(tasks[n], gates, packed(w_zr[own]), packed(w_n[own]), out, before, reset)


@_kernel
def gru_backward(
    tasks: Array,
    gates: Array,
    w_zr: Array,
    w_n: Array,
    d_out: Array,
    d_gates: Array,
    before: Array,
    _: Array,
) -> None:
    for n in prange(len(tasks)):
        own = tasks[n, 0, 0]
        _gru_backward(tasks[n], gates, packed(w_zr[own]), packed(w_n[own]), d_out, d_gates, before)


@_kernel
def lstm_forward(
    tasks: Array, gates: Array, w: Array, out: Array, before: Array, memory: Array
) -> None:
    for n in prange(len(tasks)):
        _lstm_forward(tasks[n], gates, packed(w[tasks[n, 0, 0]]), out, before, memory)


@_kernel
def lstm_backward(
    tasks: Array, gates: Array, w: Array, d_out: Array, d_gates: Array, _: Array, memory: Array
) -> None:
    for n in prange(len(tasks)):
        _lstm_backward(tasks[n], gates, packed(w[tasks[n, 0, 0]]), d_out, d_gates, memory)

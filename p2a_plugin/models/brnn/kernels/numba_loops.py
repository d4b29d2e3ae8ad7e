"""The GRU's and the LSTM's loops over time, compiled for a CPU.

Utterances lie end to end. Reading the recurrent weights is what takes the time, so a task runs one
direction of up to LANES utterances at once. Each writes only its own frames, and every sum is taken
in one order, so results depend neither on the batch nor on the threads. The loops are given the
addresses of C-ordered float32 arrays; H is the number of units.

    tasks            [tasks, LANES, 3] int64    each lane's direction, first frame in that
                                                direction, and length. The longest lane is first
    gates, d_gates   [frames, 2, blocks * H]    the input's share of each gate on entry to a
                                                forward loop, and the gates' values on return
    out, d_out       [frames, 2, H]
    state arrays     [2, kept, H]               what the backward pass needs: all frames, or none
    weights          [2, in, out]
"""

import numpy as np
from numba import prange

from p2a_plugin.models.brnn.kernels.launch import kernel
from p2a_plugin.models.brnn.kernels.panels import (
    PANEL,
    ROWS,
    pack,
    room,
    rounded_up,
    start_of,
    tile,
)
from p2a_plugin.models.brnn.kernels.vectors import (
    FLOATS,
    Pointer,
    Vector,
    clip,
    helper,
    inline,
    load,
    pointers,
    prefetch,
    store,
)

Array = np.ndarray
type Addresses = tuple[int, ...]

LANES = ROWS
# A lane's working values are one row of this many slots, each of H floats or a few more.
_SLOTS = 7


@inline
def tanh(x: Vector) -> Vector:
    """Approximate tanh by 11 terms of Lambert's continued fraction."""
    x = clip(x, 8)
    s = x * x
    p = 13749310575 + s * (1964187225 + s * (64324260 + s * (675675 + s * (2145 + s))))
    q = 13749310575 + s * (6547290750 + s * (413513100 + s * (7567560 + s * (45045 + s * 66))))
    return x * p / q


@inline
def sigmoid(x: Vector) -> Vector:
    return 0.5 + 0.5 * tanh(0.5 * x)


@inline
def _packed_size(inputs: int, outputs: int) -> int:
    return rounded_up(inputs, FLOATS) * rounded_up(outputs, PANEL)


@helper
def _packed(panels: Pointer, weights: Pointer, inputs: int, outputs: int, turned: bool) -> Pointer:
    """Pack [inputs, outputs], which is stored transposed if `turned`. Returns the panels' end."""
    down, across = (1, inputs) if turned else (outputs, 1)
    for j in range(0, outputs, PANEL):
        pack(
            panels + _packed_size(inputs, j),
            weights + j * across,
            down,
            across,
            inputs,
            outputs - j,
        )
    return panels + _packed_size(inputs, outputs)


@helper
def _scratch(size: int) -> Array:
    """Allocate room for the lanes' working rows and for either cell's packed weights."""
    return room((LANES + 1) * _SLOTS * rounded_up(size, FLOATS) + 4 * rounded_up(size, PANEL) ** 2)


@helper
def _rows(scratch: Array, size: int) -> tuple[Pointer, int, Pointer, Pointer]:
    """Return the lanes' zeroed rows, a slot's width, a row of zeros, and the room for weights."""
    slot = rounded_up(size, FLOATS)
    scratch[: (LANES + 1) * _SLOTS * slot + 16] = 0
    zeros = start_of(scratch) + LANES * _SLOTS * slot
    return start_of(scratch), slot, zeros, zeros + _SLOTS * slot


@helper
def _product(
    out: Pointer, start: Pointer, start_step: int, left: Pointer, panels: Pointer,
    lanes: int, row: int, inputs: int, outputs: int, step: int,
) -> None:  # fmt: skip
    """Set each lane's out = start + left @ weights."""
    for done in range(0, outputs, PANEL):
        # To and fro, so that a step starts with the panel that is still in the nearest cache.
        j = rounded_up(outputs, PANEL) - PANEL - done if step % 2 else done
        panel = panels + _packed_size(inputs, j)
        tile(out + j, row, start + j, start_step, left, row, 1, panel, lanes, inputs, outputs - j)


@inline
def _running(task: Array, step: int) -> int:
    """Count the lanes that have a frame at this step."""
    count = 0
    for lane in range(LANES):
        count += step < task[lane, 2]
    return count


@inline
def _place(task: Array, lane: int, step: int, size: int, kept: int) -> tuple[int, int]:
    """Return the offsets, in floats, of a lane's frame in `out` and in a state array."""
    d = task[lane, 0]
    frame = task[lane, 1] + step * (1 - 2 * d)
    return (2 * frame + d) * size, (d * kept + frame) * size


@inline
def _take(source: Pointer, count: int, ahead: int) -> Vector:
    """Load a vector, and prefetch a later step's, which the weights keep out of the near caches."""
    prefetch(source + 2 * ahead)
    return load(source, count)


@helper
def _gru_forward(task: Array, addresses: Addresses, size: int, kept: int, scratch: Array) -> None:
    gates, w_zr, w_n, out, before, reset = pointers(addresses)
    rows, slot, zeros, p_zr = _rows(scratch, size)
    offset, row, ahead = task[0, 0] * size * size, _SLOTS * slot, (2 - 4 * task[0, 0]) * 3 * size
    p_n = _packed(p_zr, w_zr + 2 * offset, size, 2 * size, False)
    _packed(p_n, w_n + offset, size, size, False)
    hs, hrs, zs, sums = rows, rows + slot, rows + 2 * slot, rows + 3 * slot
    for step in range(task[0, 2]):
        lanes = _running(task, step)
        _product(sums, zeros, 0, hs, p_zr, lanes, row, size, 2 * size, step)
        for lane in range(lanes):
            t, state = _place(task, lane, step, size, kept)
            for j in range(0, size, FLOATS):
                g, a, left = gates + 3 * t + j, lane * row + j, size - j
                z = sigmoid(_take(g, left, ahead) + load(sums + a, left))
                r = sigmoid(_take(g + size, left, ahead) + load(sums + a + size, left))
                h = load(hs + a, FLOATS)
                store(zs + a, z, FLOATS)
                store(hrs + a, h * r, FLOATS)
                if kept:
                    store(g, z, left)
                    store(g + size, r, left)
                    store(before + state + j, h, left)
                    store(reset + state + j, h * r, left)
        _product(sums, zeros, 0, hrs, p_n, lanes, row, size, size, step)
        for lane in range(lanes):
            t, _ = _place(task, lane, step, size, kept)
            for j in range(0, size, FLOATS):
                g, a, left = gates + 3 * t + 2 * size + j, lane * row + j, size - j
                z, n = load(zs + a, FLOATS), tanh(_take(g, left, ahead) + load(sums + a, left))
                h = z * load(hs + a, FLOATS) + (1 - z) * n
                store(hs + a, h, FLOATS)
                store(out + t + j, h, left)
                if kept:
                    store(g, n, left)


@helper
def _gru_backward(task: Array, addresses: Addresses, size: int, kept: int, scratch: Array) -> None:
    gates, w_zr, w_n, d_out, d_gates, before, _ = pointers(addresses)
    rows, slot, zeros, p_zr = _rows(scratch, size)
    offset, row, ahead = task[0, 0] * size * size, _SLOTS * slot, (2 * task[0, 0] - 1) * size
    p_n = _packed(p_zr, w_zr + 2 * offset, 2 * size, size, True)
    _packed(p_n, w_n + offset, size, size, True)
    dhs, dhrs, dns, dzrs = rows, rows + slot, rows + 2 * slot, rows + 3 * slot
    for step in range(task[0, 2] - 1, -1, -1):
        lanes = _running(task, step)
        for lane in range(lanes):
            t, state = _place(task, lane, step, size, kept)
            for j in range(0, size, FLOATS):
                g, a, left = 3 * t + j, lane * row + j, size - j
                z, n = (
                    _take(gates + g, left, 6 * ahead),
                    _take(gates + g + 2 * size, left, 6 * ahead),
                )
                dh = load(dhs + a, FLOATS) + _take(d_out + t + j, left, 2 * ahead)
                dn = dh * (1 - z) * (1 - n * n)
                dz = dh * (_take(before + state + j, left, ahead) - n) * z * (1 - z)
                store(dhs + a, dh * z, FLOATS)
                store(dns + a, dn, FLOATS)
                store(dzrs + a, dz, left)
                store(d_gates + g, dz, left)
                store(d_gates + g + 2 * size, dn, left)
        _product(dhrs, zeros, 0, dns, p_n, lanes, row, size, size, step)
        for lane in range(lanes):
            t, state = _place(task, lane, step, size, kept)
            for j in range(0, size, FLOATS):
                g, a, left = 3 * t + size + j, lane * row + j, size - j
                r, dhr = _take(gates + g, left, 6 * ahead), load(dhrs + a, FLOATS)
                dr = dhr * load(before + state + j, left) * r * (1 - r)
                store(dhs + a, load(dhs + a, FLOATS) + dhr * r, FLOATS)
                store(dzrs + a + size, dr, left)
                store(d_gates + g, dr, left)
        _product(dhs, dhs, row, dzrs, p_zr, lanes, row, 2 * size, size, step)


@helper
def _lstm_forward(task: Array, addresses: Addresses, size: int, kept: int, scratch: Array) -> None:
    gates, w, out, before, memory_before = pointers(addresses)
    rows, slot, zeros, panels = _rows(scratch, size)
    row, ahead = _SLOTS * slot, (2 - 4 * task[0, 0]) * 4 * size
    _packed(panels, w + task[0, 0] * 4 * size * size, size, 4 * size, False)
    hs, cs, sums = rows, rows + slot, rows + 2 * slot
    for step in range(task[0, 2]):
        lanes = _running(task, step)
        _product(sums, zeros, 0, hs, panels, lanes, row, size, 4 * size, step)
        for lane in range(lanes):
            t, state = _place(task, lane, step, size, kept)
            for j in range(0, size, FLOATS):
                g, a, left = gates + 4 * t + j, lane * row + j, size - j
                i = sigmoid(_take(g, left, ahead) + load(sums + a, left))
                f = sigmoid(_take(g + size, left, ahead) + load(sums + a + size, left))
                o = sigmoid(_take(g + 2 * size, left, ahead) + load(sums + a + 2 * size, left))
                n = tanh(_take(g + 3 * size, left, ahead) + load(sums + a + 3 * size, left))
                c = load(cs + a, FLOATS)
                if kept:
                    store(before + state + j, load(hs + a, FLOATS), left)
                    store(memory_before + state + j, c, left)
                    store(g, i, left)
                    store(g + size, f, left)
                    store(g + 2 * size, o, left)
                    store(g + 3 * size, n, left)
                c = f * c + i * n
                h = o * tanh(c)
                store(cs + a, c, FLOATS)
                store(hs + a, h, FLOATS)
                store(out + t + j, h, left)


@helper
def _lstm_backward(task: Array, addresses: Addresses, size: int, kept: int, scratch: Array) -> None:
    gates, w, d_out, d_gates, _, memory_before = pointers(addresses)
    rows, slot, zeros, panels = _rows(scratch, size)
    row, ahead = _SLOTS * slot, (2 * task[0, 0] - 1) * size
    _packed(panels, w + task[0, 0] * 4 * size * size, 4 * size, size, True)
    dhs, dcs, das = rows, rows + slot, rows + 2 * slot
    for step in range(task[0, 2] - 1, -1, -1):
        lanes = _running(task, step)
        for lane in range(lanes):
            t, state = _place(task, lane, step, size, kept)
            for j in range(0, size, FLOATS):
                g, a, left = gates + 4 * t + j, lane * row + j, size - j
                i, f = _take(g, left, 8 * ahead), _take(g + size, left, 8 * ahead)
                o, n = _take(g + 2 * size, left, 8 * ahead), _take(g + 3 * size, left, 8 * ahead)
                c = _take(memory_before + state + j, left, ahead)
                dh = load(dhs + a, FLOATS) + _take(d_out + t + j, left, 2 * ahead)
                squashed = tanh(f * c + i * n)
                dc = load(dcs + a, FLOATS) + dh * o * (1 - squashed * squashed)
                store(dcs + a, dc * f, FLOATS)
                di, df = dc * n * i * (1 - i), dc * c * f * (1 - f)
                do, dn = dh * squashed * o * (1 - o), dc * i * (1 - n * n)
                for target in das + a, d_gates + 4 * t + j:
                    store(target, di, left)
                    store(target + size, df, left)
                    store(target + 2 * size, do, left)
                    store(target + 3 * size, dn, left)
        _product(dhs, zeros, 0, das, panels, lanes, row, 4 * size, size, step)


@kernel
def gru_forward(threaded: bool, tasks: Array, addresses: Addresses, size: int, kept: int) -> None:
    if threaded:
        for index in prange(len(tasks)):
            _gru_forward(tasks[index], addresses, size, kept, _scratch(size))
    else:
        for index in range(len(tasks)):
            _gru_forward(tasks[index], addresses, size, kept, _scratch(size))


@kernel
def gru_backward(threaded: bool, tasks: Array, addresses: Addresses, size: int, kept: int) -> None:
    if threaded:
        for index in prange(len(tasks)):
            _gru_backward(tasks[index], addresses, size, kept, _scratch(size))
    else:
        for index in range(len(tasks)):
            _gru_backward(tasks[index], addresses, size, kept, _scratch(size))


@kernel
def lstm_forward(threaded: bool, tasks: Array, addresses: Addresses, size: int, kept: int) -> None:
    if threaded:
        for index in prange(len(tasks)):
            _lstm_forward(tasks[index], addresses, size, kept, _scratch(size))
    else:
        for index in range(len(tasks)):
            _lstm_forward(tasks[index], addresses, size, kept, _scratch(size))


@kernel
def lstm_backward(threaded: bool, tasks: Array, addresses: Addresses, size: int, kept: int) -> None:
    if threaded:
        for index in prange(len(tasks)):
            _lstm_backward(tasks[index], addresses, size, kept, _scratch(size))
    else:
        for index in range(len(tasks)):
            _lstm_backward(tasks[index], addresses, size, kept, _scratch(size))

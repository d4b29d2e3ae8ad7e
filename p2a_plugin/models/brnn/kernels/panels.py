"""Compiled matrix products. The right matrix is packed in panels of PANEL columns.

Every sum is taken in one order, so a row's result depends neither on the other rows nor on the
threads. A step is the distance in floats from one row, or one column, to the next.
"""

from typing import Any

import numpy as np
from numba import prange, types
from numba.core import cgutils

from p2a_plugin.models.brnn.kernels import vectors
from p2a_plugin.models.brnn.kernels.launch import kernel
from p2a_plugin.models.brnn.kernels.vectors import (
    FLOATS,
    INDEX,
    POINTER,
    Pointer,
    helper,
    inline,
    load,
    pointer,
    pointers,
    store,
    transpose,
)

# A tile of sums fills most of the vector registers: 32 wide ones, or else 16.
ROWS, _VECTORS = 6 if vectors.WIDE else 3, 4
PANEL = _VECTORS * FLOATS
# A task's part of the left matrix stays in the second cache, and its panel in the first.
_TASK_ROWS, _TASK_INPUTS = 384, 128
_CACHE_LINE = 64


@inline
def rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


@inline
def room(floats: int) -> np.ndarray:
    """Allocate scratch memory. numba frees it after its last use, so pass it on as an array."""
    return np.empty(floats + _CACHE_LINE // 4, np.float32)


@inline
def start_of(floats: np.ndarray) -> Pointer:
    return pointer(rounded_up(np.int64(floats.ctypes.data), _CACHE_LINE))


@helper
def pack(
    panel: Pointer, source: Pointer, step: int, column_step: int, inputs: int, width: int
) -> None:
    """Copy [inputs, width]. One step must be 1. The panel needs room for rows in FLOATS."""
    if column_step == 1:
        for k in range(inputs):
            for j in range(0, PANEL, FLOATS):
                store(panel + k * PANEL + j, load(source + k * step + j, width - j), FLOATS)
        return
    for j in range(0, PANEL, FLOATS):
        for k in range(0, inputs, FLOATS):
            corner = source + j * column_step + k
            transpose(panel + k * PANEL + j, PANEL, corner, column_step, width - j, inputs - k)


_N = types.int64


@vectors.instruction(types.void, POINTER, _N, POINTER, _N, POINTER, _N, _N, POINTER, _N, _N, _N)
def _tile(code: Any, *arguments: Any) -> None:
    """Emit `tile` in LLVM's instructions for each count of rows, to keep the sums in registers."""
    out, out_step, start, start_step, left, step, input_step, panel, rows, inputs, width = arguments
    columns = [INDEX(vector * FLOATS) for vector in range(_VECTORS)]

    def at(base: Any, row: Any, row_step: Any, column: Any) -> Any:
        return code.gep(base, [code.add(code.mul(row, row_step), column)])

    for count in range(1, ROWS + 1):
        with code.if_then(code.icmp_signed("==", rows, INDEX(count))):
            places = [(INDEX(row), column) for column in columns for row in range(count)]
            sums = [cgutils.alloca_once(code, vectors.REGISTER) for _ in places]
            for total, (row, column) in zip(sums, places, strict=True):
                first = at(start, row, start_step, column), code.sub(width, column)
                code.store(vectors.emit_load(code, *first), total)
            with cgutils.for_range(code, inputs) as loop:
                for total, (row, column) in zip(sums, places, strict=True):
                    one = code.load(at(left, row, step, code.mul(loop.index, input_step)))
                    weights = vectors.emit_load(code, at(panel, loop.index, INDEX(PANEL), column))
                    terms = vectors.emit_spread(code, one), weights, code.load(total)
                    code.store(vectors.emit_multiply_add(code, *terms), total)
                last = code.block
            # Unrolled, the loop outruns the processor's prefetcher and loses a third of its speed.
            vectors.forbid_unrolling(last.terminator)
            for total, (row, column) in zip(sums, places, strict=True):
                home = at(out, row, out_step, column)
                vectors.emit_store(code, home, code.load(total), code.sub(width, column))


@helper
def tile(
    out: Pointer, out_step: int, start: Pointer, start_step: int,
    left: Pointer, step: int, input_step: int, panel: Pointer, rows: int, inputs: int, width: int,
) -> None:  # fmt: skip
    """Set out = start + left @ panel, for at most ROWS rows and the first `width` columns."""
    _tile(out, out_step, start, start_step, left, step, input_step, panel, rows, inputs, width)


@helper
def _multiply_task(
    task: int, addresses: tuple[int, ...], sizes: tuple[int, ...], scratch: np.ndarray
) -> None:
    out, left, right, bias = pointers(addresses)
    rows, inputs, columns, chunks, left_next, step, input_step, right_next, down, across = sizes
    rest, number = divmod(task, -(-columns // PANEL))
    matrix, chunk = divmod(rest, chunks)
    share, column = rounded_up(-(-rows // chunks), ROWS), number * PANEL
    out, width = out + matrix * rows * columns + column, columns - column
    left, right = left + matrix * left_next, right + matrix * right_next + column * across
    panel, biases = start_of(scratch), start_of(scratch) + _TASK_INPUTS * PANEL
    for j in range(0, PANEL, FLOATS):
        store(biases + j, load(bias + column + j, width - j if addresses[3] else 0), FLOATS)
    for k in range(0, max(inputs, 1), _TASK_INPUTS):
        count = min(inputs - k, _TASK_INPUTS)
        pack(panel, right + k * down, down, across, count, width)
        for row in range(chunk * share, min((chunk + 1) * share, rows), ROWS):
            target, source = out + row * columns, left + row * step + k * input_step
            start, start_step = (target, columns) if k else (biases, 0)
            size = min(rows - row, ROWS), count, width
            tile(target, columns, start, start_step, source, step, input_step, panel, *size)


@kernel
def multiply(
    threaded: bool, addresses: tuple[int, ...], shape: tuple[int, ...], steps: tuple[int, ...]
) -> None:
    """Set out = left @ right + bias.

    Args:
        addresses: of a C-ordered out, left, right, and bias or else 0.
        shape: matrices, rows, inputs and columns.
        steps: left's and right's, between matrices, rows and columns.
    """
    matrices, rows, inputs, columns = shape
    chunks = -(-rows // _TASK_ROWS)
    sizes = (rows, inputs, columns, chunks) + steps
    tasks, floats = matrices * chunks * -(-columns // PANEL), (_TASK_INPUTS + 1) * PANEL
    if threaded:
        for task in prange(tasks):
            _multiply_task(np.int64(task), addresses, sizes, room(floats))
    else:
        for index in range(tasks):
            _multiply_task(np.int64(index), addresses, sizes, room(floats))

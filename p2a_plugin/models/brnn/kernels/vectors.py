"""Vector registers and pointers for numba, whose own vectoriser leaves half the speed unused.

A vector is FLOATS float32 values, with +, -, * and /. A pointer plus n lies n floats further on.
Nothing here checks an address.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Vector = Any
type Pointer = Any

WIDE = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
FLOATS = 16 if WIDE else 8

FLOAT, INDEX, _SMALL = ir.FloatType(), ir.IntType(64), ir.IntType(32)
REGISTER, _INDICES = ir.VectorType(FLOAT, FLOATS), ir.VectorType(_SMALL, FLOATS)

# For functions that only compiled code calls.
_INNER: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True}
helper, inline = njit(**_INNER), njit(forceinline=True, **_INNER)


class _VectorType(types.Type):
    pass


class _PointerType(types.Type):
    pass


VECTOR, POINTER = _VectorType("p2a.vector"), _PointerType("p2a.pointer")
register_model(_VectorType)(lambda owner, kind: models.PrimitiveModel(owner, kind, REGISTER))
register_model(_PointerType)(
    lambda owner, kind: models.PrimitiveModel(owner, kind, FLOAT.as_pointer())
)


def instruction(result: Any, *takes: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function for compiled code from one that emits LLVM instructions to a builder."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, code: Any, _signature: Any, arguments: Any) -> Any:
            value = emit(code, *cgutils.unpack_tuple(code, arguments[0]))
            return context.get_dummy_value() if value is None else value

        return intrinsic(lambda _, *given: (result(types.StarArgTuple(takes)), generate))

    return define


def emit_spread(code: Any, value: Any) -> Any:
    first = code.insert_element(ir.VectorType(value.type, FLOATS)(None), value, _SMALL(0))
    return code.shuffle_vector(first, first, _INDICES(None))


def emit_load(code: Any, source: Any, count: Any = None) -> Any:
    """Load the first `count` floats, and fill with zeros. Memory after them is not touched."""
    source = code.bitcast(source, REGISTER.as_pointer())
    if count is None:
        return code.load(source, align=4)
    result = cgutils.alloca_once(code, REGISTER)
    with code.if_else(code.icmp_signed(">=", count, INDEX(FLOATS)), likely=True) as (whole, part):
        with whole:
            code.store(code.load(source, align=4), result)
        with part:
            arguments = source, _SMALL(4), _mask(code, count), REGISTER(None)
            code.store(_call(code, f"masked.load.v{FLOATS}f32.p0", REGISTER, arguments), result)
    return code.load(result)


def emit_store(code: Any, target: Any, vector: Any, count: Any) -> None:
    target = code.bitcast(target, REGISTER.as_pointer())
    with code.if_else(code.icmp_signed(">=", count, INDEX(FLOATS)), likely=True) as (whole, part):
        with whole:
            code.store(vector, target, align=4)
        with part:
            arguments = vector, target, _SMALL(4), _mask(code, count)
            _call(code, f"masked.store.v{FLOATS}f32.p0", ir.VoidType(), arguments)


def emit_multiply_add(code: Any, left: Any, right: Any, total: Any) -> Any:
    return _call(code, f"fmuladd.v{FLOATS}f32", REGISTER, (left, right, total))


def forbid_unrolling(back_branch: Any) -> None:
    module = back_branch.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    # LLVM knows a loop's hints by a node that lists itself first.
    node = ir.MDValue(module, [], str(len(module.metadata)))
    node.operands = node, hint
    back_branch.set_metadata("llvm.loop", node)


def _mask(code: Any, count: Any) -> Any:
    counts = emit_spread(code, code.trunc(count, _SMALL))
    return code.icmp_signed("<", _INDICES(list(range(FLOATS))), counts)


def _call(code: Any, name: str, result: Any, arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return code.call(cgutils.get_or_insert_function(code.module, kind, f"llvm.{name}"), arguments)


load = instruction(VECTOR, POINTER, types.int64)(emit_load)
store = instruction(types.void, POINTER, VECTOR, types.int64)(emit_store)


@instruction(POINTER, types.int64)
def pointer(code: Any, address: Any) -> Any:
    return code.inttoptr(address, FLOAT.as_pointer())


def _pointers(_context: Any, addresses: Any) -> Any:
    """Turn a tuple of addresses into a tuple of pointers."""

    def generate(_context: Any, code: Any, _signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(code, arguments[0])
        return cgutils.pack_array(code, [code.inttoptr(at, FLOAT.as_pointer()) for at in values])

    return types.UniTuple(POINTER, len(addresses))(addresses), generate


pointers: Any = intrinsic(_pointers)


@instruction(types.void, POINTER)
def prefetch(code: Any, source: Any) -> None:
    """Ask for memory to be brought into the cache. Any address is safe."""
    _call(code, "prefetch.p0", ir.VoidType(), (source, _SMALL(0), _SMALL(3), _SMALL(1)))


@instruction(VECTOR, VECTOR, types.float32)
def clip(code: Any, vector: Any, limit: Any) -> Any:
    """Clip every value to between -limit and limit. NaN stays NaN."""
    for comparison, bound in (">", limit), ("<", code.fneg(limit)):
        bounds = emit_spread(code, bound)
        vector = code.select(code.fcmp_ordered(comparison, vector, bounds), bounds, vector)
    return vector


@instruction(types.void, POINTER, types.int64, POINTER, types.int64, types.int64, types.int64)
def transpose(
    code: Any, target: Any, target_step: Any, source: Any, step: Any, rows: Any, columns: Any
) -> None:
    """Write a whole square of FLOATS. Past the source's `rows` and `columns` it holds zeros."""
    square = []
    for row in map(INDEX, range(FLOATS)):
        count = code.select(code.icmp_signed("<", row, rows), columns, INDEX(0))
        square.append(emit_load(code, code.gep(source, [code.mul(row, step)]), count))
    half = FLOATS // 2
    zips = [
        _INDICES([first + n // 2 + n % 2 * FLOATS for n in range(FLOATS)]) for first in (0, half)
    ]
    for _ in range(half.bit_length()):
        pairs = zip(square[:half], square[half:], strict=True)
        square = [code.shuffle_vector(*pair, order) for pair in pairs for order in zips]
    for row, vector in enumerate(square):
        place = code.gep(target, [code.mul(INDEX(row), target_step)])
        emit_store(code, place, vector, INDEX(FLOATS))


def _define(operation: Any, name: str) -> None:
    """Define an arithmetic operator between two vectors, or a vector and a number."""

    def result(left: Any, right: Any) -> Any:
        return VECTOR if VECTOR in (left, right) else None

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        vectors = (
            n if kind == VECTOR else emit_spread(code, context.cast(code, n, kind, types.float32))
            for n, kind in zip(arguments, signature.args, strict=True)
        )
        return getattr(code, name)(*vectors, flags=["contract"])

    type_callable(operation)(lambda _: result)
    for pair in (VECTOR, VECTOR), (VECTOR, types.Number), (types.Number, VECTOR):
        lower_builtin(operation, *pair)(generate)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define(getattr(operator, _name), _instruction)

type_callable(operator.add)(
    lambda _: lambda left, right: POINTER(POINTER, types.int64) if left == POINTER else None
)
lower_builtin(operator.add, POINTER, types.int64)(lambda _, code, __, n: code.gep(n[0], [n[1]]))

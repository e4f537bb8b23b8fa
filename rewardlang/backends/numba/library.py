"""What generated numba code calls. The common operations do not branch, so loops vectorise.

No fastmath flag is set anywhere: a result is the same bits however LLVM arranges the loops.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from rewardlang.ir.operations import OPERATIONS

# A long reduction keeps this many partial results, which the processor updates side by side.
PARTIALS = 16
_PARTIALS_TYPE = ir.VectorType(ir.DoubleType(), PARTIALS)

types: Any = numba.types  # Only partly annotated.
Emit = Callable[[Any, Any, Any], Any]


def operation(op: str, *args: str) -> str:
    """numba compiles an operator much sooner than the ufunc that means the same."""
    if OPERATIONS[op].symbol and op not in _OWN:
        return OPERATIONS[op].symbol.format(*args)
    return f"op_{op}({', '.join(args)})"


def _intrinsic(typer: Callable[..., Any]) -> Any:
    """`typer` gives a signature, and a function that emits the LLVM instructions for it."""
    return intrinsic(typer)


@_intrinsic
def _pointer(typing: Any, array: Any) -> Any:
    """Indexing a pointer, unlike an array, has no test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    # numba cannot load a bool through a pointer, so it is read as the byte that it is.
    return types.CPointer(types.uint8 if array.dtype == types.boolean else array.dtype)(array), emit


@_intrinsic
def _where(typing: Any, condition: Any, left: Any, right: Any) -> Any:
    kind = typing.unify_types(types.unliteral(left), types.unliteral(right))
    return kind(types.boolean, kind, kind), lambda _, builder, __, args: builder.select(*args)


@_intrinsic
def _partials(typing: Any, initial: Any) -> Any:
    """Room on the stack, which LLVM knows that no input overlaps."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, _PARTIALS_TYPE)  # type: ignore[no-untyped-call]
        one = builder.insert_element(_PARTIALS_TYPE(None), args[0], ir.IntType(32)(0))
        builder.store(_shuffled(builder, one, [0] * PARTIALS), room)
        return builder.bitcast(room, ir.DoubleType().as_pointer())

    return types.CPointer(types.float64)(types.float64), emit


def _shuffled(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.VectorType(ir.IntType(32), len(places))(places)
    )


def _combining(emit_pair: Emit) -> Any:
    """Folds partial results in half until one is left."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(builder.bitcast(args[0], _PARTIALS_TYPE.as_pointer()))
        while half := vector.type.count // 2:
            halves = (_shuffled(builder, vector, [*range(i, i + half)]) for i in (0, half))
            vector = emit_pair(builder, *halves)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _intrinsic(lambda typing, partials: (types.float64(partials), emit))


def _extreme(comparison: str) -> Emit:
    """As in numpy, a NaN on either side wins."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        wins = builder.fcmp_ordered(comparison, left, right)
        is_nan = builder.fcmp_unordered("uno", left, left)
        return builder.select(builder.or_(wins, is_nan), left, right)

    return emit


def _binary(emit_pair: Emit) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_pair(builder, *args)

    signature = types.float64(types.float64, types.float64)
    return _intrinsic(lambda typing, left, right: (signature, emit))


def _mod(left: float, right: float) -> float:
    rest = float(np.fmod(left, right))
    if rest == 0:
        return math.copysign(0.0, right)
    return rest + right if (rest < 0) != (right < 0) else rest


def _floordiv(left: float, right: float) -> float:
    """numba's own differs from numpy's at zero and infinity."""
    if right == 0:
        return left / right
    rest = float(np.fmod(left, right))
    quotient = (left - rest) / right - (rest != 0 and (rest < 0) != (right < 0))
    if quotient == 0:
        return math.copysign(0.0, left / right)
    whole = float(np.floor(quotient))
    return whole + 1 if quotient - whole > 0.5 else whole


def _locate(index: float, size: int) -> int:
    """The position that an index means, or -1 if there is none."""
    exists = (index == np.floor(index)) & (-size <= index) & (index < size)
    position = int(_where(exists, index, 0.0))
    return _where(exists, position + size * (position < 0), -1)  # type: ignore[no-any-return]


def _are_options(values: Any, size: int, options: int) -> bool:
    """Any number is, if there are no options."""
    strays = 0
    for i in range(size * (options > 0)):
        strays |= values[i] | (options - 1 - values[i])
    return strays >= 0


_callable = register_jitable(error_model="numpy")

_OWN = {
    "number": numba.float64,
    "where": _where,
    "min": _binary(_extreme("<")),
    "max": _binary(_extreme(">")),
    "mod": _callable(_mod),
    "floordiv": _callable(_floordiv),
}
NAMESPACE: dict[str, Any] = {
    **{f"op_{name}": _OWN.get(name, each.numpy) for name, each in OPERATIONS.items()},
    "combine_add": _combining(ir.IRBuilder.fadd),
    "combine_mul": _combining(ir.IRBuilder.fmul),
    "combine_min": _combining(_extreme("<")),
    "combine_max": _combining(_extreme(">")),
    "pointer": _pointer,
    "partials": _partials,
    "locate": _callable(_locate),
    "are_options": _callable(_are_options),
    "inf": np.inf,
    "nan": np.nan,
}

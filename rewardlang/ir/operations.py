"""The operations of the graph, each with what the interpreters need to know of it.

An interpreter takes the function of the same name from its own library, unless it has a rule of its
own. So a function that those libraries have is added here alone.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

ANY = (-math.inf, math.inf)
_X, _UNIT, _HALF_TURN = ("x",), (-1.0, 1.0), (-math.pi / 2, math.pi / 2)
_NOT_NEGATIVE = (0.0, math.inf)


class Operation(NamedTuple):
    """An element-wise operation, defined by the numpy function that computes it."""

    numpy: Callable[..., Any]
    # If it has any, a spec can call it by name.
    parameters: tuple[str, ...] = ()
    # Python's own operator for it.
    symbol: str = ""
    is_bool: bool = False
    # Of a function of one number: outside `domain` it is NaN, and its values lie within `image`.
    domain: tuple[float, float] = ANY
    image: tuple[float, float] = ANY
    is_monotonic: bool = False
    symmetry: Literal["odd", "even"] | None = None
    # It can make NaN or an infinity of finite numbers.
    can_fail: bool = False
    # It can make a finite number of an infinity.
    saturates: bool = False
    # The least change in an argument can change it by a whole step.
    jumps: bool = False
    # Whether it is a whole number "always", or only "of whole" numbers.
    whole: Literal["always", "of whole"] | None = None


class Reduction(NamedTuple):
    """`name` is what a spec calls it, and `empty` its value over no rows."""

    name: str
    repeats: str
    empty: float | bool


def _number(flags: Any) -> Any:
    return np.asarray(flags).astype(np.float64)


OPERATIONS = {
    "abs": Operation(np.abs, _X, whole="of whole"),
    "sign": Operation(np.sign, _X, symmetry="odd", saturates=True, jumps=True, whole="always"),
    "floor": Operation(np.floor, _X, jumps=True, whole="always"),
    "isfinite": Operation(np.isfinite, _X, is_bool=True),
    "sqrt": Operation(np.sqrt, _X, domain=_NOT_NEGATIVE, is_monotonic=True, can_fail=True),
    "log": Operation(np.log, _X, domain=_NOT_NEGATIVE, is_monotonic=True, can_fail=True),
    "exp": Operation(np.exp, _X, is_monotonic=True, can_fail=True, saturates=True),
    "log1p": Operation(np.log1p, _X, domain=(-1.0, math.inf), is_monotonic=True, can_fail=True),
    "expm1": Operation(np.expm1, _X, is_monotonic=True, can_fail=True, saturates=True),
    "sin": Operation(np.sin, _X, image=_UNIT, symmetry="odd"),
    "cos": Operation(np.cos, _X, image=_UNIT, symmetry="even"),
    "tan": Operation(np.tan, _X, symmetry="odd", jumps=True),
    "tanh": Operation(np.tanh, _X, image=_UNIT, is_monotonic=True, symmetry="odd", saturates=True),
    "asin": Operation(
        np.arcsin,
        _X,
        domain=_UNIT,
        image=_HALF_TURN,
        is_monotonic=True,
        symmetry="odd",
        can_fail=True,
    ),
    "acos": Operation(
        np.arccos, _X, domain=_UNIT, image=(0.0, math.pi), is_monotonic=True, can_fail=True
    ),
    "atan": Operation(
        np.arctan, _X, image=_HALF_TURN, is_monotonic=True, symmetry="odd", saturates=True
    ),
    "atan2": Operation(np.arctan2, ("y", "x"), saturates=True, jumps=True),
    "neg": Operation(np.negative, symbol="-{0}", whole="of whole"),
    "add": Operation(np.add, symbol="{0} + {1}", whole="of whole"),
    "sub": Operation(np.subtract, symbol="{0} - {1}", whole="of whole"),
    "mul": Operation(np.multiply, symbol="{0} * {1}", whole="of whole"),
    "div": Operation(np.divide, symbol="{0} / {1}", can_fail=True),
    "floordiv": Operation(
        np.floor_divide, symbol="{0} // {1}", can_fail=True, jumps=True, whole="always"
    ),
    "mod": Operation(np.remainder, symbol="{0} % {1}", can_fail=True, jumps=True, whole="of whole"),
    "pow": Operation(np.power, can_fail=True, saturates=True),
    "min": Operation(np.minimum, saturates=True, whole="of whole"),
    "max": Operation(np.maximum, saturates=True, whole="of whole"),
    "lt": Operation(np.less, symbol="{0} < {1}", is_bool=True),
    "le": Operation(np.less_equal, symbol="{0} <= {1}", is_bool=True),
    "eq": Operation(np.equal, symbol="{0} == {1}", is_bool=True),
    "ne": Operation(np.not_equal, symbol="{0} != {1}", is_bool=True),
    "and": Operation(np.logical_and, symbol="{0} & {1}", is_bool=True),
    "or": Operation(np.logical_or, symbol="{0} | {1}", is_bool=True),
    "not": Operation(np.logical_not, symbol="not {0}", is_bool=True),
    "number": Operation(_number, whole="of whole"),
    "where": Operation(np.where, whole="of whole"),
}

REDUCTIONS = {
    "sum": Reduction("sum", "add", 0.0),
    "prod": Reduction("prod", "mul", 1.0),
    "least": Reduction("min", "min", math.inf),
    "greatest": Reduction("max", "max", -math.inf),
    "any": Reduction("any", "or", False),
    "all": Reduction("all", "and", True),
}


def having(trait: Callable[[Operation], object]) -> frozenset[str]:
    """The operations with a trait, and the reductions that repeat one of them."""
    names = {name for name, operation in OPERATIONS.items() if trait(operation)}
    return frozenset(names | {name for name, how in REDUCTIONS.items() if how.repeats in names})

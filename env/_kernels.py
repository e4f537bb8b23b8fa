"""What the worlds' numba kernels share: how they are compiled, and their random numbers.

numba's disk cache notices edits to a kernel's own file only. After changing a function that
kernels in other files call, delete the `__pycache__` folders under `env/`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they go without the runtime's atomic reference counts.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it, so that their loops vectorise."""
    options: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


# SplitMix64 (Steele, Lea and Flood, 2014). A stream is one counter and a draw is a hash of it, so
# every environment has its own and a run of draws vectorises.
_STRIDE = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _scramble(counter: np.uint64) -> np.uint64:
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(streams: NDArray[np.uint64], row: int) -> float:
    """The next number in [0, 1) of one environment's stream."""
    streams[row] += _STRIDE
    return float(np.int64(_scramble(streams[row]) >> np.uint64(11))) * 2.0**-53


@inlined
def integer(streams: NDArray[np.uint64], row: int, low: int, high: int) -> int:
    """The next whole number from `low` to `high`, both included."""
    return low + int(uniform(streams, row) * (high - low + 1))


@kernel
def fill_with_random_bits(streams: NDArray[np.uint64], bits: NDArray[np.uint64]) -> None:
    """Fill each row of `bits` from that environment's stream."""
    for row in range(bits.shape[0]):
        counter = streams[row]
        for column in range(bits.shape[1]):
            counter += _STRIDE
            bits[row, column] = _scramble(counter)
        streams[row] = counter

"""The JAX backend: JAX as the emitter's table, under `jit`, with guarded gradients."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rewardlang.backends.array.emitter import Library, emit
from rewardlang.backends.array.gradients import guarded
from rewardlang.backends.gathering import with_gathers
from rewardlang.backends.program import Interface, Output, replaced
from rewardlang.ir import graph
from rewardlang.ir.operations import OPERATIONS
from rewardlang.ir.unrolling import Numbers, unroll_if_small

# XLA fuses the components of a vector this short into one loop, where it would not a reduction.
_SHORT_VECTOR = 4


def _pick(values: Array, index: Array) -> Array:
    """Along the last axis; NaN where the index is not a position."""
    size, shape = values.shape[-1], jnp.broadcast_shapes(values.shape[:-1], index.shape)
    if size == 0:
        return jnp.full(shape, jnp.nan, index.dtype)
    valid = (index == jnp.floor(index)) & (-size <= index) & (index < size)
    positions = jnp.broadcast_to(jnp.where(valid, index, 0).astype(int) % size, shape)
    picked = jnp.take_along_axis(jnp.broadcast_to(values, (*shape, size)), positions[..., None], -1)
    return jnp.where(valid, picked[..., 0], jnp.nan)


def _floor_divide(left: Array, right: Array) -> Array:
    """JAX's own is NaN for a divisor of 0, and gives a zero another sign than numpy's."""
    left, right = jax.lax.stop_gradient((left, right))
    return jnp.where(right == 0, left / right, jnp.copysign(left // right, left / right))


def _extreme(reduce: Callable[..., Array], empty: float, values: Array, dimension: int) -> Array:
    """XLA's own can pass over a NaN in a long row."""
    found = reduce(values, dimension, initial=empty)
    return jnp.where(jnp.isnan(values).any(dimension), jnp.nan, found)


def _divide(left: Array, right: Array) -> Array:
    """XLA multiplies by the reciprocal of a broadcast divisor, and the floor of 41 / 41 is then 0.

    So the divisor is made to depend on `left`, in a way that changes no quotient.
    """
    return left / jnp.where(jnp.isnan(left), jnp.nan, right)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(jnp, operation.numpy.__name__)
        for name, operation in OPERATIONS.items()
        if name != "number"
    },
    **{name: getattr(jnp, name) for name in ("sum", "prod", "any", "all", "moveaxis")},
    "div": _divide,
    "floordiv": _floor_divide,
    "mod": lambda left, right: jnp.copysign(left % right, right),
    "pick": _pick,
    "least": partial(_extreme, jnp.min, jnp.inf),
    "greatest": partial(_extreme, jnp.max, -jnp.inf),
    "fresh": lambda values, *shape: jnp.broadcast_to(values, shape),
    "spread": lambda values, dimension, size: jnp.repeat(values, size, dimension),
    "stack": lambda items, dimension: jnp.stack(jnp.broadcast_arrays(*items), dimension),
    "array": lambda values, device, dtype: jnp.asarray(values, dtype),
    "arange": lambda size, device, dtype: jnp.arange(size, dtype=dtype),
    "gather": lambda table, index: table[index.astype(int)],
    "take": lambda values, positions: values[..., positions],
}
JAX = Library(_FUNCTIONS, {}, ("pow",))
_GUARDED = JAX._replace(functions=guarded(_FUNCTIONS, jax.lax.stop_gradient, lambda _: True))


class JaxProgram:
    """Like a `Program`. It computes in JAX's default float, whatever comes in."""

    def __init__(self, outputs: Sequence[Output], params: Mapping[str, Numbers]) -> None:
        self._outputs, self._params = with_gathers(outputs, params)
        self._interface = Interface.of(self._outputs)
        self.variables, self._tables = list(self._interface.variables), self._interface.tables
        self._are_bools = [leaf.is_bool for leaf in self._interface.variables.values()]
        self._emitted = lru_cache(maxsize=None)(self._emit)
        run = jax.custom_jvp(lambda *given: self._run(False, *given), nondiff_argnums=(0,))
        run.defjvp(lambda sizes, *both: jax.jvp(lambda *v: self._run(True, sizes, *v), *both))
        self._jitted = jax.jit(lambda sizes, *v: run(sizes, *self._typed(v)), static_argnums=0)

    def __call__(self, batch: int, rows: Mapping[str, int], arrays: Sequence[Any]) -> list[Array]:
        return self._jitted((batch, *map(rows.__getitem__, self._tables)), *arrays)  # type: ignore[no-any-return]

    def _typed(self, arrays: Sequence[Array]) -> list[Array]:
        dtypes = (bool if is_bool else float for is_bool in self._are_bools)
        return [array.astype(dtype) for array, dtype in zip(arrays, dtypes, strict=True)]

    def _run(self, is_guarded: bool, sizes: tuple[int, ...], *arrays: Array) -> Any:
        bound = self._emitted(is_guarded)(self._params, None, float)
        return bound(*sizes[1:])(sizes[0], *arrays)

    def _emit(self, is_guarded: bool) -> Callable[..., Any]:
        roots = graph.with_params([output.node for output in self._outputs], self._params)
        outputs = replaced(self._outputs, unroll_if_small(roots, _SHORT_VECTOR))
        return emit(outputs, self._interface, _GUARDED if is_guarded else JAX)

"""Reads inputs out of one environment's state, whose values may be tracers."""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rewardlang.ir.components import Input, PathStep
from rewardlang.ir.sources import SourceError, check_shape, follow, subscripts, take
from rewardlang.runtime.batch import convert
from rewardlang.runtime.errors import RewardError
from rewardlang.wrappers.functions import CALLED, Calls
from rewardlang.wrappers.reading import root_of


class Moment:
    """An environment as if it held its own state: what `env.` reads and input functions are given.

    The fields of an earlier holder hide those of a later one, and all hide the environment's.
    """

    def __init__(self, env: Any, *holders: Any) -> None:
        for holder in reversed(holders):
            vars(self).update(vars(holder))
        self.__env = env

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__env, name)


def read(inputs: Iterable[Input], roots: Mapping[str, Any]) -> dict[str, jax.Array]:
    calls, values = Calls(roots["env"]), {}
    for declared in inputs:
        root = root_of(declared)
        value, start = (calls.result(declared), 1) if root == CALLED else (roots[root], 0)
        try:
            values[declared.name] = _array(declared, follow(declared, value, start, take=_take))
            check_shape(declared, values[declared.name].shape)
        except SourceError as failure:
            raise RewardError(str(failure)) from None
    return values


def _take(value: Any, step: PathStep, per_row: bool) -> Any:
    if isinstance(step, str) or not _holds_arrays(value):
        return take(value, step, per_row)
    parts = subscripts(step)
    if not isinstance(value, jax.Array) and len(parts) == 1 and isinstance(parts[0], int):
        return value[parts[0]]
    array = jnp.asarray(value)
    # numpy refuses an index past the end, where JAX would give the last element.
    np.broadcast_to(False, array.shape)[parts]
    return array[tuple(np.array(part) if isinstance(part, list) else part for part in parts)]


def _array(declared: Input, value: Any) -> jax.Array:
    label = f"input `{declared.name}`: `{declared.source}`"
    value = value if _holds_arrays(value) else convert(declared, value, label)
    try:
        return jnp.asarray(value).astype(bool if declared.type.kind == "bool" else float)
    except (TypeError, ValueError):
        raise RewardError(f"{label} is a {type(value).__name__}, not a regular array") from None


def _holds_arrays(value: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))

"""`obs` and `action`, typed and bounded from a Gymnasium environment's spaces."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rewardlang import limits
from rewardlang.ir.components import Input, SourcePath, ValueType
from rewardlang.ir.unrolling import as_numbers
from rewardlang.loading.worlds import all_worlds
from rewardlang.semantics.inputs import Layout
from rewardlang.semantics.values import Unusable
from rewardlang.syntax.diagnostics import error, nearest
from rewardlang.syntax.source import Span

_REGISTER_FIRST = "import the module that registers it first: `rewardlang --import MODULE …`"

# With the registration that each came from, since an id can be registered again.
_made: dict[str, tuple[object, dict[str, spaces.Space[Any]]]] = {}


def check_id(env_id: str, span: Span | None = None) -> None:
    """Only what is registered: an id of the form `module:Env` would import the module."""
    if env_id.startswith("rewardlang/"):
        all_worlds()  # Loading a world registers its environments.
    if ":" in env_id:
        hint = f"give the id alone, and {_REGISTER_FIRST}"
        raise error("unknown-world", "a spec cannot import a module", span, hint)
    if env_id not in gymnasium.registry:
        hint = nearest(env_id, gymnasium.registry) or _REGISTER_FIRST
        raise error("unknown-world", f"Gymnasium has no environment `{env_id}`", span, hint)


def spaces_of(env_id: str, span: Span | None = None) -> dict[str, spaces.Space[Any]]:
    check_id(env_id, span)
    try:
        if _made.get(env_id, (None,))[0] is not gymnasium.registry[env_id]:
            _made[env_id] = gymnasium.registry[env_id], _make_spaces(env_id)
        return _made[env_id][1]
    except Exception as failure:  # An environment's constructor can raise anything.
        message = f"`{env_id}` cannot be made: {failure}"
        raise error("unknown-world", message, span) from failure


def _make_spaces(env_id: str) -> dict[str, spaces.Space[Any]]:
    with warnings.catch_warnings(action="ignore"):
        env = gymnasium.make(env_id)
    env.close()
    return {"obs": env.observation_space, "action": env.action_space}


def samples_of(named: Mapping[str, spaces.Space[Any]]) -> dict[str, Any]:
    """An example of each space that has one shape. Sampling a copy leaves its seed alone."""
    return {name: deepcopy(space).sample() for name, space in named.items() if _is_fixed(space)}


def _is_fixed(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return all(map(_is_fixed, space.values() if isinstance(space, spaces.Dict) else space))
    return space.shape is not None


def layout_of(name: str, space: spaces.Space[Any], source: SourcePath) -> Layout:
    match space:
        case spaces.Dict():
            return {
                str(key): layout_of(f"{name}.{key}", part, source.child(key))
                for key, part in space.items()
            }
        case spaces.Tuple():
            return {
                str(index): layout_of(f"{name}.{index}", part, source.child((index,)))
                for index, part in enumerate(space)
            }
        case spaces.Box():
            low, high = space.low, space.high
        case spaces.Discrete():
            low, high = np.asarray(space.start), np.asarray(space.start + space.n - 1)
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + space.nvec - 1
        case spaces.MultiBinary():
            low, high = np.zeros(space.shape), np.ones(space.shape)
        case _:
            return Unusable(f"`{name}` is a {type(space).__name__} space, which a spec cannot read")
    if low.ndim > 2 or not 0 < low.size <= limits.VECTOR_LENGTH:
        hint = f"declare a part of it: `input x: number from {source}[{', '.join('0' * low.ndim)}]`"
        return Unusable(f"`{name}` has shape {low.shape}, which a spec cannot read whole", hint)
    is_bool = isinstance(space, spaces.MultiBinary) or space.dtype == np.bool_
    is_table = low.ndim == 2
    return Input(
        name=name,
        type=ValueType("bool" if is_bool else "number", low.shape[-1] if low.ndim else None),
        table=name if is_table else "",
        rows=len(low) if is_table else None,
        low=as_numbers(low.min(axis=0) if is_table else low),
        high=as_numbers(high.max(axis=0) if is_table else high),
        whole=np.issubdtype(space.dtype, np.integer),
        source=source,
    )

"""A function that makes the environment, given as it is or named as `module:name`."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

from rewardlang.runtime.breakdowns import COST
from rewardlang.wrappers.layers import CHANGING, wrappers_of

Factory = Callable[..., Any]
TIME_LIMIT = "max_episode_steps"
_RETIMING = re.compile("Skip|Repeat|Atari")


class CostInInfo(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Moves a cost that `step` returns after the reward to where a spec reads it, `info.cost`."""

    def step(self, action: Any) -> Any:
        result: Any = self.env.step(action)
        if len(result) != 6:
            return result
        observation, reward, cost, terminated, truncated, info = result
        return observation, reward, terminated, truncated, {**info, COST: cost}


def look_in(folder: Path, given: object, is_first: bool = False) -> None:
    """Lets the module of a `module:name` be imported from this folder.

    One that can be imported already is preferred, unless the folder `is_first`.
    """
    package = given.partition(":")[0].partition(".")[0] if isinstance(given, str) else ""
    place = str(folder.resolve())
    if not package or package == given or not (own := PathFinder.find_spec(package, [place])):
        return
    if is_first and own.origin:
        other = getattr(sys.modules.get(package), "__file__", None)
        if other and Path(other).resolve() != Path(own.origin).resolve():
            raise ValueError(
                f"`{given}` is in {own.origin}, but {other} is already imported under that name; "
                "rename one of them"
            )
        if sys.path[0] != place:
            sys.path.insert(0, place)
    elif package not in sys.modules and not find_spec(package):
        sys.path.append(place)


def name_of_function(given: Factory | str) -> str:
    """It can be imported only if that gives the same function, so a `partial` is marked."""
    if isinstance(given, partial):
        return f"{name_of_function(given.func)}(…)"
    if isinstance(given, str):
        return given
    named: Any = given if hasattr(given, "__qualname__") else type(given)
    return f"{getattr(named, '__module__', None)}:{named.__qualname__}"


def made_by(factory: Factory, settings: Mapping[str, Any], is_drawn: bool) -> Any:
    """A time limit is set from outside, unless the factory has an argument of that name."""
    try:
        named = inspect.signature(factory).parameters
    except ValueError:  # A built-in function may have no signature.
        named = inspect.Signature().parameters
    options = dict(settings)
    limit = None if TIME_LIMIT in named else options.pop(TIME_LIMIT, None)
    if is_drawn and any(k == "render_mode" or p.kind is p.VAR_KEYWORD for k, p in named.items()):
        options["render_mode"] = "rgb_array"
    env = factory(**options)
    if not isinstance(env, gymnasium.Env):
        if not (isinstance(env, gymnasium.vector.VectorEnv) or is_parallel(env)):
            raise TypeError(
                f"it returned {type(env).__name__}, and not a Gymnasium environment, a Gymnasium "
                "vector environment or a PettingZoo parallel environment"
            )
        if limit is not None:
            raise TypeError(f"for what it makes, `{TIME_LIMIT}` must be one of its own arguments")
        return env
    env = CostInInfo(env)
    if limit is None:
        return env
    if not (isinstance(limit, int) and limit >= 1):
        raise ValueError(f"`{TIME_LIMIT}` must be a whole number of at least 1, not {limit!r}")
    for layer in (own := list(_time_limits(env))):
        layer._max_episode_steps = limit  # noqa: SLF001
    return env if own else TimeLimit(env, limit)


def is_parallel(env: Any) -> bool:
    # PettingZoo has been imported if one of its environments exists.
    return isinstance(env, getattr(sys.modules.get("pettingzoo"), "ParallelEnv", ()))


def time_limit(env: Any) -> int | None:
    """In the steps of the outermost wrapper, if that can be told."""
    return min((layer._max_episode_steps for layer in _time_limits(env)), default=None)  # noqa: SLF001


def _time_limits(env: Any) -> Iterator[TimeLimit[Any, Any]]:
    """Those that no wrapper lies round that may take several steps for one."""
    plain = [gymnasium.Wrapper.step, *(kinds[0].step for kinds in CHANGING.values())]  # type: ignore[attr-defined]
    for layer in wrappers_of(env):
        kind = type(layer)
        is_known = kind.__module__.startswith(("gymnasium.", "stable_baselines3.", "rewardlang."))
        if isinstance(layer, TimeLimit):
            yield layer
        elif _RETIMING.search(kind.__name__) or not (is_known or kind.step in plain):
            return

"""The other wrappers round a world, and which of its values each of them changes.

They are known by name, which is all that an environment in another process can tell.
"""

import inspect
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import gymnasium
from gymnasium import vector
from gymnasium.wrappers import TimeLimit

from rewardlang.ir.components import Input, SourcePath
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec

# The roots of sources that are read from the world itself, beneath every wrapper.
OWN = {"obs": "world.obs", "action": "world.action"}
_ADDED_BY_MAKE = ("PassiveEnvChecker", "OrderEnforcing")
_LIBRARIES = ("gymnasium.", "stable_baselines3.", "rewardlang.")
_KNOWN = {
    "": """PassiveEnvChecker OrderEnforcing TimeLimit Autoreset RecordEpisodeStatistics Monitor
        RecordVideo RenderCollection HumanRendering AddWhiteNoise ObstructView RepeatAction
        CaptureWrapper RewardWrapper VectorRewardWrapper VecRewardWrapper VecMonitor VecCheckNan
        VecVideoRecorder CostInInfo""",
    "obs": """FrameStackObservation MaxAndSkipObservation MaxAndSkipEnv AtariPreprocessing
        VecFrameStack VecTransposeImage VecExtractDictObs""",
    "scale": "NormalizeReward",
}
CHANGING: dict[str, tuple[type, ...]] = {
    "obs": (gymnasium.ObservationWrapper, vector.VectorObservationWrapper),
    "action": (gymnasium.ActionWrapper, vector.VectorActionWrapper),
    "reward": (gymnasium.RewardWrapper, vector.VectorRewardWrapper),
}


class Layer(NamedTuple):
    """`changes` has "obs", "action", "reward", or "scale" for a reward that is normalised."""

    name: str
    changes: frozenset[str]


class Placement(NamedTuple):
    """For each root that a wrapper hides from the spec, that wrapper; and the world's own ones."""

    hidden: dict[str, str] = {}  # noqa: RUF012
    registered: tuple[str, ...] = ()

    def locate(self, inputs: Iterable[Input]) -> list[Input]:
        return [
            given.model_copy(update={"source": SourcePath(OWN[source.root], source.steps)})
            if (source := given.source) and source.root in self.hidden
            else given
            for given in inputs
        ]


def layer_named(name: str) -> Layer:
    """Where several classes have the name, it may change whatever any of them does."""
    known = next((kind.split() for kind, names in _KNOWN.items() if name in names.split()), None)
    changes: set[str] = set()
    classes = [
        c for c in _descendants([gymnasium.Wrapper, vector.VectorWrapper]) if c.__name__ == name
    ]
    for each in classes:
        if known is not None and each.__module__.startswith(_LIBRARIES):
            changes.update(known)
        else:
            changes.update(
                [kind for kind, bases in CHANGING.items() if issubclass(each, bases)] or OWN
            )
    return Layer(name, frozenset(changes if classes else OWN if known is None else known))


def _descendants(classes: Iterable[type]) -> Iterator[type]:
    for each in classes:
        yield each
        yield from _descendants(each.__subclasses__())


def wrappers_of(env: Any) -> list[Any]:
    """From the outside in, for a single or a vector environment."""
    found = []
    while isinstance(env, gymnasium.Wrapper | vector.VectorWrapper):
        found.append(env)
        env = env.env
    return found


def names_of(env: Any) -> tuple[str, ...]:
    """Of an environment's wrappers, from the outside in. Its `str` will do."""
    if isinstance(env, str):
        return tuple(re.findall(r"<(\w+)", re.sub(r"<\w+(<[^<>]*>| instance)>>*$", "", env)))
    return tuple(type(layer).__name__ for layer in wrappers_of(env))


def place(spec: Spec, envs: Iterable[Any], above: Sequence[Layer] = ()) -> Placement:
    """A spec that names a Gymnasium world was checked against that world's own spaces, so those
    are what it reads. `above` lies between the `envs` and the spec's wrapper."""
    if spec.world is None or not spec.model.world_is_gymnasium:
        return Placement()
    changers, placement = changers_in(spec.world, envs, above)
    if "scale" in changers and "env_reward" in spec.compile(metrics=True).plans.reads:
        raise RewardError(
            f"this spec reads `env_reward` of `{spec.world}`, which {changers['scale']} has "
            f"normalised: put {changers['scale']} outside the reward wrapper"
        )
    return placement


def changers_in(
    env_id: str, envs: Iterable[Any], above: Sequence[Layer] = ()
) -> tuple[dict[str, str], Placement]:
    """For each kind of change, a wrapper that makes it and is not part of the registered world."""
    chains, layers = dict.fromkeys(map(names_of, envs)), list(above)
    registered: tuple[str, ...] = ()
    if any(layer_named(name).changes for chain in chains for name in chain):
        registered = _registered(env_id, id(gymnasium.registry.get(env_id)))
        added = (name for chain in chains for name in chain[: _count_added(chain, registered)])
        layers += map(layer_named, added)
    changers = {change: layer.name for layer in layers for change in layer.changes}
    hidden = {root: changers[root] for root in OWN if root in changers}
    return changers, Placement(hidden, registered)


def world_within(env: Any, registered: Sequence[str]) -> Any:
    """The environment as it was registered, without what was wrapped round it afterwards."""
    return [*wrappers_of(env), env.unwrapped][_count_added(names_of(env), registered)]


def _count_added(names: Sequence[str], registered: Sequence[str]) -> int:
    # What lies under the first wrapper that `make` adds came from the entry point.
    count = max((i for i, name in enumerate(names) if name in _ADDED_BY_MAKE), default=len(names))
    pending = [name for name in registered if layer_named(name).changes]
    for index in reversed(range(len(names))):
        if layer_named(names[index]).changes:
            if pending[-1:] == [names[index]]:
                pending.pop()
                count = min(count, index)
            elif index < count:
                break
    return count


@lru_cache(maxsize=64)
def _registered(env_id: str, registration: int) -> tuple[str, ...]:
    with warnings.catch_warnings(action="ignore"):
        env = gymnasium.make(env_id)
    env.close()
    return names_of(env)


def require_time_limit_beneath(env: gymnasium.Env[Any, Any]) -> None:
    """Call this as `env` resets: what is round a wrapper shows only in who is calling it."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self") if frame.f_code.co_name == "reset" else None
        is_round = isinstance(caller, TimeLimit) and env in wrappers_of(caller)
        if is_round and _time_limit(caller) < _time_limit(env):
            raise RewardError(
                "this spec reads `truncated`, and cannot see a TimeLimit that is outside its "
                "wrapper: put the TimeLimit inside the reward wrapper"
            )


def _time_limit(env: Any) -> float:
    limits = (layer for layer in wrappers_of(env) if isinstance(layer, TimeLimit))
    return min((layer._max_episode_steps for layer in limits), default=math.inf)  # noqa: SLF001


class SeeThrough:
    """A wrapper that leaves an environment's attributes in reach, as `set_attr` assumes."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "env" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(vars(self)["env"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = name[0] == "_" or name in vars(self) or hasattr(type(self), name)
        # A user's subclass has attributes of its own, whatever the environment calls its.
        is_ours = type(self).__module__.startswith("rewardlang.")
        if not is_own and is_ours and "env" in vars(self) and hasattr(self.env, name):
            setattr(self.env, name, value)
        else:
            super().__setattr__(name, value)

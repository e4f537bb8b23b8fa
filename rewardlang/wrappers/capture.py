"""Reads inputs inside an environment, before a wrapper changes them or an autoreset does."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from types import SimpleNamespace
from typing import Any, Self

import gymnasium
import numpy as np

from rewardlang.ir.components import Input
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.wrappers.functions import CALLED, Called, Calls
from rewardlang.wrappers.layers import OWN, Placement, SeeThrough, world_within
from rewardlang.wrappers.reading import NUMBERS, WORLD, own_reward, read_one, root_of, stack_rows

CAPTURED = "rewardlang_captured"
INSIDE = ("env", CALLED, WORLD, *OWN.values())
# By `key_of` an input: its value, or the error from reading it.
Values = dict[tuple[Any, ...], Any]


class Listener:
    """Within `with`, stands in for some of an object's methods. It is not a wrapper, so the object
    keeps its place, its type and its attributes, and nothing is left on it afterwards."""

    METHODS: tuple[str, ...] = ("step", "reset")

    def __init__(self, target: Any) -> None:
        self.target = target
        self.real: dict[str, Any] = {}
        self.covered: dict[str, Any] = {}

    def __enter__(self) -> Self:
        own = vars(self.target)
        for name in self.METHODS:
            if name in own:
                self.covered[name] = own[name]
            self.real[name], own[name] = getattr(self.target, name), getattr(self, name)
        return self

    def __exit__(self, *failure: object) -> None:
        own = vars(self.target)
        for name in self.METHODS:
            del own[name]
        if self.covered:
            own.update(self.covered)
            self.covered = {}


class Witness(Listener):
    """Keeps the last action that a world took and the last observation that it gave."""

    def __init__(self, env: gymnasium.Env[Any, Any], registered: Sequence[str]) -> None:
        super().__init__(world_within(env, registered))
        self.seen: dict[str, Any] = dict.fromkeys(OWN.values())

    def reset(self, **arguments: Any) -> Any:
        result = self.real["reset"](**arguments)
        self.seen[OWN["obs"]] = deepcopy(result[0])
        return result

    def step(self, action: Any) -> Any:
        self.seen[OWN["action"]] = deepcopy(action)
        result = self.real["step"](action)
        self.seen[OWN["obs"]] = deepcopy(result[0])
        return result


def witness_for(inputs: Iterable[Input], env: Any, registered: Sequence[str]) -> Witness | None:
    is_hidden = any(root_of(declared) in OWN.values() for declared in inputs)
    return Witness(env, registered) if is_hidden else None


class Tap:
    """Reads one sub-environment's `INSIDE` inputs as it steps and resets."""

    def __init__(self, env: gymnasium.Env[Any, Any], copies_info: bool = True) -> None:
        self.target: Any = env
        self.inner: Any = env
        self._copies_info = copies_info
        self._witness: Witness | None = None
        self.at_reset: Sequence[Input] = ()
        self.after_step: Sequence[Input] = ()
        self.started: Values = {}
        self.stepped: Values = {}
        self.reward: Any = 0.0
        self.truncated = False

    def expect(
        self, at_reset: Sequence[Input], after_step: Sequence[Input], registered: Sequence[str]
    ) -> None:
        self.at_reset, self.after_step = inside(at_reset), inside(after_step)
        self._witness = witness_for([*at_reset, *after_step], self.target, registered)

    def reset(self, **arguments: Any) -> Any:
        with self._witness or nullcontext():
            result = self.inner.reset(**arguments)
        self.started = self._read(self.at_reset)
        return result

    def step(self, action: Any) -> Any:
        if self._witness is None:
            result = self.inner.step(action)
        else:
            with self._witness:
                result = self.inner.step(action)
        self.reward, self.truncated = result[1], result[-2]
        if self.after_step:
            self.stepped = self._read(self.after_step)
        if not (result[-3] or self.truncated) and isinstance(self.reward, NUMBERS):
            return result
        observation, reward, *cost, terminated, truncated, info = result
        if terminated or truncated:
            # Vector environments keep these without a copy, and the reset may reuse the buffers.
            observation, info = deepcopy(observation), deepcopy(info) if self._copies_info else info
        if not isinstance(reward, NUMBERS) and np.ndim(reward):
            # A vector environment has room for one number.
            reward = own_reward(reward) if np.size(reward) == 1 else 0.0
        return observation, reward, *cost, terminated, truncated, info

    def _read(self, inputs: Sequence[Input]) -> Values:
        env = self.target.unwrapped
        roots = {"env": env, **self._witness.seen} if self._witness else {"env": env}
        for declared in inputs:
            if type(declared) is Called:
                roots[CALLED] = Calls(env)
            elif declared.source is None and WORLD not in roots:
                roots[WORLD] = env.reward_inputs()
        return read_values(inputs, roots)


class _StandIn:
    """An environment in all but `step` and `reset`, for a wrapper that reaches it in mid-step."""

    def __init__(self, tap: Tap) -> None:
        vars(self).update(_tap=tap, step=tap.step, reset=tap.reset)

    def __getattr__(self, name: str) -> Any:
        if "_tap" not in vars(self):  # While it is unpickled.
            raise AttributeError(name)
        return getattr(self._tap.target, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._tap.target, name, value)


class Taps(list[Tap]):
    """Within `with`, and only then, they stand in for the `envs` of an in-process batch."""

    def __init__(self, base: Any, envs: Iterable[Any], copies_info: bool = True) -> None:
        super().__init__(Tap(env, copies_info) for env in envs)
        self._base, self._stand_ins = base, [_StandIn(tap) for tap in self]

    def expect(
        self, at_reset: list[Input], after_step: list[Input], placement: Placement, fix: str
    ) -> None:
        if not self:
            refuse_uncaptured(at_reset + after_step, INSIDE, placement, fix)
        for tap in self:
            tap.expect(at_reset, after_step, placement.registered)

    def __enter__(self) -> None:
        if self:
            self._envs, self._base.envs = self._base.envs, self._stand_ins
            # They may be another reward wrapper's stand-ins.
            for tap, env in zip(self, self._envs, strict=True):
                tap.inner = env

    def __exit__(self, *failure: object) -> None:
        if self:
            self._base.envs = self._envs


class CaptureWrapper(
    SeeThrough, gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs
):
    """Lets a vector wrapper read inputs inside an environment in another process."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._tap: Tap | None = None

    def capture_reward_inputs(
        self, at_reset: Sequence[Input], after_step: Sequence[Input], registered: Sequence[str]
    ) -> None:
        """Called by each vector wrapper, and what an earlier one asked for is still read."""
        self._tap = tap = self._tap or Tap(self.env)
        at_reset, after_step = (
            list({key_of(declared): declared for declared in inputs}.values())
            for inputs in ((*tap.at_reset, *at_reset), (*tap.after_step, *after_step))
        )
        tap.expect(at_reset, after_step, registered)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if (tap := self._tap) is None:
            return self.env.reset(seed=seed, options=options)
        observation, info = tap.reset(seed=seed, options=options)
        return observation, _with_values(info, tap.started) if tap.started else info

    def step(self, action: Any) -> tuple[Any, ...]:
        if (tap := self._tap) is None:
            return self.env.step(action)
        observation, _, *cost, terminated, truncated, info = tap.step(action)
        if tap.stepped or (terminated and truncated):
            info = _with_values(info, tap.stepped, truncated)
        return observation, tap.reward, *cost, terminated, truncated, info


def _with_values(info: dict[str, Any], values: Values, truncated: bool = False) -> dict[str, Any]:
    # Not a dict, which Gymnasium would take apart and give one dtype.
    return {**info, CAPTURED: SimpleNamespace(values=values, truncated=truncated)}


def values_in(info: Mapping[str, Any]) -> Values:
    """What a `CaptureWrapper` sent."""
    return info[CAPTURED].values if CAPTURED in info else {}


def inside(inputs: Iterable[Input]) -> list[Input]:
    return [declared for declared in inputs if root_of(declared) in INSIDE]


def read_values(inputs: Iterable[Input], roots: Mapping[str, Any]) -> Values:
    values: Values = {}
    for declared in inputs:
        try:
            values[key_of(declared)] = read_one(declared, roots[root_of(declared)])
        except RewardError as failure:
            # Raised here, it would kill a worker, and this row may not need the input.
            values[key_of(declared)] = failure
    return values


def refuse_uncaptured(
    inputs: Iterable[Input], roots: Iterable[str], placement: Placement, fix: str
) -> None:
    hiders = {OWN[root]: name for root, name in placement.hidden.items()}
    for declared in inputs:
        if (root := root_of(declared)) in roots and root in hiders:
            raise RewardError(
                f"input `{declared.name}` must be the world's raw value, but {hiders[root]} may "
                f"change it: put {hiders[root]} outside the reward wrapper, "
                f"or, so that the spec can read from inside it, {fix}"
            )
        if root in roots:
            raise RewardError(
                f"input `{declared.name}` must be read inside each environment, before it "
                f"resets, and this vector environment cannot be reached: {fix}"
            )


def captured_column(declared: Input, captures: Sequence[Values], rows: Array) -> Array:
    key, values = key_of(declared), {}
    for row in rows.nonzero()[0].tolist():
        if key not in captures[row]:
            raise RewardError(
                f"input `{declared.name}` did not arrive from environment {row}: a wrapper has "
                "dropped its info; make `rewardlang.CaptureWrapper` the outermost one"
            )
        values[row] = value = captures[row][key]
        if isinstance(value, RewardError):
            raise value
    return stack_rows(declared, values, len(rows))


def key_of(declared: Input) -> tuple[Any, ...]:
    # Two specs are live at once while one replaces the other, and may use a name differently.
    key = declared.name, declared.source, declared.type
    return (*key, declared.function.token) if type(declared) is Called else key

"""Reads inputs inside a sub-environment, before its vector environment can reset it."""

from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, SupportsFloat

import gymnasium

from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.semantics.components import Input
from rewardlang.wrappers.reading import WORLD, read_one, root_of, stack_rows

CAPTURED = "rewardlang_captured"
CAPTURED_ROOTS = ("env", WORLD, "info")


class CaptureWrapper(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Lets a vector wrapper read `env.` sources from an environment in another process."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._is_capturing = False
        self._at_reset: Sequence[Input] = ()
        self._after_step: Sequence[Input] = ()

    def capture_reward_inputs(self, at_reset: Sequence[Input], after_step: Sequence[Input]) -> None:
        """Called by the vector wrapper."""
        self._is_capturing = True
        self._at_reset, self._after_step = (
            [declared for declared in inputs if root_of(declared) in CAPTURED_ROOTS]
            for inputs in (at_reset, after_step)
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._with_values(info, self._at_reset)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = self._with_values(info, self._after_step, bool(terminated and truncated))
        return observation, reward, terminated, truncated, info

    def _with_values(
        self, info: dict[str, Any], inputs: Sequence[Input], truncated: bool = False
    ) -> dict[str, Any]:
        if not inputs and not (truncated and self._is_capturing):
            return info
        env: Any = self.unwrapped
        roots, values = {"env": env, "info": info}, {}
        for declared in inputs:
            root = root_of(declared)
            if root not in roots:
                roots[root] = env.reward_inputs()
            try:
                values[_key(declared)] = read_one(declared, roots[root])
            except RewardError as failure:
                # Raised here, it would kill the worker.
                values[_key(declared)] = failure
        # Not a dict, which Gymnasium would take apart and give one dtype.
        return {**info, CAPTURED: SimpleNamespace(values=values, truncated=truncated)}


def capture_in(envs: list[Any]) -> None:
    """Wrap the sub-environments of an in-process vector environment."""
    envs[:] = [
        env if env.has_wrapper_attr("capture_reward_inputs") else CaptureWrapper(env)
        for env in envs
    ]


def refuse_uncaptured(inputs: Iterable[Input], roots: Iterable[str], fix: str) -> None:
    for declared in inputs:
        if root_of(declared) in roots:
            raise RewardError(
                f"input `{declared.name}` must be read inside each environment, before it "
                f"resets, and this vector environment cannot be reached: {fix}"
            )


def captured_column(declared: Input, captures: Mapping[int, Any], size: int) -> Array:
    key = _key(declared)
    values = {row: capture.values[key] for row, capture in captures.items()}
    for value in values.values():
        if isinstance(value, RewardError):
            raise value
    return stack_rows(declared, values, size)


def _key(declared: Input) -> tuple[Any, ...]:
    # Two specs are live at once while one replaces the other, and may use a name differently.
    return declared.name, declared.source, declared.type

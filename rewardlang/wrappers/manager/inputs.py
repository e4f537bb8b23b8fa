"""Reads a spec's inputs from an environment that keeps all its robots in tensors."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rewardlang.ir.components import Input, PathStep
from rewardlang.ir.sources import SourceError, follow, subscripts, take
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec
from rewardlang.wrappers.functions import (
    CALLED,
    Calls,
    FunctionLike,
    FunctionsLike,
    InputFunction,
    InputFunctions,
)
from rewardlang.wrappers.reading import needed_at_reset, root_of


class TensorInputs:
    def __init__(
        self, spec: Spec, inputs: FunctionsLike, progress: FunctionLike | float | None
    ) -> None:
        plans, functions = spec.compile(metrics=True).plans, InputFunctions(inputs, [spec])
        self._at_reset, self._after_step = map(functions.locate, plans.sourced)
        for declared in (*self._at_reset, *self._after_step):
            if root_of(declared) not in (CALLED, "env", "action"):
                raise RewardError(
                    f"input `{declared.name}` has no source in a reward manager; give it a "
                    "function in `inputs=`, or read it `from env.…` or `from action`"
                )
        if "env_reward" in plans.reads:
            raise RewardError(
                "a reward manager has no `env_reward`; to keep the task's own terms, "
                "add the spec's to them with `cfg.rewards |= …`"
            )
        if "progress" in plans.reads and progress is None:
            raise RewardError(
                "this reward reads `progress`: pass `progress=`, as a number or a function such as "
                "`lambda env: min(env.common_step_counter / 100_000, 1)`"
            )
        is_function = callable(progress) or isinstance(progress, str)
        self._progress: Any = InputFunction("progress", progress) if is_function else progress  # type: ignore[arg-type]

    def at_reset(self, env: Any) -> dict[str, Any]:
        try:
            inputs = self._read(self._at_reset, env)
        except RewardError as failure:
            raise needed_at_reset(failure) from failure.__cause__
        # Never read at reset. It shows the batch size and the device where no other input does.
        return inputs | {"env_reward": torch.zeros(env.num_envs, device=env.device)}

    def after_step(self, env: Any) -> dict[str, Any]:
        ends = env.termination_manager
        flags = {"terminated": ends.terminated, "truncated": ends.time_outs}
        return self._read(self._after_step, env) | flags

    def _read(self, inputs: Iterable[Input], env: Any) -> dict[str, Any]:
        calls, values = Calls(env), {}
        for declared in inputs:
            value = values[declared.name] = _followed(declared, env, calls)
            if not declared.constant or getattr(value, "ndim", 0) > declared.ndim:
                require_robots(f"input `{declared.name}`", value, env.num_envs)
        if self._progress is not None:
            values["progress"] = self._progress(env) if callable(self._progress) else self._progress
        return values


def require_robots(label: str, value: Any, count: int) -> None:
    """A tensor with no axis is refused too: it is most often a sum that lacks its `dim`."""
    if isinstance(value, Tensor | np.ndarray) and value.shape[:1] != (count,):
        raise RewardError(
            f"{label} has shape {tuple(value.shape)}; its first axis must be the {count} robots"
        )


def _followed(declared: Input, env: Any, calls: Calls) -> Any:
    try:
        if (root := root_of(declared)) != CALLED:
            return follow(declared, env if root == "env" else env.action_manager.action, take=_take)
        value = follow(declared, calls.result(declared), 1, take=_take)
    except SourceError as failure:
        raise RewardError(str(failure)) from None
    # The next function may write into the same buffer.
    return value.clone() if isinstance(value, Tensor) else value


def _take(value: Any, step: PathStep, per_row: bool) -> Any:
    """Subscripts are those of one robot."""
    if isinstance(step, str) or not isinstance(value, Tensor):
        return take(value, step, False)
    parts = subscripts(step)
    if len(parts) >= value.ndim:
        raise IndexError(step)
    if not any(isinstance(part, list) for part in parts):
        return value[(slice(None), *parts)]
    # The robots go last, where lists among the subscripts cannot move them.
    return value.movedim(0, -1)[_placed(step, value.shape[1:], value.device)].movedim(-1, 0)


@lru_cache(maxsize=1024)
def _placed(step: PathStep, shape: tuple[int, ...], device: torch.device) -> tuple[Any, ...]:
    """torch would copy a list from the host on every step, and a GPU would not check its range."""
    with torch.inference_mode(False):
        return tuple(
            part if isinstance(part, slice) else torch.arange(size)[part].reshape(-1).to(device)
            for part, size in zip(subscripts(step), shape, strict=False)
        )

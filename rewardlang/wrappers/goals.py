"""`compute_reward` for goal environments, so that hindsight replay relabels with the spec."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces

from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Reward
from rewardlang.semantics.components import Input
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.progress import unset_progress
from rewardlang.wrappers.reading import read_batch, read_one, root_of, stack_rows

_GOALS = ("achieved_goal", "desired_goal")


@lru_cache(maxsize=16)
def relabeller(spec: Spec) -> tuple[Reward, list[Input]]:
    """The compiled reward and its inputs; an error if goals and info are not enough for it."""
    reward, model = spec.compile(), spec._checked.model
    kernel = reward._reward_kernel
    needs = [f"potential {path}" for path in reward._formulas.potentials]
    needs = needs or [_earlier(name, name in model.inputs) for name, _ in kernel.earlier]
    inputs = [] if needs else [model.inputs[name] for name in kernel._plan.inputs(model)]
    needs += [declared.name for declared in inputs if not _can_relabel(declared)]
    if needs:
        raise RewardError(
            "a transition with a new goal can be paid only from `obs.achieved_goal`, "
            f"`obs.desired_goal` and `info`, but this spec needs {listing(dict.fromkeys(needs))}"
        )
    return reward, inputs


def _earlier(name: str, is_input: bool) -> str:
    if is_input:
        return f"prev({name})"
    return "once" if name.startswith("(once") else f"memory {name}"


def _can_relabel(declared: Input) -> bool:
    if declared.source is None:
        return declared.name in ("env_reward", "progress")
    root, steps = declared.source
    return root == "info" or (root == "obs" and any(steps[:1] == (goal,) for goal in _GOALS))


def compute_reward(
    spec: Spec,
    space: spaces.Space[Any],
    progress: float | None,
    own: Callable[..., Any],
    transition: tuple[Any, Any, Any],
) -> Any:
    """`transition` is the achieved goal, desired goal and info, of one step or of a batch.

    `own` is the environment's own `compute_reward`.
    """
    if not isinstance(space, spaces.Dict) or not set(_GOALS) <= set(space.keys()):
        raise RewardError(
            f"this is not a goal environment: its observation lacks {listing(_GOALS)}"
        )
    reward, needed = relabeller(spec)
    if progress is None and any(declared.name == "progress" for declared in needed):
        raise unset_progress()
    *goals, info = transition
    is_single = np.ndim(goals[0]) == len(space["achieved_goal"].shape or ())
    achieved, desired = (
        np.asarray(goal)[None] if is_single else np.asarray(goal) for goal in goals
    )
    size = len(achieved)
    if not size:
        return np.zeros(0)
    rows, inputs = np.ones(size, np.bool_), {"progress": np.full(size, progress or 0.0)}
    for declared in needed:
        if declared.name == "env_reward":
            inputs[declared.name] = np.reshape(own(*transition), size)
        elif root_of(declared) == "obs":
            observation = {"achieved_goal": achieved, "desired_goal": desired}
            inputs[declared.name] = read_batch(declared, observation, rows)
        elif root_of(declared) == "info":
            inputs[declared.name] = _from_info(declared, [info] if is_single else info, rows)
    paid = reward(inputs)
    return paid[0] if is_single else paid


def _from_info(declared: Input, infos: Any, rows: Any) -> Any:
    try:
        if isinstance(infos, Mapping):
            return read_batch(declared, infos, rows)
        return stack_rows(
            declared, {i: read_one(declared, one) for i, one in enumerate(infos)}, len(rows)
        )
    except RewardError as failure:
        hint = "Stable-Baselines3's HerReplayBuffer keeps infos only with `copy_info_dict=True`."
        raise RewardError(f"{failure}\n{hint}") from None

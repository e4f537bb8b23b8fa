"""`compute_reward` for goal environments, so that hindsight replay relabels with the spec."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rewardlang.ir.components import Input
from rewardlang.ir.graph import Variable
from rewardlang.runtime.episodes import unset_progress
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.plans import REWARD, transition_plan
from rewardlang.runtime.reward import Reward
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.functions import InputFunctions
from rewardlang.wrappers.reading import read_batch, read_one, root_of, stack_rows

# A learner hands back only the goals and the info, so the info keeps what else the spec reads.
KEPT = "reward_relabelling"
KEEP_INFOS = 'give HerReplayBuffer `replay_buffer_kwargs={"copy_info_dict": True}`'
_GOALS = ("achieved_goal", "desired_goal")


class Relabeller(NamedTuple):
    reward: Reward
    inputs: dict[Variable, Input]
    kept: list[Variable]

    @property
    def from_infos(self) -> list[str]:
        return [
            _text(variable)
            for variable, declared in self.inputs.items()
            if variable in self.kept or root_of(declared) == "info"
        ]


@lru_cache(maxsize=16)
def relabeller(spec: Spec) -> Relabeller:
    """An error if the spec reads what a new goal might have changed."""
    reward, model = spec.compile(), spec.model
    plan = transition_plan(reward.checked, REWARD)
    earlier = [v for v in plan.interface.variables if v.lag or v.name not in model.inputs]
    needs = [f"potential {path}" for path in reward.plans.formulas.potentials]
    needs = needs or [_state(v.name) for v in earlier if v.name not in model.inputs]
    variables = [] if needs else [*map(Variable, plan.inputs(model)), *earlier]
    inputs = {variable: model.inputs[variable.name] for variable in variables}
    needs += [_text(v) for v, declared in inputs.items() if not _outlasts_goal(declared, v.lag)]
    _refuse(needs)
    kept = [
        variable
        for variable, declared in inputs.items()
        if variable.lag or not _is_handed_back(declared)
    ]
    return Relabeller(reward, inputs, kept)


def _refuse(needs: list[str]) -> None:
    if needs:
        raise RewardError(
            f"this spec needs {listing(dict.fromkeys(needs))}, which cannot be known for a new "
            "goal; work it out from `obs.achieved_goal` and `obs.desired_goal`, drop it with "
            "`spec.without(…)`, or, if no goal changes it, put it in the step's `info`"
        )


def to_keep(spec: Spec, space: spaces.Space[Any] | None) -> dict[str, Variable]:
    """What a wrapper must put under `KEPT`: nothing, unless the spec can be relabelled here."""
    if _has_goals(space):
        with suppress(RewardError):
            return {_text(variable): variable for variable in relabeller(spec).kept}
    return {}


def _has_goals(space: spaces.Space[Any] | None) -> bool:
    return isinstance(space, spaces.Dict) and set(_GOALS) <= set(space.keys())


def _state(name: str) -> str:
    return "once" if name.startswith("(once") else f"memory {name}"


def _text(variable: Variable) -> str:
    return "prev(" * variable.lag + variable.name + ")" * variable.lag


def _outlasts_goal(declared: Input, lag: int) -> bool:
    if declared.source is None:
        return not lag and declared.name in ("env_reward", "progress", "step", "truncated")
    root, steps = declared.source
    if root == "info":
        return lag < 2 and "success" not in str(declared.source).lower()
    return root != "env" and lag < (1 if steps[:1] == ("desired_goal",) else 2)


def _is_handed_back(declared: Input) -> bool:
    if declared.source is None:
        return declared.name in ("env_reward", "progress")
    root, steps = declared.source
    return root == "info" or (root == "obs" and any(steps[:1] == (goal,) for goal in _GOALS))


def compute_reward(
    spec: Spec,
    space: Any,
    progress: float | None,
    own: Callable[..., Any],
    transition: tuple[Any, Any, Any],
    functions: InputFunctions,
) -> Any:
    """`transition` is the achieved goal, desired goal and info, of one step or of a batch.

    `own` is the environment's own `compute_reward`.
    """
    if not _has_goals(space):
        raise RewardError(
            f"this is not a goal environment: its observation lacks {listing(_GOALS)}"
        )
    reward, needed, kept = relabeller(spec)
    _refuse(
        [_text(variable) for variable in needed if functions and functions.giver(variable.name)]
    )
    if progress is None and Variable("progress") in needed:
        raise unset_progress()
    *given, info = transition
    is_single = np.ndim(given[0]) == len(space["achieved_goal"].shape or ())
    size = 1 if is_single else len(given[0])
    if not size:
        return np.zeros(0)
    observation = {
        name: _batch_of(goal, size, space[name], is_single)
        for name, goal in zip(_GOALS, given, strict=True)
    }
    infos, rows = [info] if is_single else info, np.ones(size, np.bool_)
    inputs: dict[str, Any] = {"progress": np.full(size, progress or 0.0)}
    earlier: dict[str, Any] = {}
    for variable, declared in needed.items():
        if variable in kept:
            (earlier if variable.lag else inputs)[variable.name] = _from_kept(variable, infos)
        elif declared.name == "env_reward":
            inputs[declared.name] = np.reshape(own(*transition), size)
        elif root_of(declared) == "obs":
            inputs[declared.name] = read_batch(declared, observation, rows)
        elif root_of(declared) == "info":
            inputs[declared.name] = _from_info(declared, infos, rows)
    paid = reward(inputs, earlier)
    return paid[0] if is_single else paid


def _batch_of(goal: Any, size: int, space: spaces.Space[Any], is_single: bool) -> Any:
    batch = np.asarray(goal)[None] if is_single else np.asarray(goal)
    # A replay buffer stores a Discrete goal as a column.
    return batch.reshape(size) if space.shape == () and batch.shape == (size, 1) else batch


def _from_kept(variable: Variable, infos: Any) -> Any:
    name = _text(variable)
    try:
        rows = infos[KEPT] if isinstance(infos, Mapping) else [info[KEPT] for info in infos]
        return np.array([row[name] for row in rows])
    except (KeyError, TypeError):
        raise RewardError(
            f"to compute `{name}` for a new goal, this needs the info that the step returned: "
            f"{KEEP_INFOS}"
        ) from None


def _from_info(declared: Input, infos: Any, rows: Any) -> Any:
    try:
        if isinstance(infos, Mapping):
            return read_batch(declared, infos, rows)
        return stack_rows(
            declared, {i: read_one(declared, one) for i, one in enumerate(infos)}, len(rows)
        )
    except RewardError as failure:
        raise RewardError(f"{failure}\nIf the infos are empty, {KEEP_INFOS}.") from None

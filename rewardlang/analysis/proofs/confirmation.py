"""Tries what algebra has shown on the compiled formulas, at their thresholds and corners."""

import json
from functools import cache

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.proofs.witnesses import MOST_ELEMENTS, as_metrics, largest_addend, plain
from rewardlang.analysis.properties.cases import Cases, Space
from rewardlang.analysis.properties.drawing import batches
from rewardlang.analysis.sampling import elements
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array
from rewardlang.runtime.reward import Reward
from rewardlang.semantics.checker import Checked

# Fewer cases are tried where they would hold more than this many numbers.
_CASES, _ELEMENTS = 2000, 2_000_000
_MOMENTS_OF_AN_EPISODE = 8
# Rounding explains a gap of this much of the values, or of the largest number added on the way.
_OF_VALUES, _OF_ADDENDS = 1e-6, 1e-9
# But on inputs of ordinary size it excuses little: `x + 1e17 - 1e17` is not x.
_ORDINARY, _MOST_IF_ORDINARY = 100, 1e-5
_LONGEST = 200


def contradiction(
    checked: Checked, one: Node, other: Node, deadline: Deadline, same_domain: bool = False
) -> str | None:
    """Where the two disagree, in words. With `same_domain`, also where only one is finite."""
    if one is other:
        return None
    model = checked.model
    space = Space(model, [one, other])
    width = elements(model, space.nodes, rows=3) * (_MOMENTS_OF_AN_EPISODE if space.episodic else 1)
    if width > MOST_ELEMENTS:
        return None
    deadline.enforce()
    both = as_metrics(checked, {"one": one, "other": other})
    sizes = cache(lambda: as_metrics(checked, {"size": largest_addend([one, other])}))
    for cases in batches(space, max(2, min(_CASES, _ELEMENTS // width)), np.random.default_rng(0)):
        first, second = _paid(both, space, cases, deadline)
        with np.errstate(all="ignore"):
            gap = np.abs(first - second)
            apart = gap > _OF_VALUES * (1e-3 + np.abs(first) + np.abs(second))
            if apart.any():
                most = np.where(_is_ordinary(cases), _MOST_IF_ORDINARY, np.inf)[:, None]
                apart &= gap > np.minimum(
                    _OF_ADDENDS * _paid(sizes(), space, cases, deadline)[0], most
                )
        if same_domain:
            apart |= np.isfinite(first) != np.isfinite(second)
        if apart.any():
            case, step = np.argwhere(apart)[0]
            values = f"{first[case, step]:.6g} against {second[case, step]:.6g}"
            return f"{_place(space, cases, case, step)} ({values})"
    return None


def _paid(reward: Reward, space: Space, cases: Cases, deadline: Deadline) -> list[Array]:
    """For each formula, an array (case, step)."""
    deadline.enforce()
    if space.episodic:
        state, steps = reward.start(cases.at(0)), []
        for moment in range(cases.steps):
            deadline.enforce()
            _, _, state = reward.step(state, cases.at(moment + 1))
            steps.append(state.metrics)
    else:
        steps = [reward.metrics(cases.at(1), cases.at(0))]
    return [np.stack([step[name] for step in steps], axis=1) for name in steps[0]]


def _is_ordinary(cases: Cases) -> Array:
    parts = (
        values.reshape(len(cases), values.size // len(cases)) for values in cases.arrays.values()
    )
    return np.asarray(np.all([(np.abs(part) <= _ORDINARY).all(1) for part in parts], axis=0))


def _place(space: Space, cases: Cases, case: Array, step: Array) -> str:
    def text(name: str, lag: int) -> str:
        value = plain(space.inputs[name], cases.arrays[name][case, max(0, step + 1 - lag)])
        return f"{'prev(' * lag}{name}{')' * lag} = {json.dumps(value, ensure_ascii=False)}"

    read = sorted(v for v in space.read if v.name in space.inputs)
    place = ", ".join(text(*variable) for variable in read)
    return f"at {place[:_LONGEST]}{'…' * (len(place) > _LONGEST)}" if place else "when compiled"

"""Tries what algebra has shown on the compiled formulas, at their thresholds and corners."""

import json
from functools import cache

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.evaluation import Evaluator
from rewardlang.analysis.proofs.witnesses import largest_addend
from rewardlang.analysis.sampling.batches import batches
from rewardlang.analysis.sampling.cases import Cases, throughout
from rewardlang.analysis.sampling.space import Space, TooWide
from rewardlang.analysis.sampling.values import plain
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array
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
    both = Evaluator(checked, {"one": one, "other": other}, deadline)
    sizes = cache(lambda: Evaluator(checked, {"size": largest_addend([one, other])}, deadline))
    space, rng = both.space, np.random.default_rng(0)
    elements = _ELEMENTS // (_MOMENTS_OF_AN_EPISODE if space.episodic else 1)
    try:
        count = max(2, space.affordable(_CASES, space.rows(3), elements))
    except TooWide:
        return None
    for cases in batches(space, count, rng):
        paid = both.evaluate(cases.moments).values
        first, second = paid["one"], paid["other"]
        with np.errstate(all="ignore"):
            gap = np.abs(first - second)
            apart = gap > _OF_VALUES * (1e-3 + np.abs(first) + np.abs(second))
            if apart.any():
                small = [throughout(np.abs(a) <= _ORDINARY) for a in cases.arrays.values()]
                most = np.where(np.all(small, axis=0), _MOST_IF_ORDINARY, np.inf)
                size = sizes().evaluate(cases.moments).values["size"]
                apart &= gap > np.minimum(_OF_ADDENDS * size, most)
        if same_domain:
            apart |= np.isfinite(first) != np.isfinite(second)
        if apart.any():
            step, case = np.argwhere(apart)[0]
            values = f"{first[step, case]:.6g} against {second[step, case]:.6g}"
            return f"{_place(space, cases, case, step)} ({values})"
    return None


def _place(space: Space, cases: Cases, case: Array, step: Array) -> str:
    def text(name: str, lag: int) -> str:
        value = plain(space.inputs[name], cases.arrays[name][case, max(0, step + 1 - lag)])
        return f"{'prev(' * lag}{name}{')' * lag} = {json.dumps(value, ensure_ascii=False)}"

    read = sorted(v for v in space.read if v.name in space.inputs)
    place = ", ".join(text(*variable) for variable in read)
    return f"at {place[:_LONGEST]}{'…' * (len(place) > _LONGEST)}" if place else "when compiled"

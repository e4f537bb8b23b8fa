"""`loitering` and `quit-early`: ending the episode, weighed against never ending it.

Only `terminated` says that an episode ends, so a spec that does not read it is not judged.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.evaluation import Evaluation, Evaluator
from rewardlang.analysis.exact import Undecided
from rewardlang.analysis.intervals.interval import Interval
from rewardlang.analysis.lints.subject import (
    WHOLE,
    Finding,
    Subject,
    at_rest,
    figure,
    repeats,
    sampler_for,
)
from rewardlang.analysis.sampling.cases import Moment, select, throughout
from rewardlang.analysis.sampling.sampler import Leaning
from rewardlang.analysis.sampling.space import FLAGS, Space
from rewardlang.ir import graph
from rewardlang.ir.formulas import TERMINATED
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array

_SETTLING_STEPS, _LATE_STEP = 4, 1_000.0
# A payment this many times the running cost is a prize for arriving, not an income that offsets it.
_PRIZE = 4
_MARGIN = 1 + 1e-9


class _Stays(NamedTuple):
    """States that are held, and what the reward and each term pay there."""

    going_on: dict[str, Array]
    ending: dict[str, Array]
    # The reward, far into an episode.
    late: Array
    # Typical states, where the actions are at rest and no flag is raised.
    is_quiet: Array
    state: Moment

    @property
    def bonus(self) -> dict[str, Array]:
        """What ending adds, where that is more than rounding."""
        both = ((path, pay, self.going_on[path]) for path, pay in self.ending.items())
        return {path: np.where(np.isclose(a, b, 1e-12, atol=0), 0.0, a - b) for path, a, b in both}


def loitering(subject: Subject) -> Iterator[Finding]:
    if (stays := _stays(subject)) is None:
        return
    discount = subject.model.discount or 0.0
    bonus, income = stays.bonus, np.minimum(stays.going_on[WHOLE], stays.late)
    finish = _held_bounds(subject, graph.TRUE)
    if not ((bonus[WHOLE] > 0).any() and _held_bounds(subject, graph.FALSE).high < 1e300):
        return
    best = int(income.argmax())
    worth = income[best] / (1 - discount)
    if worth <= max(finish.high, 0) * _MARGIN:
        return
    earner = _greatest(select(stays.going_on, best))
    row = best if bonus[WHOLE][best] > 0 else int(bonus[WHOLE].argmax())
    with suppress(Undecided):
        going_on, ending = _exactly(subject, stays, [best, row])
        if going_on[0] <= 0 or ending[1] <= going_on[1]:
            return
    prize = _greatest(select(bonus, row))
    message = (
        f"staying is worth {figure(worth)} ({figure(income[best])} a step at a discount of "
        f"{discount:g}), but finishing pays at most {figure(finish.high)}"
    )
    message += _share(prize, stays.ending[prize][row], finish.high)
    hint = f"pay more than {figure(worth)} for finishing, or make the pay per step a `potential`"
    yield Finding(message, subject.place(earner), hint, (prize,) if prize else ())


def quit_early(subject: Subject) -> Iterator[Finding]:
    if (stays := _stays(subject)) is None:
        return
    discount = subject.model.discount or 0.0
    penalties = {path: -bonus for path, bonus in stays.bonus.items()}
    penalty = penalties[WHOLE]
    if not (penalty > 0).any():
        return
    row = int(np.where(penalty > 0, penalty, np.inf).argmin())
    cost = _running_cost(subject, stays)
    burden, way_out = cost / (1 - discount), cost + penalty[row]
    if burden <= way_out * _MARGIN:
        return
    with suppress(Undecided):
        going_on, ending = _exactly(subject, stays, [row])
        if ending[0] >= going_on[0]:
            return
    trap = _greatest(select(penalties, row))
    payer = _greatest({path: -np.median(pay) for path, pay in stays.going_on.items()})
    message = (
        f"going on can cost {figure(burden)} ({figure(cost)} a step at a discount of "
        f"{discount:g}), but ending the episode costs only {figure(way_out)}"
    )
    message += _share(trap, -stays.ending[trap][row], way_out)
    hint = f"charge more than {figure(burden)} for that ending, or add {figure(cost)} to every step"
    yield Finding(message, subject.place(trap), hint, (payer,) if payer else ())


def _exactly(subject: Subject, stays: _Stays, rows: list[int]) -> list[Array]:
    """The reward for going on from these states, and for ending there, without rounding."""
    both = _holding(subject.evaluator, select(stays.state, rows), exactly=True)
    return [played.last[WHOLE] for played in both]


def _holding(evaluator: Evaluator, state: Moment, exactly: bool = False) -> list[Evaluation]:
    """Episodes that stay in a state until they settle. One then goes on, and the other ends."""
    held = [state] * (_SETTLING_STEPS + evaluator.depth)
    lasts = state, state | {"terminated": ~state["terminated"]}
    return [evaluator.evaluate([*held, last], exactly) for last in lasts]


def _running_cost(subject: Subject, stays: _Stays) -> float:
    """What a step costs even at best, prizes aside; or, if none ever pays, what most steps cost."""
    pay = np.maximum(stays.going_on[WHOLE], stays.late)
    if not (pay < 0).any():
        return 0.0
    least = -float(pay[pay < 0].max())
    if not ((pay >= 0) & (pay < _PRIZE * least)).any() and (pay == -least).sum() > 1:
        return least
    bounds = _held_bounds(subject, graph.FALSE)
    if bounds.is_bounded and bounds.high <= 0 and stays.is_quiet.any():
        return -float(np.quantile(pay[stays.is_quiet], 0.75, method="higher"))
    return 0.0


def _stays(subject: Subject) -> _Stays | None:
    if subject.model.discount in (None, 1):
        return None
    read = Space(subject.model, [subject.unshaped]).needed
    # The environment's own reward may pay anything for an ending.
    if "terminated" not in read or "env_reward" in subject.evaluator.space.needed:
        return None
    evaluator, space = subject.evaluator, subject.evaluator.space
    typical = replace(sampler := sampler_for(space), leaning=Leaning.EVEN).moment()
    batches = [at_rest(space, typical), at_rest(space, sampler.moment()), sampler.moment()]
    state = {name: np.concatenate([batch[name] for batch in batches]) for name in typical}
    size = len(batches) * sampler.size
    going_on, ending = _holding(evaluator, state)
    steps = _LATE_STEP + np.arange(1, _SETTLING_STEPS + evaluator.depth)
    later = [state | {"step": np.full(size, step)} for step in steps]
    late = evaluator.evaluate([state, *later]).last[WHOLE]
    usable = np.isfinite([*going_on.last.values(), *ending.last.values(), late]).all(axis=0)
    usable &= repeats(evaluator, going_on, 1)
    flags = [throughout(~values) for values in state.values() if values.dtype == np.bool_]
    is_quiet = (np.arange(size) < sampler.size) & np.all(flags, axis=0)
    pay, last_pay = (select(played.last, usable) for played in (going_on, ending))
    stays = _Stays(pay, last_pay, late[usable], is_quiet[usable], select(state, usable))
    return stays if _ending_matters(stays, subject.model.discount or 0.0) else None


def _ending_matters(stays: _Stays, discount: float) -> bool:
    """Shaping that is written out reads `terminated` too, but favours neither choice."""
    shaping = sum(
        stays.ending[path] - pay
        for path, pay in stays.going_on.items()
        if path != WHOLE and np.allclose(pay, (1 - discount) * stays.ending[path])
    )
    change = stays.ending[WHOLE] - stays.going_on[WHOLE]
    return not np.allclose(change, shaping, rtol=1e-9, atol=1e-12)


def _held_bounds(subject: Subject, terminated: Node) -> Interval:
    """The bounds of the reward in a state that has not changed."""

    def held(node: Node) -> Node:
        if node.op != "variable" or node.data.name not in subject.model.inputs:
            return node
        if node.data.name in FLAGS:
            return terminated if node is TERMINATED else graph.FALSE
        return node if node.data.name == "step" else graph.with_lag(node, 0)

    return subject.ranges.of(graph.rewrite([subject.unshaped], held))[0]


def _greatest(values: Mapping[str, Array]) -> str:
    """The term with the greatest value, if that is positive, and otherwise `WHOLE`."""
    positive = {path: float(value) for path, value in values.items() if path and value > 0}
    return max(positive, key=positive.__getitem__, default=WHOLE)


def _share(path: str, own: float, total: float) -> str:
    is_part = path != WHOLE and own > 0 and not np.isclose(own, total)
    return f", {figure(own)} of it from `{path}`" if is_part else ""

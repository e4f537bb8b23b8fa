"""`loitering` and `quit-early`: ending the episode, weighed against never ending it.

The objective, or the world's measure, says which endings are wanted. Failing that, a prize or a
penalty on `terminated` does. With neither, nothing is judged: −1 a step may be just what is meant.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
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
from rewardlang.ir import graph
from rewardlang.ir.assumptions import names_read
from rewardlang.ir.components import BUILT_IN_INPUTS, FLAGS, Model
from rewardlang.ir.formulas import TERMINATED
from rewardlang.ir.graph import Node
from rewardlang.loading.worlds import find_world
from rewardlang.runtime.batch import Array

_SETTLING_STEPS, _LATE_STEP = 4, 1_000.0
# A payment this many times the running cost is a prize for arriving, not an income that offsets it.
_PRIZE = 4
_MARGIN = 1 + 1e-9
_SCORE, _END, _ENDS = "(score)", "(end)", graph.as_number(TERMINATED)


class _Stays(NamedTuple):
    """States that are held, and what the reward and each term pay there."""

    going_on: dict[str, Array]
    ending: dict[str, Array]
    # The reward, far into an episode.
    late: Array
    # Typical states, where the actions are at rest and no flag is raised.
    is_quiet: Array
    state: Moment
    # The step that ends the episode there, and whether the objective wants it: 1 or −1.
    # At 0 it has no view and the reward's own mark decides, and at NaN there is none of those either.
    last: Moment
    wish: Array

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
    is_wanted = np.where(stays.wish, stays.wish > 0, bonus[WHOLE] > 0)
    if not (is_wanted.any() and _held_bounds(subject, graph.FALSE).high < 1e300):
        return
    best = int(income.argmax())
    worth = income[best] / (1 - discount)
    if worth <= max(finish.high, 0) * _MARGIN:
        return
    earner = _greatest(select(stays.going_on, best))
    row = best if is_wanted[best] else int(np.where(is_wanted, bonus[WHOLE], -np.inf).argmax())
    with suppress(Undecided):
        going_on, ending = _exactly(subject, stays, [best, row])
        if going_on[0] <= 0 or (ending[1] <= going_on[1] and not stays.wish[row]):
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
    is_unwanted = np.where(stays.wish, stays.wish < 0, penalty > 0)
    if not is_unwanted.any():
        return
    # What the ending itself adds. Where a fall is also a worse state, the best of them counts.
    row = int(np.where(is_unwanted, np.maximum(penalty, 0), np.inf).argmin())
    cost = _running_cost(subject, stays)
    least = -stays.ending[WHOLE][is_unwanted].max()
    burden, way_out = cost / (1 - discount), max(cost + max(penalty[row], 0), least)
    if burden <= way_out * _MARGIN:
        return
    with suppress(Undecided):
        going_on, ending = _exactly(subject, stays, [row])
        if ending[0] >= going_on[0] and not stays.wish[row]:
            return
    trap = _greatest(select(penalties, row))
    payer = _greatest({path: -np.median(pay) for path, pay in stays.going_on.items()})
    message = (
        f"going on can cost {figure(burden)} ({figure(cost)} a step at a discount of "
        f"{discount:g}), but ending the episode costs only {figure(way_out)}"
    )
    message += _share(trap, -stays.ending[trap][row], way_out)
    hint = f"charge more than {figure(burden)} for that ending, or add {figure(cost)} to every step"
    yield Finding(message, subject.place(trap or payer), hint, (payer,) if payer else ())


def _exactly(subject: Subject, stays: _Stays, rows: list[int]) -> list[Array]:
    """The reward for going on from these states, and for ending there, without rounding."""
    state, last = (select(moment, rows) for moment in (stays.state, stays.last))
    both = _holding(_evaluator(subject), state, last, exactly=True)
    return [played.last[WHOLE] for played in both]


def _holding(
    evaluator: Evaluator, state: Moment, last: Moment, exactly: bool = False
) -> list[Evaluation]:
    """Episodes that stay in a state until they settle. One then goes on, and the other ends."""
    held = [state] * (_SETTLING_STEPS + evaluator.depth)
    return [evaluator.evaluate([*held, each], exactly) for each in (state, last)]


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


@lru_cache(maxsize=1)
def _evaluator(subject: Subject) -> Evaluator:
    """As the subject's own, and with what bears on an ending and on the objective."""
    judge = {_SCORE: found[0]} if (found := _objective(subject.model)) else {}
    return subject.computing({WHOLE: subject.unshaped, **subject.paid, **judge, _END: _ENDS})


@lru_cache(maxsize=1)
def _stays(subject: Subject) -> _Stays | None:
    model, objective = subject.model, _objective(subject.model)
    read, assumed = (names_read(model, r) for r in ([subject.unshaped], model.assumptions))
    if model.discount in (None, 1) or not (objective or "terminated" in read):
        return None
    # The environment's own reward may pay anything for an ending.
    if "env_reward" in read - assumed:
        return None
    evaluator = _evaluator(subject)
    typical = replace(sampler := sampler_for(evaluator.space), leaning=Leaning.EVEN).moment()
    batches = [at_rest(sampler, typical), at_rest(sampler, sampler.moment()), sampler.moment()]
    ends = [sampler.after(each, each | {"terminated": ~each["terminated"]}) for each in batches]
    state, last = (
        {k: np.concatenate([m[k] for m in ms]) for k in typical} for ms in (batches, ends)
    )
    size = len(batches) * sampler.size
    going_on, ending = _holding(evaluator, state, last)
    steps = _LATE_STEP + np.arange(1, _SETTLING_STEPS + evaluator.depth)
    later = [state | {"step": np.full(size, step)} for step in steps]
    late = evaluator.evaluate([state, *later]).last[WHOLE]
    usable = np.isfinite([*going_on.last.values(), *ending.last.values(), late]).all(axis=0)
    usable &= repeats(evaluator, going_on, 1)
    flags = [throughout(~values) for values in state.values() if values.dtype == np.bool_]
    is_quiet = (np.arange(size) < sampler.size) & np.all(flags, axis=0)
    pay, last_pay = (select(played.last, usable) for played in (going_on, ending))
    if not usable.any():
        return None
    wish = np.zeros(usable.sum())
    if objective:
        wish = _wishes(objective[1], pay.pop(_SCORE), last_pay.pop(_SCORE))
    del pay[_END], last_pay[_END]
    both = select(state, usable), select(last, usable)
    stays = _Stays(pay, last_pay, late[usable], is_quiet[usable], *both, wish)
    is_marked = "terminated" in read and _ending_matters(stays, model.discount or 0.0)
    if not (is_marked or wish.any()):
        return None
    # Without a mark in the reward, only the endings that the objective has a view of are judged.
    return stays if is_marked else stays._replace(wish=np.where(wish, wish, np.nan))


def _objective(model: Model) -> tuple[Node, str] | None:
    """What each step scores, higher being better, and how the steps are put together."""
    for name, rule in model.objectives[:1]:
        node = model.metrics[name]
        return node if rule.better == "higher" else graph.apply("neg", node), rule.over
    if model.world is None or model.world_is_gymnasium:
        return None
    is_length = find_world(model.world).measure == "length"
    return graph.ONE if is_length else BUILT_IN_INPUTS["env_reward"].leaf(), "sum"


def _wishes(over: str, going_on: Array, ending: Array) -> Array:
    """From what a step scores in each state if the episode goes on, and if it ends."""
    best, worst = going_on.max(), going_on.min()
    if over == "sum" and worst > 0:
        return -1.0 * (ending <= best)
    if over == "sum" and best < 0:
        return 1.0 * (ending >= worst)
    is_better = ending > max(best, 0) if over == "sum" else ending > best
    is_worse = (ending < worst) & (over != "max") & (over != "sum" or best >= 0)
    # If some endings score, any other gives that chance up.
    return np.where(is_better, 1.0, -1.0 * (is_worse | (is_better.any() & (ending <= worst))))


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

    given = TERMINATED if terminated is graph.TRUE else graph.apply("not", TERMINATED)
    return subject.ranges.of(graph.rewrite([subject.unshaped], held), given)[0]


def _greatest(values: Mapping[str, Array]) -> str:
    """The term with the greatest value, if that is positive, and otherwise `WHOLE`."""
    positive = {path: float(value) for path, value in values.items() if path and value > 0}
    return max(positive, key=positive.__getitem__, default=WHOLE)


def _share(path: str, own: float, total: float) -> str:
    is_part = path != WHOLE and own > 0 and not np.isclose(own, total)
    return f", {figure(own)} of it from `{path}`" if is_part else ""

"""States that are held, what ending the episode there would pay, and whether that is wanted."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.evaluation import Evaluation, Evaluator
from rewardlang.analysis.lints.subject import (
    WHOLE,
    Subject,
    at_rest,
    repeats,
    sampler_for,
)
from rewardlang.analysis.sampling.cases import Moment, select, throughout
from rewardlang.analysis.sampling.sampler import Leaning
from rewardlang.ir import graph
from rewardlang.ir.assumptions import names_read
from rewardlang.ir.components import BUILT_IN_INPUTS, Model
from rewardlang.ir.formulas import TERMINATED
from rewardlang.ir.graph import Node
from rewardlang.loading.worlds import find_world
from rewardlang.runtime.batch import Array

_SETTLING_STEPS, _LATE_STEP = 4, 1_000.0
_SCORE, _END, _ENDS = "(score)", "(end)", graph.as_number(TERMINATED)
_TRUNCATED, _TIME_UP = BUILT_IN_INPUTS["truncated"].leaf(), graph.apply("not", TERMINATED)


class Stays(NamedTuple):
    """States that are held, and what the reward and each term pay there."""

    going_on: dict[str, Array]
    ending: dict[str, Array]
    # The reward, far into an episode.
    late: Array
    # Typical states, where the actions are at rest and no flag is raised.
    is_quiet: Array
    state: Moment
    # The step that ends the episode there, and whether the objective wants it: 1 or −1.
    # At 0 it has no view and the reward's own mark decides; at NaN there is no mark either.
    last: Moment
    wish: Array

    @property
    def bonus(self) -> dict[str, Array]:
        """What ending adds, where that is more than rounding."""
        both = ((path, pay, self.going_on[path]) for path, pay in self.ending.items())
        return {path: np.where(np.isclose(a, b, 1e-12, atol=0), 0.0, a - b) for path, a, b in both}


@lru_cache(maxsize=1)
def _evaluator(subject: Subject) -> Evaluator:
    """As the subject's own, and with what bears on an ending and on the objective."""
    judge = {_SCORE: found[0]} if (found := _objective(subject.model)) else {}
    return subject.computing({WHOLE: subject.unshaped, **subject.paid, **judge, _END: _ENDS})


@lru_cache(maxsize=1)
def stays_of(subject: Subject) -> Stays | None:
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
    stays = Stays(pay, last_pay, late[usable], is_quiet[usable], *both, wish)
    is_marked = "terminated" in read and _ending_matters(stays, model.discount or 0.0)
    if not (is_marked or wish.any()):
        return None
    # Without a mark in the reward, only the endings that the objective has a view of are judged.
    return stays if is_marked else stays._replace(wish=np.where(wish, wish, np.nan))


def _objective(model: Model) -> tuple[Node, str] | None:
    """What each step scores, higher being better, and how the steps are put together."""
    for name, rule in model.objectives[:1]:
        node = model.metrics[name]
        if rule.over == "last":
            # An episode that never terminates has its last step at the time limit.
            [node] = graph.rewrite([node], lambda n: _TIME_UP if n is _TRUNCATED else n)
        return node if rule.better == "higher" else graph.apply("neg", node), rule.over
    if model.world is None or model.world_is_gymnasium:
        return None
    is_length = find_world(model.world).measure == "length"
    return graph.ONE if is_length else BUILT_IN_INPUTS["env_reward"].leaf(), "sum"


def _wishes(over: str, going_on: Array, ending: Array) -> Array:
    """From what a step scores in each state if the episode goes on, and if it ends."""
    best, worst = going_on.max(), going_on.min()
    if over == "sum" and worst > 0:
        return np.where(ending <= best, -1.0, 0.0)
    if over == "sum" and best < 0:
        return np.where(ending >= worst, 1.0, 0.0)
    is_better = ending > max(best, 0) if over == "sum" else ending > best
    is_worse = (ending < worst) & (over != "max") & (over != "sum" or best >= 0)
    # If some endings score, any other gives that chance up.
    return np.where(is_better, 1.0, -1.0 * (is_worse | (is_better.any() & (ending <= worst))))


def _ending_matters(stays: Stays, discount: float) -> bool:
    """Shaping that is written out reads `terminated` too, but favours neither choice."""
    shaping = sum(
        stays.ending[path] - pay
        for path, pay in stays.going_on.items()
        if path != WHOLE and np.allclose(pay, (1 - discount) * stays.ending[path])
    )
    change = stays.ending[WHOLE] - stays.going_on[WHOLE]
    return not np.allclose(change, shaping, rtol=1e-9, atol=1e-12)


def without_rounding(subject: Subject, stays: Stays, rows: list[int]) -> list[Array]:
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

"""The EPIC distance (Gleave, Dennis, Legg, Russell and Leike, 2021).

Each reward is made canonical, C(s, a, s′) = R(s, a, s′) + E[γR(s′, A, S′) − R(s, A, S′)], which
removes any shaping up to a constant. The distance is √((1 − ρ) / 2) for their correlation ρ.
"""

from contextlib import suppress

import numpy as np

from rewardlang.analysis.evaluation import Evaluator
from rewardlang.analysis.sampling.cases import Moment
from rewardlang.analysis.sampling.sampler import Leaning, Sampler
from rewardlang.analysis.sampling.space import Space, TooWide
from rewardlang.ir.graph import Variable
from rewardlang.runtime.batch import Array

TRANSITIONS, _FEWEST_TRANSITIONS = 1024, 16
# Numbers in all the transitions together.
_ELEMENTS = 4_000_000
_NEXT_STATES = 64
_TABLE_ROWS = 4


class Undefined(Exception):
    """The distance does not exist for these rewards."""


def affordable_transitions(space: Space) -> int:
    if space.episodic:
        raise Undefined("a reward with memory or nested `prev` depends on more than one transition")
    if not space.needed:
        raise Undefined("a reward is constant")
    with suppress(TooWide):
        count = space.affordable(TRANSITIONS, space.rows(_TABLE_ROWS), _ELEMENTS)
        if count >= _FEWEST_TRANSITIONS:
            return count
    raise Undefined("one transition holds too many numbers to evaluate enough of them")


def sampled_transitions(space: Space, count: int) -> tuple[Moment, Moment]:
    sampler = Sampler(space, count, space.rows(_TABLE_ROWS), Leaning.THRESHOLDS)
    before, after = sampler.moment(space.needed), sampler.moment(space.needed)
    for name in (name for name, given in space.needed.items() if given.constant):
        # States of different transitions are paired up, so all must be of one setting.
        typical = np.sort(before[name], axis=0)[count * 2 // 3]
        before[name] = after[name] = np.broadcast_to(typical, before[name].shape)
    return before, after


def epic(evaluator: Evaluator, discount: float, before: Moment, after: Moment) -> float:
    """Between the two rewards that the evaluator computes."""
    space, size = evaluator.space, max(map(len, after.values()))
    # A transition keeps its own `constant` inputs, whichever states it is paired with.
    setting = {name: after[name] for name, given in space.needed.items() if given.constant}

    def paid(earlier: Moment, later: Moment) -> Array:
        moments = enumerate([later | setting, earlier | setting])
        read = {Variable(name, lag): a for lag, moment in moments for name, a in moment.items()}
        return np.array([*evaluator.step(read, space.rows_in(after)).values()])

    canonical = paid(before, after)
    scale = np.abs(np.nan_to_num(canonical, posinf=0, neginf=0)).max(axis=1)
    chosen = np.random.default_rng(0).permutation(size)[:_NEXT_STATES]
    with np.errstate(all="ignore"):
        goals = [{name: value[row : row + 1] for name, value in after.items()} for row in chosen]
        shifts = np.array([discount * paid(after, goal) - paid(before, goal) for goal in goals])
        if any((value != value[0]).any() for value in setting.values()):
            # The constant that is left, γE[R(S, A, S′)], differs from one setting to the next.
            shifts -= discount * np.array([*map(paid, goals[1:] + goals[:1], goals)])
        # A next state on which a reward is always undefined would spoil every transition.
        shifts = shifts[np.isfinite(shifts).all(axis=1).any(axis=1)]
        canonical += shifts.sum(axis=0) / len(shifts)
    canonical = canonical[:, np.isfinite(canonical).all(axis=0)]
    if canonical.shape[1] < min(size, 10):
        raise Undefined("a reward is not finite on most transitions")
    centred = canonical - canonical.mean(axis=1, keepdims=True)
    spreads = centred.std(axis=1)
    if (spreads <= 1e-10 * scale).any():
        raise Undefined("a reward is constant, up to shaping")
    # The same as √((1 − ρ) / 2), without the cancellation near ρ = 1.
    return float(np.std(centred[0] / spreads[0] - centred[1] / spreads[1]) / 2)

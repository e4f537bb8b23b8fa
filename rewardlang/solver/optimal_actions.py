"""Which actions a reward ranks first, and whether two rewards rank the same ones first."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.solver.iteration import Best, iterate, tolerance
from rewardlang.solver.processes import END, Process

# A gap within this many tolerances is borderline, and is a tie if the other reward has a tie.
_BORDERLINE = 100
# A tie is believed against the other reward's gap only if that is this many times its tolerance.
_CLEAR = 1e6


class Paid(NamedTuple):
    """What each outcome pays: in all, without its declared potentials, and term by term."""

    reward: Array
    unshaped: Array
    terms: dict[str, Array]


@dataclass(frozen=True, eq=False)
class Ranking:
    """`gap` is V − Q, known to within `tolerance`. `optimal` holds every truly optimal choice."""

    values: Array
    q: Array
    gap: Array
    tolerance: Array
    optimal: Array
    # The states from which some choice can still change what is earned.
    matters: Array


def rank(process: Process, paid: Paid, discount: float) -> Ranking:
    """A potential, or a flat cost of living, swamps the tiny values far from a goal.

    Neither changes a gap, so the problem is solved both as paid and without them, and each gap
    is taken from where it is known better.
    """
    bare = _without_flat_rate(process, paid.unshaped, discount)
    policy = process.quickest(np.ones((process.actions, process.states), np.bool_))
    best, gap, within = _gaps(process, bare, abs(bare), discount, policy)
    if not np.array_equal(bare, paid.reward):
        size = sum(map(abs, paid.terms.values()), abs(paid.reward))
        best, paid_gap, paid_within = _gaps(process, paid.reward, size, discount, best.policy)
        gap, within = np.where(paid_within < within, paid_gap, gap), np.minimum(paid_within, within)
    matters = np.isfinite(process.steps_to(process.expected(bare != 0) > 0))
    return Ranking(best.values, best.q, gap, within, gap <= within, matters)


def reconcile(first: Ranking, second: Ranking) -> Ranking:
    """`first`, with those of its borderline gaps closed that `second` has closed."""
    is_tied = second.optimal & (first.gap <= _BORDERLINE * first.tolerance)
    return replace(first, optimal=first.optimal | is_tied)


def compare(process: Process, first: Ranking, second: Ranking) -> tuple[Array, Array]:
    """The states where the optimal actions differ, and those where rounding hides the answer."""
    differing = ~np.asarray((first.optimal & second.optimal).any(axis=0))
    for tied, other in ((first, second), (second, first)):
        is_clear = other.gap > _CLEAR * tied.tolerance
        differing |= (tied.optimal & ~other.optimal & is_clear).any(axis=0)
    # A random value for each state tells whether the actions lead to different places.
    leads = process.ahead(1 + np.random.default_rng(0).random(process.states))
    has_choice = (first.matters | second.matters) & (np.ptp(leads, axis=0) > 1e-12)
    is_blind = (first.optimal & second.optimal).all(axis=0) & has_choice
    return differing, ~differing & (is_blind | (first.optimal != second.optimal).any(axis=0))


def regret(
    process: Process, baseline: Ranking, allowed: Array, discount: float, is_worst: bool
) -> tuple[float, Array]:
    """What the worst, or the best, policy of `allowed` choices loses from the start; and it.

    The loss is the discounted sum of the baseline's gaps, which involves no cancellation.
    """
    loss, policy = np.where(baseline.optimal, 0.0, baseline.gap), process.quickest(allowed)
    reward = np.where(allowed, loss if is_worst else -loss, -np.inf)
    best = iterate(process, reward, loss, discount, policy)
    return abs(float(process.start @ best.values)), best.policy


def _gaps(
    process: Process, reward: Array, size: Array, discount: float, policy: Array
) -> tuple[Best, Array, Array]:
    best = iterate(process, process.expected(reward), process.expected(size), discount, policy)
    return best, np.maximum(best.values - best.q, 0), tolerance(process, best, discount)


def _without_flat_rate(process: Process, reward: Array, discount: float) -> Array:
    """If most steps pay the same c, the reward shaped by the constant potential c / (1 − γ)."""
    is_going = process.target != END
    if discount == 1 or not is_going.any():
        return reward
    rate = np.median(reward[is_going])
    if np.mean(reward[is_going] == rate) <= 0.5:
        return reward
    return np.asarray(reward - np.where(is_going, rate, rate / (1 - discount)))

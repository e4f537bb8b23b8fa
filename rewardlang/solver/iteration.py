"""Optimal values, with a bound on the rounding error of each.

Sweeps of value iteration propose a policy, and a sparse solve gives its values outright, so
there is no stopping threshold. The bounds are local: far from a goal, where values are tiny, so
are they.
"""

from typing import NamedTuple

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.solver.processes import Process, chosen, factorised

# Allowed to one backup, the reward's own rounding included, as a share of the sizes summed.
_ROUNDING = 16 * np.finfo(np.float64).eps
_UNDERFLOW = 1e-300
_FIRST_SWEEPS, _MOST_SWEEPS = 4, 256


class EndlessError(ArithmeticError):
    """With no discount, going on for ever is no worse than ending, so values do not rank."""


class Best(NamedTuple):
    policy: Array
    values: Array
    q: Array
    # The rounding error of each backup.
    rounding: Array


def iterate(
    process: Process,
    reward: Array,
    size: Array,
    discount: float,
    policy: Array,
    slack: Array | float = 0.0,
) -> Best:
    """Improve `policy` until no choice is better by more than rounding and `slack`.

    `size` is how large the numbers were that made each reward. A reward of −inf bars a choice.
    """
    sweeps, seen = _FIRST_SWEEPS, set[int]()
    while True:
        if (
            discount == 1
            and np.isinf(process.steps_to(process.can_end, process.taking(policy))).any()
        ):
            raise EndlessError
        solve = factorised(process.under(policy), discount).solve
        values = solve(chosen(reward, policy))
        q = reward + discount * process.ahead(values)
        rounding = _ROUNDING * (size + process.ahead(abs(values)) + abs(values)) + _UNDERFLOW
        error = solve(chosen(rounding, policy) + abs(chosen(q, policy) - values))
        doubt = rounding + discount * process.ahead(error) + error + slack
        is_better = q - values > doubt
        if not is_better.any():
            return Best(policy, values, q, rounding)
        seen.add(hash(policy.tobytes()))
        # News travels one state a sweep, and a sweep is far cheaper than a solve.
        later = q
        for _ in range(sweeps):
            later = reward + discount * process.ahead(later.max(axis=0))
        own = chosen(later, policy)
        proposed = _switched(policy, later, later - own > doubt + _ROUNDING * abs(own))
        is_new = hash(proposed.tobytes()) not in seen
        policy = proposed if is_new else _switched(policy, q, is_better)
        sweeps = min(2 * sweeps, _MOST_SWEEPS)


def tolerance(process: Process, best: Best, discount: float) -> Array:
    """For each choice, how far rounding can have moved V − Q from its true value.

    If e ≥ Q − V + rounding + γPe for every choice, then the true values lie within e of V. Such
    an e is the value of another decision problem, in which rounding is the reward.
    """
    advantage = best.q - best.values
    gain = np.where(process.taking(best.policy), abs(advantage), advantage) + 2 * best.rounding
    error = iterate(process, gain, best.rounding, discount, best.policy, best.rounding).values
    error = abs(error)
    return np.asarray(best.rounding + discount * process.ahead(error) + error)


def _switched(policy: Array, q: Array, is_better: Array) -> Array:
    return np.where(is_better.any(axis=0), np.where(is_better, q, -np.inf).argmax(axis=0), policy)

"""Where a policy leads: to which endings, and into which loops."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, depth_first_order

from rewardlang.runtime.batch import Array
from rewardlang.solver.processes import END, Process, chosen, factorised, hops

_MOST_LOOPS = 10
# Keeps the solve regular where only a long run of slips leads out of a loop.
_SURVIVAL = 1 - 1e-14
_DIGITS = 9


@dataclass(frozen=True)
class Loop:
    """States that the policy never leaves once it is there; one alone is a resting place.

    `chance` is that of getting there, and `terms` are what each term then pays a step.
    """

    states: tuple[int, ...]
    chance: float
    terms: Mapping[str, float]


@dataclass(frozen=True)
class Fate:
    """`endings` has the chance of finishing in each of the world's states, likeliest first.

    `steps` is the mean length of an episode, or None if it may never end. `loops` are the ten
    likeliest.
    """

    finishes: float
    steps: float | None
    endings: Mapping[int, float]
    loops: tuple[Loop, ...]


def fate(process: Process, policy: Array, arrival: Array, terms: Mapping[str, Array]) -> Fate:
    """`arrival` is the world's state after each outcome, and `terms` are what each pays."""
    going = process.under(policy)
    source, target = going.nonzero()
    count, group = connected_components(going, connection="strong")
    is_open = np.zeros(count, np.bool_)
    is_open[group[source[group[source] != group[target]]]] = True
    is_open[group[chosen(process.can_end, policy)]] = True
    is_caught = ~is_open[group]
    passing = sparse.diags(1.0 * ~is_caught) @ going
    visits = factorised(passing, _SURVIVAL).solve(process.start, "T")

    is_reached = np.isfinite(hops(source, target, process.start > 0))
    last = (process.target == END) & (process.action == policy[process.source])
    last &= is_reached[process.source]
    ends = np.bincount(arrival[last], (visits[process.source] * process.chance)[last])
    endings = {int(place): _tidy(ends[place]) for place in _likeliest(ends, arrival[last])}
    chances = np.bincount(group, visits * is_caught)
    loops = []
    for label in _likeliest(chances, group[is_caught & is_reached])[:_MOST_LOOPS]:
        entry = np.where(group == label, visits, -1).argmax()
        states = depth_first_order(going, entry, return_predecessors=False)
        # Nearly undiscounted visits, scaled to sum to 1, are the long-run shares of the time.
        stays = factorised(going[states][:, states], 1 - 1e-12).solve(np.ones(len(states)), "T")
        rates = {
            path: _tidy(np.average(chosen(process.expected(paid), policy)[states], weights=stays))
            for path, paid in terms.items()
        }
        loops.append(Loop(tuple(states.tolist()), _tidy(chances[label]), rates))
    if loops:
        return Fate(_tidy(ends.sum()), None, endings, tuple(loops))
    return Fate(1.0, _tidy(visits.sum()), endings, ())


def _likeliest(chances: Array, among: Array) -> Array:
    distinct = np.unique(among)
    return np.asarray(distinct[np.argsort(-chances[distinct], kind="stable")])


def _tidy(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")

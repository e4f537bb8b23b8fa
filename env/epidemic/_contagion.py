"""Kernels that change who is infected.

In the model each human in turn moves and then changes state, seeing the earlier ones' changes.
Only catching the infection depends on the others, so moves and recoveries are settled for everyone
first, and a human then meets those with a lower index as they are `after` the step and those with a
higher one as they were `before` it. The agent comes first of all.
"""

from math import expm1

import numpy as np
from numpy.typing import NDArray

from .._kernels import inlined, kernel, uniform
from ._exposure import Point, Targets, arrange, expose, to_point
from ._state import DEAD, INFECTED, RECOVERED, SUSCEPTIBLE, Agents, Humans, Rules
from ._torus import squared_distance

_AGENT = -1


@inlined
def _luck(bits: np.uint64) -> float:
    """A number in [0, 1) from the 40 bits that movement leaves."""
    return float(np.int64(bits >> np.uint64(24))) * 2.0**-40


@kernel
def change_states(
    rules: Rules,
    streams: NDArray[np.uint64],
    bits: NDArray[np.uint64],
    agents: Agents,
    before: Humans,
    after: Humans,
    targets: Targets,
    sources: NDArray[np.uint32],
    counts: NDArray[np.int64],
) -> None:
    """Fill in the states of `after`, whose positions are settled, and count them."""
    _run_course(rules, bits, before, after)
    _transmit(rules, streams, bits, agents, before, after, targets, sources)
    _count_and_reinfect(rules, streams, agents, after, counts)


@inlined
def _run_course(rules: Rules, bits: NDArray[np.uint64], before: Humans, after: Humans) -> None:
    """The infected die or recover, and the recovered lose their immunity."""
    draws, old, new = bits.reshape(-1), before.state.reshape(-1), after.state.reshape(-1)
    dies_or_recovers = rules.lethality + (1 - rules.lethality) * rules.recovery_rate
    for human in range(len(old)):
        luck, state = _luck(draws[human]), old[human]
        if_infected = RECOVERED if luck < dies_or_recovers else INFECTED
        if_infected = DEAD if luck < rules.lethality else if_infected
        if_recovered = SUSCEPTIBLE if luck < rules.immunity_loss else RECOVERED
        outcome = if_infected if state == INFECTED else state
        new[human] = if_recovered if state == RECOVERED else outcome


@inlined
def _transmit(
    rules: Rules,
    streams: NDArray[np.uint64],
    bits: NDArray[np.uint64],
    agents: Agents,
    before: Humans,
    after: Humans,
    targets: Targets,
    sources: NDArray[np.uint32],
) -> None:
    """Infect the agent and the susceptible humans, according to their exposure."""
    for row in range(len(streams)):
        n_targets, n_sources = _list_people(row, rules, agents, before, after, targets, sources)
        arrange(targets, n_targets)
        for listed in range(n_sources):
            human = sources[listed]
            old, new = _point(before, row, human, rules), _point(after, row, human, rules)
            still = after.state[row, human] == INFECTED
            expose(targets, rules, human, old, new, True, still)

        floor = rules.adherence_effectiveness
        agent_beta = rules.beta * (floor + (1 - floor) * (1 - agents.adherence[row]))
        if _catches(uniform(streams, row), agent_beta * targets.exposure[targets.slot[0]]):
            agents.state[row] = INFECTED

        for target in range(1, n_targets):
            human = np.uint32(targets.human[target])
            hazard = rules.beta * targets.exposure[targets.slot[target]]
            if _catches(_luck(bits[row, human]), hazard):
                after.state[row, human] = INFECTED
                new = _point(after, row, human, rules)
                expose(targets, rules, human, new, new, False, True)


@inlined
def _list_people(
    row: int,
    rules: Rules,
    agents: Agents,
    before: Humans,
    after: Humans,
    targets: Targets,
    sources: NDArray[np.uint32],
) -> tuple[int, int]:
    """List the agent and the susceptible in `targets` and the infected in `sources`."""
    n_targets, n_sources = np.uint64(1), np.uint64(0)
    for human in range(before.state.shape[1]):
        # Always writing and sometimes advancing spares a branch that cannot be predicted.
        state = before.state[row, human]
        targets.human[n_targets] = sources[n_sources] = human
        n_targets += np.uint64(state == SUSCEPTIBLE)
        n_sources += np.uint64(state == INFECTED)
    targets.human[0] = _AGENT
    agent = to_point(agents.position[row, 0], agents.position[row, 1], rules.grid)
    targets.x[0], targets.y[0] = agent
    for target in range(1, np.int64(n_targets)):
        point = _point(after, row, np.uint32(targets.human[target]), rules)
        targets.x[target], targets.y[target] = point
    return int(np.int64(n_targets)), int(np.int64(n_sources))


@inlined
def _point(humans: Humans, row: int, human: np.uint32, rules: Rules) -> Point:
    return to_point(humans.position[0, row, human], humans.position[1, row, human], rules.grid)


@inlined
def _catches(luck: float, hazard: float) -> bool:
    """luck < 1 − exp(−hazard). The bounds h − h²/2 and h nearly always decide it."""
    return luck < hazard and (luck < hazard * (1 - hazard / 2) or luck < -expm1(-hazard))


@inlined
def _count_and_reinfect(
    rules: Rules,
    streams: NDArray[np.uint64],
    agents: Agents,
    humans: Humans,
    counts: NDArray[np.int64],
) -> None:
    """Count the humans in each state, and bring the infection back where it has died out."""
    n_humans = humans.state.shape[1]
    for row in range(len(streams)):
        infected = recovered = dead = 0
        for human in range(n_humans):
            state = humans.state[row, human]
            infected += state == INFECTED
            recovered += state == RECOVERED
            dead += state == DEAD
        if infected == 0 and agents.state[row] != INFECTED:
            infected = _reinfect(row, rules, streams, agents, humans)
        counts[SUSCEPTIBLE, row] = n_humans - infected - recovered - dead
        counts[INFECTED, row], counts[RECOVERED, row], counts[DEAD, row] = infected, recovered, dead


@inlined
def _reinfect(
    row: int, rules: Rules, streams: NDArray[np.uint64], agents: Agents, humans: Humans
) -> int:
    candidates = 0
    for human in range(humans.state.shape[1]):
        candidates += _can_be_reinfected(row, human, rules, agents, humans)
    chosen = vacancies = min(rules.reinfection_count, candidates)
    for human in range(humans.state.shape[1]):
        if _can_be_reinfected(row, human, rules, agents, humans):
            if uniform(streams, row) * candidates < vacancies:
                humans.state[row, human] = INFECTED
                vacancies -= 1
            candidates -= 1
    return chosen


@inlined
def _can_be_reinfected(row: int, human: int, rules: Rules, agents: Agents, humans: Humans) -> bool:
    x, y = humans.position[0, row, human], humans.position[1, row, human]
    squared = squared_distance(agents.position[row, 0], agents.position[row, 1], x, y, rules.grid)
    return bool(humans.state[row, human] == SUSCEPTIBLE and squared >= rules.safe_distance**2)

"""Kernels that begin episodes."""

from math import cos, pi, sin, sqrt

import numpy as np
from numpy.typing import NDArray

from .._kernels import inlined, integer, kernel, uniform
from ._state import INFECTED, SUSCEPTIBLE, Agents, Commutes, Humans, Rules
from ._torus import settle, squared_distance

_CIRCLE_RADIUS = 20.0
_COMMUTER_SHARE = 0.8
_DISTRICT_RADIUS = 15.0
_SHORTEST_FIRST_STAY, _LONGEST_FIRST_STAY = 15, 25

Counts = NDArray[np.int64]
Rows = NDArray[np.intp]
Streams = NDArray[np.uint64]


@inlined
def _begin(rows: Rows, rules: Rules, agents: Agents, humans: Humans, counts: Counts) -> None:
    """Put the agent in the middle, and infect the humans with the first indices."""
    n_humans = humans.state.shape[1]
    for row in rows:
        agents.position[row, 0] = agents.position[row, 1] = rules.grid // 2
        agents.state[row] = SUSCEPTIBLE
        agents.adherence[row] = rules.initial_adherence
        for component in range(3):
            agents.action[row, component] = 0.0
        for human in range(n_humans):
            humans.state[row, human] = INFECTED if human < rules.n_infected else SUSCEPTIBLE
        for state in range(4):
            counts[state, row] = 0
        counts[SUSCEPTIBLE, row] = n_humans - rules.n_infected
        counts[INFECTED, row] = rules.n_infected


@kernel
def scatter(
    rows: Rows,
    rules: Rules,
    streams: Streams,
    agents: Agents,
    humans: Humans,
    counts: Counts,
    velocity: NDArray[np.float64],
) -> None:
    """Begin with everyone placed uniformly, each with a random velocity."""
    _begin(rows, rules, agents, humans, counts)
    for row in rows:
        while not _try_to_scatter(row, rules, streams, humans):
            pass
        for human in range(humans.state.shape[1]):
            vx, vy = 2 * uniform(streams, row) - 1, 2 * uniform(streams, row) - 1
            length = max(1.0, sqrt(vx * vx + vy * vy))
            velocity[0, row, human], velocity[1, row, human] = vx / length, vy / length


@inlined
def _try_to_scatter(row: int, rules: Rules, streams: Streams, humans: Humans) -> bool:
    """Draw one crowd, giving the first distant humans the indices of the infected."""
    centre = rules.grid // 2
    infected, healthy = 0, rules.n_infected
    while infected < rules.n_infected or healthy < humans.state.shape[1]:
        x = settle(uniform(streams, row) * rules.grid, rules)
        y = settle(uniform(streams, row) * rules.grid, rules)
        squared = squared_distance(centre, centre, x, y, rules.grid)
        if squared < rules.clearance**2:
            continue
        if infected < rules.n_infected and squared >= rules.safe_distance**2:
            human, infected = infected, infected + 1
        elif healthy < humans.state.shape[1]:
            human, healthy = healthy, healthy + 1
        else:
            return False
        humans.position[0, row, human], humans.position[1, row, human] = x, y
    return True


@kernel
def form_circle(
    rows: Rows, rules: Rules, streams: Streams, agents: Agents, humans: Humans, counts: Counts
) -> None:
    _begin(rows, rules, agents, humans, counts)
    n_humans = humans.state.shape[1]
    for row in rows:
        rotation = uniform(streams, row)
        for human in range(n_humans):
            angle = 2 * pi * (rotation + human / n_humans)
            x = (rules.grid / 2 + _CIRCLE_RADIUS * cos(angle)) % rules.grid
            y = (rules.grid / 2 + _CIRCLE_RADIUS * sin(angle)) % rules.grid
            humans.position[0, row, human] = settle(x, rules)
            humans.position[1, row, human] = settle(y, rules)


@kernel
def assign_commutes(
    rows: Rows, rules: Rules, streams: Streams, humans: Humans, commutes: Commutes
) -> None:
    """Choose the commuters of a scattered crowd and send them home."""
    n_humans = humans.state.shape[1]
    for row in rows:
        vacancies = int(_COMMUTER_SHARE * n_humans)
        for human in range(n_humans):
            chosen = uniform(streams, row) * (n_humans - human) < vacancies
            commutes.commuter[row, human] = chosen
            if not chosen:
                continue
            vacancies -= 1
            home = _address(rules.grid / 4, rules.grid / 4, row, rules, streams)
            work = _address(rules.grid / 4, 3 * rules.grid / 4, row, rules, streams)
            for axis in range(2):
                humans.position[axis, row, human] = commutes.origin[axis, row, human] = home[axis]
                commutes.destination[axis, row, human] = work[axis]
            stay = integer(streams, row, _SHORTEST_FIRST_STAY, _LONGEST_FIRST_STAY)
            commutes.wait[row, human] = stay


@inlined
def _address(x: float, y: float, row: int, rules: Rules, streams: Streams) -> tuple[float, float]:
    angle = 2 * pi * uniform(streams, row)
    radius = _DISTRICT_RADIUS * uniform(streams, row)
    x = min(max(x + radius * cos(angle), 0.0), rules.grid - 1)
    y = min(max(y + radius * sin(angle), 0.0), rules.grid - 1)
    return settle(x, rules), settle(y, rules)

"""Kernels that move the agent and the humans.

Where a human goes depends on nobody else, so all move at once, ahead of any change of state.
Each human has 64 random bits a step: the low 24 are spent here and the rest on its health.
"""

from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from .._kernels import integer, kernel, uniform
from ._state import DEAD, Commutes, Humans, Rules
from ._torus import offset, settle, wrap

Numbers = NDArray[np.float64]

_BITS_PER_AXIS = 12
_LEVELS = 2**_BITS_PER_AXIS
_MOMENTUM = 0.8
_SHORTEST_STAY, _LONGEST_STAY = 18, 22

# 0.04·clip(N(0, 1/3), ±1) at equally likely quantiles: one look-up in place of a normal draw.
_QUANTILES = [NormalDist(0, 1 / 3).inv_cdf((level + 0.5) / _LEVELS) for level in range(_LEVELS)]
_NUDGES = 0.04 * np.clip(_QUANTILES, -1, 1)


@kernel
def move_agents(
    actions: Numbers, grid: float, taken: Numbers, position: Numbers, adherence: Numbers
) -> None:
    """numba takes longer to recognise a named tuple than this takes to run, so it is given none."""
    for row in range(len(actions)):
        for axis in range(2):
            move = min(max(actions[row, axis], -1.0), 1.0)
            taken[row, axis] = move
            position[row, axis] = wrap(position[row, axis] + move, grid)
        taken[row, 2] = adherence[row] = min(max(actions[row, 2], 0.0), 1.0)


@kernel
def drift(
    rules: Rules,
    bits: NDArray[np.uint64],
    before: Humans,
    after: Humans,
    velocity: NDArray[np.float64],
) -> None:
    """A random walk with momentum.

    The model cuts a velocity to length 1, but only the first can be longer: 0.8 + 0.04·√2 < 1.
    """
    # One long loop over the whole batch vectorises better than a short one for each row.
    draws, state = bits.reshape(-1), before.state.reshape(-1)
    for axis in range(2):
        old, new = before.position[axis].reshape(-1), after.position[axis].reshape(-1)
        speed = velocity[axis].reshape(-1)
        shift = np.uint64(axis * _BITS_PER_AXIS)
        for human in range(len(state)):
            nudge = _NUDGES[(draws[human] >> shift) & np.uint64(_LEVELS - 1)]
            speed[human] = _MOMENTUM * speed[human] + nudge
        for human in range(len(state)):
            pace = 0.0 if state[human] == DEAD else rules.movement_scale
            new[human] = settle(old[human] + pace * speed[human], rules)


@kernel
def hop(rules: Rules, streams: NDArray[np.uint64], before: Humans, after: Humans) -> None:
    """A step of -1, 0 or 1 on each axis."""
    for row in range(before.state.shape[0]):
        for human in range(before.state.shape[1]):
            for axis in range(2):
                old = before.position[axis, row, human]
                moved = settle(old + int(3 * uniform(streams, row)) - 1, rules)
                after.position[axis, row, human] = (
                    old if before.state[row, human] == DEAD else moved
                )


@kernel
def commute(
    rules: Rules, streams: NDArray[np.uint64], before: Humans, after: Humans, commutes: Commutes
) -> None:
    """Overwrite the commuters' moves: they wait, or head for the other end of their journey."""
    origin, destination = commutes.origin, commutes.destination
    for row in range(before.state.shape[0]):
        for human in range(before.state.shape[1]):
            if not commutes.commuter[row, human] or before.state[row, human] == DEAD:
                continue
            x, y = before.position[0, row, human], before.position[1, row, human]
            if commutes.wait[row, human] > 0:
                commutes.wait[row, human] -= 1
            else:
                goal = destination[0, row, human], destination[1, row, human]
                dx, dy = offset(x, goal[0], rules.grid), offset(y, goal[1], rules.grid)
                distance = sqrt(dx * dx + dy * dy)
                if distance > 1:
                    x, y = settle(x + dx / distance, rules), settle(y + dy / distance, rules)
                else:
                    x, y = goal
                    commutes.wait[row, human] = integer(streams, row, _SHORTEST_STAY, _LONGEST_STAY)
                    for axis in range(2):
                        destination[axis, row, human] = origin[axis, row, human]
                        origin[axis, row, human] = goal[axis]
            after.position[0, row, human], after.position[1, row, human] = x, y

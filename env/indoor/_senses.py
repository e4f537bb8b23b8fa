"""What each learner knows of its home: the rooms for a spec, and the observation for a policy."""

import numpy as np
from numpy.typing import NDArray

from .._kernels import kernel
from ._needs import NO_NEED
from ._plan import BEDROOM, FloorPlan
from ._residents import is_closed
from ._settings import Settings
from ._state import SUSCEPTIBLE, Floor, Homes, Records, Rules

_NEEDS = NO_NEED + 1


def observation_size(settings: Settings, plan: FloorPlan) -> int:
    rooms, bedrooms = len(plan.kinds), int(np.count_nonzero(plan.kinds == BEDROOM))
    awareness = (4 * rooms + 2) * (settings.observation == "aware")
    return _NEEDS + rooms + awareness + bedrooms * (settings.learners == "all")


@kernel
def survey(rules: Rules, floor: Floor, homes: Homes, rooms: Records) -> None:
    """Fill in `rooms`, which is (learners, H, rooms)."""
    for home in range(len(homes.steps)):
        for room in range(len(floor.kinds)):
            first, end, particles = floor.first_cells[room], floor.first_cells[room + 1], 0.0
            for cell in range(first, end):
                particles += homes.particles[home, cell]
            for learner in range(len(rooms)):
                me, seen = homes.people[learner, home], rooms[learner, home, room]
                seen.kind = floor.kinds[room]
                seen.moves, seen.via = floor.moves[me.room, room], floor.via[me.room, room]
                seen.closed = is_closed(room, me, floor)
                seen.concentration = particles / (rules.cell_volume * (end - first))
                seen.recent_use = 0.0
                for other in range(len(homes.people)):
                    if other != learner:
                        seen.recent_use = max(seen.recent_use, homes.traces[other, home, room])


@kernel
def observe(
    people: Records, rooms: Records, is_aware: bool, observations: NDArray[np.float32]
) -> None:
    """`observations` is (learners, H, size), and all zeros."""
    count = rooms.shape[2]
    for learner in range(rooms.shape[0]):
        for home in range(rooms.shape[1]):
            me, seen, at = people[learner, home], observations[learner, home], _NEEDS + count
            seen[me.need] = seen[_NEEDS + me.room] = 1
            if is_aware:
                for other in range(len(people)):
                    if other != learner:
                        mate = people[other, home]
                        seen[at + mate.known * count + mate.room] += 1
                for room in range(count):
                    seen[at + 2 * count + room] = rooms[learner, home, room].recent_use
                    seen[at + 3 * count + room] = rooms[learner, home, room].closed
                at += 4 * count + 2
                seen[at - 2], seen[at - 1] = me.state == SUSCEPTIBLE, me.known
            # One policy for all can find a resident's bed only if it is told which that is.
            if at < len(seen):
                seen[at + me.bedroom - people[0, home].bedroom] = 1

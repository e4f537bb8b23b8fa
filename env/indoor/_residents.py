"""What residents do: where they may be, where they go, and what becomes of their needs.

Each takes the same number of draws whatever happens, so that under one seed an intervention
changes only what it acts on.
"""

from math import log1p

import numpy as np
from numpy.typing import NDArray

from .._kernels import inlined, integer, kernel, uniform
from ._needs import FOOD, NO_NEED, ROOM_KINDS, SLEEP, Chances
from ._plan import BATHROOM, KITCHEN, LIVING
from ._state import (
    EVERYONE_MASKED,
    INFECTED,
    INFECTED_MASKED,
    SUSCEPTIBLE,
    Floor,
    Homes,
    Person,
    Rules,
)


@kernel
def move_in(rows: NDArray[np.intp], rules: Rules, floor: Floor, homes: Homes) -> None:
    """It is midnight, and everyone is in their bedroom."""
    for home in rows:
        index_case = integer(homes.streams, home, rules.index_from, rules.index_to)
        for resident in range(len(homes.people)):
            person = homes.people[resident, home]
            person.room = person.bedroom
            _place(person, uniform(homes.streams, home), rules, floor)
            person.tolerance = -rules.infectious_dose * log1p(-uniform(homes.streams, home))
            is_index_case = resident == index_case and index_case <= rules.index_to
            person.state = INFECTED if is_index_case else SUSCEPTIBLE
            person.days_infected = rules.index_days if is_index_case else 0.0
            person.dose = person.risk = 0.0
            person.met = person.caught = person.masked = False
            person.missed, person.need = 0, NO_NEED
            for need in range(NO_NEED):
                person.pending[need] = 0


@kernel
def live(
    actions: NDArray[np.int64], rules: Rules, floor: Floor, chances: Chances, homes: Homes
) -> None:
    """`actions` has a row for each of the first residents, and the others follow the routine."""
    for home in range(len(homes.steps)):
        time = homes.steps[home] % len(chances.arising)
        for resident in range(len(homes.people)):
            person = homes.people[resident, home]
            is_learner = resident < len(actions)
            room = actions[resident, home] if is_learner else floor.via[person.room, person.goal]
            if floor.moves[person.room, room] > 1:
                room = person.room
            if room == person.room and is_closed(room, person, floor):
                room = floor.via[room, person.bedroom]
            wanders = uniform(homes.streams, home) < rules.wandering
            spot = uniform(homes.streams, home)
            if wanders or room != person.room:
                person.room = room
                _place(person, spot, rules, floor)

            served = person.need if _meets_need(room, person, floor) else NO_NEED
            wears = rules.masks == EVERYONE_MASKED or (
                rules.masks == INFECTED_MASKED and person.known
            )
            person.masked = wears and room != person.bedroom and served != FOOD
            person.met, person.missed, person.need = False, 0, NO_NEED
            for need in range(NO_NEED):
                draw = uniform(homes.streams, home)
                if not person.pending[need]:
                    person.pending[need] = draw < chances.arising[time, need]
                elif need == served:
                    person.met = draw < chances.meeting[need]
                    person.pending[need] = not person.met
                elif draw < chances.lapsing[need]:
                    person.pending[need] = 0
                    person.missed += 1
                if person.pending[need] and person.need == NO_NEED:
                    person.need = need


@kernel
def look_ahead(rules: Rules, floor: Floor, chances: Chances, homes: Homes) -> None:
    """Whose shift the coming step is, and where the routine would take each resident."""
    for home in range(len(homes.steps)):
        shift = homes.steps[home] // rules.shift_steps % rules.shifts
        is_night = chances.is_night[homes.steps[home] % len(chances.is_night)]
        for resident in range(len(homes.people)):
            person = homes.people[resident, home]
            person.off_shift = resident % rules.shifts != shift
            goal, least = person.bedroom, len(floor.kinds)
            for room in range(len(floor.kinds)):
                if person.need != NO_NEED:
                    suits = _meets_need(room, person, floor)
                else:
                    is_living = floor.kinds[room] == LIVING
                    suits = is_living and not is_night and not is_closed(room, person, floor)
                if suits and floor.moves[person.room, room] < least:
                    goal, least = room, floor.moves[person.room, room]
            person.goal = goal


@inlined
def is_closed(room: int, person: Person, floor: Floor) -> bool:
    """A closed room can be walked through, but not used or stayed in."""
    kind = floor.kinds[room]
    if person.isolated:
        return bool(room != person.bedroom and kind != BATHROOM)
    return bool(person.off_shift and (kind == KITCHEN or kind == LIVING))  # noqa: SIM109


@inlined
def _meets_need(room: int, person: Person, floor: Floor) -> bool:
    if person.need == NO_NEED:
        return False
    if person.need == SLEEP or (person.need == FOOD and person.isolated):
        return bool(room == person.bedroom)
    return floor.kinds[room] == ROOM_KINDS[person.need] and not is_closed(room, person, floor)


@inlined
def _place(person: Person, draw: float, rules: Rules, floor: Floor) -> None:
    first = floor.first_cells[person.room]
    person.cell = first + int(draw * (floor.first_cells[person.room + 1] - first))
    for axis in range(2):
        person.position[axis] = (floor.cells[person.cell, axis] + 0.5) * rules.cell_size

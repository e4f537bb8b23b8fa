"""The household as one would first write it: a Python loop over residents and cells.

It has the default settings, the basic observation and the sparse reward, for any plan whose rooms
are rectangles that meet only at doors. As in the kernels, the air's step is a set of matrices that
are worked out once, and clean air costs nothing.
"""

import math
import random
from dataclasses import dataclass, field
from operator import mul

import numpy as np
from scipy.linalg import expm

HOURS, STEPS_A_DAY = 1 / 6, 144
SUSCEPTIBLE, INFECTED, RECOVERED = range(3)
SLEEP, NO_NEED = 2, 4
# The room's letter, the rate, the routine, and the mean minutes to be met and to be given up.
NEEDS = [
    ("T", 0.05, [(7, 23, 0.3)], 5, 60),
    ("K", 0.02, [(7, 8, 2), (12, 13, 2), (18, 19, 2)], 20, 90),
    ("B", 0.01, [(0, 6, 6), (23, 24, 6)], 90, 60),
    ("L", 0.02, [(9, 18, 0.3), (19, 23, 1)], 45, 60),
]


@dataclass
class Person:
    bedroom: int
    room: int
    cell: int
    tolerance: float
    state: int
    days: float = 0.0
    dose: float = 0.0
    pending: list[bool] = field(default_factory=lambda: [False] * NO_NEED)

    @property
    def need(self) -> int:
        return self.pending.index(True) if any(self.pending) else NO_NEED


def beside(cell: tuple[int, int]) -> list[tuple[int, int]]:
    row, column = cell
    return [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]


class PlainHousehold:
    def __init__(self, plan: str, rng: random.Random, numpy_air: bool = False) -> None:
        self.rng, self.numpy_air = rng, numpy_air
        rows = enumerate(plan.split())
        marks = {(i, j): mark for i, row in rows for j, mark in enumerate(row) if mark != "#"}
        self.cells, self.rooms, self.letters = [], [], []
        for first in sorted(marks, key=lambda cell: "KTLB.D".index(marks[cell])):
            if first not in self.cells:
                patch = [first]
                for cell in patch:
                    alike = [near for near in beside(cell) if marks.get(near) == marks[first]]
                    patch += [near for near in alike if near not in patch]
                if marks[first] != "D":
                    self.rooms.append(range(len(self.cells), len(self.cells) + len(patch)))
                    self.letters.append(marks[first])
                self.cells += sorted(patch)
        self.find_ways([cell for cell in marks if marks[cell] == "D"])
        self.prepare_air(marks)

    def find_ways(self, doors: list[tuple[int, int]]) -> None:
        room_of = {self.cells[cell]: n for n, room in enumerate(self.rooms) for cell in room}
        joined = np.eye(len(self.rooms))
        for door in doors:
            sides = [room_of[cell] for cell in beside(door) if cell in room_of]
            joined[np.ix_(sides, sides)] = 1
        powers = (np.linalg.matrix_power(joined, n) for n in range(len(joined)))
        self.moves = sum(power == 0 for power in powers).tolist()

    def prepare_air(self, marks: dict[tuple[int, int], str]) -> None:
        """The particles, their integral over the step and the emission, as one linear system."""
        size = len(self.cells)
        change = -(0.6 + 0.5) * np.eye(size)
        for index, cell in enumerate(self.cells):
            for near in filter(marks.__contains__, beside(cell)):
                flow = 10 if "D" in (marks[cell], marks[near]) else 20
                change[index, self.cells.index(near)] += flow
                change[index, index] -= flow
        one, none = np.eye(size), np.zeros((size, size))
        whole = expm(np.block([[change * HOURS, one, none], [none] * 3, [one, none, none]]))
        after, mean = whole[:size], whole[2 * size :]
        parts = [rows[:, at : at + size].copy() for rows in (after, mean) for at in (0, size)]
        self.air = parts if self.numpy_air else [part.tolist() for part in parts]

    def reset(self) -> None:
        self.steps, self.people, self.particles = 0, [], [0.0] * len(self.cells)
        index_case = 1 + int(2 * self.rng.random())
        for resident in range(3):
            room = self.letters.index("B") + resident % self.letters.count("B")
            cell = self.rooms[room][int(self.rng.random() * len(self.rooms[room]))]
            tolerance = -250 * math.log(1 - self.rng.random())
            state = INFECTED if resident == index_case else SUSCEPTIBLE
            self.people.append(Person(room, room, cell, tolerance, state))

    def step(self, action: int) -> tuple[np.ndarray, float, bool]:
        hour = self.steps % STEPS_A_DAY / 6
        me, *housemates = self.people
        met = self.live(me, action, hour)
        for person in housemates:
            self.live(person, self.routine(person, hour), hour)
        self.breathe()
        self.steps += 1
        observation = np.zeros(NO_NEED + 1 + len(self.rooms), np.float32)
        observation[me.need] = observation[NO_NEED + 1 + me.room] = 1
        return observation, float(met), self.steps == 14 * STEPS_A_DAY

    def room_for(self, person: Person, need: int) -> int:
        return person.bedroom if need == SLEEP else self.letters.index(NEEDS[need][0])

    def routine(self, person: Person, hour: float) -> int:
        idle = 3 if 6 <= hour < 23 else SLEEP
        goal = self.room_for(person, idle if person.need == NO_NEED else person.need)
        near = [room for room, moves in enumerate(self.moves[person.room]) if moves <= 1]
        return min(near, key=self.moves[goal].__getitem__)

    def live(self, person: Person, room: int, hour: float) -> bool:
        if self.moves[person.room][room] > 1:
            room = person.room
        wanders, spot = self.rng.random() < 1 - math.exp(-10 / 30), self.rng.random()
        if wanders or room != person.room:
            person.room, person.cell = room, self.rooms[room][int(spot * len(self.rooms[room]))]
        active, met = person.need, False
        for need, (_, rate, routine, minutes, patience) in enumerate(NEEDS):
            draw = self.rng.random()
            if not person.pending[need]:
                rate += sum(extra for start, end, extra in routine if start <= hour < end)
                person.pending[need] = draw < 1 - math.exp(-rate * HOURS)
            elif need == active and room == self.room_for(person, need):
                met = draw < 1 - math.exp(-10 / minutes)
                person.pending[need] = not met
            elif draw < 1 - math.exp(-10 / patience):
                person.pending[need] = False
        return met

    def breathe(self) -> None:
        emitted = [0.0] * len(self.cells)
        for person in self.people:
            if person.state == INFECTED:
                intensity = math.exp(-((person.days - 5.5) ** 2) / 2)
                width, room = 0.3 + 1.2 * intensity, self.rooms[person.room]
                gaps = (math.dist(self.cells[cell], self.cells[person.cell]) for cell in room)
                weights = [math.exp(-(gap**2) / (2 * width**2)) for gap in gaps]
                scale = 1000 * HOURS * intensity / sum(weights)
                for cell, weight in zip(room, weights, strict=True):
                    emitted[cell] += weight * scale
        before, (carried, added, mean_carried, mean_added) = self.particles, self.air
        if any(emitted) or max(before) > 1e-100:
            self.particles = self.product(carried, before, added, emitted)
        for person in self.people:
            if person.state == SUSCEPTIBLE:
                own = slice(person.cell, person.cell + 1)
                [mean] = self.product(mean_carried[own], before, mean_added[own], emitted)
                person.dose += mean / 2.5 * 0.5 * HOURS
                person.state = INFECTED if person.dose > person.tolerance else SUSCEPTIBLE
            else:
                person.days += 1 / STEPS_A_DAY
                person.state = RECOVERED if person.days + 1e-9 >= 10 else INFECTED

    def product(self, carried, before: list[float], added, emitted: list[float]) -> list[float]:
        if self.numpy_air:
            return (carried @ before + added @ emitted).tolist()
        sources = [(cell, amount) for cell, amount in enumerate(emitted) if amount]
        return [
            sum(map(mul, kept, before)) + sum([new[cell] * amount for cell, amount in sources])
            for kept, new in zip(carried, added, strict=True)
        ]

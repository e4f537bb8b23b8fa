"""A batch of homes: the state, and the order in which the kernels change it."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from .._simulation import Columns, Flags
from . import _contagion, _residents, _senses
from ._air import Air
from ._needs import Chances
from ._plan import load_plan
from ._settings import MINUTES_A_DAY, Settings
from ._state import INFECTED, RECOVERED, ROOM, SUSCEPTIBLE, Floor, Homes, Rules

_SEEN_OF_OTHERS = ("room", "position", "met", "state", "known", "intensity", "risk", "caught")
_SEEN_OF_ONESELF = (*_SEEN_OF_OTHERS, "bedroom", "goal", "need", "pending", "missed", "dose")
_SEEN_HERE = ("kind", "closed", "recent_use", "concentration")
_COUNTS = {"healthy_count": SUSCEPTIBLE, "infected_count": INFECTED, "recovered_count": RECOVERED}


class Households:
    """A row is one learner. With H homes, row r·H + h is resident r of home h."""

    world = "indoor"

    def __init__(self, settings: Settings, count: int) -> None:
        self.settings, self.plan = settings, load_plan(settings.layout)
        residents, rooms = settings.residents, len(self.plan.kinds)
        self.homes = Homes.empty(count, residents, self.plan)
        self._learners = residents if settings.learners == "all" else 1
        self._count, self.size = count, self._learners * count
        self._width = _senses.observation_size(settings, self.plan)
        most = max(1, residents - 1) if settings.observation == "aware" else 1
        self.observation_space: spaces.Space[Any] = spaces.Box(0, most, (self._width,))
        self.action_space: spaces.Space[Any] = spaces.Discrete(rooms)
        self._rules, self._floor = Rules.of(settings), Floor.of(self.plan)
        self._chances, self._air = Chances.of(settings), Air.of(self.plan, settings)
        self._rooms = np.zeros((self._learners, count, rooms), ROOM)
        self._first_rooms = np.arange(self.size) * rooms
        self._scratch = np.zeros((3, len(self._floor.cells)))
        learner, self._home_of = np.divmod(np.arange(self.size), count)
        others = np.arange(residents - 1)
        self._housemates = (others + (others >= learner[:, None])) * count + self._home_of[:, None]

    def reset(self, rows: NDArray[np.intp], keys: NDArray[np.uint64]) -> None:
        is_first, homes = rows < self._count, self.homes
        chosen = rows[is_first]
        if not np.array_equal(rows, np.flatnonzero(np.isin(self._home_of, chosen))):
            raise ValueError("the residents of a home are reset together")
        homes.streams[chosen] = keys[is_first]
        homes.steps[chosen] = homes.particles[chosen] = homes.traces[:, chosen] = 0
        _residents.move_in(chosen, self._rules, self._floor, homes)
        self._take_stock()

    def step(self, actions: NDArray[np.int64]) -> tuple[Flags, Flags]:
        rules, floor, homes = self._rules, self._floor, self.homes
        _residents.live(actions.reshape(self._learners, -1), rules, floor, self._chances, homes)
        _contagion.spread(rules, floor, self._air, homes, self._scratch)
        self._take_stock()
        return np.zeros(self.size, np.bool_), homes.steps[self._home_of] >= self.settings.steps

    def _take_stock(self) -> None:
        _contagion.diagnose(self._rules, self.homes)
        _residents.look_ahead(self._rules, self._floor, self._chances, self.homes)
        _senses.survey(self._rules, self._floor, self.homes, self._rooms)

    def observe(self) -> NDArray[np.float32]:
        observations = np.zeros((self._learners, self._count, self._width), np.float32)
        is_aware = self.settings.observation == "aware"
        _senses.observe(self.homes.people, self._rooms, is_aware, observations)
        return observations.reshape(self.size, -1)

    def info(self) -> Columns:
        states = self.homes.people["state"].take(self._home_of, axis=1)
        return {name: (states == state).sum(axis=0) for name, state in _COUNTS.items()}

    def inputs(self) -> dict[str, ArrayLike]:
        people, rooms = self.homes.people.ravel(), self._rooms.reshape(self.size, -1)
        me, housemates = people[: self.size], people.take(self._housemates)
        here = rooms.take(self._first_rooms + me["room"])
        return {
            **{f"me.{name}": me[name] for name in _SEEN_OF_ONESELF},
            "me.moves_to_goal": self.plan.moves[me["room"], me["goal"]],
            **{f"here.{name}": here[name] for name in _SEEN_HERE},
            **{f"housemates.{name}": housemates[name] for name in _SEEN_OF_OTHERS},
            **{f"rooms.{name}": rooms[name] for name in ROOM.names or ()},
            "day": self.homes.steps[self._home_of] * self.settings.step_minutes / MINUTES_A_DAY,
        }

    def render(self, row: int) -> NDArray[np.uint8]:
        from ._rendering import draw  # Training should not pay for importing Pillow.

        return draw(self.settings, self.plan, self.homes, *divmod(row, self._count))

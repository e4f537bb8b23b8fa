"""The arrays and numbers that the kernels work on: H homes of R residents."""

from math import expm1
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ._plan import FloorPlan
from ._settings import MINUTES_A_DAY, Settings

# In the order that inputs.reward declares them.
SUSCEPTIBLE, INFECTED, RECOVERED = range(3)
NOBODY_MASKED, INFECTED_MASKED, EVERYONE_MASKED = range(3)

# inputs.reward describes most of these.
PERSON = np.dtype(
    [
        ("position", np.float64, (2,)),
        ("days_infected", np.float64),
        ("intensity", np.float64),
        ("risk", np.float64),
        ("dose", np.float64),
        ("tolerance", np.float64),  # The dose at which this resident is infected.
        ("cell", np.int16),
        ("pending", np.int8, (4,)),
        *((name, np.int8) for name in ("room", "bedroom", "goal", "need", "missed", "state")),
        *((name, np.bool_) for name in ("met", "known", "caught", "masked")),
        *((name, np.bool_) for name in ("isolated", "off_shift")),
    ],
    align=True,
)
ROOM = np.dtype(
    [
        ("recent_use", np.float64),
        ("concentration", np.float64),
        *((name, np.int8) for name in ("kind", "moves", "via")),
        ("closed", np.bool_),
    ],
    align=True,
)
# numba reads a record's fields as attributes.
Person = Any
Records = NDArray[Any]


class Rules(NamedTuple):
    """The settings as kernels take them: rates are for one step."""

    step_days: float
    wandering: float
    index_from: int  # The index case is one of the residents from this one
    index_to: int  # to this one, or nobody if there are none.
    index_days: float
    peak_day: float
    spread_days: float
    detection_day: float
    isolation_day: float
    recovery_day: float
    fading: float
    emission: float
    least_width: float
    peak_width: float
    cell_size: float
    cell_volume: float
    breathing: float
    infectious_dose: float
    masks: int
    mask_outward: float
    mask_inward: float
    shifts: int
    shift_steps: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        minutes, last = settings.step_minutes, settings.residents - 1
        index_case = settings.index_case or ("housemate", "anyone")[settings.learners == "all"]
        among = {"housemate": (1, last), "learner": (0, 0), "anyone": (0, last), "nobody": (1, 0)}
        derived = {
            "step_days": minutes / MINUTES_A_DAY,
            "wandering": -expm1(-minutes / settings.wander_minutes),
            "index_from": among[index_case][0],
            "index_to": among[index_case][1],
            "isolation_day": settings.symptom_day if settings.isolation else np.inf,
            "fading": 1 + expm1(-minutes / settings.memory_minutes),
            "emission": settings.emission * minutes / 60,
            "cell_volume": settings.cell_size**2 * settings.ceiling,
            "breathing": settings.breathing * minutes / 60,
            "masks": ("nobody", "infected", "everyone").index(settings.masks),
            "shift_steps": max(1, settings.shift_minutes // minutes),
        }
        values: dict[str, Any] = {**dict(settings), **derived}
        return cls(*(values[name] for name in cls._fields))


class Floor(NamedTuple):
    """The parts of a `FloorPlan` that kernels need."""

    kinds: NDArray[np.int64]
    moves: NDArray[np.int64]
    via: NDArray[np.int64]
    cells: NDArray[np.int64]
    first_cells: NDArray[np.int64]

    @classmethod
    def of(cls, plan: FloorPlan) -> Self:
        return cls(*(np.ascontiguousarray(getattr(plan, name)) for name in cls._fields))


class Homes(NamedTuple):
    people: Records  # (R, H) of PERSON
    traces: NDArray[np.float64]  # (R, H, rooms): how recently each was there, known as infected
    particles: NDArray[np.float64]  # (H, cells)
    steps: NDArray[np.int64]  # (H,)
    streams: NDArray[np.uint64]  # (H,)

    @classmethod
    def empty(cls, size: int, residents: int, plan: FloorPlan) -> Self:
        people = np.zeros((residents, size), PERSON)
        people["bedroom"] = plan.bedrooms(residents)[:, None]
        return cls(
            people,
            np.zeros((residents, size, len(plan.kinds))),
            np.zeros((size, len(plan.cells))),
            np.zeros(size, np.int64),
            np.zeros(size, np.uint64),
        )

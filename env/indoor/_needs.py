"""The chances, in one step, that a need arises, is met, or is given up."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from . import _plan
from ._settings import MINUTES_A_DAY, Need, Settings

# In the order of `NEEDS`.
BATHROOM, FOOD, SLEEP, LEISURE, NO_NEED = range(5)
# The kind of room that meets each.
ROOM_KINDS = (_plan.BATHROOM, _plan.KITCHEN, _plan.BEDROOM, _plan.LIVING)


class Chances(NamedTuple):
    arising: NDArray[np.float64]  # (steps in a day, needs)
    meeting: NDArray[np.float64]
    lapsing: NDArray[np.float64]
    is_night: NDArray[np.bool_]  # (steps in a day,)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        step, needs = settings.step_minutes, list(settings.needs.values())
        hours = (np.arange(MINUTES_A_DAY) + 0.5) / 60
        routine = np.column_stack([_routine_rate(need, hours) for need in needs])
        rates = routine.reshape(-1, step, len(needs)).mean(axis=1) + [need.rate for need in needs]
        return cls(
            -np.expm1(-rates * step / 60),
            -np.expm1([-step / need.minutes for need in needs]),
            -np.expm1([-step / need.patience for need in needs]),
            routine[::step, SLEEP] > 0,
        )


def _routine_rate(need: Need, hours: NDArray[np.float64]) -> NDArray[np.float64]:
    rate = np.zeros_like(hours)
    for start, end, extra in need.routine:
        begun, unfinished = hours >= start, hours < end
        rate += extra * (begun & unfinished if start <= end else begun | unfinished)
    return rate

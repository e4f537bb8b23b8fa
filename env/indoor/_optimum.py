"""The one-resident problem, solved exactly by backward induction.

A state is the step, the room and the set of pending needs, with need k as bit k.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._needs import NO_NEED, ROOM_KINDS, SLEEP, Chances
from ._plan import load_plan
from ._settings import MINUTES_A_DAY, Settings

_MOST_STEPS = 200_000
_SETS = 2**NO_NEED
_ACTIVE = np.array([NO_NEED, *((bits & -bits).bit_length() - 1 for bits in range(1, _SETS))])


@dataclass(frozen=True)
class Optimum:
    """`needs_met` is the expected number in an episode."""

    needs_met: float
    _actions: NDArray[np.int8] = field(repr=False, compare=False)
    _steps_a_day: int = field(repr=False)

    def policy(self, inputs: Mapping[str, Any], rng: Any) -> NDArray[np.int64]:
        """As a baseline: from a spec's inputs to a batch of actions."""
        steps = np.rint(inputs["day"] * self._steps_a_day).astype(np.intp)
        pending = inputs["me.pending"].astype(np.intp) @ (1 << np.arange(NO_NEED))
        # A row that has ended is still asked for an action, which is ignored.
        steps = np.minimum(steps, len(self._actions) - 1)
        return np.array(self._actions[steps, inputs["me.room"], pending], np.int64)


def solve(given: Mapping[str, Any]) -> Optimum:
    settings = Settings.checked({"residents": 1, **given})
    if settings.residents > 1 or settings.shifts > 1 or settings.isolation:
        raise ValueError("the optimum is for one resident, with no shifts and no isolation")
    if settings.steps > _MOST_STEPS:
        raise ValueError(
            f"the optimum is for at most {_MOST_STEPS:,} steps, not {settings.steps:,}"
        )
    plan, chances = load_plan(settings.layout), Chances.of(settings)
    [bedroom], rooms = plan.bedrooms(1), np.arange(len(plan.kinds))
    meets = np.column_stack([*(plan.kinds == kind for kind in ROOM_KINDS), rooms < 0])
    meets[:, SLEEP] = rooms == bedroom
    is_served = meets[:, _ACTIVE]
    paid = is_served * np.append(chances.meeting, 0)[_ACTIVE]
    day = [_transitions(chances, arising) for arising in chances.arising]
    barred = np.where(plan.moves <= 1, 0, -np.inf)[:, :, None]

    values = np.zeros((len(rooms), _SETS))
    actions = np.zeros((settings.steps, *values.shape), np.int8)
    for step in reversed(range(settings.steps)):
        served, unserved = day[step % len(day)]
        choices = barred + paid + np.where(is_served, values @ served.T, values @ unserved.T)
        values, actions[step] = choices.max(axis=1), choices.argmax(axis=1)
    return Optimum(float(values[bedroom, 0]), actions, MINUTES_A_DAY // settings.step_minutes)


def _transitions(chances: Chances, arising: NDArray[np.float64]) -> tuple[Any, Any]:
    """From set to set of pending needs, with the active one served and not."""

    def matrix(served: int) -> Any:
        ending = np.where(np.arange(NO_NEED) == served, chances.meeting, chances.lapsing)
        each = [[[1 - a, a], [e, 1 - e]] for a, e in zip(arising, ending, strict=True)]
        return reduce(np.kron, np.array(each[::-1]))

    by_served = np.array([matrix(need) for need in range(NO_NEED + 1)])
    return by_served[_ACTIVE, np.arange(_SETS)], by_served[NO_NEED]

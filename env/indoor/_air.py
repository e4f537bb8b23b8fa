"""The air of a home as matrices, which take it through one step with no error of discretisation.

With n the particles in each cell and q those emitted into it an hour, dn/dt = q − A·n, where A is
diffusion plus removal. A is symmetric, so functions of it come from its eigenvalues.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.special import exprel

from rewardlang.syntax.diagnostics import nearest_or_all

from ._plan import DOOR, KINDS, FloorPlan
from ._settings import Settings

Floats = NDArray[np.float64]


class Air(NamedTuple):
    """After a step there are carried·n + added·e particles, where e are emitted evenly during it.
    Their mean over the step is added·n + mean_added·e. Each matrix is symmetric."""

    carried: Floats
    added: Floats
    mean_added: Floats
    # Squared metres between cells, and inf where a breath cannot reach from one to the other.
    reach: Floats

    @classmethod
    def of(cls, plan: FloorPlan, settings: Settings) -> Self:
        cells = plan.cells
        rooms = plan.rooms[tuple(cells.T)]
        squared = ((cells[:, None] - cells) ** 2).sum(axis=2)
        by_door = (rooms == DOOR)[:, None] | (rooms == DOOR)
        exchange = (squared == 1) * np.where(by_door, settings.door_openness, 1.0)
        exchange *= settings.diffusivity / settings.cell_size**2
        removal = settings.decay + np.append(_ventilation(plan, settings), settings.ventilation)
        rates, modes = np.linalg.eigh(np.diag(exchange.sum(axis=1) + removal[rooms]) - exchange)
        x = np.maximum(rates, 0) * settings.step_minutes / 60
        _, parts = connected_components(exchange > 0)

        def matrix(values: Floats) -> Floats:
            # Rounding would leave 1e-17 of either sign where there is no way through.
            return np.where(parts[:, None] == parts, np.maximum(modes * values @ modes.T, 0), 0.0)

        mean_added = np.where(x < 1e-5, 0.5 - x / 6, (1 - exprel(-x)) / np.maximum(x, 1e-5))
        reach = np.where(_in_sight(plan), squared * settings.cell_size**2, np.inf)
        return cls(matrix(np.exp(-x)), matrix(exprel(-x)), matrix(mean_added), reach)


def _ventilation(plan: FloorPlan, settings: Settings) -> list[float]:
    given, kinds = settings.room_ventilation, [KINDS[kind] for kind in plan.kinds]
    known = dict.fromkeys([*plan.names, *kinds])
    for name in given:
        if name not in known:
            raise ValueError(f"room_ventilation: no room {name!r}; {nearest_or_all(name, known)}")
    return [
        given.get(name, given.get(kind, settings.ventilation))
        for name, kind in zip(plan.names, kinds, strict=True)
    ]


def _in_sight(plan: FloorPlan) -> NDArray[np.bool_]:
    """Whether the straight line between two cells stays within one room."""
    cells, firsts = plan.cells, plan.first_cells
    in_sight = np.zeros((len(cells), len(cells)), np.bool_)
    for room in range(len(plan.kinds)):
        part = slice(firsts[room], firsts[room + 1])
        own, sides = cells[part] + 0.5, np.ptp(cells[part], axis=0) + 1
        in_sight[part, part] = True
        if sides.prod() > len(own):  # It is not a rectangle.
            samples = 2 * sides.max()
            for share in (np.arange(samples) + 0.5) / samples:
                rows, columns = (
                    np.add.outer(axis * share, axis * (1 - share)).astype(np.intp) for axis in own.T
                )
                in_sight[part, part] &= plan.rooms[rows, columns] == room
    return in_sight

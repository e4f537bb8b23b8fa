"""A map as tables over its cells, which are numbered row × width + column."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardlang.fields import Grid

ACTIONS = ("up", "right", "down", "left", "stay")
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)])
STAY = ACTIONS.index("stay")
# For each action: itself, and what it becomes on a slip to either side.
SLIPS = np.array([(0, 3, 1), (1, 0, 2), (2, 1, 3), (3, 2, 0), (4, 4, 4)])
START, GOAL = "S", "G"

Cells = NDArray[np.int64]


class Layout:
    def __init__(self, grid: Grid, pits: str) -> None:
        for letter in (GOAL, *pits):
            if letter not in grid.regions:
                role = "goal" if letter == GOAL else "pit"
                known = ", ".join(grid.regions) or "no letters"
                raise ValueError(f"the map has no {role} {letter!r}; it has {known}")
        self.grid = grid
        is_pit = np.zeros(grid.shape, np.bool_)
        for letter in pits:
            is_pit |= grid.regions[letter]
        self.is_goal = grid.regions[GOAL].ravel()
        self.ends = self.is_goal | is_pit.ravel()
        self.positions = np.indices(grid.shape, np.float64).reshape(2, -1).T.copy()
        self.arrivals = _arrivals(grid.floor)

        safe = Grid.from_mask(grid.floor & ~is_pit, diagonal=False)
        steps = safe.distance(grid.regions[GOAL]).ravel()
        steps[np.isnan(steps)] = np.inf
        has_way = np.isfinite(steps) & ~self.is_goal
        self.shortest_moves = np.where(has_way, steps[self.arrivals].argmin(axis=1), STAY)
        self.starts = np.flatnonzero(grid.regions.get(START, has_way))
        if not has_way[self.starts].all() or not len(self.starts):
            cut_off = [
                divmod(int(cell), grid.shape[1]) for cell in self.starts[~has_way[self.starts]]
            ]
            where = f"the start at {cut_off[0]}" if cut_off else "any other cell"
            raise ValueError(f"there is no way to the goal from {where}; moves are not diagonal")

    def inputs(self, cells: Cells, actions: Cells) -> dict[str, ArrayLike]:
        at_goal = self.is_goal[cells]
        return {
            "agent.position": self.positions.take(cells, axis=0),
            "at_goal": at_goal,
            "action": actions,
            "shortest_move": self.shortest_moves[cells],
            "env_reward": at_goal.astype(np.float64),
        }


def _arrivals(floor: NDArray[np.bool_]) -> Cells:
    """Where each move leads from each cell. A wall, or the map's edge, stops it."""
    cells = np.arange(floor.size).reshape(floor.shape)
    padded = np.pad(np.where(floor, cells, -1), 1, constant_values=-1)
    beside = np.stack([np.roll(padded, -move, (0, 1))[1:-1, 1:-1] for move in MOVES], axis=-1)
    return np.where(beside < 0, cells[..., None], beside).reshape(floor.size, -1)

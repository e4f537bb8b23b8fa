"""A batch of walks through one maze."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from rewardlang.fields import Grid
from rewardlang.solver.finite_worlds import FiniteWorld, check_size
from rewardlang.wrappers.reading import WORLD

from .._kernels import integer, kernel, uniform
from .._simulation import Columns, Flags
from ._layout import ACTIONS, MOVES, SLIPS, Cells, Layout
from ._settings import Settings


class Walks:
    world = "arena"

    def __init__(self, settings: Settings, grid: Grid, size: int) -> None:
        self.settings, self.size = settings, size
        self.layout = Layout(grid, settings.pits)
        self.action_space: spaces.Space[Any] = spaces.Discrete(len(ACTIONS))
        self.observation_space: spaces.Space[Any] = (
            spaces.Discrete(grid.floor.size)
            if settings.observation == "cell"
            else spaces.Box(-1, 1, (2,))
        )
        self._cells, self._actions, self._steps = np.zeros((3, size), np.int64)
        self._streams = np.zeros(size, np.uint64)

    def reset(self, rows: NDArray[np.intp], keys: NDArray[np.uint64]) -> None:
        self._streams[rows] = keys
        self._steps[rows] = self._actions[rows] = 0
        _place(rows, self.layout.starts, self._streams, self._cells)

    def step(self, actions: Cells) -> tuple[Flags, Flags]:
        self._actions = actions
        _move(actions, self.settings.slip, SLIPS, self.layout.arrivals, self._streams, self._cells)
        self._steps += 1
        terminated = self.layout.ends[self._cells]
        return terminated, (self._steps >= self.settings.time_limit) & ~terminated

    def observe(self) -> NDArray[Any]:
        return self._seen_from(self._cells)

    def info(self) -> Columns:
        return {"is_success": self.layout.is_goal[self._cells]}

    def inputs(self) -> dict[str, ArrayLike]:
        return self.layout.inputs(self._cells, self._actions)

    def render(self, row: int) -> NDArray[np.uint8]:
        from ._rendering import draw  # Training should not pay for importing Pillow.

        return draw(self.layout, int(self._cells[row]), int(self._steps[row]))

    def table(self) -> FiniteWorld:
        layout, slip = self.layout, self.settings.slip
        check_size(int(layout.grid.floor.sum()))
        target = layout.arrivals[:, SLIPS if slip else SLIPS[:, :1]]
        chance = np.array([1 - slip, slip / 2, slip / 2])[: target.shape[-1]]

        def roots(action: Cells, cells: Cells) -> dict[str, Any]:
            own = {"obs": self._seen_from(cells), "info": {"is_success": layout.is_goal[cells]}}
            return {**own, "action": action, WORLD: layout.inputs(cells, action)}

        return FiniteWorld(
            start=np.bincount(layout.starts, minlength=len(target)) / len(layout.starts),
            target=target,
            chance=np.broadcast_to(chance, target.shape),
            terminated=layout.ends[target],
            reward=layout.is_goal[target].astype(np.float64),
            roots=roots,
            reward_name="the sparse goal",
            actions=ACTIONS,
            grid=layout.grid,
            moves=MOVES.copy(),
            time_limit=self.settings.time_limit,
        )

    def _seen_from(self, cells: Cells) -> NDArray[Any]:
        if self.settings.observation == "cell":
            return cells.copy()
        centres = (self.layout.positions[cells] + 0.5) / self.layout.grid.shape
        return np.asarray(2 * centres - 1, np.float32)


@kernel
def _place(rows: Cells, starts: Cells, streams: NDArray[np.uint64], cells: Cells) -> None:
    for row in rows:
        cells[row] = starts[integer(streams, row, 0, len(starts) - 1)]


@kernel
def _move(
    actions: Cells,
    slip: float,
    slips: Cells,
    arrivals: Cells,
    streams: NDArray[np.uint64],
    cells: Cells,
) -> None:
    for row in range(len(cells)):
        draw = uniform(streams, row)
        side = int(draw < slip) + int(draw < slip / 2)
        cells[row] = arrivals[cells[row], slips[actions[row], side]]

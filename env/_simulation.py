"""What a world provides to become a Gymnasium Env and VectorEnv."""

from typing import Any, Protocol

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray

Flags = NDArray[np.bool_]
Columns = dict[str, NDArray[Any]]
Observations = Columns | NDArray[Any]


class Simulation(Protocol):
    """A batch of independent episodes, one a row. It knows nothing of rewards or autoreset."""

    world: str
    size: int
    observation_space: Space[Any]
    action_space: Space[Any]

    def reset(self, rows: NDArray[np.intp], keys: NDArray[np.uint64]) -> None:
        """Begin an episode in each of `rows`. Its key and its actions decide all that happens."""

    def step(self, actions: NDArray[Any]) -> tuple[Flags, Flags]:
        """Advance every row: (terminated, truncated).

        The actions are finite and of the right shape: float64, or valid int64 for a Discrete space.
        """

    def observe(self) -> Observations:
        """Fresh arrays, batch first."""

    def info(self) -> Columns:
        """Fresh arrays with one number a row."""

    def inputs(self) -> dict[str, ArrayLike]:
        """What a spec sees. The arrays may be the live state."""

    def render(self, row: int) -> NDArray[np.uint8]:
        """One row as an RGB picture."""

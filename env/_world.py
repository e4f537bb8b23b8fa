"""A simulation that pays a spec: what a built-in world has under any interface."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from rewardlang import PaidWorld, Spec

from ._simulation import Flags, Observations, Simulation

Info = dict[str, Any]


class SimulatedWorld(PaidWorld):
    def __init__(
        self,
        count: int,
        /,
        reward: Spec | str | PathLike[str] | None = None,
        render_mode: str | None = None,
        progress: float | None = None,
        **settings: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode should be 'rgb_array' or None, got {render_mode!r}")
        given = None if reward is None else self.load_spec(reward)
        simulation, spec = self._build(count, given, settings)
        self.render_mode, self._simulation, size = render_mode, simulation, simulation.size
        self._terminated, self._truncated = np.zeros((2, size), np.bool_)
        inputs = simulation.inputs()
        self._paid = self.attach_spec(spec, simulation.world, inputs, size, progress, "numba")

    def _build(self, count: int, spec: Spec | None, settings: Info) -> tuple[Simulation, Spec]:
        """`count` copies of the world, and the spec that pays them, which has a default."""
        raise NotImplementedError

    def reward_inputs(self) -> Info:
        """What a spec sees of the current state, batch first. Later steps leave it alone."""
        self._require_reset("reward_inputs()")
        return {
            name: value.copy(order="K") if isinstance(value, np.ndarray) else value
            for name, value in {**self._live_inputs(), "progress": self.progress}.items()
        }

    def _restart(self, generators: list[np.random.Generator], mask: Flags | None = None) -> None:
        """Begin an episode in the rows of `mask`, each on one draw from its own generator."""
        rows = np.arange(len(generators)) if mask is None else mask.nonzero()[0]
        if len(rows) < len(generators):
            self._require_reset("resetting only some environments")
        keys = [generators[row].bit_generator.random_raw() for row in rows.tolist()]
        self._simulation.reset(rows, np.array(keys, np.uint64))
        self._terminated[rows] = self._truncated[rows] = False
        self._paid.start(self._live_inputs(), mask)

    def _advance(
        self, actions: NDArray[Any], mask: Flags | None = None
    ) -> tuple[NDArray[np.float64], Info]:
        """Step every row, and pay those in `mask`."""
        self._require_reset("step()")
        self._paid.require_progress()
        self._terminated, self._truncated = self._simulation.step(actions)
        return self._paid.step(self._live_inputs(), mask)

    def _picture(self, row: int) -> NDArray[np.uint8]:
        self._require_reset("render()")
        return self._simulation.render(row)

    def _live_inputs(self) -> Info:
        flags = {"terminated": self._terminated, "truncated": self._truncated}
        return self._simulation.inputs() | flags

    def _require_reset(self, purpose: str) -> None:
        if not self._paid.running:
            raise ResetNeeded(f"call reset() before {purpose}")


def observation_of(row: int, observations: Observations) -> Any:
    if isinstance(observations, Mapping):
        return {name: column[row] for name, column in observations.items()}
    return observations[row]

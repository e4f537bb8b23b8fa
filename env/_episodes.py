"""A simulation that pays a spec: everything the single and the vector environment share."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike, NDArray

import rewardlang
from rewardlang.wrappers.progress import HasProgress, unset_progress

from ._simulation import Columns, Flags, Observations, Simulation

RewardSource = rewardlang.Spec | str | PathLike[str]


class Outcome(NamedTuple):
    reward: NDArray[np.float64]
    terminated: Flags
    truncated: Flags
    # The entries of `info` that break the reward down, each a mapping from name to column.
    breakdown: dict[str, Columns]


class Episodes:
    def __init__(self, simulation: Simulation, spec: rewardlang.Spec) -> None:
        if spec.world not in (None, simulation.world):
            raise ValueError(
                f"the reward is written for world {spec.world!r}, not {simulation.world!r}"
            )
        self.simulation, self.spec = simulation, spec
        self._terminated = np.zeros(simulation.size, np.bool_)
        self._truncated = np.zeros(simulation.size, np.bool_)
        provided = self._live_inputs(progress=0.0)
        read = {given.name for part in spec.compile(metrics=True).plans.sourced for given in part}
        if missing := [name for name in spec.inputs if name in read and name not in provided]:
            raise ValueError(
                f"the reward declares {', '.join(missing)}, which world {simulation.world!r} "
                f"does not provide; it has {', '.join(provided)}"
            )
        self._reward = spec.compile("numba", metrics=True)
        self._reads_progress = "progress" in self._reward.plans.reads
        self._state: Any = None

    @property
    def ended(self) -> Flags:
        """The rows whose last step ended an episode, and that have not been reset since."""
        return self._terminated | self._truncated

    def reset(self, mask: Flags, generators: list[np.random.Generator], progress: float) -> None:
        """Begin an episode in the rows of `mask`, each on one draw from its own generator."""
        rows = mask.nonzero()[0]
        everywhere = len(rows) == self.simulation.size
        if not everywhere:
            self._require_reset("resetting only some environments")
        keys = [generators[row].bit_generator.random_raw() for row in rows.tolist()]
        self.simulation.reset(rows, np.array(keys, np.uint64))
        self._terminated[rows] = self._truncated[rows] = False
        inputs = self._live_inputs(progress)
        if everywhere:
            self._state = self._reward.start(inputs)
        else:
            self._state = self._reward.start(inputs, self._state, mask)

    def start_again(self, progress: float) -> None:
        """The rows that have taken no step yet, from the state that they are in."""
        if self._reads_progress and self._state is not None:
            fresh = np.broadcast_to(self._state.steps == 0, self.simulation.size).copy()
            if fresh.any():
                self._state = self._reward.start(self._live_inputs(progress), self._state, fresh)

    def step(
        self, actions: NDArray[Any], progress: float | None, paid: Flags | None = None
    ) -> Outcome:
        self._require_reset("step()")
        if progress is None:
            if self._reads_progress:
                raise unset_progress()
            progress = 0.0
        self._terminated, self._truncated = self.simulation.step(actions)
        inputs = self._live_inputs(progress)
        reward, terms, self._state = self._reward.step(self._state, inputs, paid)
        breakdown = {"reward_terms": terms}
        if self._state.metrics:
            breakdown["reward_metrics"] = {
                name: column.copy() for name, column in self._state.metrics.items()
            }
        return Outcome(reward, self._terminated.copy(), self._truncated.copy(), breakdown)

    def inputs(self, progress: float) -> dict[str, Any]:
        """A snapshot of what the spec sees, which later steps leave alone."""
        self._require_reset("reward_inputs()")
        return {
            name: value.copy(order="K") if isinstance(value, np.ndarray) else value
            for name, value in self._live_inputs(progress).items()
        }

    def render(self, row: int) -> NDArray[np.uint8]:
        self._require_reset("render()")
        return self.simulation.render(row)

    def _live_inputs(self, progress: float) -> dict[str, ArrayLike]:
        return {
            **self.simulation.inputs(),
            "terminated": self._terminated,
            "truncated": self._truncated,
            "progress": progress,
        }

    def _require_reset(self, purpose: str) -> None:
        if self._state is None:
            raise ResetNeeded(f"call reset() before {purpose}")


class PaidWorld(HasProgress):
    """What a world has under any interface."""

    _episodes: Episodes

    @property
    def reward_spec(self) -> rewardlang.Spec:
        return self._episodes.spec

    def _record_progress(self) -> None:
        if recipe := getattr(self, "spec", None):
            recipe.kwargs["progress"] = self._progress

    def _start_again(self) -> None:
        self._episodes.start_again(self.progress)


def checked_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise ValueError(f"render_mode should be 'rgb_array' or None, got {render_mode!r}")
    return render_mode


def observation_of(row: int, observations: Observations) -> Any:
    if isinstance(observations, Mapping):
        return {name: column[row] for name, column in observations.items()}
    return observations[row]

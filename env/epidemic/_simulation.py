"""A batch of epidemics: the state, and the order in which the kernels change it."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from .._kernels import fill_with_random_bits, kernel
from .._simulation import Columns, Flags
from . import _contagion, _movement, _observation, _placement
from ._exposure import Targets
from ._settings import Settings
from ._state import INFECTED, Agents, Commutes, Humans, Rules, aligned_zeros

_COUNT_NAMES = ("healthy_count", "infected_count", "recovered_count", "dead_count")
_SETTINGS_A_SPEC_SEES = (
    "grid_size",
    "beta",
    "distance_decay",
    "adherence_effectiveness",
    "max_distance_for_beta_calculation",
    "visibility_radius",
)


@kernel
def _count_step(
    agent_states: NDArray[np.int8],
    counts: NDArray[np.int64],
    steps: NDArray[np.int64],
    limit: int,
    swapped: bool,
    terminated: Flags,
    truncated: Flags,
) -> None:
    for row in range(len(steps)):
        steps[row] += 1
        infected, out_of_time = agent_states[row] == INFECTED, steps[row] >= limit
        extinct = (counts[INFECTED, row] == 0) & (not infected)
        terminated[row] = out_of_time if swapped else infected
        truncated[row] = (infected if swapped else out_of_time) | extinct


class Epidemics:
    world = "epidemic"

    def __init__(self, settings: Settings, size: int) -> None:
        self.settings = settings
        self.size = size
        features = _observation.features_space(settings)
        self.observation_space: spaces.Space[Any] = spaces.Dict(
            agent_adherence=spaces.Box(0, 1, (1,)), humans_features=features
        )
        self.action_space: spaces.Space[Any] = spaces.Box(
            np.array([-1, -1, 0], np.float32), np.ones(3, np.float32)
        )
        n_humans = settings.n_humans
        self.agents = Agents.empty(size)
        self.humans = Humans.empty(size, n_humans)
        self._rules = Rules.of(settings)
        self._constants = {name: float(getattr(settings, name)) for name in _SETTINGS_A_SPEC_SEES}
        self._features_shape = (size, *features.shape)
        self._streams = np.zeros(size, np.uint64)
        self._steps = np.zeros(size, np.int64)
        self._counts = np.zeros((len(_COUNT_NAMES), size), np.int64)
        self._velocity = aligned_zeros((2, size, n_humans))
        self._commutes = Commutes.empty(size, n_humans)
        # Working space, so that a step allocates only what it returns.
        self._spare_humans = Humans.empty(size, n_humans)
        self._bits = aligned_zeros((size, n_humans), np.uint64)
        self._targets = Targets.empty(n_humans, self._rules)
        self._sources = np.zeros(n_humans, np.uint32)
        self._squared_distances = np.zeros(n_humans)

    def reset(self, rows: NDArray[np.intp], keys: NDArray[np.uint64]) -> None:
        rules, streams, humans = self._rules, self._streams, self.humans
        streams[rows] = keys
        self._steps[rows] = 0
        scene = rows, rules, streams, self.agents, humans, self._counts
        if self.settings.movement_type == "circular_formation":
            _placement.form_circle(*scene)
        else:
            _placement.scatter(*scene, self._velocity)
        if self.settings.movement_type == "workplace_home_cycle":
            _placement.assign_commutes(rows, rules, streams, humans, self._commutes)

    def step(self, actions: NDArray[np.float64]) -> tuple[Flags, Flags]:
        rules, streams, bits, agents = self._rules, self._streams, self._bits, self.agents
        before, after = self.humans, self._spare_humans
        fill_with_random_bits(streams, bits)
        _movement.move_agents(actions, rules.grid, agents.action, agents.position, agents.adherence)
        self._move_humans(before, after)
        _contagion.change_states(
            rules, streams, bits, agents, before, after, self._targets, self._sources, self._counts
        )
        self.humans, self._spare_humans = after, before
        flags = np.empty(self.size, np.bool_), np.empty(self.size, np.bool_)
        limit, swapped = self.settings.simulation_time, self.settings.swap_end_flags
        _count_step(agents.state, self._counts, self._steps, limit, swapped, *flags)
        return flags

    def _move_humans(self, before: Humans, after: Humans) -> None:
        movement = self.settings.movement_type
        if movement in ("stationary", "circular_formation"):
            np.copyto(after.position, before.position)
        elif movement == "discrete_random":
            _movement.hop(self._rules, self._streams, before, after)
        else:
            _movement.drift(self._rules, self._bits, before, after, self._velocity)
        if movement == "workplace_home_cycle":
            _movement.commute(self._rules, self._streams, before, after, self._commutes)

    def observe(self) -> Columns:
        scene = (self._rules, self.agents, self.humans)
        if self.settings.observation == "nearest":
            features = np.zeros(self._features_shape, np.float32)
            _observation.see_nearest(*scene, features, self._squared_distances)
        else:
            features = np.empty(self._features_shape, np.float32)
            if self.settings.visibility_radius >= 0:
                _observation.see_within_sight(*scene, features)
            else:
                _observation.see_everyone(*scene, features)
        adherence = self.agents.adherence[:, None].astype(np.float32)
        return {"agent_adherence": adherence, "humans_features": features}

    def info(self) -> Columns:
        return dict(zip(_COUNT_NAMES, self._counts.copy(), strict=True))

    def inputs(self) -> dict[str, ArrayLike]:
        return {
            "agent.position": self.agents.position,
            "agent.state": self.agents.state,
            "agent.adherence": self.agents.adherence,
            "action.move": self.agents.action[:, :2],
            "action.adherence": self.agents.action[:, 2],
            "humans.position": self.humans.position.transpose(1, 2, 0),
            "humans.state": self.humans.state,
            **self._constants,
        }

    def render(self, row: int) -> NDArray[np.uint8]:
        from ._rendering import draw  # Training should not pay for importing Pillow.

        return draw(self._rules, self.agents, self.humans, row, int(self._steps[row]))

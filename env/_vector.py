"""A simulation as a Gymnasium VectorEnv, which behaves as a SyncVectorEnv of single ones would."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from ._actions import checked_actions
from ._simulation import Flags
from ._single import WorldEnv
from ._world import Info, SimulatedWorld, observation_of


class WorldVectorEnv(SimulatedWorld, VectorEnv[Any, ArrayLike, NDArray[Any]]):
    metadata = {**WorldEnv.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **settings: Any,
    ) -> None:
        if not isinstance(num_envs, int | np.integer) or num_envs < 1:
            raise ValueError(f"num_envs should be a whole number of at least 1, got {num_envs!r}")
        super().__init__(int(num_envs), **settings)
        simulation = self._simulation
        self.num_envs = simulation.size
        self.single_observation_space = simulation.observation_space
        self.single_action_space = simulation.action_space
        self.observation_space = batch_space(simulation.observation_space, self.num_envs)
        self.action_space = batch_space(simulation.action_space, self.num_envs)
        self.autoreset_mode = _checked_autoreset_mode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._everywhere = np.ones(self.num_envs, np.bool_)
        self._generators = np.random.default_rng().spawn(self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        mask = self._checked_mask((options or {}).get("reset_mask"))
        for row, row_seed in enumerate(self._seeds(seed)):
            if row_seed is not None and mask[row]:
                self._generators[row], _ = seeding.np_random(row_seed)
        if isinstance(seed, int):
            super().reset(seed=seed)
        self._restart(self._generators, mask)
        return self._simulation.observe(), _masked(self._simulation.info(), mask)

    def step(self, actions: ArrayLike) -> tuple[Any, NDArray[np.float64], Flags, Flags, Info]:
        actions = checked_actions(actions, self.single_action_space, self.num_envs)
        waiting = self._terminated | self._truncated
        if self.autoreset_mode == AutoresetMode.DISABLED and waiting.any():
            raise ResetNeeded(
                f"environments {np.flatnonzero(waiting).tolist()} have ended and autoreset is "
                "disabled: call reset(options={'reset_mask': ended}) first"
            )
        paid = ~waiting
        reward, breakdown = self._advance(actions, paid)
        terminated, truncated = self._terminated & paid, self._truncated & paid
        info: Info = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            ended = terminated | truncated
            if np.count_nonzero(ended):
                info = self._endings(ended, breakdown)
                self._restart(self._generators, ended)
                paid, breakdown = ~ended, _zeroed(breakdown, ended.nonzero()[0])
        elif np.count_nonzero(waiting):
            # Stepping the whole batch and discarding these rows is cheaper than leaving them out.
            self._restart(self._generators, waiting)
        info |= _flagged(self._simulation.info(), self._everywhere)
        if np.count_nonzero(paid):
            info |= _flagged(breakdown, paid)
        return self._simulation.observe(), reward, terminated, truncated, info

    def render(self) -> tuple[NDArray[np.uint8], ...] | None:
        return tuple(map(self._picture, range(self.num_envs))) if self.render_mode else None

    def _endings(self, ended: Flags, breakdown: Mapping[str, Any]) -> Info:
        observations = self._simulation.observe()
        final = np.empty(self.num_envs, object)
        for row in ended.nonzero()[0].tolist():
            final[row] = observation_of(row, observations)
        return {
            "final_obs": final,
            "_final_obs": ended.copy(),
            **_masked({"final_info": {**self._simulation.info(), **breakdown}}, ended),
        }

    def _seeds(self, seed: int | Sequence[int | None] | None) -> Sequence[int | None]:
        if seed is None:
            return ()
        if isinstance(seed, int | np.integer):
            return range(seed, seed + self.num_envs)
        if len(seed) != self.num_envs:
            raise ValueError(f"got {len(seed)} seeds for {self.num_envs} environments")
        return seed

    def _checked_mask(self, reset_mask: ArrayLike | None) -> Flags:
        if reset_mask is None:
            return self._everywhere
        mask = np.array(reset_mask)
        if mask.dtype != np.bool_ or mask.shape != (self.num_envs,):
            raise ValueError(
                f"reset_mask must be bools of shape {(self.num_envs,)}, "
                f"got {mask.dtype} of shape {mask.shape}"
            )
        return mask


def _checked_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        known = ", ".join(repr(each.value) for each in AutoresetMode)
        raise ValueError(
            f"autoreset_mode should be an AutoresetMode or one of {known}, got {mode!r}"
        ) from None


def _masked(columns: Mapping[str, Any], mask: Flags) -> Info:
    """Gymnasium's form of info: `_key` says which rows have `key`, and the others hold 0."""
    return _flagged(_zeroed(columns, (~mask).nonzero()[0]), mask) if np.count_nonzero(mask) else {}


def _zeroed(columns: Mapping[str, Any], rows: NDArray[np.intp]) -> Info:
    """Copies, with 0 in these rows."""
    info: Info = {}
    for key, value in columns.items():
        if isinstance(value, dict):
            info[key] = _zeroed(value, rows)
        else:
            info[key] = copy = value.copy()
            copy[rows] = 0
    return info


def _flagged(columns: Mapping[str, Any], mask: Flags) -> Info:
    """As `_masked`, for columns that already hold 0 outside the mask."""
    info: Info = {}
    for key, value in columns.items():
        info[key] = _flagged(value, mask) if isinstance(value, dict) else value
        info["_" + key] = mask.copy()
    return info

"""A PettingZoo parallel environment or a vector environment, as members that step together."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from rewardlang.runtime.breakdowns import COST
from rewardlang.wrappers.reading import WORLD


class Moment(NamedTuple):
    """What one member was given: the roots of its sources, and the outcome of its step."""

    roots: dict[str, Any]
    reward: Any = 0.0
    terminated: Any = False
    truncated: Any = False


class Agents:
    """A reset plays one of the episodes that were asked for, however many agents it has."""

    size, is_open = 1, True

    def __init__(self, env: Any) -> None:
        self.env = env
        self.has_world = hasattr(env.unwrapped, "reward_inputs")

    @property
    def live(self) -> list[Any]:
        return list(self.env.agents)

    def spaces(self, agent: Any) -> tuple[Space[Any], Space[Any]]:
        return self.env.observation_space(agent), self.env.action_space(agent)

    def reset(self, seed: int, wanted: int) -> dict[Any, Moment]:
        return self._moments(*self.env.reset(seed=seed))

    def step(self, actions: dict[Any, Any]) -> dict[Any, Moment]:
        observations, *outcomes, infos = self.env.step(actions)
        return self._moments(observations, infos, *outcomes)

    def _moments(self, observations: Any, infos: Any, *outcomes: Any) -> dict[Any, Moment]:
        base, moments = self.env.unwrapped, {}
        inputs = base.reward_inputs() if self.has_world else {}
        for agent, observation in observations.items():
            roots = {"obs": observation, "info": infos.get(agent, {}), "env": base}
            if inputs:
                roots[WORLD] = _world_row(inputs, self.env.possible_agents.index(agent))
            moments[agent] = Moment(roots, *(each.get(agent, 0) for each in outcomes))
        return moments


class Rows:
    """A reset plays an episode in each row. What a row goes on to after it is ignored."""

    def __init__(self, env: Any) -> None:
        self.env, self.size, base = env, env.num_envs, env.unwrapped
        # An environment's `metadata` may be shared with others of its class, in other modes.
        mode = getattr(base, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        is_kept = self._mode != AutoresetMode.SAME_STEP
        # Whether each row's own environment can be read, as it was left by its last step.
        self.is_open = is_kept and isinstance(base, SyncVectorEnv)
        inner = base.envs[0].unwrapped if self.is_open else base
        self.has_world = is_kept and hasattr(inner, "reward_inputs")
        self.live: list[Any] = []
        self._ended = np.zeros(self.size, np.bool_)

    def spaces(self, row: int) -> tuple[Space[Any], Space[Any]]:
        return self.env.single_observation_space, self.env.single_action_space

    def reset(self, seed: int, wanted: int) -> dict[Any, Moment]:
        self.live = list(range(min(wanted, self.size)))
        self._ended = np.zeros(self.size, np.bool_)
        observations, info = self.env.reset(seed=seed)
        return {row: Moment(roots) for row, roots in self._roots(observations, info).items()}

    def step(self, actions: dict[Any, Any]) -> dict[Any, Moment]:
        if self._mode == AutoresetMode.DISABLED and self._ended.any():
            self.env.reset(options={"reset_mask": self._ended})
        space, filler = self.env.single_action_space, next(iter(actions.values()))
        batch: Any = create_empty_array(space, self.size)
        batch = concatenate(space, [actions.get(row, filler) for row in range(self.size)], batch)
        observations, rewards, *costs, terminated, truncated, info = self.env.step(batch)
        self._ended, moments = np.logical_or(terminated, truncated), {}
        for row, roots in self._roots(observations, info).items():
            if self._ended[row] and self._mode == AutoresetMode.SAME_STEP:
                last = roots["info"]
                roots = {"obs": last["final_obs"], "info": last.get("final_info", {})}
            if costs:
                roots["info"] = {**roots["info"], COST: costs[0][row]}
            moments[row] = Moment(roots, rewards[row], terminated[row], truncated[row])
        self.live = [row for row in self.live if not self._ended[row]]
        return moments

    def _roots(self, observations: Any, info: Any) -> dict[int, dict[str, Any]]:
        base, seen = self.env.unwrapped, list(iterate(self.env.observation_space, observations))
        inputs = base.reward_inputs() if self.has_world and not self.is_open else {}
        found = {row: {"obs": seen[row], "info": _info_row(info, row)} for row in self.live}
        for row, roots in found.items():
            if self.is_open:
                roots["env"] = base.envs[row].unwrapped
            if self.has_world:
                roots[WORLD] = _world_row(inputs, row) or roots["env"].reward_inputs()
        return found


def _world_row(inputs: Mapping[str, Any], row: int) -> dict[str, Any]:
    return {name: v[row : row + 1] if np.ndim(v) else v for name, v in inputs.items()}


def _info_row(info: Any, row: int) -> Any:
    """Gymnasium says in `_key` which environments have `key`."""
    if not isinstance(info, Mapping):
        return info[row] if isinstance(info, list) or np.ndim(info) else info
    return {
        key: _info_row(value, row)
        for key, value in info.items()
        if not (str(key).startswith("_") and key[1:] in info)
        if f"_{key}" not in info or info[f"_{key}"][row]
    }

"""A built-in batched world as a Stable-Baselines3 VecEnv, with no loop over its environments."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from rewardlang.ir.formulas import KINDS
from rewardlang.loading.worlds import find_world
from rewardlang.runtime.batch import Array
from rewardlang.runtime.breakdowns import added
from rewardlang.runtime.episodes import unset_progress
from rewardlang.runtime.reward import Breakdown
from rewardlang.sb3.totals import EpisodeTotals
from rewardlang.spec import Spec, SpecLike
from rewardlang.wrappers.payer import Payer, as_spec


class NativeVecEnv(VecEnv):
    """`n_envs` environments of the spec's world, paid by the spec. `settings` go to the world.

    An episode's last info has the world's own entries, `episode` as from a Monitor, and
    `episode_reward_terms`. `per_step` adds `reward_terms` to every info. Where an environment has
    several learners, each is a row, so that one policy learns from them all.
    """

    def __init__(
        self,
        spec: SpecLike,
        n_envs: int,
        per_step: bool = False,
        progress: float | None = None,
        **settings: Any,
    ) -> None:
        self._spec = as_spec(spec)
        if self._spec.world is None or self._spec.model.world_is_gymnasium:
            raise ValueError(
                "NativeVecEnv needs a spec with a built-in world, such as `world epidemic`; "
                "use VecRewardWrapper for any other environment"
            )
        env_id, mode = find_world(self._spec.world).env_id, AutoresetMode.SAME_STEP
        self._envs: Any = gymnasium.make_vec(
            env_id, n_envs, reward=self._spec, autoreset_mode=mode, **settings
        )
        # A world that is no `PaidWorld` takes a number for `progress`, and cannot tell it is unset.
        self._is_payer = isinstance(self._envs, Payer)
        self._reads_progress = "progress" in self._spec.compile(metrics=True).plans.reads
        self.progress, rows = progress, self._envs.num_envs
        self._totals = EpisodeTotals(rows, per_step)
        self._returns = np.zeros(rows)
        super().__init__(rows, self._envs.single_observation_space, self._envs.single_action_space)

    @property
    def reward_spec(self) -> Spec:
        return getattr(self._envs, "reward_spec", self._spec)

    def set_params(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        self._envs.set_params(values, **named)

    def set_spec(self, spec: SpecLike) -> None:
        self._envs.set_spec(spec)

    @property
    def progress(self) -> Any:
        return self._envs.progress

    @progress.setter
    def progress(self, value: float | None) -> None:
        self._is_unset = value is None and not self._is_payer
        self._envs.progress = 0.0 if self._is_unset else value

    def drive_progress(self, value: float, is_first: bool = False) -> None:
        self.progress = value
        if is_first and self._is_payer:
            self._envs.drive_progress(value, is_first)

    def reset(self) -> VecEnvObs:
        observations: VecEnvObs = self._envs.reset(seed=self._seeds)[0]
        self._reset_seeds()
        self._reset_options()
        self._totals.clear()
        self._returns[:] = 0
        return observations

    def step_async(self, actions: Array) -> None:
        if self._is_unset and self._reads_progress:
            raise unset_progress()
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self._envs.step(self._actions)
        dones, final = terminated | truncated, info.get("final_info", {})
        self._returns += rewards
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        own = [(k, v) for k, v in _entries(final).items() if k not in KINDS]
        for row in dones.nonzero()[0].tolist():
            last = infos[row]
            for key, column in own:
                last[key] = column.item(row)
            last["terminal_observation"] = info["final_obs"][row]
            last["TimeLimit.truncated"] = truncated.item(row) and not terminated.item(row)
            last["episode"] = {"r": self._returns.item(row), "l": self._totals.steps.item(row) + 1}
            self._returns[row] = 0
        # Rows that ended have their values in `final_info`, and zeros outside it.
        self._totals.add(added(_breakdown(info), _breakdown(final)), dones, infos)
        return observations, rewards, dones, infos

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> Sequence[Array | None]:
        return self._envs.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(list(self._get_indices(indices))) < self.num_envs:
            raise ValueError("the environments are one batch: an attribute is set for all or none")
        if not hasattr(self._envs, attr_name):
            raise ValueError(
                f"the world has no attribute `{attr_name}`; a setting is given when it is made"
            )
        setattr(self if attr_name == "progress" else self._envs, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """The environments are one batch, so the method is called once."""
        result = getattr(self._envs, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        # It reports episodes as a Monitor does, which is what `evaluate_policy` asks about.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]


def _entries(info: Mapping[str, Any]) -> dict[str, Any]:
    """Without Gymnasium's masks."""
    return {key: value for key, value in info.items() if not (key[0] == "_" and key[1:] in info)}


def _breakdown(info: Mapping[str, Any]) -> Breakdown:
    return {kind: _entries(info[kind]) for kind in KINDS if info.get(kind)}

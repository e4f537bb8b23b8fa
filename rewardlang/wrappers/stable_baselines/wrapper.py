"""A spec on any Stable-Baselines3 VecEnv."""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from rewardlang.runtime.batch import Array
from rewardlang.semantics.components import Input
from rewardlang.spec import SpecLike
from rewardlang.wrappers import goals
from rewardlang.wrappers.capture import CAPTURED, capture_in, captured_column, refuse_uncaptured
from rewardlang.wrappers.ledger import Read
from rewardlang.wrappers.live import METRICS, TERMS, LiveBatch
from rewardlang.wrappers.mazes import MAZE
from rewardlang.wrappers.reading import (
    WORLD,
    check_early,
    read_batch,
    read_one,
    root_of,
    stack_rows,
)
from rewardlang.wrappers.stable_baselines.totals import EpisodeTotals

_INSIDE = ("env", WORLD)


class VecRewardWrapper(LiveBatch, VecEnvWrapper):
    """Replaces the rewards of a VecEnv with one batched call of a spec.

    An episode's last info has its `episode_reward_terms`; `per_step` adds `reward_terms` to all.
    """

    def __init__(
        self, venv: VecEnv, spec: SpecLike, per_step: bool = False, progress: float | None = None
    ) -> None:
        if not isinstance(venv, VecEnv):
            raise TypeError("this needs a VecEnv; for one environment use RewardWrapper")
        VecEnvWrapper.__init__(self, venv)
        self._totals = EpisodeTotals(self.num_envs, per_step)
        self._everywhere = np.ones(self.num_envs, np.bool_)
        self._actions: Array | None = None
        self._open_ledger(spec, self.num_envs, progress)

    def __getattr__(self, name: str) -> Any:
        # Unpickling looks attributes up before there are any, and the base class would recurse.
        if "venv" not in vars(self):
            raise AttributeError(name)
        return super().__getattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        # The base class keeps a copy of the class's members, some of which do not pickle.
        return {key: value for key, value in vars(self).items() if key != "class_attributes"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, class_attributes=dict(inspect.getmembers(type(self))))

    def reset(self) -> VecEnvObs:
        observations = self.venv.reset()
        self._totals.clear()
        self._start(observations, self._everywhere)
        return observations

    def step_async(self, actions: Array) -> None:
        self._require_progress()
        if self.action_space.shape is None:
            # Dict and Tuple actions come one for each environment, and are read one by one.
            self._actions = np.fromiter(deepcopy(actions), object, self.num_envs)
        else:
            self._actions = np.array(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, own_rewards, dones, given = self.venv.step_wait()
        truncated = np.zeros_like(dones)
        for row in dones.nonzero()[0]:
            truncated[row] = given[row].get("TimeLimit.truncated", False)
        terminated = dones & ~truncated
        for row in terminated.nonzero()[0]:
            # A VecEnv hides the time limit when the episode terminates on the same step.
            truncated[row] = getattr(given[row].get(CAPTURED), "truncated", False)
        built_in = {"terminated": terminated, "truncated": truncated, "env_reward": own_rewards}
        read = self._reader(observations, given, dones)
        paid = self._ledger.step(read, self._everywhere, {**built_in, "progress": self.progress})
        infos = [dict(info) for info in given]
        for info in infos:
            for key in (CAPTURED, TERMS, METRICS):
                info.pop(key, None)
        self._totals.add(paid.terms, paid.metrics, dones, infos)
        if dones.any():
            self._start(observations, dones)
        return observations, paid.reward, dones, infos

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        """The spec's reward for one transition or a batch, in a goal environment."""

        def own(*transition: Any) -> Any:
            return self.venv.env_method("compute_reward", *transition, indices=[0])[0]

        space, transition = self.observation_space, (achieved_goal, desired_goal, info)
        return goals.compute_reward(self.reward_spec, space, self._progress, own, transition)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Hindsight replay asks for rewards this way, and must not get the environment's own."""
        if method_name == "compute_reward":
            return [self.compute_reward(*args, **kwargs) for _ in self._get_indices(indices)]
        return self.venv.env_method(method_name, *args, indices=indices, **kwargs)

    def _start(self, observations: Any, rows: Array) -> None:
        self.reset_infos = self.unwrapped.reset_infos
        read = self._reader(observations, self.reset_infos, ~self._everywhere)
        self._ledger.start(read, rows, self.progress)

    def _mazes(self) -> Sequence[Any]:
        return self.venv.get_attr(MAZE) if self.venv.has_attr(MAZE) else ()

    def _prepare(self, at_reset: Sequence[Input], after_step: Sequence[Input]) -> None:
        base, inputs = self.unwrapped, [*at_reset, *after_step]
        spaces = {"obs": self.observation_space, "action": self.action_space}
        check_early(inputs, base.has_attr("reward_inputs"), **spaces)
        if isinstance(base, DummyVecEnv):
            capture_in(base.envs)
        if base.has_attr("capture_reward_inputs"):
            inside = ([i for i in part if root_of(i) in _INSIDE] for part in (at_reset, after_step))
            base.env_method("capture_reward_inputs", *inside)
        else:
            refuse_uncaptured(
                inputs, _INSIDE, "make it with `wrapper_class=rewardlang.CaptureWrapper`"
            )

    def _reader(self, observations: Any, infos: Sequence[dict[str, Any]], ended: Array) -> Read:
        def read(declared: Input, rows: Array) -> Array:
            root, chosen = root_of(declared), rows.nonzero()[0].tolist()
            if root in _INSIDE:
                return captured_column(declared, {i: infos[i][CAPTURED] for i in chosen}, len(rows))
            if root == "info":
                return stack_rows(
                    declared, {i: read_one(declared, infos[i]) for i in chosen}, len(rows)
                )
            if root == "action":
                return read_batch(declared, self._actions, rows)
            values = read_batch(declared, observations, rows)
            for row in (rows & ended).nonzero()[0].tolist():
                values[row] = read_one(declared, infos[row]["terminal_observation"])
            return values

        return read

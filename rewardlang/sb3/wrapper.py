"""A spec on any Stable-Baselines3 VecEnv."""

import inspect
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import chain
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecNormalize,
    unwrap_vec_normalize,
)
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from rewardlang.ir import graph
from rewardlang.ir.components import BUILT_IN_INPUTS, Input
from rewardlang.ir.folding import fold
from rewardlang.ir.formulas import KINDS
from rewardlang.runtime.batch import Array
from rewardlang.runtime.episodes import Read
from rewardlang.runtime.errors import RewardError
from rewardlang.sb3.totals import EpisodeTotals
from rewardlang.spec import Spec, SpecLike
from rewardlang.wrappers import goals
from rewardlang.wrappers.batch_reader import BatchReader
from rewardlang.wrappers.capture import (
    CAPTURED,
    INSIDE,
    Taps,
    captured_column,
    values_in,
)
from rewardlang.wrappers.functions import FunctionsLike
from rewardlang.wrappers.layers import Layer, Placement, layer_named, place
from rewardlang.wrappers.mazes import MAZE
from rewardlang.wrappers.payer import GoalPayer
from rewardlang.wrappers.reading import (
    check_early,
    own_rewards,
    read_one,
    root_of,
    stack_rows,
)

_CAPTURE = "make it with `wrapper_class=rewardlang.CaptureWrapper`"
# What an info from beneath must not show.
_HIDDEN = frozenset([CAPTURED, *KINDS])


class VecRewardWrapper(GoalPayer, VecEnvWrapper):
    """Replaces the rewards of a VecEnv with one batched call of a spec.

    An episode's last info has its `episode_reward_terms`; `per_step` adds `reward_terms` to all.
    `inputs` gives declared inputs by functions of each unwrapped environment.
    """

    def __init__(
        self,
        venv: VecEnv,
        spec: SpecLike,
        per_step: bool = False,
        progress: float | None = None,
        *,
        inputs: FunctionsLike = None,
    ) -> None:
        if not isinstance(venv, VecEnv):
            raise TypeError("this needs a VecEnv; for one environment use RewardWrapper")
        VecEnvWrapper.__init__(self, venv)
        self._totals = EpisodeTotals(self.num_envs, per_step)
        self._everywhere = np.ones(self.num_envs, np.bool_)
        self._actions: Array | None = None
        self._batches, self._goal_space = BatchReader(), self.observation_space
        self._normaliser, base = unwrap_vec_normalize(venv), self.unwrapped
        self._taps = Taps(base, base.envs if isinstance(base, DummyVecEnv) else ())
        self._begin(spec, self.num_envs, progress, inputs)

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
        with self._taps:
            observations = self.venv.reset()
        self._totals.clear()
        self._restart(observations, self._everywhere)
        return observations

    def step_async(self, actions: Array) -> None:
        self._episodes.require_progress()
        if self.action_space.shape is None:
            # Dict and Tuple actions come one for each environment, and are read one by one.
            self._actions = np.fromiter(deepcopy(actions), object, self.num_envs)
        else:
            self._actions = np.array(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        with self._taps:
            observations, rewards, dones, given = self.venv.step_wait()
        if "env_reward" in self._episodes.reads:
            rewards = _unrounded(rewards, self._taps)
        truncated = np.zeros_like(dones)
        for row in dones.nonzero()[0]:
            truncated[row] = given[row].get("TimeLimit.truncated", False)
        terminated = dones & ~truncated
        for row in terminated.nonzero()[0]:
            # A VecEnv hides the time limit when the episode terminates on the same step.
            capture = self._taps[row] if self._taps else given[row].get(CAPTURED)
            truncated[row] = getattr(capture, "truncated", False)
        built_in = {"terminated": terminated, "truncated": truncated, "env_reward": rewards}
        read = self._reader(observations, given, dones)
        reward, breakdown = self._episodes.pay(built_in, None, read)
        infos = _shown(given, _HIDDEN)
        for index, kept in self._episodes.watched.items():
            infos[index][goals.KEPT] = kept
        if self._normaliser:
            # An off-policy learner takes the reward that it stores from there, not from the step.
            self._normaliser.old_reward = reward.copy()
        self._totals.add(breakdown, dones, infos, self._episodes.costed)
        if np.count_nonzero(dones):
            self._restart(observations, dones)
        return observations, reward, dones, infos

    def _compute_own(self, *transition: Any) -> Any:
        return self.venv.env_method("compute_reward", *transition, indices=[0])[0]

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Hindsight replay asks for rewards this way, and must not get the environment's own."""
        if method_name == "set_wrapper_attr" and args[:1] == ("progress",) and self._has(args[0]):
            self.set_attr(args[0], args[1], indices)
            return [True for _ in self._get_indices(indices)]
        if method_name == "compute_reward":
            return [self.compute_reward(*args, **kwargs) for _ in self._get_indices(indices)]
        return self.venv.env_method(method_name, *args, indices=indices, **kwargs)

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "progress" or self.venv.has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if self._has(attr_name):
            return [self.progress for _ in self._get_indices(indices)]
        return self.venv.get_attr(attr_name, indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if not self._has(attr_name):
            self.venv.set_attr(attr_name, value, indices)
        elif len(set(self._get_indices(indices))) < self.num_envs:
            raise ValueError("`progress` is one number: it is set for all environments or none")
        else:
            self.progress = value

    def _has(self, name: str) -> bool:
        """An environment may have a `progress` of its own."""
        return name == "progress" and (
            self._episodes.may_read(name) or not self.venv.has_attr(name)
        )

    def _restart(self, observations: Any, rows: Array) -> None:
        infos = self.unwrapped.reset_infos
        self.reset_infos = _shown(infos, frozenset([CAPTURED]))
        self._start(self._reader(observations, infos, None), rows)

    def _mazes(self) -> Sequence[Any]:
        return self.venv.get_attr(MAZE) if self.venv.has_attr(MAZE) else ()

    def _place(self, spec: Spec) -> Placement:
        base = self.unwrapped
        is_seen = bool(self._taps) or base.has_attr("capture_reward_inputs")
        if not is_seen and _reads_truncated_when_terminated(spec):
            raise RewardError(
                f"{type(base).__name__} hides `truncated` on a step that terminates too, and this "
                f"spec reads it there: {_CAPTURE}, or write `truncated and not terminated`"
            )
        envs = [tap.target for tap in self._taps] or _texts(base)
        return place(spec, envs, [*map(_layer, list(layers_of(self.venv))[:-1])])

    def _prepare(self, at_reset: list[Input], after_step: list[Input], where: Placement) -> None:
        base, inputs = self.unwrapped, at_reset + after_step
        spaces = {"obs": self.observation_space, "action": self.action_space}
        check_early(inputs, base.has_attr("reward_inputs"), **spaces)
        if not self._taps and base.has_attr("capture_reward_inputs"):
            base.env_method("capture_reward_inputs", at_reset, after_step, where.registered)
        else:
            self._taps.expect(at_reset, after_step, where, _CAPTURE)

    def _reader(
        self, observations: Any, infos: Sequence[dict[str, Any]], ended: Array | None
    ) -> Read:
        """`ended` is None at a reset."""

        def read(declared: Input, rows: Array) -> Array:
            root = root_of(declared)
            if root in INSIDE:
                captures = [tap.started if ended is None else tap.stepped for tap in self._taps]
                return captured_column(declared, captures or [*map(values_in, infos)], rows)
            if root == "info":
                own = {row: read_one(declared, infos[row]) for row in rows.nonzero()[0].tolist()}
                return stack_rows(declared, own, len(rows))
            if root == "action":
                return self._batches.read(declared, self._actions, rows)
            values = self._batches.read(declared, observations, rows)
            for row in () if ended is None else (rows & ended).nonzero()[0].tolist():
                if "terminal_observation" not in infos[row]:
                    raise RewardError(
                        f"input `{declared.name}`: this VecEnv does not keep an episode's last "
                        'observation in `info["terminal_observation"]`'
                    )
                values[row] = read_one(declared, infos[row]["terminal_observation"])
            return values

        return read


def layers_of(venv: Any) -> Iterator[VecEnv]:
    """From the outside in."""
    while isinstance(venv, VecEnvWrapper):
        yield venv
        venv = venv.venv
    yield venv


def _shown(infos: Sequence[dict[str, Any]], hidden: frozenset[str]) -> list[dict[str, Any]]:
    """Copies, without these keys."""
    if hidden.isdisjoint(chain.from_iterable(infos)):
        return list(map(dict, infos))
    return [{key: value for key, value in info.items() if key not in hidden} for info in infos]


def _layer(venv: VecEnv) -> Layer:
    if isinstance(venv, VecNormalize):
        changes = {"obs": venv.norm_obs, "scale": venv.norm_reward}
        return Layer("VecNormalize", frozenset(key for key, is_on in changes.items() if is_on))
    return layer_named(type(venv).__name__)


def _texts(base: VecEnv) -> Iterator[str]:
    """Asked for only if they are needed, and only of a VecEnv that has Gymnasium environments."""
    if isinstance(base, SubprocVecEnv):
        yield from base.env_method("__str__")


def _unrounded(rewards: Array, taps: Taps) -> Array:
    """A DummyVecEnv rounds to float32, which would make a reward of 0.1 greater than 0.1."""
    exact = own_rewards([tap.reward for tap in taps] or rewards)
    return np.where(exact.astype(rewards.dtype) == rewards, exact, rewards)


def _reads_truncated_when_terminated(spec: Spec) -> bool:
    terminated, truncated = (BUILT_IN_INPUTS[name].leaf() for name in ("terminated", "truncated"))
    outputs = [output.node for output in spec.compile(metrics=True).plans.step.outputs]
    ending = graph.rewrite(outputs, lambda node: graph.TRUE if node is terminated else fold(node))
    return truncated in graph.walk(ending)

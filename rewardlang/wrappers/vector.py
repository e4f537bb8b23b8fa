"""A spec on a Gymnasium vector environment, in any autoreset mode."""

from collections.abc import Sequence
from contextlib import nullcontext
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from rewardlang.ir.components import Input
from rewardlang.ir.formulas import COSTS, KINDS, TERMS
from rewardlang.runtime.batch import Array
from rewardlang.runtime.breakdowns import COST, total_cost
from rewardlang.runtime.episodes import Read
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Breakdown
from rewardlang.spec import Spec, SpecLike
from rewardlang.wrappers import goals
from rewardlang.wrappers.batch_reader import BatchReader
from rewardlang.wrappers.capture import (
    INSIDE,
    Taps,
    captured_column,
    inside,
    refuse_uncaptured,
)
from rewardlang.wrappers.functions import CALLED, FunctionsLike
from rewardlang.wrappers.layers import OWN, Placement, layer_named, names_of, place
from rewardlang.wrappers.listeners import FINAL, Infos, MaskWatcher
from rewardlang.wrappers.mazes import MAZE
from rewardlang.wrappers.payer import GoalPayer
from rewardlang.wrappers.reading import (
    WORLD,
    check_early,
    own_rewards,
    read_batch,
    read_one,
    root_of,
    stack_rows,
    world_value,
)
from rewardlang.wrappers.reward_vector import RewardVector

Info = dict[str, Any]
# Those of a spec beneath. Its terms are overwritten anyway.
_HIDDEN = {prefix + kind for kind in KINDS if kind != TERMS for prefix in ("", "_")}
_NOBODY = nullcontext()
# These return something other than numpy arrays and a dict.
_CONVERTERS = ("DictInfoToList", "NumpyToTorch", "JaxToTorch")


class VectorRewardWrapper(GoalPayer, VectorWrapper):
    """Replaces the rewards of a vector environment with one batched call of a spec.

    It takes the options of `RewardWrapper`, and likewise passes on a cost that `step` returns.
    """

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        spec: SpecLike,
        progress: float | None = None,
        *,
        inputs: FunctionsLike = None,
        vector_reward: bool = False,
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise TypeError(
                "this needs a Gymnasium vector environment; use RewardWrapper for one "
                "environment, or rewardlang.sb3.VecRewardWrapper for a VecEnv"
            )
        VectorWrapper.__init__(self, env)
        for name in set(names_of(env)).intersection(_CONVERTERS):
            raise RewardError(
                f"{name} changes the form of what a vector environment returns: "
                f"put {name} outside the reward wrapper"
            )
        self._base: Any = env.unwrapped
        # `metadata` can be shared with other vector environments, so the attribute comes first.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(self._base, "autoreset_mode", declared))
        self._is_native = not isinstance(self._base, SyncVectorEnv | AsyncVectorEnv)
        self._ended = np.zeros(self.num_envs, np.bool_)
        self._is_nested = self.single_action_space.shape is None
        self._is_by_row = {
            "obs": not _is_stacked(self.single_observation_space),
            "action": not _is_stacked(self.single_action_space),
        }
        self._batches = BatchReader()
        envs = self._base.envs if isinstance(self._base, SyncVectorEnv) else ()
        self._taps = Taps(self._base, envs, copies_info=False)
        self._infos = Infos(
            self._base, self._mode == AutoresetMode.SAME_STEP, env is not self._base
        )
        self._tapping: Any = _NOBODY
        self._goal_space = self.single_observation_space
        # Unknown until the first step.
        self._has_plain_rewards = not envs
        self._begin(spec, self.num_envs, progress, inputs)
        if vector_reward:
            self._vector = RewardVector(self.reward_spec, self)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        everywhere = np.ones(self.num_envs, np.bool_)
        rows = np.array((options or {}).get("reset_mask", everywhere))
        watcher = MaskWatcher(self._base) if self._is_native and not rows.all() else None
        vector = self._vector or _NOBODY
        with self._infos.during(everywhere), self._tapping, watcher or _NOBODY, vector:
            # Gymnasium pops the mask from the dict that it is given.
            observations, info = self.env.reset(seed=seed, options=options and dict(options))
        if watcher:
            if watcher.is_heeded is None and self._mode != AutoresetMode.DISABLED:
                raise RewardError(
                    f"cannot tell whether {type(self._base).__name__} supports `reset_mask`: "
                    'reset every environment, or make it with `vectorization_mode="sync"`'
                )
            rows = everywhere if watcher.is_heeded is False else rows
        self._start(self._reader(observations, None, info, True), rows)
        self._ended[rows] = False
        return observations, _tidied(info)

    def step(self, actions: Any) -> tuple[Any, ...]:
        self._episodes.require_progress()
        taken = deepcopy(actions) if self._is_nested else np.array(actions)
        taps = self._tapping if self._has_plain_rewards else self._taps
        cost: list[Any]
        with self._infos.during(self._ended), taps, self._vector or _NOBODY:
            observations, given, *cost, terminated, truncated, info = self.env.step(actions)
        if not self._has_plain_rewards:
            self._has_plain_rewards = not any(np.ndim(tap.reward) for tap in self._taps)
            if not self._has_plain_rewards and "env_reward" in self._episodes.reads:
                own_rewards(tap.reward for tap in self._taps)  # Refuses more than one number.
        ended = np.logical_or(terminated, truncated)
        paid, fresh = ~self._ended, self._ended
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            read, fresh = self._final_reader(observations, taken, info, ended), ended
        else:
            read = self._reader(observations, taken, info)
        if cost:
            read = _cost_reader(read, cost[0])
        built_in = {"terminated": terminated, "truncated": truncated, "env_reward": given}
        reward, breakdown = self._episodes.pay(built_in, paid, read)
        if np.count_nonzero(fresh):
            self._start(self._reader(observations, None, info, True), fresh)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._ended = ended
        costed = self._episodes.costed
        info = _with_payments(info, breakdown, paid, costed)
        if FINAL in info:
            final = {
                kind: {name: np.where(ended, column, 0.0) for name, column in columns.items()}
                for kind, columns in breakdown.items()
            }
            info[FINAL] = _with_payments(info[FINAL], final, ended, costed)
        if kept := self._episodes.watched:
            info[goals.KEPT] = _objects([kept.get(row) for row in range(self.num_envs)])
            info[f"_{goals.KEPT}"] = paid
        if self._vector:
            reward = self._vector.of(breakdown.get(TERMS, {}), self.num_envs)
        if cost and COSTS in breakdown:
            keeps_own = False if costed is None else paid & ~costed
            cost = [np.where(keeps_own, cost[0], total_cost(breakdown))]
        return observations, reward, *cost, terminated, truncated, info

    def _compute_own(self, *transition: Any) -> Any:
        return self._base.call("compute_reward", *transition)[0]

    def _place(self, spec: Spec) -> Placement:
        envs = (
            () if self._is_native else [t.target for t in self._taps] or self._base.call("__str__")
        )
        return place(spec, envs, [*map(layer_named, names_of(self.env))])

    def _prepare(self, at_reset: list[Input], after_step: list[Input], where: Placement) -> None:
        base, inputs, is_native = self._base, at_reset + after_step, self._is_native
        has_world = hasattr(base, "reward_inputs") if is_native else self._all_have("reward_inputs")
        check_early(
            inputs, has_world, obs=self.single_observation_space, action=self.single_action_space
        )
        is_same_step = self._mode == AutoresetMode.SAME_STEP
        if is_native:
            fix = 'make it with `vectorization_mode="sync"`'
            refuse_uncaptured(inputs, ["env", CALLED, *OWN.values()], where, fix)
            if is_same_step:
                fix = "give the world the spec, as `reward=`"
                refuse_uncaptured(inputs, [WORLD], where, fix)
            return
        is_remote = not self._taps and self._all_have("capture_reward_inputs")
        if is_remote:
            base.call("capture_reward_inputs", at_reset, after_step, where.registered)
        else:
            fix = "make it with `wrappers=[rewardlang.CaptureWrapper]`"
            self._taps.expect(at_reset, after_step, where, fix)
        self._infos.expect(at_reset, after_step, is_remote)
        self._tapping = self._taps if is_same_step or inside(inputs) else _NOBODY

    def _mazes(self) -> Sequence[Any]:
        if self._is_native:
            return [getattr(self._base, MAZE, None)]
        return self._base.call(MAZE) if self._all_have(MAZE) else ()

    def _all_have(self, attribute: str) -> bool:
        return all(self._base.call("has_wrapper_attr", attribute))

    def _is_captured(self, declared: Input, info: Info) -> bool:
        root = root_of(declared)
        return not self._is_native and (
            root in INSIDE or (root == "info" and self._infos.is_untouched(declared, info))
        )

    def _reader(self, observations: Any, actions: Any, info: Info, is_start: bool = False) -> Read:
        batched = {"obs": observations, "action": actions}

        def read(declared: Input, rows: Array) -> Array:
            root = root_of(declared)
            if root in self._is_by_row:
                value = batched[root]
                if self._is_by_row[root] or type(value) is list:
                    space = self.observation_space if root == "obs" else self.action_space
                    value = _objects(list(iterate(space, value)))
                return self._batches.read(declared, value, rows)
            if self._is_captured(declared, info):
                if self._taps and root != "info":
                    captures = [tap.started if is_start else tap.stepped for tap in self._taps]
                else:
                    captures = self._infos.started if is_start else self._infos.stepped
                return captured_column(declared, captures, rows)
            if root == "info":
                return self._batches.read(declared, _tidied(info), rows)
            if WORLD not in batched:
                batched[WORLD] = self._base.reward_inputs()
            return np.asarray(world_value(declared, batched[WORLD]))

        return read

    def _final_reader(self, observations: Any, actions: Any, info: Info, ended: Array) -> Read:
        """Rows that ended have been reset already, and their last values put aside."""
        read_now = self._reader(observations, actions, info)

        def read(declared: Input, rows: Array) -> Array:
            root, last, others = root_of(declared), rows & ended, rows & ~ended
            if root == "action" or not last.any() or self._is_captured(declared, info):
                return read_now(declared, rows)
            chosen = last.nonzero()[0].tolist()
            if root != "obs":
                final = self._batches.read(declared, _tidied(info.get(FINAL, {})), last)
                values = {row: final[row] for row in chosen}
            elif "final_obs" in info:
                values = {row: read_one(declared, info["final_obs"][row]) for row in chosen}
            else:
                raise RewardError(
                    f"input `{declared.name}`: this vector environment resets on an ending step, "
                    'and does not keep the last observation in `info["final_obs"]`'
                )
            if others.any():
                now = read_now(declared, others)
                values |= {row: now[row] for row in others.nonzero()[0].tolist()}
            return stack_rows(declared, values, len(rows))

        return read


def _cost_reader(read: Read, cost: Any) -> Read:
    """A cost that `step` returns is read as `info.cost`."""

    def read_cost(declared: Input, rows: Array) -> Array:
        if (source := declared.source) and source.root == "info" and source.steps[:1] == (COST,):
            return read_batch(declared, {COST: np.asarray(cost)}, rows)
        return read(declared, rows)

    return read_cost


def _is_stacked(space: spaces.Space[Any]) -> bool:
    """Whether a batch is made of batch-first arrays. Other spaces give a tuple, by environment."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return all(map(_is_stacked, space.values() if isinstance(space, spaces.Dict) else space))
    return isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    )


def _objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _tidied(info: Info) -> Info:
    if not isinstance(info, dict):
        raise RewardError(
            f"a vector environment's info is a dict, not a {type(info).__name__}: "
            "put the wrapper that converts the info outside the reward wrapper"
        )
    return {key: value for key, value in info.items() if key not in _HIDDEN}


def _with_payments(info: Info, breakdown: Breakdown, rows: Array, costed: Array | None) -> Info:
    """In Gymnasium's form, where `_key` says which rows have `key`."""
    info = _tidied(info)
    for key, columns in breakdown.items():
        info[key] = columns | {"_" + name: rows.copy() for name in columns}
        info["_" + key] = rows.copy()
    if COSTS in breakdown:
        costed = np.zeros_like(rows) if costed is None else rows & costed
        cost, own = total_cost(breakdown), info.get(COST)
        if isinstance(own, np.ndarray) and own.shape == rows.shape:
            cost, costed = np.where(costed, cost, own), costed | info.get("_" + COST, True)
        info[COST], info["_" + COST] = cost, costed
    return info

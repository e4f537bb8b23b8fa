"""A spec on a Gymnasium vector environment, in any autoreset mode."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.semantics.components import Input
from rewardlang.spec import SpecLike
from rewardlang.wrappers import goals
from rewardlang.wrappers.batch_reader import BatchReader
from rewardlang.wrappers.capture import (
    CAPTURED,
    CAPTURED_ROOTS,
    capture_in,
    captured_column,
    refuse_uncaptured,
)
from rewardlang.wrappers.ledger import Read
from rewardlang.wrappers.live import METRICS, TERMS, LiveBatch
from rewardlang.wrappers.mazes import MAZE
from rewardlang.wrappers.reading import (
    WORLD,
    check_early,
    read_one,
    root_of,
    stack_rows,
    world_value,
)
from rewardlang.wrappers.recording import Payments

Info = dict[str, Any]
_HIDDEN = (CAPTURED, METRICS, f"_{CAPTURED}", f"_{METRICS}")


class VectorRewardWrapper(LiveBatch, VectorWrapper):
    """Replaces the rewards of a vector environment with one batched call of a spec."""

    def __init__(
        self, env: VectorEnv[Any, Any, Any], spec: SpecLike, progress: float | None = None
    ) -> None:
        VectorWrapper.__init__(self, env)
        self._base: Any = env.unwrapped
        # `metadata` can be shared with other vector environments, so the attribute comes first.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(self._base, "autoreset_mode", declared))
        self._ended = np.zeros(self.num_envs, np.bool_)
        self._is_nested = isinstance(self.single_action_space, spaces.Dict | spaces.Tuple)
        self._batches = BatchReader()
        self._open_ledger(spec, self.num_envs, progress)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        rows = np.array((options or {}).get("reset_mask", np.ones(self.num_envs, np.bool_)))
        # Gymnasium pops the mask from the dict that it is given.
        observations, info = self.env.reset(seed=seed, options=options and dict(options))
        self._ledger.start(self._reader(observations, None, info), rows, self.progress)
        self._ended[rows] = False
        return observations, _tidied(info)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Info]:
        self._require_progress()
        taken = deepcopy(actions) if self._is_nested else np.array(actions)
        observations, own_rewards, terminated, truncated, info = self.env.step(actions)
        ended = np.logical_or(terminated, truncated)
        read = read_now = self._reader(observations, taken, info)
        paid, fresh = ~self._ended, self._ended
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            read, fresh = self._final_reader(read_now, info, ended), ended
        built_in = {"terminated": terminated, "truncated": truncated, "env_reward": own_rewards}
        payments = self._ledger.step(read, paid, {**built_in, "progress": self.progress})
        if np.count_nonzero(fresh):
            self._ledger.start(read_now, fresh, self.progress)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._ended = ended
        info = _with_payments(info, payments, paid)
        if "final_info" in info:
            final = ({k: np.where(ended, v, 0.0) for k, v in part.items()} for part in payments[1:])
            last = Payments(payments.reward, *final)
            info["final_info"] = _with_payments(info["final_info"], last, ended)
        return observations, payments.reward, terminated, truncated, info

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        """The spec's reward for one transition or a batch, in a goal environment."""

        def own(*transition: Any) -> Any:
            return self._base.call("compute_reward", *transition)[0]

        space, transition = self.single_observation_space, (achieved_goal, desired_goal, info)
        return goals.compute_reward(self.reward_spec, space, self._progress, own, transition)

    def _prepare(self, at_reset: Sequence[Input], after_step: Sequence[Input]) -> None:
        base, inputs = self._base, [*at_reset, *after_step]
        is_native = not hasattr(base, "call")
        has_world = hasattr(base, "reward_inputs") if is_native else self._all_have("reward_inputs")
        check_early(
            inputs, has_world, obs=self.single_observation_space, action=self.single_action_space
        )
        if is_native:
            refuse_uncaptured(inputs, ["env"], 'make it with `vectorization_mode="sync"`')
            if self._mode == AutoresetMode.SAME_STEP:
                refuse_uncaptured(inputs, [WORLD], "give the world the spec, as `reward=`")
            return
        if isinstance(base, SyncVectorEnv) and any(root_of(i) in CAPTURED_ROOTS for i in inputs):
            capture_in(base.envs)
        if self._all_have("capture_reward_inputs"):
            base.call("capture_reward_inputs", at_reset, after_step)
        else:
            refuse_uncaptured(
                inputs, ["env", WORLD], "make it with `wrappers=[rewardlang.CaptureWrapper]`"
            )

    def _mazes(self) -> Sequence[Any]:
        if not hasattr(self._base, "call"):
            return [getattr(self._base, MAZE, None)]
        return self._base.call(MAZE) if self._all_have(MAZE) else ()

    def _all_have(self, attribute: str) -> bool:
        return all(self._base.call("has_wrapper_attr", attribute))

    def _reader(self, observations: Any, actions: Any, info: Info) -> Read:
        batched = {"obs": observations, "action": actions}

        def read(declared: Input, rows: Array) -> Array:
            root = root_of(declared)
            if root in CAPTURED_ROOTS and CAPTURED in info:
                captures = {row: info[CAPTURED][row] for row in rows.nonzero()[0].tolist()}
                try:
                    return captured_column(declared, captures, len(rows))
                except RewardError:
                    # A wrapper between the environments and this one may have added to the info.
                    if root != "info":
                        raise
            if root != WORLD:
                return self._batches.read(
                    declared, _tidied(info) if root == "info" else batched[root], rows
                )
            if WORLD not in batched:
                batched[WORLD] = self._base.reward_inputs()
            return np.asarray(world_value(declared, batched[WORLD]))

        return read

    def _final_reader(self, read_now: Read, info: Info, ended: Array) -> Read:
        """Rows that ended have been reset already, and their last values put aside."""
        read_final = self._reader(None, None, info.get("final_info", {}))

        def read(declared: Input, rows: Array) -> Array:
            root, last, others = root_of(declared), rows & ended, rows & ~ended
            if root == "action" or not last.any():
                return read_now(declared, rows)
            if root == "obs":
                values = read_now(declared, rows)
                for row in last.nonzero()[0]:
                    values[row] = read_one(declared, info["final_obs"][row])
                return values
            values = read_final(declared, last)
            return (
                _overlaid(declared, values, read_now(declared, others), others)
                if others.any()
                else values
            )

        return read


def _overlaid(declared: Input, under: Array, over: Array, rows: Array) -> Array:
    values = {row: (over if chosen else under)[row] for row, chosen in enumerate(rows)}
    return stack_rows(declared, values, len(rows))


def _tidied(info: Info) -> Info:
    return {key: value for key, value in info.items() if key not in _HIDDEN}


def _with_payments(info: Info, payments: Payments, rows: Array) -> Info:
    """In Gymnasium's form, where `_key` says which rows have `key`."""
    info = _tidied(info)
    for key, columns in ((TERMS, payments.terms), (METRICS, payments.metrics)):
        if columns:
            info[key] = flagged = dict(columns)
            for name in columns:
                flagged["_" + name] = rows.copy()
            info["_" + key] = rows.copy()
    return info

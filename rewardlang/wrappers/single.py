"""A spec on one Gymnasium environment."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.wrappers import Autoreset

from rewardlang.ir.components import Input
from rewardlang.ir.formulas import COSTS, TERMS
from rewardlang.runtime.breakdowns import COST
from rewardlang.runtime.single_episode import SingleEpisode
from rewardlang.spec import Spec, SpecLike
from rewardlang.wrappers import goals
from rewardlang.wrappers.capture import Witness, witness_for
from rewardlang.wrappers.functions import CALLED, Calls, FunctionsLike
from rewardlang.wrappers.layers import (
    Placement,
    SeeThrough,
    place,
    require_time_limit_beneath,
    wrappers_of,
)
from rewardlang.wrappers.mazes import MAZE
from rewardlang.wrappers.payer import BoundSpec, GoalPayer, as_spec, as_text
from rewardlang.wrappers.reading import WORLD, check_early, own_reward, read_one, root_of
from rewardlang.wrappers.reward_vector import RewardVector

Info = dict[str, Any]
_NOBODY = nullcontext()


class RewardWrapper(
    GoalPayer,
    SeeThrough,
    gymnasium.Wrapper[Any, Any, Any, Any],
    gymnasium.utils.RecordConstructorArgs,
):
    """Replaces an environment's reward with a spec. Its terms go in `info["reward_terms"]`.

    `inputs` gives declared inputs by functions of the unwrapped environment. `vector_reward` pays
    the top-level components as a vector. If the environment's `step` returns a cost after the
    reward, so does this one's.
    """

    _episodes: SingleEpisode[BoundSpec]

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        spec: SpecLike,
        progress: float | None = None,
        *,
        inputs: FunctionsLike = None,
        vector_reward: bool = False,
    ) -> None:
        loaded = as_spec(spec)
        gymnasium.utils.RecordConstructorArgs.__init__(self, spec=as_text(loaded))
        super().__init__(env)
        self._base: Any = env.unwrapped
        self._goal_space = self.observation_space
        self._witness: Witness | None = None
        self._vector = None
        # Gymnasium's Autoreset wrapper turns the step after an ending into a reset.
        self._autoresets = any(isinstance(layer, Autoreset) for layer in wrappers_of(env))
        self._has_started = self._ended = False
        self._begin(loaded, 1, progress, inputs, SingleEpisode)
        if vector_reward:
            self._vector = RewardVector(loaded, self)
            self._record(is_new_spec=False)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        if "truncated" in self._episodes.next.bound.reward.plans.reads:
            require_time_limit_beneath(self)
        with self._witness or _NOBODY, self._vector or _NOBODY:
            observation, info = self.env.reset(seed=seed, options=options)
        self._restart(observation, info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, ...]:
        if not self._has_started:
            raise ResetNeeded("call reset() before step()")
        episodes = self._episodes
        if "progress" in episodes.reads:
            episodes.require_progress()
        bound = episodes.running[0].bound
        readers = bound.readers
        # The action is read first, since an environment may change it in place.
        values = readers.blank.copy()
        for index, read in readers.of_action:
            values[index] = read(action)
        witness, vector = self._witness, self._vector
        if witness is None and vector is None:
            result: Any = self.env.step(action)
        else:
            with witness or _NOBODY, vector or _NOBODY:
                result = self.env.step(action)
        cost: Sequence[Any] = ()
        if len(result) == 6:
            cost, result = result[2:3], (*result[:2], *result[3:])
        observation, given, terminated, truncated, info = result
        if self._autoresets:
            if self._ended:
                self._restart(observation, info)
                cost = [0.0] if cost and COSTS not in bound.lacks else cost
                nothing = vector.of({}) if vector else 0.0
                return observation, nothing, *cost, terminated, truncated, info
            self._ended = terminated or truncated
        roots = {"obs": observation, "info": info, "env": self._base}
        if cost:
            roots["info"] = {**info, COST: cost[0]}
        if witness is not None:
            roots |= witness.seen
        if readers.reads_world:
            roots[WORLD] = self._base.reward_inputs()
        if readers.calls:
            roots[CALLED] = Calls(self._base)
        for index, root, read in readers.others:
            values[index] = read(roots[root])
        given = own_reward(given) if "env_reward" in episodes.reads else 0.0
        reward, entries = episodes.step_one(values, bool(terminated), bool(truncated), given)
        info = {**info, **entries}
        for kind in bound.lacks:
            if kind in info:
                del info[kind]
        if bound.watched:
            info[goals.KEPT] = episodes.watched[0]
        paid = vector.of(entries[TERMS]) if vector else reward
        if cost:
            return observation, paid, entries.get(COST, cost[0]), terminated, truncated, info
        return observation, paid, terminated, truncated, info

    def drive_progress(self, value: float, is_first: bool = False) -> None:
        super().drive_progress(value, is_first)
        if self.env.has_wrapper_attr("drive_progress"):
            self.env.get_wrapper_attr("drive_progress")(value, is_first)

    def get_wrapper_attr(self, name: str) -> Any:
        if self._is_inner(name):
            return self.env.get_wrapper_attr(name)
        return super().get_wrapper_attr(name)

    def set_wrapper_attr(self, name: str, value: Any, **options: Any) -> Any:
        if self._is_inner(name):
            return self.env.set_wrapper_attr(name, value, **options)
        return super().set_wrapper_attr(name, value, **options)

    def _is_inner(self, name: str) -> bool:
        """An environment may have a `progress` of its own."""
        is_unread = name == "progress" and not self._episodes.may_read(name)
        return is_unread and self.env.has_wrapper_attr(name)

    def _restart(self, observation: Any, info: Info) -> None:
        self._has_started = self._ended = False
        roots = {"obs": observation, "info": info, "env": self._base, CALLED: Calls(self._base)}
        roots |= self._witness.seen if self._witness else {}
        if any(given.source is None for given in self._episodes.next.bound.at_reset):
            roots[WORLD] = self._base.reward_inputs()
        self._start(lambda given, _: np.array([read_one(given, roots[root_of(given)])]), None)
        self._has_started = True

    def _place(self, spec: Spec) -> Placement:
        return place(spec, [self.env])

    def _prepare(self, at_reset: list[Input], after_step: list[Input], where: Placement) -> None:
        inputs, has_world = at_reset + after_step, hasattr(self._base, "reward_inputs")
        check_early(inputs, has_world, obs=self.observation_space, action=self.action_space)
        self._witness = witness_for(inputs, self.env, where.registered)

    def _mazes(self) -> Sequence[Any]:
        return [getattr(self._base, MAZE, None)]

    def _compute_own(self, *transition: Any) -> Any:
        return self.env.get_wrapper_attr("compute_reward")(*transition)

    def _record(self, is_new_spec: bool) -> None:
        text = as_text(self.reward_spec) if is_new_spec else self._saved_kwargs["spec"]
        given = {} if self.given_progress is None else {"progress": self.progress}
        if self._functions:
            given["inputs"] = self._functions.recorded
        if self._vector:
            given["vector_reward"] = True
        self._saved_kwargs, self._cached_spec = {"spec": text, **given}, None

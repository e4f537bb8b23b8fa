"""Plays a policy in every member of a group. Each member's part is an episode of the recording."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NoReturn

import gymnasium
import numpy as np

from rewardlang.rollouts.groups import Agents, Moment, Rows
from rewardlang.rollouts.normalization import Statistics
from rewardlang.rollouts.policies import Actor, PolicyLike, actors, remembers_by_itself
from rewardlang.rollouts.recorder import Recorder, outcomes_of
from rewardlang.rollouts.simulators import Simulator
from rewardlang.runtime.batch import Array
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.reading import check_early, own_reward


@dataclass
class _Life:
    episode: int
    act: Actor
    outcomes: list[tuple[float, bool, bool]] = field(default_factory=list)


@dataclass
class GroupGame:
    group: Agents | Rows
    simulator: Simulator
    policy: PolicyLike
    statistics: Statistics
    recorder: Recorder
    most_steps: int
    # Members with the same policy and spaces share what starts it, so that a model loads once.
    _starts: list[tuple[Any, Callable[[], Actor]]] = field(default_factory=list)
    _lives: list[_Life] = field(default_factory=list)

    def play(self, episodes: int, seed: int) -> Array:
        """Returns the lengths."""
        if self.recorder.reads_env and not self.group.is_open:
            raise ValueError(
                "an `env.` source or an input function is read inside each environment, which "
                f"`{self.simulator.name}` does not allow; have it make one environment, or a "
                "`SyncVectorEnv` that does not reset on the same step"
            )
        for first in range(0, episodes, self.group.size):
            self._round(seed + first, episodes - first)
        if not self._lives:
            raise ValueError(f"`{self.simulator.name}` has no agents after a reset")
        for life in self._lives:
            self.recorder.add_outcomes(life.episode, outcomes_of(*zip(*life.outcomes, strict=True)))
        return np.array([len(life.outcomes) for life in self._lives])

    def _round(self, seed: int, wanted: int) -> None:
        moments, running = self.group.reset(seed, wanted), dict[Any, _Life]()
        for _ in range(self.most_steps):
            if not (live := self.group.live):
                return
            new = {member: self._begin(member, seed) for member in live if member not in running}
            self._record(new, moments)
            running = {member: new.get(member) or running[member] for member in live}
            actions = {m: life.act(moments[m].roots["obs"], {}) for m, life in running.items()}
            # An environment may change an action in place.
            moments = self.group.step(deepcopy(actions))
            for member, life in running.items():
                roots, reward, terminated, truncated = self._moment(moments, member)
                roots["action"] = actions[member]
                life.outcomes.append((own_reward(reward), terminated, truncated))
            self._record(running, moments)
        raise ValueError(
            f"an episode of `{self.simulator.name}` has not ended after {self.most_steps:,} steps; "
            "give the environment a time limit"
        )

    def _moment(self, moments: Mapping[Any, Moment], member: Any) -> Moment:
        if member not in moments:
            raise ValueError(f"`{self.simulator.name}` gave agent `{member}` no observation")
        return moments[member]

    def _record(self, lives: Mapping[Any, _Life], moments: Mapping[Any, Moment]) -> None:
        is_shared = isinstance(self.group, Agents)
        places = {member: (life.episode, len(life.outcomes)) for member, life in lives.items()}
        for member, place in places.items():
            roots = self._moment(moments, member).roots
            self.recorder.add(*place, roots, member if is_shared else None)
            if not is_shared and "env" in roots:
                self.recorder.call(roots["env"], {None: place})
        if is_shared and places:
            self.recorder.call(self.group.env.unwrapped, places)

    def _begin(self, member: Any, seed: int) -> _Life:
        policy, spaces = self.policy, self.group.spaces(member)
        if isinstance(policy, Mapping):
            if member not in policy:
                raise ValueError(f"`policy` has none for `{member}`, only for {listing(policy)}")
            policy = policy[member]
        start = next((start for key, start in self._starts if key == (id(policy), spaces)), None)
        if start is None:
            if remembers_by_itself(policy):
                raise ValueError(
                    "a policy with a `reset()` cannot play several episodes at once; have "
                    "its `predict` take and return a `state`"
                )
            check_early(self.recorder.needed, self.group.has_world, obs=spaces[0], action=spaces[1])
            view, own_seed = gymnasium.Env[Any, Any](), seed + len(self._starts)
            view.observation_space, view.action_space = spaces
            start = actors(policy, self.simulator, view, own_seed, self.statistics, _no_sample)
            self._starts.append(((id(policy), spaces), start))
        self._lives.append(_Life(len(self._lives), start()))
        return self._lives[-1]


def _no_sample() -> NoReturn:
    raise ValueError(
        "cannot detect here whether the model was trained under `VecNormalize`; give its "
        "statistics with --vec-normalize FILE.pkl, or --vec-normalize none"
    )

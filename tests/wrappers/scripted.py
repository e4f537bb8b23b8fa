"""Environments that play back a script, so that every reward can be worked out on paper."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium import spaces


def box(*shape):
    return spaces.Box(-1000, 1000, shape, np.float64)


@dataclass(frozen=True)
class Moment:
    """A reset or a step, and the action that led to it. `env` holds attributes to set."""

    obs: object = field(default_factory=lambda: np.zeros(1))
    action: object = field(default_factory=lambda: np.zeros(1))
    info: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


def episode(*moments, end="terminated"):
    flags = {"terminated": end != "truncated", "truncated": end != "terminated"}
    return [*moments[:-1], replace(moments[-1], **flags)]


def walk(*places, end="terminated"):
    """An episode whose place shows in every source. `crashed` is true on a terminating step."""
    moments = [
        Moment(
            obs=np.array([x], float),
            action=np.array([x], float),
            info={"x": float(x), "position": np.array([x], float)},
            env={"x": float(x), "position": np.array([x], float), "crashed": False},
            reward=x / 2,
        )
        for x in places
    ]
    moments[-1].env["crashed"] = end != "truncated"
    return episode(*moments, end=end)


class Scripted(gymnasium.Env):
    """Plays its episodes in a loop. A seed rewinds it, as the checkers require."""

    def __init__(self, episodes, observation_space=None, action_space=None):
        self.observation_space = observation_space or box(1)
        self.action_space = action_space or box(1)
        self._episodes = episodes
        self._episode = -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._episode = 0 if seed is not None else (self._episode + 1) % len(self._episodes)
        self._time = 0
        return self._show(self._episodes[self._episode][0])

    def step(self, action):
        self._time += 1
        moment = self._episodes[self._episode][self._time]
        obs, info = self._show(moment)
        return obs, moment.reward, moment.terminated, moment.truncated, info

    def _show(self, moment):
        vars(self).update(deepcopy(moment.env))
        return deepcopy((moment.obs, moment.info))


class Thrifty(Scripted):
    """Keeps one array and one info dict, and overwrites them, as physics engines do."""

    def __init__(self, episodes):
        super().__init__(episodes)
        self.position = np.zeros(1)
        self.body = SimpleNamespace(position=self.position)
        self.bodies = [self.body]
        self._info = {"position": self.position}

    def _show(self, moment):
        self.position[:] = moment.obs
        # Vector environments keep the last observation without a copy, and then reset.
        ended = moment.terminated or moment.truncated
        return deepcopy((self.position, self._info)) if ended else (self.position, self._info)


class Reach(gymnasium.Env):
    """A goal environment on a line, which pays -1 until the goal is reached."""

    def __init__(self):
        parts = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict({part: box(2) for part in parts})
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = 0.0, 0
        self.goal = float(self.np_random.integers(20, 30))
        return self._observe(), {}

    def step(self, action):
        self.place += 1 + int(action)
        self.time += 1
        obs, info = self._observe(), {"effort": float(action)}
        reward = float(self.compute_reward(obs["achieved_goal"], obs["desired_goal"], info))
        return obs, reward, False, self.time == 5, info

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -1.0 * np.any(np.asarray(achieved_goal) != desired_goal, axis=-1)

    def _observe(self):
        return {
            "observation": np.array([self.place, self.time], float),
            "achieved_goal": np.array([self.place, 0.0]),
            "desired_goal": np.array([self.goal, 0.0]),
        }

"""Worlds small enough that the right verdict can be worked out by hand. None has a table."""

import os
import time

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rewardlang


class Corridor(gymnasium.Env):
    """From cell 0, action 1 goes right and 0 left, and 2 stays. Reaching `length` terminates."""

    action_space = spaces.Discrete(3)

    def __init__(self, length=4, fault=""):
        self.length, self.fault = length, fault
        self.observation_space = spaces.Box(0, length, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.time = 0, 0
        # Too small to steer the search, whose verdict would otherwise be a matter of chance.
        noise = np.random.default_rng().random() * 1e-12 if self.fault == "own dice" else 0
        return np.float32([noise]), {}

    def step(self, action):
        self.time += 1
        if self.fault == "raises" or (self.fault == "runs out" and self.time > 20):
            raise IndexError("no more track")
        if self.fault == "dies":
            os._exit(3)
        if self.fault == "hangs":
            time.sleep(600)
        if self.fault == "talks":
            os.write(1, b"step")
        self.x = max(0, self.x + (-1, 1, 0)[action])
        return np.float32([self.x]), 0.0, self.x == self.length, False, {}


class Bets(gymnasium.Env):
    """Action 1 stakes 1 on a coin that wins 4 times in 10. The coin is tossed on every step."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.float32([0]), {}

    def step(self, action):
        toss = 1.0 if self.np_random.random() < 0.4 else -1.0
        return np.float32([0]), toss * action, False, False, {}


class Tightrope(gymnasium.Env):
    """Action 0 at the first step pays a little; from then on a fall at step 30 cannot be avoided
    except by a sequence that no search will find."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.actions = []
        return np.float32([0]), {}

    def step(self, action):
        self.actions.append(int(action))
        is_daring = self.actions[0] == 0
        falls = (
            is_daring
            and len(self.actions) == 30
            and self.actions[1:] != [*map(int, f"{0x15A3C9E7:b}")]
        )
        return np.float32([0]), 0.1 * (is_daring and len(self.actions) == 1), falls, False, {}


class Knobs(gymnasium.Env):
    """It shows the last action, whatever its space."""

    def __init__(self, actions):
        self.action_space = actions
        self.observation_space = spaces.Dict(sum=spaces.Box(-99, 99, ()), odd=spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return {"sum": np.zeros((), np.float32), "odd": 0}, {}

    def step(self, action):
        assert action in self.action_space
        total = np.array(np.sum(action), np.float32)
        return {"sum": total, "odd": int(total) % 2}, float(total), False, False, {}


@pytest.fixture(autouse=True, scope="module")
def worlds():
    limits = {Corridor: 20, Bets: 10, Tightrope: 100}
    for kind, limit in limits.items():
        gymnasium.register(f"search/{kind.__name__}-v0", kind, max_episode_steps=limit)
    gymnasium.register("search/Endless-v0", Corridor)
    box = {"actions": spaces.Box(0, 1, (1,))}
    gymnasium.register("search/Knobs-v0", Knobs, max_episode_steps=3, kwargs=box)
    yield
    for name in [name for name in gymnasium.registry if name.startswith("search/")]:
        del gymnasium.registry[name]


@pytest.fixture(scope="session")
def corridor():
    """A spec of these lines in the corridor, whose objective is to arrive."""
    head = 'world "search/Corridor-v0"\ndiscount {}\nlet x = obs[0]\n'
    tail = "\nobjective arrived over last = terminated\n"
    return lambda *lines, discount=0.9: rewardlang.parse(
        head.format(discount) + "\n".join(lines) + tail
    )

"""A world simple enough to score by hand, with no native batch."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import rewardlang
from rewardlang import World
from rewardlang.loading import worlds


class Corridor(gymnasium.Env):
    """`x` grows by the action. With seed s the episode ends after s + 1 steps, or at `limit`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012
    observation_space = action_space = gymnasium.spaces.Box(-99, 99, (1,), np.float64)

    def __init__(self, limit=99, render_mode=None):
        self.limit, self.render_mode = limit, render_mode
        self.x = np.zeros(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.length, self.steps = 1 + (seed or 0), 0
        self.x[:] = 0
        return self.x.copy(), {}

    def step(self, action):
        self.x += action
        self.steps += 1
        return self.x.copy(), 0.0, self.steps == self.length, self.steps == self.limit, {}

    def reward_inputs(self):
        return {"x": self.x, "length": self.length}

    def render(self):
        return np.full((200, 100, 3), 40 * self.steps, np.uint8)


@pytest.fixture(autouse=True)
def corridor(tmp_path, monkeypatch):
    inputs = tmp_path / "inputs.reward"
    inputs.write_text("input x: number\ninput length: number\n")
    baselines = {
        "walk": lambda inputs, rng: np.ones((len(inputs["x"]), 1)),
        "random": lambda inputs, rng: rng.random((len(inputs["x"]), 1)),
    }
    world = World(inputs, "Corridor-v0", baselines)
    registered = {**worlds._registered(), "corridor": SimpleNamespace(load=lambda: world)}
    monkeypatch.setattr(worlds, "_registered", lambda: registered)
    entry = gymnasium.envs.registration.EnvSpec("Corridor-v0", Corridor)
    monkeypatch.setitem(gymnasium.registry, "Corridor-v0", entry)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(body, name="a.reward", world="world corridor"):
        (tmp_path / name).write_text(f"{world}\n{body}\n", encoding="utf-8")
        return name

    return write


class Tape(gymnasium.Env):
    """`info` goes through the `rows` given, the first at the reset. The last ends the episode."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float64)

    def __init__(self, rows=({}, {}), terminates=False, obs=0.0):
        self.rows, self.terminates, self.obs = rows, terminates, obs

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1), dict(self.rows[0])

    def step(self, action):
        self.steps += 1
        ends = self.steps == len(self.rows) - 1
        flags = ends and self.terminates, ends and not self.terminates
        return np.array([self.obs]), 1.0, *flags, dict(self.rows[self.steps])


@pytest.fixture
def taped(monkeypatch):
    """Scores a spec on episodes in which each named entry of `info` takes these values."""
    entry = gymnasium.envs.registration.EnvSpec("Tape-v0", Tape, disable_env_checker=True)
    monkeypatch.setitem(gymnasium.registry, "Tape-v0", entry)

    def taped(text, episodes=1, settings=None, **columns):
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        spec = rewardlang.parse(f'world "Tape-v0"\n{text}')
        settings = {"rows": rows or [{}, {}], **(settings or {})}
        [result] = rewardlang.score(spec, episodes=episodes, settings=settings).values()
        return result

    return taped

import json
from pathlib import Path

import gymnasium
import numpy as np

import rewardlang.env  # noqa: F401
from rewardlang.env.epidemic._settings import Settings
from rewardlang.env.epidemic._simulation import Epidemics

ENV_ID = "rewardlang/Epidemic-v0"
S, I, R, D = range(4)  # noqa: E741
MOVEMENT_TYPES = [
    "continuous_random",
    "discrete_random",
    "stationary",
    "circular_formation",
    "workplace_home_cycle",
]
# Nobody moves or changes state, unless a test says otherwise.
FROZEN = {"movement_type": "stationary", "beta": 0, "recovery_rate": 0, "immunity_loss_prob": 0}


def reference(name):
    lines = (Path(__file__).parents[2] / "data" / f"epidemic_{name}.jsonl").read_text()
    return [json.loads(line) for line in lines.splitlines()]


def make(**settings):
    return gymnasium.make(ENV_ID, **settings).unwrapped


def make_vec(num_envs, **settings):
    return gymnasium.make_vec(ENV_ID, num_envs, **settings)


def simulate(size, **settings):
    """A freshly reset simulation, without a reward."""
    world = Epidemics(Settings.checked(settings), size)
    world.reset(np.arange(size), np.random.SeedSequence(0).generate_state(size, np.uint64))
    return world


def stage(positions, states, agent=(25, 25), size=1, **settings):
    """A simulation with the same scene in every row."""
    world = simulate(size, **{"n_humans": len(states), "n_infected": 0, **settings})
    world.humans.position[:] = np.transpose(positions)[:, None]
    world.humans.state[:] = ["SIRD".index(letter) for letter in states]
    world.agents.position[:] = agent
    return world


def step(world, action=(0, 0, 0)):
    return world.step(np.tile(np.array(action, float), (world.size, 1)))


def positions(world):
    return world.inputs()["humans.position"].copy()


def offsets(start, end, grid=50):
    return (end - start + grid / 2) % grid - grid / 2


def distances(start, end, grid=50):
    return np.linalg.norm(offsets(start, end, grid), axis=-1)


def assert_share(happened, chance):
    """Within four standard errors of a binomial share."""
    error = np.sqrt(chance * (1 - chance) / happened.size)
    assert abs(happened.mean() - chance) <= 4 * error, (happened.mean(), chance)

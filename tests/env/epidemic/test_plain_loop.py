"""The kernels against the benchmark's per-human loop, which follows the model word for word."""

import random
import runpy
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest

import rewardlang

from .helpers import D, I, S, positions, reference, simulate, step

PLAIN = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "plain_epidemic.py"))


class SameLuck:
    """Deals the plain loop the numbers that the kernels drew, and spares the agent."""

    def __init__(self, bits):
        self.uniforms = iter([1.0] + [(draw >> 24) / 2**40 for draw in bits])
        self.levels = iter([(draw >> shift) % 4096 for draw in bits for shift in (0, 12)])

    def random(self):
        return next(self.uniforms)

    def gauss(self, mean, deviation):
        return NormalDist(mean, deviation).inv_cdf((next(self.levels) + 0.5) / 4096)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_infected": 20},
        {"n_infected": 25, "lethality": 0.02, "beta": 0.9, "distance_decay": 0.15},
        # Crowds large enough to be split into 2², 3² and 4² tiles.
        {"n_humans": 130, "n_infected": 40, "grid_size": 24, "beta": 0.03, "distance_decay": 0},
        {"n_humans": 300, "n_infected": 60, "grid_size": 137, "distance_decay": 0.1},
        {"n_humans": 520, "n_infected": 60, "grid_size": 60, "beta": 0.1, "distance_decay": 0.2},
    ],
    ids=str,
)
def test_on_the_same_luck_every_step_is_the_same(settings):
    world = simulate(1, **settings)
    plain = PLAIN["PlainEpidemic"](random.Random(0), **settings)
    plain.reset()
    columns = (*world.humans.position[:, 0], world.humans.state[0], *world._velocity[:, 0])
    rows = zip(*(column.tolist() for column in columns), strict=True)
    plain.humans = [PLAIN["Person"](*row) for row in rows]
    reward = rewardlang.load("epidemic/potential_field").compile()
    actions = np.random.default_rng(0).uniform(-1.2, 1.2, (2000 // len(plain.humans) + 2, 3))
    infections = 0
    for action in actions:
        before = world.humans.state[0].copy()
        step(world, action)
        world.agents.state[:] = S
        plain.rng = SameLuck(world._bits[0, before != D].tolist())
        observation, paid, _, _ = plain.step(action.tolist())

        assert world.humans.state[0].tolist() == [human.state for human in plain.humans]
        assert positions(world)[0].tolist() == [[human.x, human.y] for human in plain.humans]
        for name, seen in world.observe().items():
            np.testing.assert_allclose(seen[0], observation[name], atol=1e-6)
        assert reward(world.inputs())[0] == pytest.approx(paid, abs=1e-9)
        infections += np.count_nonzero((before == S) & (world.humans.state[0] == I))
    assert infections > 30


def test_the_plain_loop_lasts_as_long_as_contagionrl():
    (row,) = [row for row in reference("dynamics") if row["config"] == {"grid_size": 30}]
    plain = PLAIN["PlainEpidemic"](random.Random(0), grid_size=30)
    lengths = []
    for _ in range(120):
        plain.reset()
        while not any(plain.step([0, 0, 1])[2:]):
            pass
        lengths.append(plain.steps)
    expected = row["episode_length"]
    error = np.hypot(expected["se"], np.std(lengths) / np.sqrt(len(lengths)))
    assert abs(np.mean(lengths) - expected["mean"]) <= 4 * error

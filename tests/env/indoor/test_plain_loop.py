"""The kernels against the benchmark's loop, which shares no code with them."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from .helpers import simulate

ROOT = Path(__file__).parents[3]
PLAIN = runpy.run_path(str(ROOT / "benchmarks" / "plain_indoor.py"))


class SplitMix64:
    """Deals the plain loop the numbers that the kernels draw."""

    def __init__(self, state):
        self.state = state

    def random(self):
        bits = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return ((bits ^ bits >> 31) >> 11) / 2**53


@pytest.mark.parametrize(("numpy_air", "steps"), [(True, 2016), (False, 300)])
def test_on_the_same_luck_every_step_is_the_same(numpy_air, steps):
    world, plan = simulate(), (ROOT / "env/indoor/layouts/flat.map").read_text()
    plain = PLAIN["PlainHousehold"](plan, SplitMix64(1), numpy_air)
    world.reset(np.arange(1), np.array([1], np.uint64))
    plain.reset()
    people = world.homes.people[:, 0]
    for action in np.random.default_rng(0).integers(7, size=steps).tolist():
        _, [truncated] = world.step(np.array([action]))
        observation, paid, ended = plain.step(action)
        assert (paid, ended) == (people["met"][0], truncated)
        assert (observation == world.observe()).all()
        assert people[["cell", "state"]].tolist() == [(p.cell, p.state) for p in plain.people]
        assert np.allclose(world.homes.particles[0], plain.particles, rtol=1e-6, atol=1e-12)
    assert people["dose"] == pytest.approx([person.dose for person in plain.people])
    assert np.count_nonzero(people["state"]) > 1 or steps < 2016

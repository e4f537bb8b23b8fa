"""The `nearest` observation, the pictures, and the baselines' reading of a scene."""

import numpy as np
import pytest

from rewardlang.env.epidemic import WORLD

from .helpers import D, I, make, make_vec, offsets, positions, simulate, stage, step


@pytest.mark.parametrize(("sight", "count"), [(-1, 8), (9, 8), (-1, 45)])
def test_nearest_lists_the_closest_living_humans_in_sight(sight, count):
    settings = {"visibility_radius": sight, "nearest_count": count, "lethality": 0.1}
    world = simulate(30, observation="nearest", rounding_digits=10, **settings)
    for _ in range(12):
        step(world, (1, 1, 0))
    features = world.observe()["humans_features"].reshape(30, count, 4)
    all_ways = offsets(world.agents.position[:, None], positions(world))
    for seen, ways, states in zip(features, all_ways, world.humans.state, strict=True):
        gaps = np.linalg.norm(ways, axis=1)
        listed = [h for h in gaps.argsort() if states[h] != D and not 0 <= sight < gaps[h]]
        expected = np.zeros((count, 4))
        for rank, h in enumerate(listed[:count]):
            w = np.exp(-0.15 * gaps[h])
            expected[rank] = [*(2 * w * ways[h] / gaps[h]), w, states[h] == I]
        np.testing.assert_allclose(seen, expected, atol=1e-6)


def test_a_human_on_top_of_the_agent_has_no_direction():
    world = stage([[25, 25]], "I", observation="nearest", nearest_count=1)
    assert world.observe()["humans_features"].tolist() == [[0, 0, 1, 1]]


@pytest.mark.parametrize(
    ("scene", "states", "move"),
    [
        ([[3, 25], [1, 24]], "IS", [-1, 0]),
        ([[48, 22], [10, 25]], "II", [0.5**0.5, 0.5**0.5]),
        ([[26, 0]], "I", [0, 0]),
        ([[3, 25]], "R", [0, 0]),
    ],
    ids=["ignores the healthy", "across the seam", "already farthest", "nobody infected"],
)
def test_greedy(scene, states, move):
    action = WORLD.baselines["greedy"](stage(scene, states, (1, 25)).inputs(), None)
    np.testing.assert_allclose(action, [[*move, 1]], atol=1e-12)


def test_a_picture_shows_people_where_they_are():
    def colour_at(x, y):
        return picture[round(480 * (1 - y / 50)), round(480 * x / 50)].astype(int)

    picture = stage([[10, 40], [40, 10], [0, 5]], "ISS", (30, 25), visibility_radius=8).render(0)
    assert colour_at(10, 40).argmax() == 0
    for healthy in [(40, 10), (0.1, 5), (49.8, 5)]:
        assert colour_at(*healthy) @ [-1, 0, 1] > 100
    assert colour_at(30, 25).max() < 80
    assert colour_at(12, 40) @ [1, 0, -1] > colour_at(40, 40) @ [1, 0, -1] + 15
    assert colour_at(35, 25).sum() > colour_at(40, 25).sum() + 50


def test_every_environment_of_a_batch_is_drawn():
    env, envs = make(render_mode="rgb_array"), make_vec(2, render_mode="rgb_array")
    env.reset(seed=8)
    envs.reset(seed=7)
    first, second = envs.render()
    assert (second.shape, second.dtype) == ((512, 480, 3), np.uint8)
    assert (second == env.render()).all()
    assert (second != first).any()

"""The worked examples, against values worked out on paper."""

import numpy as np
import pytest

import rewardlang


@pytest.fixture
def example(backend):
    return lambda name: rewardlang.load(f"examples/{name}").compile(backend=backend)


def episode(reward, start, steps):
    """Each term's values over one episode. A step gives only the inputs that differ from reset."""

    def batch(inputs):
        return {name: np.array([value], float) for name, value in (start | inputs).items()}

    state, rows = reward.start(batch({})), []
    for inputs in steps:
        paid, terms, state = reward.step(state, batch(inputs))
        rows.append({"reward": paid, **terms})
    return {name: [row[name][0] for row in rows] for name in rows[0]}


# Inside every bound; then each factor at its margin, all three at once, and off the margin.
POSES = {
    "height": [1.5, 0.8, 1.2, 1.2, 0.8, 0.4, 1.2, 1.2],
    "tilt": [0.05, 0, -0.6, 0, 0.6, 0, 1.1, 0],
    "velocity": [[0, 0], [0, 0], [0, 0], [1.2, 1.6], [0, -2], [0, 0], [0, 0], [3, 4]],
}


def test_tolerance_product(example):
    expected = [1, 0.1, 0.1, 0.55, 0.1 * 0.1 * 0.55, 0.1**4, 1 / (1 + 9 * 4), 0.5]
    assert example("tolerance_product")(POSES) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("factor", "expected"), [("tall", 0.055), ("upright", 0.055), ("still", 0.01)]
)
def test_ablating_a_factor_leaves_the_others(factor, expected):
    spec = rewardlang.load("examples/tolerance_product").without(factor)
    assert spec.compile()(POSES)[4] == pytest.approx(expected)


def test_action_rate(example):
    steps = [{"action": [torque], "env_reward": -3} for torque in (1, 2, 2, 2, -2)]
    paid = episode(example("action_rate"), {"action": [0]}, steps)

    # The changes are 1, 1, 0, 0, -4, and their changes 1, 0, -1, 0, -4.
    assert paid["smoothness.rate"] == pytest.approx([-0.1, -0.1, 0, 0, -1.6])
    assert paid["smoothness.chatter"] == pytest.approx([-0.05, 0, -0.05, 0, -0.8])
    assert paid["reward"] == pytest.approx([-3.15, -3.1, -3.05, -3, -5.4])


@pytest.mark.parametrize(
    ("xs", "arrived", "collisions", "crowding"),
    [
        ([], 0, 0, 0),
        ([0.25], 1, 0, 0),
        ([0, 2, 4], 1, 0, 0),
        ([1, 2], 0, 0, -1),  # Touching is not yet a collision.
        ([0, 0.5, 1.75], 1, -5, -1.5),  # Gaps of -0.5, 0.25 and 0.75.
        ([0, 0, 0], 3, -15, -3),
    ],
)
def test_collisions(example, xs, arrived, collisions, crowding):
    position = np.array([[x, 0] for x in xs], float).reshape(1, -1, 2)
    robots = {
        "robots.position": position,
        "robots.goal": np.zeros_like(position),
        "robots.radius": np.full((1, len(xs)), 0.5),
    }
    terms = {name: value[0] for name, value in example("collisions").terms(robots).items()}

    assert terms == pytest.approx(
        {"arrived": arrived, "safety.collisions": collisions, "safety.crowding": crowding}
    )


def test_curriculum(example):
    start = {"position": [3, 4], "target": [0, 0], "thrust": [0.6, 0.8], "progress": 0}
    misses = [(0, 0.9), (0.25, 0.7), (0.25, 0.5), (0.5, 0.3), (0.75, 0.1), (1, 0.1)]
    steps = [{"progress": progress, "position": [miss, 0]} for progress, miss in misses]
    paid = episode(example("curriculum"), start, steps)

    # The radius is 1, 0.6, 0.6 and then 0.2. Φ is -5 at reset, -0.9, -0.35, -0.25 and then 0.
    assert paid["on_target"] == [1, 0, 1, 0, 1, 1]
    assert paid["effort"] == pytest.approx([0, 0, 0, 0, -0.05, -0.1])
    assert paid["guidance"] == pytest.approx([4.109, 0.5535, 0.1025, 0.25, 0, 0])


KEY, DOOR = [3, 0], [3, 4]
ROOM = {"position": [0, 0], "key": KEY, "door": DOOR}


def test_key_then_door(example):
    path = [DOOR, KEY, [3, 1], KEY, DOOR, [3, 1], DOOR]
    paid = episode(example("key_then_door"), ROOM, [{"position": place} for place in path])

    assert paid["key"] == [0, 1, 0, 0, 0, 0, 0]
    assert paid["door"] == [0, 0, 0, 0, 10, 0, 0]
    # The way left is 7 at reset, then 8, 4, 3, 4 and 0.
    assert paid["route"] == pytest.approx([-0.092, 0.404, 0.103, -0.096, 0.4, 0, 0])


def test_a_reset_takes_the_key_away(example):
    reward = example("key_then_door")

    def both_at(place):
        return {name: [value, value] for name, value in (ROOM | {"position": place}).items()}

    _, _, state = reward.step(reward.start(both_at([0, 0])), both_at(KEY))
    state = reward.start(both_at([0, 0]), state, np.array([False, True]))
    _, terms, _ = reward.step(state, both_at(DOOR))

    assert terms["door"].tolist() == [10, 0]

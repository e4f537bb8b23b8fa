"""What a compiled reward accepts, what it returns, and how it refuses bad arrays."""

import re

import numpy as np
import pytest
from support import assert_close

import rewardlang

TEXT = """
input speed: number
input crashed: bool
input offset: vector[2]
input lane: enum(left, middle, right)
input cars: table { position: vector[2], braking: bool, colour: number }
input unused: number
term cruise = speed - crashed
term centred = norm(offset)
term keep_right = lane == "right"
term risk = sum(c.position[0] for c in cars if c.braking)
"""

GOOD = {
    "speed": np.array([1.0, 2.0, 3.0]),
    "crashed": np.array([False, False, True]),
    "offset": np.array([[3.0, 4.0]] * 3),
    "lane": np.array([0, 1, 2]),
    "cars.position": np.ones((3, 4, 2)),
    "cars.braking": np.ones((3, 4), dtype=bool),
}


@pytest.fixture(scope="module")
def reward(build):
    return build(TEXT)


def assert_mentions(error, *words):
    assert [word for word in words if word not in str(error.value)] == [], str(error.value)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [10, 11, 12]),
        ({"not an input": "anything"}, [10, 11, 12]),
        ({"unused": np.zeros((9, 9))}, [10, 11, 12]),
        ({"speed": 5}, [14, 14, 14]),
        ({"speed": np.float32(5), "crashed": True, "lane": 2}, [14, 14, 14]),
        ({"speed": [1, 2, 3]}, [10, 11, 12]),
        ({"crashed": np.array([0.0, 0.0, 1.0])}, [10, 11, 12]),
        ({"cars.braking": np.zeros((3, 4), dtype=np.int8)}, [6, 7, 8]),
        ({"offset": np.array([[120, 160]] * 3, dtype=np.uint8)}, [205, 206, 207]),
        ({"offset": np.array([[3.0] * 3, [4.0] * 3]).T}, [10, 11, 12]),
    ],
)
def test_accepted(reward, changes, expected):
    paid = reward(GOOD | changes)
    assert_close(paid, expected)
    assert paid.dtype == np.float64


def test_an_empty_batch_gives_an_empty_reward(reward):
    assert reward({name: array[:0] for name, array in GOOD.items()}).shape == (0,)


def test_a_constant_reward_takes_its_batch_size_from_the_inputs(build):
    assert_close(build("input x: number", "term alive = 2")({"x": np.zeros(3)}), [2, 2, 2])


def test_arithmetic_is_float64_whatever_comes_in(build):
    reward = build("input x: number", "term t = (x + 1) - x")
    assert_close(reward({"x": np.array([2**30], dtype=np.float32)}), [1])


def test_results_share_no_memory(build):
    reward = build("input x: number", "term a = x", "term b = x", "term c = 1")
    x = np.ones(3)
    arrays = [x, reward({"x": x}), reward({"x": x}), *reward.terms({"x": x}).values()]
    for array in arrays:
        array += 1
    assert_close(arrays, [[2] * 3, [4] * 3, [4] * 3, [2] * 3, [2] * 3, [2] * 3])


def test_a_dropped_term_no_longer_needs_its_inputs(build):
    spec = rewardlang.parse(TEXT).without("centred", "keep_right", "risk")
    assert_close(build(spec)({"speed": np.array([2.0]), "crashed": False}), [2])


@pytest.mark.parametrize("name", GOOD)
def test_a_missing_input_is_named(reward, name):
    with pytest.raises(rewardlang.RewardError, match=re.escape(name)):
        reward({key: array for key, array in GOOD.items() if key != name})


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("speed", (3, 1)),
        ("offset", (3,)),
        ("offset", (2,)),
        ("offset", (3, 1)),
        ("offset", (3, 3)),
        ("offset", (2, 2)),
        ("lane", (1,)),
        ("lane", (4,)),
        ("cars.position", (3, 2)),
        ("cars.position", (3, 4, 3)),
    ],
)
def test_a_wrong_shape_is_named(reward, name, shape):
    with pytest.raises(rewardlang.RewardError) as error:
        reward(GOOD | {name: np.zeros(shape, dtype=GOOD[name].dtype)})
    assert_mentions(error, name, str(shape))


@pytest.mark.parametrize("rows", [1, 5])
def test_columns_of_different_lengths_are_both_named(reward, rows):
    with pytest.raises(rewardlang.RewardError) as error:
        reward(GOOD | {"cars.braking": np.ones((3, rows), dtype=bool)})
    assert_mentions(error, "cars.braking", "cars.position")


def test_a_wrong_shape_comes_with_the_shape_expected(reward):
    with pytest.raises(rewardlang.RewardError, match=r"\((B|3), 2\)"):
        reward(GOOD | {"offset": np.zeros((3, 5))})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("speed", "fast"),
        ("speed", None),
        ("speed", np.array([1j, 2j, 3j])),
        ("offset", [[1, 2], [3], [4, 5]]),
        ("lane", np.array([0, 1, 3])),
        ("lane", np.array([0, 1, -1])),
        ("lane", np.array([0, 1, 0.5])),
        ("crashed", np.array([0, 1, np.nan])),
    ],
)
def test_a_value_of_the_wrong_type_is_named(reward, name, value):
    with pytest.raises(rewardlang.RewardError, match=name):
        reward(GOOD | {name: value})


def test_prev_and_state_must_match_the_batch(build):
    reward = build("input speed: number", "term t = speed - prev(speed)")
    one, two = {"speed": np.zeros(1)}, {"speed": np.zeros(2)}
    with pytest.raises(rewardlang.RewardError, match="speed"):
        reward(two, one)
    with pytest.raises(rewardlang.RewardError, match=r"speed|state"):
        reward.step(reward.start(one), two)
    with pytest.raises(rewardlang.RewardError, match="mask"):
        reward.start(two, reward.start(two), np.array([True]))


def test_a_named_vector_that_is_given_by_element_is_asked_for_whole():
    reward = rewardlang.parse("input pos: vector(x, z)\nterm up = pos.z").compile()
    with pytest.raises(rewardlang.RewardError, match="`pos` is missing; give it whole"):
        reward({"pos.x": 0, "pos.z": 1})

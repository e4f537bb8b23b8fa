"""A call like an earlier one skips some checks. It must still see all that differs."""

import gymnasium
import numpy as np
import pytest

import rewardlang
from rewardlang import RewardError

SPEC = rewardlang.parse("""
input x: number
input on: bool
input feet: table[2] { gait: enum(stand, swing), load: number }
term t = on * log(x) + sum(f.load for f in feet if f.gait == "swing") + prev(x)
""")
GOOD = {
    "x": np.ones(2),
    "on": np.ones(2, bool),
    "feet.gait": np.array([[0, 1], [1, 1]]),
    "feet.load": np.array([[1.0, 2.0], [3.0, 4.0]]),
}


@pytest.fixture(params=["numpy", "numba"])
def reward(request):
    reward = SPEC.compile(request.param)
    for _ in range(3):  # By then numba's kernel does the checking itself.
        assert reward(GOOD, GOOD).tolist() == [3, 8]
    return reward


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"feet.load": -GOOD["feet.load"]}, [-1, -6]),
        ({"feet.load": GOOD["feet.load"].T}, [4, 7]),
        ({"feet.load": GOOD["feet.load"].astype(np.int64)}, [3, 8]),
        ({"feet.gait": np.array([["swing", "stand"]] * 2)}, [2, 4]),
        ({"x": np.e}, [4, 9]),
        ({"x": np.e, "on": np.array([0.0, 5.0])}, [3, 9]),
        ({"x": np.array(np.e), "on": False}, [3, 8]),
    ],
)
def test_other_values_dtypes_and_layouts_are_read(reward, change, expected):
    for _ in range(2):
        assert reward(GOOD | change, GOOD).tolist() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"feet.gait": np.array([[0, 1], [2, 1]])}, "`feet.gait` holds 2"),
        ({"feet.gait": np.array([[0, -1], [1, 1]])}, "`feet.gait` holds -1"),
        ({"on": np.array([1, np.nan])}, "`on` is a bool, but holds NaN"),
        ({"x": np.array([1.0, 0.0])}, "`t` is -inf in row 1"),
        ({"x": np.ones(1)}, "has shape"),
        ({"feet.load": np.ones((2, 3))}, r"expected \(2, 2\)"),
    ],
)
def test_mistakes_are_still_refused(reward, change, message):
    with pytest.raises(RewardError, match=message):
        reward(GOOD | change, GOOD)


def test_a_bool_given_as_a_number_is_checked_on_every_call(reward):
    for _ in range(3):
        assert reward(GOOD | {"on": np.ones(2)}, GOOD).tolist() == [3, 8]
    with pytest.raises(RewardError, match="holds NaN"):
        reward(GOOD | {"on": np.array([1, np.nan])}, GOOD)


def test_a_scalar_may_become_an_array(reward):
    for _ in range(3):
        assert reward(GOOD | {"x": np.e}, GOOD).tolist() == [4, 9]
    assert reward(GOOD | {"x": np.array([1, np.e])}, GOOD).tolist() == [3, 9]


def test_prev_is_still_required(reward):
    with pytest.raises(RewardError, match="pass `prev`"):
        reward(GOOD)


def test_lengths_may_come_from_lists_and_from_inputs_that_are_not_read():
    reward = rewardlang.parse(
        "input x: number\ninput rows: table { y: number }\nterm t = x * count(r for r in rows)"
    ).compile()
    for size, rows in [(1, 2), (1, 3), (2, 3)]:
        for x in (2.0, [2.0] * size, np.full(size, 2.0)):
            assert reward({"x": x, "rows.y": np.ones((size, rows))}).tolist() == [2 * rows] * size


def test_a_state_still_fixes_the_batch_size():
    reward = rewardlang.parse("input x: number\nterm t = x * step").compile()
    two, three = ({"x": np.ones(size)} for size in (2, 3))
    assert reward.step(reward.start(two), two)[0].tolist() == [1, 1]
    with pytest.raises(RewardError, match="to agree with the state"):
        reward.step(reward.start(three), two)
    with pytest.raises(RewardError, match=r"`step` has shape \(1,\)"):
        reward.step(reward.start(two), two | {"step": np.ones(1)})


def test_a_large_batch_of_float32_is_computed_in_float64(reward):
    size = 200_001
    load = np.random.default_rng(0).random((size, 2), np.float32)
    x = np.ones(size, np.float32)
    inputs = {"x": x, "on": True, "feet.gait": np.ones((size, 2), np.uint8), "feet.load": load}
    for _ in range(2):
        assert np.array_equal(reward(inputs, inputs), load.sum(1, np.float64) + 1)
    x[-1] = 0
    with pytest.raises(RewardError, match=f"-inf in row {size - 1}"):
        reward(inputs, inputs)


def test_a_wrapper_reads_each_step_afresh():
    text = 'world "Pendulum-v1"\ninput v: vector[2] from obs[0:3:2]\nterm t = v[1] - prev(v[0])'
    envs = gymnasium.make_vec("Pendulum-v1", 3, "sync", vector_kwargs={"copy": False})
    envs = rewardlang.VectorRewardWrapper(envs, rewardlang.parse(text))
    before = envs.reset(seed=0)[0].astype(float)
    for _ in range(3):
        after, paid, *_ = envs.step(np.ones((3, 1), np.float32))
        assert np.array_equal(paid, after[:, 2] - before[:, 0])
        before = after.astype(float)

"""Params at call time, shared constants, restarts by ids and checkpoints, on every backend."""

import numpy as np
import pytest
from support import assert_close

import rewardlang

SPEC = rewardlang.parse("""
discount 0.5
input x: number
input q: vector[3]
input home: vector[3] constant
input feet: table[2] { size: number constant }
param gain = 2 in [0, 10]
param scales = [1, 1, 1]
param length = 2
param twice = 2 * length
memory sum_so_far start gain next sum_so_far + gain * x
term change = gain * x - prev(gain * x)
term pose = dot(scales, q - home) + sum(f.size for f in feet)
term kept = sum_so_far + step + streak(x > 0)
blend mix { term a weight gain = x
    term b = 0 }
potential p = gain * x
ablation half { set gain = gain / 2 }
""")
FIRST = {"x": np.array([1.0, 2.0, 3.0])}
NEXT = {
    "x": np.array([4.0, 4.0, -1.0]),
    "q": np.arange(9.0).reshape(3, 3),
    "home": np.array([1.0, 0.0, 0.0]),
    "feet.size": np.array([0.5, 0.25]),
}


@pytest.fixture(scope="module")
def reward(build):
    return build(SPEC)


def expected(gain, scales=(1, 1, 1), weight=1):
    old, x = FIRST["x"], NEXT["x"]
    pose = ((NEXT["q"] - [1, 0, 0]) * scales).sum(axis=1) + 0.75
    kept, mix = gain + gain * x + 1 + (x > 0), gain * x / (gain + 1)
    return gain * (x - old) + weight * pose + kept + mix + gain * (0.5 * x - old)


def test_one_value_or_one_for_each_row(reward, kernels):
    assert_close(reward.step(reward.start(FIRST), NEXT)[0], expected(2))
    compiled = []
    rows = np.array([0.0, 1.0, 9.0])
    for gain, scales in [(3, [1, 2, 3]), (0.5, np.array([0.0, 1, 0])), (rows, np.eye(3))]:
        params = {"gain": gain, "scales": scales, "pose.weight": -rows}
        paid, _, _ = reward.step(reward.start(FIRST, params=params), NEXT, params=params)
        assert_close(paid, expected(gain, scales, -rows))
        compiled.append(len(kernels))
    assert len(set(compiled)) == 1
    assert_close(reward.step(reward.start(FIRST), NEXT)[0], expected(2))


def test_the_calls_without_state(build):
    text = (
        "discount 0.5\ninput x: number\nparam k = 1\npotential p = k * x\nmetric m = k\ncost c = k"
    )
    reward, params = build(rewardlang.parse(text)), {"k": np.array([1.0, 2.0, 3.0])}
    paid = [1 * (2 - 1), 2 * (2 - 2), 3 * (-0.5 - 3)]
    assert reward(NEXT, FIRST, params=params).tolist() == paid
    assert reward.terms(NEXT, FIRST, params=params)["p"].tolist() == paid
    assert reward.metrics(NEXT, params=params)["m"].tolist() == [1, 2, 3]
    assert reward.costs(NEXT, params={"k": 7})["c"].tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"gian": 1}, "did you mean `gain`"),
        ({"gain": 11}, r"`gain` = 11 is outside its range \[0, 10\]"),
        ({"gain": np.array([1, np.nan, 1])}, "`gain` = nan"),
        ({"gain": np.ones(2)}, r"params\['gain'\]"),
        ({"scales": np.ones(4)}, r"params\['scales'\]` has shape \(4,\)"),
        ({"length": 3}, "built into the spec, on line 10"),
        ({"discount": 0.9}, "with_params"),
        ({"b.weight": -1}, "blend"),
    ],
)
def test_what_cannot_be_given(reward, params, words):
    with pytest.raises(rewardlang.RewardError, match=words):
        reward.step(reward.start(FIRST), NEXT, params=params)


def test_only_a_constant_can_leave_out_the_batch_axis(reward):
    with pytest.raises(rewardlang.RewardError, match="`q` has shape"):
        reward.step(reward.start(FIRST), NEXT | {"q": np.ones(3)})


@pytest.mark.parametrize("ids", [np.array([2, 0]), [0, -1], slice(None, None, 2)], ids=type)
def test_rows_restart_by_ids(reward, ids):
    state = reward.step(reward.start(FIRST), NEXT)[2]
    paid = reward.step(reward.start(FIRST, state, ids=ids), NEXT)[0]
    assert_close(paid, np.where([1, 0, 1], expected(2), reward.step(state, NEXT)[0]))
    assert_close(
        reward.step(reward.start(FIRST, state, ids=[]), NEXT)[0], reward.step(state, NEXT)[0]
    )
    with pytest.raises(rewardlang.RewardError, match="from 0 to 2"):
        reward.start(FIRST, state, ids=[3])


def test_a_checkpoint_goes_on_where_it_stopped_on_any_backend(reward, tmp_path):
    plain = SPEC.compile()
    state = plain.step(plain.start(FIRST), NEXT)[2]
    np.savez(tmp_path / "state.npz", **state.state_dict())
    restored = reward.restore(dict(np.load(tmp_path / "state.npz")))
    again = reward.restore(restored.state_dict())
    assert_close(reward.step(again, NEXT)[0], plain.step(state, NEXT)[0])
    with pytest.raises(rewardlang.RewardError, match="different spec"):
        reward.restore({"step": np.zeros(3)})

"""Faults that reward authors have really hit, each with its right outcome."""

import numpy as np
import pytest
from support import assert_close, play

import rewardlang

SHAPED = "input phi: number\npotential shaping = phi"


def test_a_non_finite_input_is_an_error_unless_filtered(build):
    inputs = {"heights": np.array([[0.0, 0.0, np.inf]])}
    with pytest.raises(rewardlang.RewardError, match=r"(?s)ground.*row 0|row 0.*ground"):
        build("input heights: vector[3]", "term ground = mean(heights)")(inputs)
    filtered = "term ground = mean((h for h in heights if isfinite(h)), default=9)"
    assert_close(build("input heights: vector[3]", filtered)(inputs), [0])


def test_a_sign_applied_twice_pays(build):
    reward = build("param cost = -2", "term errors weight -cost = 3")
    assert play(reward, terminated=[False, False]) == [6]


@pytest.mark.parametrize(("ending", "expected"), [("terminated", 0), ("truncated", 4.5)])
def test_a_potential_is_not_kept_at_the_end(build, ending, expected):
    reward = build("discount 0.9", SHAPED)
    assert_close(play(reward, phi=[0, 5], **{ending: [False, True]}), [expected])


def test_a_lap_is_worth_nothing_only_if_shaping_uses_the_discount(build):
    by_hand = build("input phi: number", "term shaping = phi - prev(phi)")
    for reward, worth in [(by_hand, 1), (build("discount 0.9", SHAPED), 0)]:
        out, back = play(reward, phi=[0, 10, 0])
        assert_close(out + 0.9 * back, worth)


def test_standing_still_is_no_special_case(build):
    assert_close(play(build("discount 0.99", SHAPED), phi=[-200, -200]), [2])


def test_memory_does_not_survive_a_reset(build):
    reward = build("input distance: number", "term closer = prev(distance) - distance")
    state = reward.start({"distance": np.array([2.0])})
    _, _, state = reward.step(state, {"distance": np.array([1.0]), "terminated": True})
    state = reward.start({"distance": np.array([8.0])}, state, np.array([True]))
    assert_close(reward.step(state, {"distance": np.array([7.5])})[0], [0.5])


def test_a_column_is_not_broadcast(build):
    reward = build("input height: number", "input target: number", "term t = height - target")
    with pytest.raises(rewardlang.RewardError, match="target"):
        reward({"height": np.zeros(4), "target": np.zeros((4, 1))})


def test_a_norm_is_not_taken_over_the_batch(build):
    reward = build("input v: vector[2]", "term t = norm(v)")
    assert_close(reward({"v": np.array([[3.0, 0.0], [0.0, 4.0]])}), [3, 4])


@pytest.mark.parametrize(("value", "expected"), [("-distance", -0.1), ("-prev(distance)", -0.3)])
def test_a_bare_name_is_scored_after_the_move(build, value, expected):
    reward = build("input distance: number", f"term distance = {value}")
    assert play(reward, distance=[0.3, 0.1]) == [expected]


def test_the_log_is_not_stale_when_a_weight_reaches_zero(build):
    reward = build("term bonus weight 2 * (1 - progress) = 3")
    logged = [reward.terms({"progress": np.array([p])})["bonus"].item() for p in (0.0, 1.0)]
    assert logged == [6, 0]

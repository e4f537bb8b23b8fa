"""However the sampler leans, its cases obey the declarations, and are paid as compiled."""

import math

import numpy as np
import pytest

import rewardlang
from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.evaluation import Evaluator
from rewardlang.analysis.sampling.sampler import Leaning, Sampler
from rewardlang.ir.formulas import assemble

INPUTS = """
input size: number in [2, 3] constant
input speed: number in [1, 2] start 0
input far: number in [0, 100000]
input action: vector[2] in [[1, -4], [2, -3]]
input cars: table { lane: enum(left, right), gap: number }
let now = size + far + sum(c.gap for c in cars if c.lane == "left") + step
"""
TRANSITION = rewardlang.parse(INPUTS + "term t = now + prev(speed) + prev(sum(action))")
EPISODE = rewardlang.parse(
    INPUTS + "memory m start speed next m + now\nterm t = m + prev(action[0])"
)


def evaluator_of(spec):
    return Evaluator(spec.checked, {"t": assemble(spec.model).reward}, Deadline(math.inf))


@pytest.mark.parametrize("leaning", Leaning)
@pytest.mark.parametrize("rows", [0, 3])
def test_cases_obey_the_declarations(leaning, rows):
    space = evaluator_of(EPISODE).space
    arrays = Sampler(space, 200, space.rows(rows), leaning).cases(4).arrays
    assert arrays["cars.lane"].shape == (200, 5, rows)
    assert np.isin(arrays["cars.lane"], [0, 1]).all()
    assert (arrays["step"] == np.arange(5)).all()
    assert (arrays["size"] == arrays["size"][:, :1]).all()
    assert not arrays["speed"][:, 0].any()
    assert not arrays["action"][:, 0].any()
    assert (np.abs(arrays["action"][:, 1:] - [1.5, -3.5]) <= 0.5).all()
    assert (arrays["far"].max() == 100000) == (leaning >= Leaning.WIDE)


def test_a_transition_may_be_midway():
    evaluator = evaluator_of(TRANSITION)
    cases = Sampler(evaluator.space, 200, {"cars": 2}).cases(1)
    assert 0 < np.count_nonzero(cases.at(0)["step"]) < 200
    expected = TRANSITION.compile()(cases.at(1), cases.at(0))
    np.testing.assert_allclose(evaluator.evaluate(cases.moments).last["t"], expected)


@pytest.mark.parametrize("exactly", [False, True])
def test_an_episode_is_paid_as_compiled(exactly):
    evaluator, reward = evaluator_of(EPISODE), EPISODE.compile()
    reset, *steps = moments = Sampler(evaluator.space, 20, {"cars": 2}).cases(3).moments
    state = reward.start(reset)
    for inputs, paid in zip(steps, evaluator.evaluate(moments, exactly).values["t"], strict=True):
        expected, _, state = reward.step(state, inputs)
        np.testing.assert_allclose(paid, expected)

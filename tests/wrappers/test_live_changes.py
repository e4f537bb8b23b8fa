"""Params, progress and the spec itself, changed while episodes run."""

import pytest
from wrappers.drivers import every_mode
from wrappers.scripted import walk

import rewardlang

X = "input x: number from obs[0]\n"


def test_params_change_at_once_and_memory_is_kept(drive):
    run = drive(X + "param k = 1\nmemory m start 0 next m + x\nterm t = k * m", [walk(0, 1, 2, 3)])
    run.step()
    run.wrapper.set_params(k=10)
    run.step()
    run.wrapper.set_params({"t.weight": 2})
    assert run.rewards() == [[1, 30, 120]]
    assert run.wrapper.reward_spec.params["k"] == 10


def test_a_weight_set_to_zero_is_logged_as_zero(drive):
    run = drive(X + "term t weight 2 = x", [walk(0, 3, 3)])
    run.step()
    run.wrapper.set_params({"t.weight": 0})
    assert [paid.terms for paid in run.play()[0]] == [{"t": 6}, {"t": 0}]


@pytest.mark.parametrize("name", ["k", "p.weight"])
def test_the_old_potential_is_remembered_when_its_weight_changes(drive, name):
    run = drive(X + "discount 0.5\nparam k = 1\npotential p weight k = x", [walk(2, 4, 8, 1)])
    run.step()
    run.wrapper.set_params({name: 3})
    assert run.rewards() == [[0.5 * 4 - 2, 0.5 * 24 - 4, -24]]


def test_prev_and_once_are_kept_when_a_weight_leaves_zero(drive):
    run = drive(X + "term t weight 0 = x - prev(x) + 100 * once(x > 0)", [walk(0, 1, 4)])
    run.step()
    run.wrapper.set_params({"t.weight": 1})
    assert run.rewards() == [[0, 3]]


@pytest.mark.parametrize("values", [{"gian": 1}, {"gain": 5}, {"gain": [1, 2]}])
def test_a_refused_param_changes_nothing(drive, values):
    run = drive(X + "param gain = 2 in [0, 3]\nterm t = gain * x", [walk(0, 1)])
    with pytest.raises(ValueError, match="gain"):
        run.wrapper.set_params(**values)
    assert run.rewards() == [[2]]


def test_a_scheduled_weight_follows_progress_and_still_telescopes(drive):
    spec = X + "discount 1\nterm t weight progress = 8\npotential p weight 1 - progress = x"
    run = drive(spec, [walk(2, 4, 8, 1)])
    assert run.wrapper.progress == 0
    for progress in (0.25, 0.5, 1):
        run.wrapper.progress = progress
        run.step()
    assert [paid.terms for paid in run.paid[0]] == [
        {"t": 2, "p": 3 - 2},
        {"t": 4, "p": 4 - 3},
        {"t": 8, "p": 0 - 4},
    ]


@every_mode
def test_a_new_spec_begins_at_each_environments_next_reset(drive):
    old = "input x: number from env.x\nmemory m start x next m + 1\nterm old = m"
    new = "input p: vector[1] from env.position\nterm new = 100 * (p[0] - prev(p[0])) + step"
    short, long = [walk(0, 1, 2), walk(5, 7, 10)], [walk(10, 0, 0, 0, 0), walk(1, 5)]
    run = drive(old, short, long)
    run.step()
    for wrapper in run.wrappers:
        wrapper.set_spec(new)
    assert run.rewards() == [[1, 2, 201, 302], [11, 12, 13, 14, 401]]
    assert run.paid[0][2].terms["new"] == 201
    assert run.paid[1][3].terms["old"] == 14
    assert run.wrapper.reward_spec == rewardlang.parse(new)


def test_only_the_latest_of_several_new_specs_is_used(drive):
    run = drive("term t = 1\n", [walk(0, 0, 0), walk(0, 0)], [walk(0, 0, 0, 0), walk(0, 0)])
    for text in ("term t = 2\n", "term t = 3\n"):
        for wrapper in run.wrappers:
            wrapper.set_spec(text)
    assert run.rewards() == [[1, 1, 3], [1, 1, 1, 3]]


def test_params_set_while_a_new_spec_waits_are_not_lost(drive):
    run = drive("param k = 1\nterm t = k", [walk(0, 0), walk(0, 0)])
    run.wrapper.set_spec("param k = 1\nterm t = 10 * k")
    run.wrapper.set_params(k=2)
    assert run.rewards()[0][1] == 20


def test_a_new_spec_that_does_not_fit_is_refused_at_once(drive):
    run = drive("term t = 1\n", [walk(0, 0)] * 2)
    with pytest.raises(rewardlang.RewardError, match=r"obs\[5\]"):
        run.wrapper.set_spec("input x: number from obs[5]\nterm t = x")
    assert run.rewards() == [[1, 1]]

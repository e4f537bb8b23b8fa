"""The adapter for mjlab and Isaac Lab, against a stand-in. tests/integration has the real mjlab."""

import json
import runpy
import sys
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
import torch
from pytest import approx  # noqa: PT013
from support import managed
from support.host import NoWaiting
from support.managed import Line, RewardTermCfg

import rewardlang
from rewardlang import RewardError, SpecError

X = "input x: number from env.x\n"
SHAPED = X + "discount 0.5\npotential far weight 2 = x"
TWO = X + "param gain = 1 in [0, 9]\nterm a weight 2 = gain * x\nterm b weight 0 = 10\n"


def adapter(simulator):
    """`reward_terms`, from a module that does not stay imported."""
    return runpy.run_path(Path(rewardlang.__file__).with_name(f"{simulator}.py"))["reward_terms"]


@pytest.fixture
def terms(monkeypatch):
    for name in ("mjlab", "mjlab.managers", "isaaclab", "isaaclab.managers"):
        monkeypatch.setitem(sys.modules, name, managed)
    return adapter("mjlab")


def entry(env, name):
    return env.reward_manager.get_term_cfg(name)


def position(env):
    return env.x


@pytest.mark.parametrize("cfg", [{}, {"scale_rewards_by_dt": False}])
def test_a_step_pays_what_the_spec_says(terms, cfg):
    spec = X + "input dt: number from env.step_dt\nterm bonus weight 3 = 1\n"
    env = Line(terms(spec + "group rates weight dt {\nterm far weight -2 = x\n}"), **cfg)

    assert env.step() == approx([3 - 0.08, 3 - 0.12, 3 - 0.16])
    assert env.reward_manager.paid["far"].tolist() == approx([-0.08, -0.12, -0.16])
    assert [entry(env, name).weight for name in ("spec", "bonus", "far")] == [1, 3, -2]


def test_a_dt_that_is_not_the_tasks_is_refused(terms):
    spec = "param dt = 0.01\nterm alive weight dt = 1"
    with pytest.raises(RewardError, match=r"`dt` is 0.01, but a step of this task takes 0.02"):
        Line(terms(spec))
    assert Line(terms(spec, params={"dt": 0.02})).step() == approx([0.02] * 3)


def test_entries_have_the_shortest_name_that_is_their_own(terms):
    spec = "group a {\nterm t = 1\nterm u = 1\nterm spec = 1\n}\ngroup b {\nterm t = 1\n}\n"
    assert list(terms(spec + "term v = 1\ndrop v")) == ["spec", "a.t", "u", "a.spec", "b.t"]


@pytest.mark.parametrize("ids", [torch.tensor([1]), [1], slice(1, 2)])
def test_memories_restart_from_the_refreshed_pose(terms, ids):
    env = Line(terms(X + "term gone = x - initial(x)\nterm age weight 100 = step"))
    env.step(5.0)
    env.reset(ids)
    assert env.step() == approx([206, 101, 206])
    env.reset([0])
    env.reset([2])
    assert env.step() == approx([101, 202, 101])


def test_the_action_is_zero_at_reset(terms):
    env = Line(terms("input a: number from action[0]\nterm jerk = a - prev(a)"))
    assert env.step(3.0, falls=[0]) == approx([3, 3, 3])
    assert env.step(4.0) == approx([4, 1, 1])


@pytest.mark.parametrize(("is_finite", "timed_out"), [(False, 3 - 4), (True, -4)])
def test_a_potential_at_each_ending(terms, is_finite, timed_out):
    env = Line(terms(SHAPED + "\nterm fall weight 100 = terminated"), is_finite_horizon=is_finite)
    assert env.step(falls=[0], times_out=[0, 1]) == approx([100 - 2, timed_out, 4 - 6])
    assert env.step() == approx([2 - 2, 3 - 4, 5 - 8])


def test_a_potential_telescopes_when_its_weight_goes_to_zero_and_back(terms):
    env = Line(terms(SHAPED))
    env.step()
    entry(env, "far").weight = 0.0
    assert env.step() == approx([-4, -6, -8])
    entry(env, "far").weight = 4.0
    assert env.step() == approx([8, 10, 12])


def test_the_spec_runs_once_a_step_even_if_every_term_is_off(terms):
    calls = []
    spec = "input x: number\nmemory n start 0 next n + x\nterm a weight 0 = n\nterm b weight 0 = n"
    entries = terms(spec, inputs={"x": lambda env: calls.append(0) or torch.ones(3)})
    env = Line(dict(reversed(entries.items())))
    assert env.step() == [0, 0, 0]
    entry(env, "a").weight = entry(env, "b").weight = 1.0
    assert env.step() == approx([4, 4, 4])
    assert env.reward_manager.compute(0.02).tolist() == approx([4, 4, 4])
    assert len(calls) == 2


def test_a_weight_is_changed_inside_the_final_form(terms):
    env = Line(terms(TWO + "reward = min(total, 7)"))
    assert env.step(0.0) == approx([2, 4, 6])
    entry(env, "a").weight, entry(env, "b").weight = 1.0, 0.5
    assert env.step(0.0) == approx([6, 7, 7])
    assert env.reward_manager.paid["spec"].tolist() == approx([0, 0, -1])


def test_a_weight_that_is_a_formula_is_only_on_or_off(terms):
    env = Line(terms("param w = 3\nterm t weight -w = 1"))
    for weight, paid in [(1.0, -3), (0.0, 0), (1.0, -3)]:
        entry(env, "t").weight = weight
        assert env.step() == approx([paid] * 3)
    entry(env, "t").weight = -0.5
    with pytest.raises(RewardError, match="weight of `t` is not a plain number"):
        env.step()


def test_a_term_whose_entry_is_gone_is_dropped(terms):
    entries = terms(X + "term a = x\nterm b neutral 1 = 5\nreward = terms.a * terms.b")
    env = Line(entries | {"b": RewardTermCfg(lambda env: env.x * 0 + 1, weight=50.0)})
    assert env.step(0.0) == approx([2, 3, 4])


@pytest.mark.parametrize(
    "kind", [torch.tensor, np.array, list, lambda v: lambda _: torch.tensor(v)]
)
def test_each_robot_has_its_own_params(terms, kind):
    params = {"gain": kind([1.0, 2, 3]), "b.weight": kind([0, 0, 0.1]), "a.weight": -1}
    assert Line(terms(TWO, params=params)).step(0.0) == approx([-1, -4, -9 + 1])


def test_a_curriculum_changes_params(terms):
    env = Line(terms(X + "param v = [1, 1]\nparam gain = 1\nterm t = gain * dot(v, [x, 1])"))
    params = entry(env, "spec").params
    assert env.step(0.0) == approx([2, 3, 4])
    params.update(gain=2.0, v=[0, 1])
    assert env.step(0.0) == approx([2, 2, 2])
    params["v"][0] = 1
    assert env.step(0.0) == approx([4, 6, 8])


def test_progress(terms):
    env = Line(terms("term t = progress", progress=lambda env: env.common_step_counter / 4))
    assert [env.step()[0], env.step()[0]] == approx([0.25, 0.5])
    assert Line(terms("term t = progress", progress=0)).step() == [0, 0, 0]


@pytest.mark.parametrize("part", ["[1, 2, :3]", "[0, :, 1]", "[1, [2, 0, -1], 3]", "[0][:, -1]"])
def test_subscripts_are_those_of_one_robot(terms, part):
    env = Line(terms(f"input v: vector[3] from env.grid{part}\nterm t = dot(v, [1, 10, 100])"))
    wanted = [eval(f"grid{part}") @ [1, 10, 100] for grid in env.grid.numpy()]  # noqa: S307
    assert env.step() == approx(wanted)


def test_functions_give_records_and_constants_and_may_share_a_buffer(terms):
    spec = "input r: record { a: number }\ninput b: number\ninput c: vector[2] constant\n"
    buffer = torch.zeros(3)
    inputs = {
        "r": lambda env: {"a": buffer.fill_(1)},
        "b": lambda env: buffer.fill_(10),
        "c": lambda env: torch.tensor([100.0, 1000]),
    }
    assert Line(terms(spec + "term t = r.a + b + sum(c)", inputs=inputs)).step() == approx(
        [1111] * 3
    )


def test_metrics_and_costs_are_logged(terms):
    env = Line(terms(X + "term t = 1\nmetric place = x\ncost far weight 2 = x\ncost one = 1"))
    env.step(falls=[0])
    env.step(falls=[0, 2])
    assert env.extras["cost"].tolist() == [5, 9, 11]
    assert env.extras["reward_costs"]["far"].tolist() == [4, 8, 10]
    assert {key: float(value) for key, value in env.extras["log"].items()} == {
        "Episode_Metrics/place": (2 + 4.5) / 2,
        "Episode_Cost/far": (4 + 18) / 2,
        "Episode_Cost/one": 1.5,
    }


@pytest.mark.parametrize(
    ("lines", "subject"),
    [
        ("term t = 1 / (x - 3)", "term `t`"),
        ("term t = x\nreward = 1 / (total - 3)", "the reward"),
        ("term t = x\ncost c = 1 / (x - 3)", "cost `c`"),
    ],
)
def test_what_is_not_finite_is_an_error(terms, lines, subject):
    env = Line(terms(X + lines))
    with pytest.raises(RewardError, match=f"{subject} is not finite for robot 1"):
        env.step()
    assert np.isfinite(env.step(5.0)).all()


def test_a_nan_that_is_let_through_is_counted(terms):
    env = Line(terms(X + "term t = 1 / (x - 3)", check_finite=False))
    assert env.step() == approx([-1, 0, 1])
    env.step(5.0, falls=[1])
    assert env.extras["log"] == {"Episode_Metrics/reward_not_finite": 0.5}


def test_a_term_that_is_off_may_be_nan(terms):
    env = Line(terms(X + "term a = 1\nterm b = log(-x)"))
    entry(env, "b").weight = 0.0
    assert env.step() == approx([1, 1, 1])


def test_nothing_waits_for_the_device(terms):
    spec = f"""{SHAPED}
        input v: vector[2] from env.grid[0, 0, [0, 2]]
        param gain = 1
        param shift = [0, 0]
        term t = gain * norm(v + shift) + once(x > 2) * progress
        metric m = x
        cost c = x
    """
    params = {"gain": [1, 2, 3], "shift": lambda env: (1, 2)}
    env = Line(terms(spec, params=params, progress=lambda env: 0.5), is_finite_horizon=True)
    entry(env, "t").weight = 2.0
    env.step(falls=[0])
    env.step()
    ids, action = torch.tensor([1]), torch.ones(3, 1)
    entry(env, "t").weight = 3.0
    with NoWaiting():
        env.reward_manager.reset(ids)
        paid = env.advance(action)
    assert paid.isfinite().all()
    with pytest.raises(AssertionError, match="waits"), NoWaiting():
        bool(paid[0])


def test_steps_in_and_out_of_inference_mode(terms):
    env = Line(terms(X + "term t = x - prev(x)\nmetric m = x"))
    with torch.inference_mode():
        env.step(falls=[0])
    env.reset(None)
    assert env.step(2.0) == approx([2, 2, 2])


def test_isaac_lab_rebuilds_the_entries_from_plain_data(terms):
    """As its Hydra scripts do, with each function as its name."""
    spec = "input x: number\nparam v = [2, 3]\nterm t = v[0] * (x - prev(x))"
    entries = adapter("isaaclab")(spec, inputs={"x": position})
    named = {}

    def name_of(function):
        named[name := f"{function.__module__}:{function.__name__}"] = function
        return name

    def rebuilt(data):
        return {k: named.get(v, v) if isinstance(v, str) else v for k, v in data.items()}

    text = json.dumps({name: asdict(cfg) for name, cfg in entries.items()}, default=name_of)
    data = json.loads(text, object_hook=rebuilt)
    env = Line({name: RewardTermCfg(**cfg) for name, cfg in data.items()}, is_isaac=True)

    assert resolve_name(name_of(entries["t"].func)) is entries["t"].func
    assert env.step(3.0, falls=[0]) == approx([6, 6, 6])
    assert env.step() == approx([2, 2, 2])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda env: env.nope, "input `v`: its function raised AttributeError"),
        (lambda env: torch.ones(3, 5), r"input `v` has shape \(3, 5\); expected .*\(3, 2\)"),
        (lambda env: torch.ones(4, 2), r"input `v` has shape \(4, 2\); .* the 3 robots"),
        (lambda env: torch.ones(3, 2).sum(), r"input `v` has shape \(\)"),
        (lambda env: np.ones((4, 2)), r"input `v` has shape \(4, 2\); .* the 3 robots"),
        (lambda env: None, "input `v` must hold numbers"),
    ],
)
@pytest.mark.parametrize("value", ["v", "prev(v)"])
def test_a_bad_function_is_named(terms, function, message, value):
    env = Line(terms(f"input v: vector[2]\nterm t = norm({value})", inputs={"v": function}))
    with pytest.raises(RewardError, match=message):
        env.step()


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("input x: number\nterm t = x", {}, "input `x` has no source"),
        ("input x: number from obs[0]\nterm t = x", {}, "input `x` has no source"),
        ("input x: number from env.hom\nterm t = x", {}, "no `env.hom`.*did you mean `home`"),
        ("input x: number from env.x[0]\nterm t = x", {}, r"no `env.x\[0\]`.* shape \(3,\)"),
        ("input v: vector[2] from env.grid[0, 0, [0, 4]]\nterm t = v[0]", {}, "input `v`: there"),
        ("term t = env_reward", {}, "no `env_reward`"),
        ("term t = progress", {}, "pass `progress=`"),
        ("term spec = 1", {}, "rename your term"),
        (TWO, {"inputs": {"y": position}}, "`y`, which is not an input"),
        (TWO, {"params": {"gian": position}}, "no param `gian`"),
        (TWO, {"params": {"gain": 10}}, "outside its range"),
        (TWO, {"params": {"gain": torch.tensor([1, 2, 10])}}, "outside its range"),
        (TWO, {"params": {"gain": [1, 2]}}, r"param `gain` has shape \(2,\)"),
    ],
)
def test_mistakes(terms, spec, options, message):
    with pytest.raises((RewardError, SpecError), match=message):
        Line(terms(spec, **options)).step()


def test_the_entry_that_runs_the_spec_must_stay(terms):
    with pytest.raises(RewardError, match="needs the entry `spec`"):
        Line(terms(TWO) | {"spec": None}).step()
    with pytest.raises(RewardError, match="term `a` is from another spec"):
        Line(terms(TWO) | terms("term c = 1")).step()
    env = Line(terms(TWO))
    entry(env, "spec").weight = 0.0
    with pytest.raises(RewardError, match="its weight must stay 1"):
        env.step()


@pytest.mark.parametrize(
    ("simulator", "hint"), [("mjlab", "`mjlab` extra"), ("isaaclab", "Isaac Lab's Python")]
)
def test_a_missing_simulator(monkeypatch, simulator, hint):
    monkeypatch.setitem(sys.modules, simulator, None)
    with pytest.raises(ModuleNotFoundError, match=hint):
        adapter(simulator)

"""A source that is missing or misshapen is named, beside what is there, as early as possible."""

from functools import partial
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from wrappers.drivers import IN_WORKERS, every_mode, vectorised, wrapped
from wrappers.scripted import Moment, Scripted, box, episode, walk

import rewardlang
from rewardlang import RewardError, SpecError
from rewardlang.sb3 import VecRewardWrapper


def assert_mentions(caught, *words):
    assert [word for word in words if word not in str(caught.value)] == [], str(caught.value)


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ("number from obs.sped", ["obs.sped", "speed", "position"]),
        ("number from obs.position[3]", ["obs.position[3]"]),
        ("vector[2] from obs.position", ["obs.position", "2", "3"]),
        ("vector[3] from obs.position[0]", ["obs.position[0]", "3"]),
        ("number from obs.speed", ["obs.speed", "1"]),
        ("number from obs", ["obs"]),
        ("number from action[1]", ["action[1]"]),
        ("number from action.force", ["action.force"]),
        ("number", ["gauge", "from"]),
    ],
)
def test_obs_and_action_are_checked_when_the_wrapper_is_made(mode, declaration, words):
    make = partial(Scripted, [], spaces.Dict(position=box(3), speed=box(1)))
    use = "sum(gauge)" if "vector" in declaration else "gauge"
    with pytest.raises(RewardError) as caught:
        wrapped(mode, f"input gauge: {declaration}\nterm t = {use}", [make, make])
    assert_mentions(caught, *words)


@pytest.mark.parametrize("source", ["obs[3]", "obs.angle", "obs[0:2]", "action[1]"])
def test_a_named_world_checks_them_when_the_spec_is_parsed(source):
    with pytest.raises(SpecError) as caught:
        rewardlang.parse(f'world "Pendulum-v1"\ninput x: number from {source}\nterm t = x')
    assert [diagnostic.line for diagnostic in caught.value.diagnostics] == [2]


def test_a_spec_for_another_world_is_refused(mode):
    with pytest.raises(RewardError, match="obs"):
        wrapped(
            mode, 'world "Pendulum-v1"\nterm t = obs[0]', [lambda: gymnasium.make("CartPole-v1")]
        )


HELD = {
    "speed": 1.0,
    "pair": np.zeros(2),
    "column": np.zeros(1),
    "word": "fast",
    "nothing": None,
    "hull": SimpleNamespace(angle=0.0),
    "cars": {"a": np.zeros(2), "b": np.zeros(3)},
}


@pytest.mark.parametrize("root", ["info", "env"])
@pytest.mark.parametrize(
    ("declaration", "use", "words"),
    [
        ("number from {}.sped", "v", ["{}.sped", "speed", "pair"]),
        ("number from {}.hull.angel", "v", ["{}.hull.angel", "angle"]),
        ("number from {}.pair[2]", "v", ["{}.pair[2]"]),
        ("number from {}.speed[0]", "v", ["{}.speed[0]"]),
        ("number from {}.pair", "v", ["{}.pair", "2"]),
        ("number from {}.column", "v", ["{}.column", "1"]),
        ("vector[3] from {}.pair", "v[0]", ["{}.pair", "2", "3"]),
        ("vector[2] from {}.speed", "v[0]", ["{}.speed", "2"]),
        ("number from {}.word", "v", ["{}.word"]),
        ("number from {}.nothing", "v > 0", ["{}.nothing"]),
        ("bool from {}.word", "v", ["{}.word"]),
        ("enum(slow, quick) from {}.word", 'v == "slow"', ["fast", "slow", "quick"]),
        ("table { a: number, b: number } from {}.cars", "sum(c.a * c.b for c in v)", ["2", "3"]),
    ],
)
def test_other_sources_are_checked_when_they_are_read(drive, root, declaration, use, words):
    moment = Moment(**{root: HELD})
    script = [episode(moment, moment, moment)]
    spec = f"input v: {declaration.replace('{}', root)}\nterm t = {use}"
    with pytest.raises(RewardError) as caught:
        drive(spec, script, script).step()
    assert_mentions(caught, *(word.format(root) for word in words))


@pytest.mark.parametrize("mode", IN_WORKERS)
def test_a_missing_attribute_in_a_worker_is_reported_like_any_other(drive):
    with pytest.raises(RewardError) as caught:
        drive("input v: bool from env.crahsed\nterm t = v", [walk(0, 1)]).step()
    assert_mentions(caught, "env.crahsed", "crashed")


@pytest.mark.parametrize(
    "use", ["term t = prev(v)", "memory m start v next m\nterm t = m", "potential p = v"]
)
def test_a_source_needed_at_reset_is_an_error_there(drive, use):
    script = [episode(Moment(), Moment(info={"v": 1.0}))]
    with pytest.raises(RewardError) as caught:
        drive(f"discount 0.9\ninput v: number from info.v\n{use}", script)
    assert_mentions(caught, "info.v", "reset", "start")


def test_the_keys_listed_are_the_environments_own(drive):
    with pytest.raises(RewardError) as caught:
        drive("input v: number from info.y\nterm t = v", [walk(0, 1)]).step()
    assert "captured" not in str(caught.value)


def test_start_is_not_suggested_for_a_wrong_shape(drive):
    with pytest.raises(RewardError, match=r"info\.position") as caught:
        drive("input v: number from info.position\nterm t = prev(v)", [walk(0, 1)])
    assert "`start`" not in str(caught.value)


@every_mode
def test_a_key_that_one_environment_lacks_is_not_read_as_zero(drive):
    has, lacks = Moment(info={"v": 1.0}), Moment(info={"w": 1.0})
    scripts = [episode(has, has, has, has)], [episode(has, has, lacks, has)]
    run = drive("input v: number from info.v\nterm t = v", *scripts)
    run.step()
    with pytest.raises(RewardError, match=r"info\.v"):
        run.step()


def test_a_key_absent_on_the_ending_step_is_not_taken_from_the_next_reset(drive):
    script = [episode(Moment(info={"v": 1.0}), Moment(info={"w": 1.0}))]
    run = drive("input v: number from info.v\nterm t = v", script)
    with pytest.raises(RewardError, match=r"info\.v"):
        run.step()


@pytest.mark.parametrize("mode", IN_WORKERS)
def test_workers_without_capture_are_refused_only_for_env_sources(mode):
    wrap = VecRewardWrapper if "sb3" in mode else rewardlang.VectorRewardWrapper
    envs = vectorised(mode, [partial(Scripted, [walk(0, 3)])])
    # Kept, since in Gymnasium 1.1 a wrapper that is collected closes its environments.
    with pytest.raises(RewardError) as refusal:
        wrap(envs, "input x: number from env.x\nterm t = x")
    envs = wrap(envs, "input x: number from info.x\nterm t = x")
    assert refusal.match("CaptureWrapper")
    envs.reset()
    assert envs.step(np.zeros((1, 1)))[1].tolist() == [3]
    envs.close()


@pytest.mark.parametrize("value", ["log(x)", "1 / x", "sqrt(x - 1)", "(x - 1) ** 0.5", "1 % x"])
def test_a_reward_that_is_not_finite_names_its_term(drive, value):
    run = drive(f"input x: number from obs[0]\nterm spacing = {value}", [walk(1, 0)])
    with pytest.raises(RewardError) as caught:
        run.step()
    assert_mentions(caught, "spacing", value)


def test_values_that_are_never_paid_may_be_infinite(drive):
    # The reset observation would give log(0), but neither it nor a dummy step is a transition.
    spec = "input x: number from obs[0]\nterm t = log(x) + (1 / (x - 1) if x > 1 else 0)"
    scripts = [walk(0, 1)] * 2, [walk(0, 1, 1, 1)]
    assert drive(spec, *scripts).rewards() == [[0, 0], [0, 0, 0]]


def test_a_step_before_any_reset_says_so():
    env = rewardlang.RewardWrapper(gymnasium.make("CartPole-v1"), "term t = step\n")
    with pytest.raises((RewardError, gymnasium.error.ResetNeeded), match="reset"):
        env.step(0)

"""A study's model is played with the world, settings and input functions of its run."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import gymnasium
import pytest

import rewardlang

# Each step pays the gravity, so a return is `g` times `steps`.
SPEC = "input pull: number\nterm t = pull\n"
MODULE = """\
import gymnasium

gymnasium.register("Dial-v0", "gymnasium.envs.classic_control:PendulumEnv", max_episode_steps=7)

def make(g=10.0, steps=4):
    return gymnasium.make("Dial-v0", g=g, max_episode_steps=steps)

def pull(env):
    return env.g

def twice(env):
    return 2 * env.g
"""
QUICK = {"n_envs": 1, "n_steps": 4, "batch_size": 4, "n_epochs": 1, "net_arch": [4]}
pytestmark = pytest.mark.usefixtures("no_report")


def forget():
    sys.modules.pop("dial", None)
    gymnasium.registry.pop("Dial-v0", None)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("dial.py").write_text(MODULE)
    Path("pull.reward").write_text(SPEC)
    yield
    forget()


def trained(spec, **options):
    results = rewardlang.train(
        spec, "my runs", steps=4, episodes=1, hyperparameters=QUICK, progress=False, **options
    )
    return results.model_path(results.variants[0].runs[0])


@pytest.fixture
def model():
    settings = {"g": 3, "steps": 5}
    return trained(
        "pull.reward", world="dial:make", inputs={"pull": "dial:pull"}, settings=settings
    )


def paid(spec, model, **options):
    [found] = rewardlang.score(spec, policy=model, episodes=1, **options).values()
    return found.episode_return.mean


def test_what_is_given_replaces_only_its_own_part_of_the_run(model):
    assert paid("pull.reward", model) == 3 * 5
    assert paid("pull.reward", model, world="dial:make") == 3 * 5
    assert paid("pull.reward", model, settings={"g": 2}) == 2 * 5
    assert paid("pull.reward", model, inputs={"pull": "dial:twice"}) == 6 * 5
    assert paid(rewardlang.parse("term t = 1"), model) == 5
    assert paid("pull.reward", model, world="Dial-v0", inputs={"pull": "dial:pull"}) == 10 * 7


def test_each_command_takes_them_and_says_so(cli, model):
    forget()
    Path("named.reward").write_text(f'world "Dial-v0"\n{SPEC}')
    said = "From the model's run.json: the world dial:make, g=3, steps=5, pull=dial:pull"
    assert said in cli("score", "named.reward", "--policy", model, "--episodes", 1).output
    assert said in cli("plot", "pull.reward", "--policy", model).output
    assert said in cli("record", "--policy", model, "--episodes", 1, "--out", "r.npz").output
    [found] = rewardlang.score("pull.reward", recording="r.npz").values()
    assert found.episode_return.mean == 3 * 5
    printed = cli("score", "pull.reward", "--policy", model, "--episodes", 1, "--json").output
    assert json.loads(printed)["settings"] == {"g": 3, "steps": 5}


def test_the_settings_are_those_of_the_evaluation_and_of_that_world_alone(cli, here):
    Path("pole.reward").write_text('world "CartPole-v1"\nterm t = 1')
    study = {"rewards": ["pole.reward"], "seeds": 1, "steps": 4, "PPO": QUICK}
    study |= {"env": {"max_episode_steps": 3}}
    study |= {"evaluation": {"episodes": 1, "env": {"max_episode_steps": 2}}}
    results = rewardlang.study(study, "out", progress=False)
    model = results.model_path(results.variants[0].runs[0])
    assert paid("pole.reward", model) == paid(rewardlang.parse("term t = 1"), model) == 2
    assert "Wrote 2 steps" in cli("watch", "pole.reward", "--policy", model).output
    gymnasium.register("Dial-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=4)
    assert paid(rewardlang.parse('world "Dial-v0"\nterm t = 1'), model) == 4


def test_a_spec_with_another_map_than_the_runs_must_be_told_which():
    settings = {"maze": "arena/u_turn", "time_limit": 2}
    model = trained("arena/sparse", settings=settings)
    expected = rewardlang.record("arena/sparse", episodes=1, settings=settings).settings
    on_rooms = rewardlang.load("arena/linear")
    for spec, given in (
        ("arena/sparse", {}),
        (on_rooms.with_params(maze="arena/u_turn"), {}),
        (on_rooms, {"maze": "arena/u_turn"}),
    ):
        assert (
            rewardlang.record(spec, policy=model, episodes=1, settings=given).settings == expected
        )
    with pytest.raises(ValueError, match="--env maze=FILE"):
        paid(on_rooms, model)


def test_a_function_that_its_name_would_not_give_is_asked_for(model):
    from dial import make

    world, inputs = partial(make, g=2), {"pull": lambda env: env.g}
    model = trained("pull.reward", world=world, inputs=inputs)
    with pytest.raises(ValueError, match=r"trained with the world `dial:make\(…\)`.*--world"):
        paid("pull.reward", model, inputs=inputs)
    with pytest.raises(ValueError, match=r"<lambda>` for the input `pull`.*--input"):
        paid("pull.reward", model, world=world)
    assert paid("pull.reward", model, world=world, inputs=inputs) == 2 * 4


def test_a_damaged_run_is_refused_and_another_tools_file_is_ignored(model):
    model.with_name("run.json").write_text('{"job": ')
    with pytest.raises(ValueError, match=r"run\.json is damaged"):
        paid("pull.reward", model, world="dial:make")
    shutil.copy(model, "model.zip")
    Path("run.json").write_text('{"job": 17}')
    assert paid(rewardlang.parse("term t = 1"), "model.zip", world="dial:make") == 4

"""`new`, `list` and `--import`."""

import json
import sys

import pytest

import rewardlang
from rewardlang.loading.worlds import all_worlds

SPACES = ["Pendulum-v1", "CartPole-v1", "FrozenLake-v1", "Blackjack-v1"]

ODD_ENVIRONMENT = """
import gymnasium
from gymnasium.spaces import Dict, Discrete, MultiBinary

class Odd(gymnasium.Env):
    observation_space = Dict({"a key": Discrete(3), "lit": MultiBinary(2)})
    action_space = Dict({"go": Discrete(2)})

gymnasium.register("OddSpaces-v0", Odd)
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("world", [*all_worlds(), *SPACES])
def test_a_starter_is_clean_and_runs(cli, world):
    assert cli("new", "--world", world, "my first.reward").exit_code == 0
    assert rewardlang.load("my first.reward").world == world
    assert not rewardlang.check("my first.reward")
    assert cli("fmt", "--check", "my first.reward").exit_code == 0
    assert cli("score", "my first.reward", "--episodes", 1).exit_code == 0


def test_new_replaces_no_file(cli, write):
    mine = write("mine", "cartpole.reward")
    result = cli("new", "--world", "CartPole-v1")
    assert result.exit_code == 2
    assert "cartpole.reward: File exists" in result.output
    assert mine.read_text() == "mine"


def test_a_misspelt_world_writes_nothing(cli, tmp_path):
    result = cli("new", "--world", "CartPol-v1")
    assert result.exit_code == 2
    assert "CartPole-v1" in result.output
    assert list(tmp_path.iterdir()) == []


def test_everything_listed_has_a_description(cli):
    listed = json.loads(cli("list", "--json").output)
    assert "epidemic/potential_field" in listed["specs"]
    assert "epidemic/ablation" in listed["studies"]
    assert list(listed["worlds"]) == ["arena", "epidemic", "indoor"]
    assert listed["worlds"]["epidemic"]["inputs"]["agent.adherence"]["range"] == "[0, 1]"
    for name, about in [*listed["specs"].items(), *listed["studies"].items()]:
        assert about[0].isupper(), name
    assert all(name in cli("list").output for name in ("std", "epidemic/ablation"))


def test_inputs_are_listed_as_a_spec_reads_them(cli, write, tmp_path):
    (tmp_path / "my envs").mkdir()
    write(ODD_ENVIRONMENT, "my envs/odd_spaces.py")
    assert "--import" in cli("list", "OddSpaces-v0").output
    result = cli("--import", "my envs/odd_spaces.py", "list", "OddSpaces-v0", "--json")
    assert list(json.loads(result.output)["inputs"]) == ['obs["a key"]', "obs.lit", "action.go"]
    assert cli("new", "--world", "OddSpaces-v0").exit_code == 0
    assert rewardlang.load("oddspaces.reward").terms == ("task",)
    assert "obs[2]" in cli("list", "Blackjack-v1").output


def test_a_missing_module_is_named(cli):
    result = cli("--import", "not_there", "list")
    assert (result.exit_code, result.output) == (2, "error: No module named 'not_there'\n")

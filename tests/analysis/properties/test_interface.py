"""The command, `rewardlang.testing`, and the library's own properties."""

import itertools
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from hypothesis import find, given

import rewardlang
import rewardlang.env
from rewardlang.analysis import deadline
from rewardlang.testing import assert_properties, check_properties, episodes, transitions

LIBRARY = Path(__file__).parents[3] / "rewards"
FILES = (file for file in LIBRARY.glob("*/*.reward") if file.parent.name != "gallery")
SPECS = sorted(f"{file.parent.name}/{file.stem}" for file in FILES)
FAULTY = "input x: number\nterm t = x\nproperty small: reward <= 25\nproperty same: reward == x\n"
TYPED = rewardlang.parse("""
    input size: number in [2, 3] constant
    input speed: number in [1, 2] start 0
    input push: vector[2] in [[1, -4], [2, -3]] from action
    input cars: table[3] { lane: enum(left, right), braking: bool }
    term t = speed - prev(speed) + sum(push) + count(c.braking for c in cars)
""")


@pytest.fixture
def faulty(tmp_path):
    (tmp_path / "faulty.reward").write_text(FAULTY)
    return tmp_path / "faulty.reward"


@pytest.mark.parametrize("name", SPECS)
def test_the_library_has_properties_and_keeps_them(name, cli, monkeypatch):
    # Sampling alone, since the solver would take seconds for each.
    monkeypatch.setattr(
        "rewardlang.analysis.properties.runner._solved", lambda _, found, *__: found
    )
    outcomes = check_properties(name, examples=150, time_limit=None)
    assert [outcome.message for outcome in outcomes.values() if outcome.status != "passed"] == []
    assert len(outcomes) > 3
    assert cli("fmt", "--check", LIBRARY / f"{name}.reward").exit_code == 0


def test_a_library_property_is_proved():
    found = check_properties("epidemic/potential_field", "bounded", examples=50, time_limit=None)
    assert found["bounded"].proved


def test_json(cli, faulty):
    result = cli("test", faulty, "--json", "--examples", 123)
    found = json.loads(result.stdout)["properties"]
    assert result.exit_code == 1
    assert (found["small"]["status"], found["small"]["line"]) == ("failed", 3)
    assert found["small"]["counterexample"][1]["x"] == 26
    assert (found["same"]["status"], found["same"]["examples"]) == ("passed", 123)


def test_the_seed_decides_the_examples():
    spec = rewardlang.parse("input x: number\nterm t = 1\nproperty p: abs(sin(977 * x)) < 0.9999")
    first, again, other = (check_properties(spec, "p", seed=seed)["p"] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("option", ["--examples=0", "--seed=-1", "--time-limit=0"])
def test_bad_usage(cli, faulty, option):
    assert cli("test", faulty, option).exit_code == 2


def test_the_time_limit_is_reported(cli, faulty, monkeypatch):
    # A clock that gains a second whenever it is read.
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    result = cli("test", "epidemic/constant", "--time-limit", 3)
    assert result.exit_code == 0
    assert "5 unfinished\nThe time limit of 3 s cut the search short" in result.output
    found = check_properties(faulty, "small", time_limit=3)["small"]
    assert found.counterexample[1]["x"] > 25
    assert "while this example was being simplified" in found.message


def test_hypothesis_is_loaded_only_to_shrink_and_leaves_no_files(faulty):
    script = """if True:
        import sys
        from rewardlang.cli import application
        app = application()
        app(["check", "faulty.reward"], standalone_mode=False)
        assert "hypothesis" not in sys.modules
        assert app(["test", "faulty.reward"], standalone_mode=False) == 1
        assert "hypothesis" in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], cwd=faulty.parent, check=True)
    assert list(faulty.parent.iterdir()) == [faulty]


def test_assertions(faulty):
    assert_properties(faulty, "same", "(finite)")
    with pytest.raises(AssertionError, match=r"(?s)faulty.reward:3:17.*x = 26"):
        assert_properties(faulty)
    with pytest.raises(ValueError, match="did you mean `small`"):
        assert_properties(faulty, "smal")


@given(episodes(TYPED))
def test_episodes_respect_the_declarations(episode):
    reset, *steps = episode
    assert (reset["speed"].tolist(), reset["push"].tolist()) == ([0], [[0, 0]])
    assert [moment["step"][0] for moment in episode] == list(range(len(episode)))
    assert not any(moment["terminated"] or moment["truncated"] for moment in episode[:-1])
    for before, after in itertools.pairwise(episode):
        assert 2 <= after["size"] == before["size"] <= 3
        assert 0 <= before["progress"] <= after["progress"] <= 1
        assert 1 <= after["speed"] <= 2
        assert np.all((after["push"] >= [1, -4]) & (after["push"] <= [2, -3]))
        assert after["cars.lane"].shape == (1, 3)
    reward = TYPED.compile()
    paid, _, _ = reward.step(reward.start(reset), steps[0])
    assert paid == reward(steps[0], reset)


def test_transitions_shrink():
    reward = rewardlang.parse("input x: number\nterm t = x - prev(x)").compile()
    strategy = transitions(rewardlang.parse("input x: number\nterm t = x - prev(x)"))
    inputs, prev = find(strategy, lambda transition: reward(*transition)[0] > 0)
    assert sorted([abs(inputs["x"][0]), abs(prev["x"][0])]) == [0, 1]


FREE = "input more: number in [0, 1]\nterm t = 1\nproperty p: changed(reward, step=more) == 1"


def test_no_environment_has_to_give_a_free_variable():
    spec = rewardlang.parse(f"world epidemic\n{FREE}")
    wrapped = rewardlang.RewardWrapper(gymnasium.make("Pendulum-v1"), rewardlang.parse(FREE))
    for env in (gymnasium.make("rewardlang/Epidemic-v0", reward=spec), wrapped):
        env.reset(seed=0)
        assert env.step(env.action_space.sample())[1] == 1


def test_score_needs_no_free_variable(cli, tmp_path):
    (tmp_path / "free.reward").write_text(f"world epidemic\n{FREE}")
    assert cli("score", tmp_path / "free.reward", "--episodes", 2).exit_code == 0


@pytest.mark.parametrize(
    ("name", "far", "near"),
    [
        # One infected human at distance 4 and then 3; β·(ε + (1 − ε)) is 0.5, and k is 0.3.
        ("shaped_infection", np.exp(-np.exp(-1.2)), np.exp(-np.exp(-0.9))),
        ("shaped_distance", 4 / 10, 3 / 10),
        ("shaped_field", -1 / 5, -1 / 4),
    ],
)
def test_shaped_rewards(name, far, near):
    before = {
        "agent.position": [[1, 0]],
        "agent.state": "susceptible",
        "agent.adherence": 0,
        "humans.position": [[[47, 0]]],
        "humans.state": [["infected"]],
        "grid_size": 50,
        "beta": 0.5,
        "distance_decay": 0.3,
        "adherence_effectiveness": 0.2,
        "max_distance_for_beta_calculation": 10,
    }
    after = before | {"agent.position": [[0, 0]]}
    infected = after | {"agent.state": "infected", "terminated": True}
    reward = rewardlang.load(f"epidemic/{name}").compile()
    assert reward(after, before) == pytest.approx(1 + 0.96 * near - far)
    assert reward(infected, before) == pytest.approx(-far)

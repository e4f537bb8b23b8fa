import numpy as np
import pytest

import rewardlang

from .helpers import make, reference, stage

ROWS = reference("rewards")


def staged(row):
    humans, agent = row["humans"], row["agent"]
    world = stage(humans["position"], humans["state"], agent["position"], **row["config"])
    world.agents.state[:] = "SIRD".index(agent["state"])
    world.agents.adherence[:] = agent["adherence"]
    world.agents.action[:] = [*row["move"], agent["adherence"]]
    return world


@pytest.fixture(scope="module")
def states():
    return [staged(row).inputs() for row in ROWS]


def assert_pays(spec, states, expected):
    reward = spec.compile()
    paid = [reward(inputs)[0] for inputs in states]
    np.testing.assert_allclose(paid, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ROWS[0]["rewards"])
def test_rewards(name, states):
    assert_pays(rewardlang.load(f"epidemic/{name}"), states, [row["rewards"][name] for row in ROWS])


def test_ablations(states):
    ablations = rewardlang.load("epidemic/potential_field").ablations()
    assert set(ablations) == set(ROWS[0]["ablations"])
    for name, spec in ablations.items():
        assert_pays(spec, states, [row["ablations"][name] for row in ROWS])


def test_infection_probability(states):
    spec = rewardlang.parse("world epidemic\nterm risk = infection_probability")
    assert_pays(spec, states, [row["infection_probability"] for row in ROWS])


def test_observations():
    rows = [row for row in ROWS if "humans_features" in row]
    assert {row["config"]["visibility_radius"] for row in rows} == {-1, 15}
    for row in rows:
        seen = staged(row).observe()
        np.testing.assert_allclose(seen["humans_features"][0], row["humans_features"], atol=1e-5)
        assert seen["agent_adherence"][0] == np.float32([row["agent"]["adherence"]])


def test_the_papers_penalty_for_infection_is_a_param(states):
    spec = rewardlang.load("epidemic/reduce_infection").with_params(when_infected=-5)
    expected = [
        row["rewards"]["reduce_infection"] if row["agent"]["state"] == "S" else -5 for row in ROWS
    ]
    assert -5 in expected
    assert_pays(spec, states, expected)


@pytest.mark.parametrize(
    ("cutoff", "exposure", "clearance"),
    [(-1, np.exp(-6), 20 / (50 / np.sqrt(2))), (20, np.exp(-6), 1), (19, 0, 1), (0, 0, 1)],
)
def test_the_cut_off(cutoff, exposure, clearance):
    inputs = stage([[45, 25]], "I", max_distance_for_beta_calculation=cutoff).inputs()
    assert_pays(rewardlang.parse("world epidemic\nterm e = exposure"), [inputs], [exposure])
    assert_pays(rewardlang.load("epidemic/max_distance"), [inputs], [clearance])


@pytest.mark.parametrize(
    ("reward_type", "reward_ablation", "column", "name"),
    [
        ("constant", "full", "rewards", "constant"),
        ("reduceInfectionProb", "no_S", "rewards", "reduce_infection"),
        ("reduceInfectionProbwithConstant", "full", "rewards", "combined"),
        ("max_nearest_distance", "no_move", "rewards", "max_distance"),
        ("potential_field", "full", "rewards", "potential_field"),
        ("potential_field", "no_health", "ablations", "no_health"),
        ("potential_field", "no_adherence", "ablations", "no_adherence"),
        ("potential_field", "no_move", "ablations", "no_movement"),
        ("potential_field", "no_direction", "ablations", "no_direction"),
        ("potential_field", "no_magnitude", "ablations", "no_magnitude"),
        ("potential_field", "no_S", "ablations", "no_susceptible"),
    ],
)
def test_contagionrl_names_choose_the_reward(reward_type, reward_ablation, column, name):
    if column == "rewards":
        spec = rewardlang.load(f"epidemic/{name}")
    else:
        spec = rewardlang.load("epidemic/potential_field").ablations()[name]
    env = make(reward_type=reward_type, reward_ablation=reward_ablation, safe_distance=5)
    env.reset(seed=1)
    _, paid, *_ = env.step([0.3, -0.2, 0.6])
    assert paid == pytest.approx(spec.compile()(env.reward_inputs())[0], abs=1e-12)

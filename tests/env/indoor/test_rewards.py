"""The library's specs, on scenes worked out by hand."""

from math import exp

import numpy as np
import pytest

import rewardlang

from .helpers import BEDROOM3, HALL, STEADY, go, play, simulate

SPECS = ["indoor/needs", "indoor/shaped_needs", "indoor/avoidance", "indoor/household"]


@pytest.mark.parametrize("name", SPECS)
def test_a_spec_is_clean_and_its_properties_hold(name, cli):
    assert not rewardlang.check(name)
    assert cli("test", name).exit_code == 0


def test_avoidance_charges_the_susceptible_for_the_room_and_the_distance():
    world = simulate(learners="all", index_days=4, **STEADY)
    go(world, HALL, HALL, BEDROOM3)
    inputs = {**world.inputs(), "me.met": np.array([True, False, True])}
    metres = np.linalg.norm(inputs["me.position"][0] - inputs["me.position"][1])
    paid = rewardlang.load("indoor/avoidance").compile()(inputs)
    assert paid == pytest.approx([1, -0.3 - 0.6 * exp(-metres / 3), 1])


@pytest.mark.parametrize("care", [0, 0.25, 1])
def test_care_blends_ones_needs_with_the_households_infections(care):
    inputs = {
        **simulate().inputs(),
        "me.met": np.array([True]),
        "me.risk": np.array([0.01]),
        "housemates.risk": np.array([[0.02, 0.0]]),
    }
    paid = rewardlang.load("indoor/household").with_params({"care": care}).compile()(inputs)
    assert paid == pytest.approx([(1 - care) - care * 100 * 0.03])


def test_inputs_stay_within_their_declared_ranges():
    world = simulate(4, layout="house", residents=5, index_days=5, infectious_dose=5)
    declared = rewardlang.load("indoor/needs").model.inputs
    for _ in range(20):
        play(world, 7)
        for name, values in world.inputs().items():
            low, high = declared[name].low, declared[name].high
            assert low <= values.min() <= values.max() <= high, name


def test_here_and_the_way_to_the_goal_agree_with_the_rooms():
    world = simulate(3, learners="all", index_days=5, shifts=2)
    for _ in range(10):
        play(world, 13)
        inputs, rows = world.inputs(), np.arange(9)
        for name in ("kind", "closed", "recent_use", "concentration"):
            assert (
                inputs[f"here.{name}"] == inputs[f"rooms.{name}"][rows, inputs["me.room"]]
            ).all()
        assert (inputs["me.moves_to_goal"] == inputs["rooms.moves"][rows, inputs["me.goal"]]).all()


def test_each_learners_housemates_are_the_others_in_its_own_home():
    world = simulate(2, learners="all")
    inputs = world.inputs()
    others = [[2, 4], [3, 5], [0, 4], [1, 5], [0, 2], [1, 3]]
    assert (inputs["housemates.position"] == inputs["me.position"][others]).all()

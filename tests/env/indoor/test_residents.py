"""Moves, needs, the course of an infection, interventions and observations."""

from math import exp

import numpy as np
import pytest

from rewardlang.env.indoor import WORLD

from .helpers import (
    BATHROOM,
    BEDROOM1,
    BEDROOM2,
    HALL,
    INFECTED,
    KITCHEN,
    LIVING,
    NEEDS,
    RECOVERED,
    STEADY,
    STUDIO,
    go,
    near_share,
    only_need,
    play,
    simulate,
)


def test_a_move_goes_only_to_a_room_next_door():
    world, visited = simulate(), []
    for action in (KITCHEN, HALL, HALL, KITCHEN, LIVING, BEDROOM1):
        world.step(np.array([action]))
        visited.append(world.inputs()["me.room"][0])
    assert visited == [BEDROOM1, HALL, HALL, KITCHEN, LIVING, LIVING]


def test_a_position_is_within_its_room():
    world = simulate(4, layout="house", cell_size=0.5)
    history = play(world, 144)
    rows, columns = np.moveaxis(history["position"] // 0.5, -1, 0).astype(int)
    assert (world.plan.rooms[rows, columns] == history["room"]).all()
    assert len(np.unique(history["cell"])) > 60


@pytest.mark.parametrize(("need", "room"), [*zip(NEEDS, (1, 0, 3, 2), strict=True)])
def test_a_need_is_met_only_in_its_room(need, room):
    for where in range(7):
        world = simulate(**only_need(need, minutes=1e-6))
        go(world, where, steps=2)
        met = play(world, 4, WORLD.baselines["stationary"])["met"][:, 0].sum()
        assert met == (2 if where == room else 0)


def test_needs_arise_and_lapse_at_their_rates():
    settings = only_need("food", rate=0.6, routine=[(23, 0.5, 1.2)], patience=30)
    history = play(simulate(4000, residents=1, **settings), 4, WORLD.baselines["stationary"])
    hungry = history["pending"][:, 0, :, 1] == 1
    assert near_share(hungry[0], 1 - exp(-(0.6 + 1.2) / 6))
    assert near_share(hungry[3][~hungry[2]], 1 - exp(-0.6 / 6))
    assert near_share(history["missed"][3, 0][hungry[2]], 1 - exp(-10 / 30))


def test_an_infection_runs_its_course():
    history = play(simulate(index_case="learner", step_minutes=60), 11 * 24)[:, 0, 0]
    days = np.arange(1, len(history) + 1) / 24
    assert (history["state"] == np.where(days < 10, INFECTED, RECOVERED)).all()
    assert (history["known"] == ((days >= 3) & (days < 10))).all()
    assert history["intensity"] == pytest.approx(np.exp(-((days - 5.5) ** 2) / 2) * (days < 10))


@pytest.mark.parametrize(
    ("index_case", "shares"),
    [
        ("housemate", [0, 0.5, 0.5]),
        ("learner", [1, 0, 0]),
        ("anyone", [1 / 3] * 3),
        ("nobody", [0] * 3),
    ],
)
def test_who_brings_it_home(index_case, shares):
    states = simulate(1000, index_case=index_case).homes.people["state"]
    assert all(map(near_share, states == INFECTED, shares))


@pytest.mark.parametrize(("masks", "share"), [("infected", 0.4), ("everyone", 0.4 * 0.6)])
def test_masks_filter_both_ways(masks, share):
    def dose(masks):
        scene = {"layout": STUDIO, "learners": "all", "residents": 2, "index_days": 5}
        world = simulate(masks=masks, **scene, **STEADY, **only_need(None))
        go(world, LIVING, LIVING, steps=6)
        return world.homes.people["dose"][1, 0]

    assert dose(masks) / dose("nobody") == pytest.approx(share)


def test_masks_come_off_in_ones_bedroom_and_to_eat():
    history = play(simulate(masks="everyone"), 144)
    eats = (history["need"][:-1] == 1) & (history["room"][1:] == KITCHEN)
    assert eats.any()
    assert (history["masked"][1:] == ((history["room"] != history["bedroom"])[1:] & ~eats)).all()


def test_out_of_shift_nobody_uses_or_stays_in_a_shared_room():
    history = play(simulate(8, shifts=3, shift_minutes=120), 144)
    is_off = (np.arange(144)[:, None] // 12 % 3 != np.arange(3))[..., None]
    shares = np.isin(history["room"], [KITCHEN, LIVING])
    stays = np.diff(history["room"], axis=0, prepend=-1) == 0
    assert not (is_off & shares & (stays | history["met"])).any()
    assert (~is_off & shares & history["met"]).any(axis=(0, 2)).all()


def test_the_sick_are_isolated_from_their_symptoms_and_eat_in_their_room():
    settings = {"index_case": "learner", "index_days": 4, "isolation": True}
    history = play(simulate(8, **settings), 288)[:, 0]
    met_in = [set(day["room"][day["met"]].tolist()) for day in (history[:144], history[144:])]
    assert met_in == [{KITCHEN, BATHROOM, LIVING, BEDROOM1}, {BATHROOM, BEDROOM1}]
    assert (history["met"][145:] & (history["need"][144:-1] == 1)).any()


def test_the_basic_observation_is_the_need_and_the_room():
    world = simulate(**only_need("food"))
    assert world.observe().tolist() == [[0, 0, 0, 0, 1, *np.eye(7)[BEDROOM1]]]
    go(world, HALL)
    assert world.observe().tolist() == [[0, 1, 0, 0, 0, *np.eye(7)[HALL]]]


def test_the_aware_observation_adds_who_is_where_and_where_the_infected_have_been():
    world = simulate(observation="aware", learners="all", index_days=4, **STEADY)
    go(world, LIVING, BEDROOM2, HALL, steps=2)
    eye, seen = np.eye(7), world.observe()
    others, known, used, closed = seen[1, 12:40].reshape(4, 7)
    assert (others.tolist(), known.tolist()) == (eye[HALL].tolist(), eye[LIVING].tolist())
    assert used == pytest.approx(
        eye[LIVING] + exp(-1 / 6) * eye[HALL] + exp(-2 / 6) * eye[BEDROOM1]
    )
    assert not closed.any()
    # Susceptible, known to be infected, and which bedroom.
    assert seen[:, 40:].tolist() == [[0, 1, 1, 0, 0], [1, 0, 0, 1, 0], [1, 0, 0, 0, 1]]
    assert not seen[0, 26:33].any()


def test_caution_and_each_intervention_lower_the_dose():
    def dose(policy="routine", **settings):
        world = simulate(8, index_days=5, infectious_dose=1e12, **settings)
        return play(world, 144, WORLD.baselines[policy])["dose"][-1, 0].mean()

    changes = [{"ventilation": 3}, {"masks": "infected"}, {"shifts": 3}, {"isolation": True}]
    assert max(dose("cautious"), *(dose(**change) for change in changes)) < 0.75 * dose()

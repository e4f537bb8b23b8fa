"""Emission, diffusion, removal and dose, against their closed forms."""

from math import exp

import numpy as np
import pytest

from .helpers import (
    BEDROOM1,
    BEDROOM2,
    INFECTED,
    RECOVERED,
    STEADY,
    STUDIO,
    air,
    go,
    near_share,
    play,
    simulate,
)

LAYOUTS = ["flat", "house", "open_plan"]
KEPT = {"decay": 0, "ventilation": 0}
STILL = {**KEPT, "diffusivity": 0, "wander_minutes": 1e12}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_mass_is_conserved_without_decay_or_ventilation(layout):
    world = simulate(layout=layout, **KEPT, **STEADY)
    play(world, 144)
    assert air(world).sum() == pytest.approx(1000 * 24, rel=1e-10)
    world.homes.people["state"] = RECOVERED
    play(world, 144)
    assert air(world).sum() == pytest.approx(1000 * 24, rel=1e-10)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_none_crosses_a_wall(layout):
    world = simulate(layout=layout, door_openness=0, peak_width=50, **KEPT, **STEADY)
    bedroom = world.homes.people["bedroom"][0, 0]
    go(world, bedroom, steps=60)
    inside = world.plan.rooms == bedroom
    assert air(world)[inside].sum() == pytest.approx(10_000)
    assert not air(world)[~inside].any()


def test_it_goes_round_a_wall_by_the_doors():
    """The bedrooms are one cell apart through the wall, and twelve by the corridor."""
    plan = "B#B\n" + "D#D\n" + ".#.\n" * 3 + "...\nKTL"
    world = simulate(layout=plan, diffusivity=1, door_openness=1, peak_width=50, **STEADY)
    go(world, BEDROOM1, steps=200)
    way = [*air(world)[:6, 0], air(world)[5, 1], *air(world)[5::-1, 2]]
    assert (np.diff(way) < 0).all()
    assert way[-1] > 0


def test_a_breath_does_not_cross_a_wall_that_juts_into_the_room():
    world = simulate(layout="B#B\nB#B\nBBB\nKTL", peak_width=50, **STILL, **STEADY)
    world.homes.people["cell"][0] = world.plan.cells.tolist().index([0, 0])
    go(world, BEDROOM1)
    assert air(world)[:3, 0].all()
    assert not air(world)[:2, 2].any()


@pytest.mark.parametrize("step_minutes", [1, 10, 60])
def test_a_well_mixed_room_settles_at_emission_over_removal(step_minutes):
    mixed = {"door_openness": 0, "diffusivity": 1e6, "room_ventilation": {"bedroom1": 4.4}}
    world = simulate(step_minutes=step_minutes, **mixed, **STEADY)
    removal, volume = 0.6 + 4.4, 9 * 2.5
    go(world, BEDROOM1, steps=60 // step_minutes)
    assert air(world).sum() == pytest.approx(1000 / removal * (1 - exp(-removal)), rel=1e-6)
    go(world, BEDROOM1, steps=180 // step_minutes)
    assert air(world)[1:4, 1:4] == pytest.approx(1000 / removal / 9, rel=1e-4)
    concentration = world.inputs()["rooms.concentration"][0, BEDROOM1]
    assert concentration == pytest.approx(1000 / removal / volume, rel=1e-6)


def test_a_puff_spreads_with_variance_2dt():
    corridor = "L" * 101 + "\n" + "#" * 100 + "K\n" + "#" * 99 + "TB"
    world = simulate(layout=corridor, cell_size=0.5, diffusivity=3, index_case="nobody", **KEPT)
    world.homes.particles[0, world.plan.cells.tolist().index([0, 50])] = 1
    play(world, 6)
    assert air(world)[0] @ (0.5 * (np.arange(101) - 50)) ** 2 == pytest.approx(2 * 3 * 1)


@pytest.mark.parametrize("days", [3, 4.5, 5.5, 7])
def test_intensity_sets_the_rate_and_the_width_of_the_gaussian(days):
    plan = ("B" * 21 + "\n") * 21 + "KTL" * 7
    world = simulate(layout=plan, cell_size=0.5, index_case="learner", index_days=days, **STILL)
    world.homes.people["cell"][0] = world.plan.cells.tolist().index([10, 10])
    go(world, world.homes.people["room"][0, 0])
    intensity = exp(-((days - 5.5) ** 2) / 2)
    assert air(world).sum() == pytest.approx(1000 / 6 * intensity)
    width = 0.3 + (1.5 - 0.3) * intensity
    # One cell down and two across.
    assert air(world)[11, 12] / air(world)[10, 10] == pytest.approx(exp(-1.25 / (2 * width**2)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_more_ventilation_never_raises_the_dose_on_a_fixed_itinerary(layout):
    rng, names = np.random.default_rng(0), simulate(layout=layout).plan.names
    rates, histories = dict.fromkeys(names, 0.0), []
    for name in rng.choice(names, 5):
        world = simulate(4, layout=layout, room_ventilation=rates, **STEADY)
        histories.append(play(world, 80))
        rates[name] += rng.uniform(0.1, 10)
    histories = np.array(histories)
    assert (histories["cell"] == histories["cell"][0]).all()
    step_doses = np.diff(histories["dose"], axis=1)
    assert (np.diff(step_doses, axis=0) <= 1e-9).all()
    assert (np.diff(histories["dose"][:, -1, 1:], axis=0) < 0).all()


def test_dose_is_concentration_times_air_breathed_and_gives_the_chance_of_infection():
    settings = {"index_case": "nobody", "emission": 0, "infectious_dose": 20}
    world = simulate(2000, layout=STUDIO, **settings, **KEPT)
    world.homes.particles[:] = 25
    history = play(world, 12)
    dose = 25 / 2.5 * 0.5 * 2
    infected = history["state"][-1] == INFECTED
    assert history["dose"][-1][~infected] == pytest.approx(dose)
    assert history["risk"][0] == pytest.approx(1 - exp(-dose / 12 / 20))
    assert near_share(infected, 1 - exp(-dose / 20))
    assert (history["caught"].sum(axis=0) == infected).all()


def test_a_rooms_own_ventilation_overrides_its_kinds():
    rates = {"bedroom": 2, "bedroom2": 3}
    world = simulate(room_ventilation=rates, index_case="nobody", diffusivity=0, decay=0)
    world.homes.particles[:] = 1
    play(world, 6)
    left = [air(world)[world.plan.rooms == room].mean() for room in (0, BEDROOM1, BEDROOM2)]
    assert left == pytest.approx([exp(-0.5), exp(-2), exp(-3)])

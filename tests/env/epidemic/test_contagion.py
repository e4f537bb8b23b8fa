import numpy as np
import pytest

from .helpers import FROZEN, D, I, R, S, assert_share, simulate, stage, step

MANY = 20_000


@pytest.mark.parametrize("adherence", [0, 0.5, 1])
def test_the_agents_chance_is_taken_after_its_move_and_before_the_humans(adherence):
    # After the move across the seam: 3, 10 and 10.01 away. All three then recover.
    scene = [[2.5, 0], [49.5, 10], [49.5, 39.99]]
    world = stage(scene, "III", (0.5, 0), MANY, beta=0.9, recovery_rate=1, distance_decay=0.1)
    terminated, _ = step(world, (-1, 0, adherence))
    exposure = np.exp(-0.3) + np.exp(-1)
    assert_share(terminated, 1 - np.exp(-0.9 * (0.2 + 0.8 * (1 - adherence)) * exposure))


@pytest.mark.parametrize(("cutoff", "gap"), [(10, 0), (10, 7), (-1, 24), (0, 0)])
def test_a_humans_chance(cutoff, gap):
    settings = FROZEN | {"beta": 0.7, "distance_decay": 0.05}
    settings["max_distance_for_beta_calculation"] = cutoff
    world = stage([[0, 0], [gap, 0]], "IS", size=MANY, **settings)
    step(world)
    assert_share(world.humans.state[:, 1] == I, 1 - np.exp(-0.7 * np.exp(-0.05 * gap)))


def test_an_infection_passes_on_within_a_step_only_to_higher_indices():
    settings = FROZEN | {"beta": 1, "distance_decay": 0}
    world = stage([[34, 0], [0, 0], [8, 0], [16, 0], [42, 0]], "SISSS", size=MANY, **settings)
    step(world)
    caught, once = world.humans.state == I, 1 - np.exp(-1)
    assert_share(caught[:, 3], once**2)
    assert not caught[:, 0].any()


def test_a_recovery_spares_only_higher_indices():
    settings = FROZEN | {"beta": 1, "recovery_rate": 1, "reinfection_count": 0}
    world = stage([[0, 0]] * 3, "SIS", size=MANY, **settings)
    step(world)
    first = world.humans.state[:, 0] == I
    assert_share(first, 1 - np.exp(-1))
    assert (world.humans.state[~first, 2] == S).all()


def test_death_recovery_and_loss_of_immunity():
    settings = {"lethality": 0.3, "recovery_rate": 0.5, "immunity_loss_prob": 0.25}
    world = stage([[0, 0]] * 3, "IRD", size=MANY, reinfection_count=0, **settings)
    step(world)
    infected, recovered, dead = world.humans.state.T
    assert_share(infected == D, 0.3)
    assert_share(infected == R, 0.7 * 0.5)
    assert_share(recovered == S, 0.25)
    assert (dead == D).all()


def test_sight_does_not_limit_infection():
    blind, seeing = simulate(50, visibility_radius=0), simulate(50)
    for _ in range(10):
        np.testing.assert_array_equal(step(blind), step(seeing))
    np.testing.assert_array_equal(blind.humans.state, seeing.humans.state)


@pytest.mark.parametrize(("count", "expected"), [(2, 2), (5, 3)])
def test_reinfection_picks_evenly_among_the_distant_susceptible(count, expected):
    scene = [[0, 0], [25, 30], [1, 1], [2, 2], [25, 40], [3, 3]]
    world = stage(scene, "SSRSSD", size=MANY, reinfection_count=count, **FROZEN)
    _, truncated = step(world)
    infected = world.humans.state == I
    assert not truncated.any()
    assert (infected.sum(axis=1) == expected).all()
    assert (world.info()["infected_count"] == expected).all()
    for human in (0, 3, 4):
        assert_share(infected[:, human], expected / 3)


@pytest.mark.parametrize("swap", [False, True])
def test_end_flags(swap):
    def flags(world):
        terminated, truncated = step(world)
        return terminated.item(), truncated.item()

    settings = FROZEN | {"swap_end_flags": swap}
    timed = stage([[0, 0]], "I", simulation_time=2, **settings)
    assert [flags(timed), flags(timed)] == [(False, False), (swap, not swap)]

    extinct = stage([[25, 26]], "S", **settings)
    assert flags(extinct) == (False, True)

    # All recover as they infect the agent: neither an extinction nor a cause for reinfection.
    settings |= {"beta": 1, "recovery_rate": 1}
    caught = stage([[25, 25]] * 40 + [[0, 0]], "I" * 40 + "S", **settings)
    assert flags(caught) == (not swap, swap)
    assert caught.info()["infected_count"] == 0


def test_counts_are_of_the_humans_in_each_state():
    world = simulate(20, lethality=0.05)
    for _ in range(10):
        counts = world.info()
        for name, state in {"healthy": S, "infected": I, "recovered": R, "dead": D}.items():
            assert (counts[f"{name}_count"] == (world.humans.state == state).sum(axis=1)).all()
        step(world)

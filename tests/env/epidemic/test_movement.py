import numpy as np
import pytest

from .helpers import (
    MOVEMENT_TYPES,
    D,
    I,
    S,
    assert_share,
    distances,
    offsets,
    positions,
    simulate,
    stage,
    step,
)


def trajectory(world, steps):
    """Positions as (time, environment, human, axis)."""
    path = [positions(world)]
    for _ in range(steps):
        step(world)
        path.append(positions(world))
    return np.array(path)


def test_placement_keeps_the_safe_distances():
    world = simulate(500, grid_size=31, n_infected=20, initial_agent_adherence=0.25)
    gaps = distances(np.array([15, 15]), positions(world), 31)
    assert (world.agents.position == 15).all()
    assert (world.agents.adherence == 0.25).all()
    assert (world.humans.state == [I] * 20 + [S] * 20).all()
    assert 10 <= gaps[:, :20].min() < 10.1
    assert 5 <= gaps[:, 20:].min() < 5.1


def test_the_crowd_as_a_whole_is_uniform():
    near = distances(np.array([25, 25]), positions(simulate(2000))) < 10
    assert_share(near, np.pi * (10**2 - 5**2) / (50**2 - np.pi * 5**2))


def test_the_action_is_clipped_and_the_agent_wraps():
    world = stage([[20, 20]], "I", (49.5, 0.25))
    step(world, (3, -0.5, -2))
    inputs = world.inputs()
    assert inputs["agent.position"].tolist() == [[0.5, 49.75]]
    assert inputs["action.move"].tolist() == [[1, -0.5]]
    assert inputs["action.adherence"] == inputs["agent.adherence"] == 0


@pytest.mark.parametrize("digits", [0, 2])
@pytest.mark.parametrize("movement_type", MOVEMENT_TYPES)
def test_humans_stay_on_the_rounded_grid_and_the_dead_stay_put(movement_type, digits):
    settings = {"movement_type": movement_type, "rounding_digits": digits, "grid_size": 30}
    world = simulate(20, lethality=0.2, **settings)
    path = trajectory(world, 10)
    dead = world.humans.state == D
    later = trajectory(world, 40)
    assert dead.any()
    assert (later[:, dead] == later[0, dead]).all()
    path = np.concatenate([path, later])
    assert 0 <= path.min() <= path.max() < 30
    assert (path == path.round(digits)).all()


@pytest.mark.parametrize("scale", [1, 0.5])
def test_continuous_random_has_momentum(scale):
    path = trajectory(simulate(200, rounding_digits=10, movement_scale=scale), 2)
    first, second = offsets(path[:-1], path[1:]) / scale
    nudges = (second - 0.8 * first) / 0.04
    assert np.linalg.norm(first, axis=-1).max() == pytest.approx(0.83, abs=0.03)
    assert np.abs(nudges).max() == pytest.approx(1, abs=1e-6)
    assert_share(np.abs(nudges) < 1 / 3, 0.6827)
    assert_share(nudges[..., 0] * nudges[..., 1] > 0, 0.5)


def test_discrete_random_takes_all_nine_steps_equally():
    before, after = trajectory(simulate(200, movement_type="discrete_random"), 1)
    hops = offsets(before, after).round(6)
    assert set(hops.flat) == {-1, 0, 1}
    for hop in np.ndindex(3, 3):
        assert_share((hops == np.subtract(hop, 1)).all(axis=-1), 1 / 9)


@pytest.mark.parametrize("movement_type", ["stationary", "circular_formation"])
def test_the_still_stay_still(movement_type):
    path = trajectory(simulate(3, movement_type=movement_type), 5)
    assert (path == path[0]).all()


def test_the_circle_is_even_in_index_order_and_randomly_turned():
    world = simulate(400, movement_type="circular_formation", rounding_digits=10)
    spokes = (positions(world) - 25) @ [1, 1j]
    np.testing.assert_allclose(np.abs(spokes), 20)
    np.testing.assert_allclose(np.angle(spokes[:, 1:] / spokes[:, :-1]), 2 * np.pi / 40)
    assert_share(spokes[:, 0].real > 0, 0.5)


def test_commuters_go_between_home_and_work():
    world = simulate(20, movement_type="workplace_home_cycle", rounding_digits=10, grid_size=80)
    path = trajectory(world, 200)
    strides = distances(path[:-1], path[1:], 80)
    commuter = strides[0] == 0
    assert (commuter.sum(axis=1) == 32).all()
    assert len(np.unique(commuter, axis=0)) == 20

    first_stays, later_stays = set(), set()
    journeys = zip(path[:, commuter].swapaxes(0, 1), strides[:, commuter].T, strict=True)
    for places, stride in journeys:
        leave, arrive, leave_again, back, leave_home = np.flatnonzero(np.diff(stride > 0))[:5] + 1
        first_stays.add(leave)
        later_stays |= {leave_again - arrive, leave_home - back}
        assert np.linalg.norm(places[0] - [20, 20]) <= 15
        assert np.linalg.norm(places[arrive] - [20, 60]) <= 15
        assert arrive - leave == np.ceil(distances(places[0], places[arrive], 80))
        assert (places[back] == places[0]).all()
    assert first_stays == set(range(15, 26))
    assert later_stays == set(range(18, 23))

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import stats

import rewardlang
import rewardlang.env

ARENA = "rewardlang/Arena-v0"
UP, RIGHT, DOWN, LEFT, STAY = range(5)


@pytest.mark.parametrize("observation", ["cell", "position"])
def test_gymnasium_accepts_it(observation):
    env = gymnasium.make(ARENA, slip=0.3, observation=observation, render_mode="rgb_array")
    check_env(env.unwrapped)


def test_walls_and_edges_stop_a_move_and_the_goal_ends_the_episode():
    env = gymnasium.make(ARENA, maze=["S#G", "..."])
    env.reset(seed=0)
    steps = [env.step(move)[:4] for move in (UP, RIGHT, DOWN, RIGHT, STAY, RIGHT, UP)]
    assert [cell for cell, *_ in steps] == [0, 0, 3, 4, 4, 5, 2]
    assert [step[1:] for step in steps] == [(0, False, False)] * 6 + [(1, True, False)]


def test_a_pit_ends_and_the_time_limit_truncates():
    env = gymnasium.make(ARENA, maze=["LS.G"], pits="L", time_limit=2)
    env.reset(seed=0)
    assert env.step(LEFT)[1:4] == (0, True, False)
    env.reset()
    assert [env.step(STAY)[3] for _ in range(2)] == [False, True]


def test_a_slip_goes_to_either_side():
    envs = gymnasium.make_vec(ARENA, 4000, maze=["...", ".S.", "..G"], slip=0.3)
    envs.reset(seed=0)
    counts = np.bincount(envs.step(np.full(4000, UP))[0], minlength=9)
    assert counts[[1, 3, 5]].sum() == 4000
    assert stats.chisquare(counts[[1, 3, 5]], [2800, 600, 600]).pvalue > 0.001


def test_a_row_of_a_batch_is_the_single_world_with_that_seed():
    settings = {"maze": [".......", "###S###", "###G###"], "slip": 0.5}
    envs, env = gymnasium.make_vec(ARENA, 3, **settings), gymnasium.make(ARENA, **settings)
    assert envs.reset(seed=5)[0][2] == env.reset(seed=7)[0]
    assert [envs.step([UP] * 3)[0][2] for _ in range(30)] == [env.step(UP)[0] for _ in range(30)]


@pytest.mark.parametrize("maze", ["four_rooms", "labyrinth", "u_turn", "cliff"])
def test_the_shortest_baseline_takes_the_geodesic_distance(maze):
    settings = {"maze": f"arena/{maze}"}
    grid = gymnasium.make(ARENA, **settings).unwrapped.maze
    played = rewardlang.record("arena/sparse", policy="shortest", episodes=1, settings=settings)
    assert played.lengths.tolist() == grid.distance("G")[grid.regions["S"]].tolist()


def test_the_spec_lays_out_the_world_and_a_setting_moves_both():
    spec = rewardlang.load("arena/inverse").with_params(maze=["S..G"])
    for env, distance in [
        (gymnasium.make(ARENA, reward=spec), 2),
        (gymnasium.make(ARENA, reward=spec, maze=["S....G"]), 4),
    ]:
        env.reset(seed=0)
        assert env.step(RIGHT)[1] == pytest.approx(1 / (1 + distance))


def test_a_spec_on_another_map_is_refused():
    with pytest.raises(ValueError, match="not the one that the world is laid out by"):
        rewardlang.RewardWrapper(gymnasium.make(ARENA, maze=["S.G"]), "arena/inverse")
    played = rewardlang.record("arena/sparse", episodes=1, settings={"maze": ["S.G"]})
    with pytest.raises(ValueError, match="not the one that the world is laid out by"):
        rewardlang.score("arena/inverse", recording=played)
    other = rewardlang.load("arena/linear").with_params(maze="arena/u_turn")
    with pytest.raises(ValueError, match="different maps"):
        rewardlang.score({"a": "arena/inverse", "b": other})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"maze": ["S.."]}, "no goal 'G'"),
        ({"maze": ["S#", "#G"]}, "no way to the goal"),
        ({"maze": ["S.G", ".."]}, "line 2, column 3"),
        ({"maze": 5}, "should be a path"),
        ({"pits": "L"}, "no pit 'L'"),
        ({"slip": 2}, "slip"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make(ARENA, **settings)

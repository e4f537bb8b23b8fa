import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence

import rewardlang
from rewardlang.env.epidemic._feasibility import chance_of_at_least, share_beyond

from .helpers import make, make_vec


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_human": 3}, "unknown setting 'n_human' .did you mean 'n_humans'"),
        ({"rewards": "epidemic/constant"}, "did you mean 'reward'"),
        ({"zzz": 1}, "unknown setting 'zzz' .there are: simulation_time"),
        ({"beta": 1.5}, "beta should be less than or equal to 1, got 1.5"),
        ({"distance_decay": float("nan")}, "distance_decay should be a finite number"),
        ({"grid_size": 0, "lethality": -1}, "grid_size should be .*; lethality should be"),
        ({"n_humans": 2.5}, "n_humans should be a valid integer"),
        ({"movement_scale": 2}, "movement_scale should be less than or equal to 1"),
        ({"visibility_radius": -2}, "visibility_radius should be at least 0, or -1 for no limit"),
        ({"movement_type": "walk"}, "movement_type should be 'continuous_random', .* got 'walk'"),
        ({"reward_type": "potential"}, "reward_type should be 'constant'"),
        ({"reward_ablation": "no_movement"}, "reward_ablation should be .*'no_move'"),
        ({"reward": "epidemic/constant", "reward_ablation": "no_S"}, "goes with reward_type"),
        ({"n_infected": 41}, "n_infected=41 exceeds n_humans=40"),
        ({"init_agent_distance": 36}, "init_agent_distance=36 leaves no room"),
        ({"grid_size": 14}, "safe_distance=10 on grid_size=14 .* too few for n_infected=10"),
        ({"safe_distance": 33}, "safe_distance=33 .* too few for n_infected=10"),
        ({"autoreset_mode": "later"}, "autoreset_mode should be .*'NextStep'"),
        ({"render_mode": "ansi"}, "render_mode should be 'rgb_array' or None"),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_a_bad_setting_is_named_in_one_line(settings, message):
    with pytest.raises(ValueError, match=message) as caught:
        make_vec(2, **settings)
    assert caught.type is ValueError
    assert "\n" not in str(caught.value)


def test_a_batch_needs_an_environment():
    with pytest.raises(ValueError, match="num_envs should be"):
        make_vec(0)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_infected": 40},
        {"n_humans": 1, "n_infected": 0, "safe_distance": 100},
        {"grid_size": 1, "safe_distance": 0, "init_agent_distance": 0},
        {"grid_size": 5, "movement_type": "circular_formation"},
        {"distance_decay": 1e300, "max_distance_for_beta_calculation": 1e300},
        {"adherence_penalty_factor": 2, "reward_type": "constant", "render_mode": None},
    ],
    ids=str,
)
def test_extreme_settings_that_can_work_do(settings):
    envs = make_vec(3, **settings)
    envs.reset(seed=0)
    for _ in range(5):
        assert envs.step(np.ones((3, 3)))[0] in envs.observation_space


@pytest.mark.parametrize("radius", [0, 0.3, 0.6, 0.7, 0.8])
def test_the_room_beyond_a_distance(radius):
    axis = (np.arange(1000) + 0.5) / 2000
    counted = np.mean(np.hypot(axis, axis[:, None]) >= radius)
    assert share_beyond(radius) == pytest.approx(counted, abs=1e-4)


def test_the_binomial_tail():
    assert chance_of_at_least(2, 3, 0.25) == pytest.approx(10 / 64)


def test_a_reward_that_reads_what_the_world_lacks_is_refused_at_once():
    with pytest.raises(ValueError, match="declares speed, which world 'epidemic' does not provide"):
        make(reward=rewardlang.parse("input speed: number\nterm fast = speed"))


@pytest.mark.parametrize(
    ("batch", "action", "message"),
    [
        (None, [0, np.nan, 0], r"action\[1\] is NaN"),
        (None, [-np.inf, 0, 0], r"action\[0\] is -inf"),
        (None, [0, 0], r"shape \(3,\), got \(2,\)"),
        (None, [[0, 0, 0]], r"shape \(3,\), got \(1, 3\)"),
        (None, "left", r"must be numbers of shape \(3,\)"),
        (2, [[0, 0, 0], [0, 0, np.nan]], r"action\[1, 2\] is NaN"),
        (2, [0, 0, 0], r"shape \(2, 3\), got \(3,\)"),
    ],
)
def test_a_bad_action_is_named_and_changes_nothing(batch, action, message):
    env, twin = (make_vec(batch) if batch else make() for _ in range(2))
    env.reset(seed=0)
    twin.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.step(action)
    good = np.ones(env.action_space.shape)
    assert data_equivalence(env.step(good), twin.step(good), exact=True)


def test_resets_that_are_missing_or_malformed():
    envs = make_vec(2, autoreset_mode="Disabled", simulation_time=1)
    with pytest.raises(ResetNeeded, match=r"before step\(\)"):
        envs.step(np.zeros((2, 3)))
    with pytest.raises(ResetNeeded, match="before resetting only some"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(ValueError, match=r"reset_mask must be bools of shape \(2,\)"):
        envs.reset(options={"reset_mask": [0, 1]})
    with pytest.raises(ValueError, match="got 3 seeds for 2 environments"):
        envs.reset(seed=[1, 2, 3])
    envs.reset(seed=0)
    envs.step(np.zeros((2, 3)))
    with pytest.raises(ResetNeeded, match=r"environments \[0, 1\] have ended"):
        envs.step(np.zeros((2, 3)))

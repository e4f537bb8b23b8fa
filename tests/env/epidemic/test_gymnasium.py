import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import rewardlang

from .helpers import ENV_ID, MOVEMENT_TYPES, make, make_vec

# Everything in it depends on where an episode begins and ends.
TIMED = """
world epidemic
discount 0.9
term clock = step
term travel = agent.position[0] - prev(agent.position[0])
term habit = prev(action.adherence)
term ending = 10 * terminated + 100 * truncated
term schedule = progress
potential masked = agent.adherence
metric risk = infection_probability
"""
SHORT = {"simulation_time": 6, "grid_size": 25, "safe_distance": 5, "progress": 0}


def random_actions(*shape):
    return np.random.default_rng(0).uniform([-1, -1, 0], 1, (*shape, 3))


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, tuple | list) or getattr(theirs, "dtype", None) == np.dtype(object):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.filterwarnings("error", "ignore:.*symmetric and normalized")
@pytest.mark.parametrize(
    "settings",
    [{"movement_type": name} for name in MOVEMENT_TYPES]
    + [{"visibility_radius": 10}, {"observation": "nearest"}, {"render_mode": "rgb_array"}],
    ids=str,
)
def test_gymnasiums_checker_passes(settings):
    check_env(make(**settings), skip_render_check="render_mode" not in settings)


@pytest.mark.parametrize(
    ("mode", "movement_type"),
    [(mode, MOVEMENT_TYPES[0]) for mode in AutoresetMode]
    + [(AutoresetMode.NEXT_STEP, name) for name in MOVEMENT_TYPES[1:]],
)
def test_the_batch_replays_single_environments_exactly(mode, movement_type):
    settings = SHORT | {"reward": rewardlang.parse(TIMED), "movement_type": movement_type}
    native = make_vec(5, autoreset_mode=mode, **settings)
    singles = SyncVectorEnv([lambda: make(**settings)] * 5, autoreset_mode=mode)
    assert native.metadata["autoreset_mode"] is mode
    assert native.observation_space == singles.observation_space
    assert_same(native.reset(seed=11), singles.reset(seed=11))
    endings = np.zeros(2, int)
    for actions in random_actions(40, 5):
        result = native.step(actions)
        assert_same(result, singles.step(actions))
        assert result[0] in native.observation_space
        endings += np.sum(result[2:4], axis=1)
        if mode is AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
            assert_same(*(envs.reset(options={"reset_mask": ended}) for envs in (native, singles)))
    assert endings.all()
    assert_same(native.reset(seed=[3, None, 3, 9, None]), singles.reset(seed=[3, None, 3, 9, None]))


def test_a_spec_sees_the_episode():
    env = make(reward=rewardlang.parse(TIMED), beta=0, simulation_time=2)
    assert env.progress == 0
    for _ in range(2):
        env.reset()
        env.progress = 0.25
        env.step([1, 0, 0.5])
        env.progress = 0.75
        _, reward, _, _, info = env.step([-0.5, 0, 1])
        expected = {"clock": 2, "travel": -0.5, "habit": 0.5, "ending": 100, "schedule": 0.75}
        assert info["reward_terms"] == pytest.approx(expected | {"masked": 0.9 * 1 - 0.5})
        assert info["reward_metrics"] == {"risk": 0}
        assert {type(value) for value in (reward, *info["reward_terms"].values())} == {float}
        assert reward == pytest.approx(103.15)


def test_a_seed_repeats_and_later_episodes_differ():
    def play(env, seed):
        return [env.reset(seed=seed)] + [env.step(action) for action in random_actions(5)]

    env = make()
    first, second = play(env, 3), play(env, None)
    assert not data_equivalence(first, second)
    assert not data_equivalence(first, play(env, 4))
    assert_same([play(env, 3), play(env, None)], [first, second])


def test_what_is_returned_is_never_written_to_again():
    envs = make_vec(4, **SHORT)
    results, copies = [], []
    envs.reset(seed=0)
    for actions in random_actions(10, 4):
        results.append((envs.step(actions), envs.reward_inputs()))
        copies.append(copy.deepcopy(results[-1]))
    assert_same(results, copies)


def test_reward_inputs_are_the_declared_ones():
    env = make()
    env.reset(seed=0)
    inputs = env.reward_inputs()
    declared = set(rewardlang.load("epidemic/constant").inputs)
    assert set(inputs) == declared | {"terminated", "truncated", "progress"}
    assert inputs["humans.position"].shape == (1, 40, 2)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("batch", [(), (3,)])
def test_a_copy_carries_on_from_the_same_point(clone, batch):
    settings = SHORT | {"reward": rewardlang.parse(TIMED)}
    env = make_vec(*batch, **settings) if batch else make(**settings)
    actions = random_actions(12, *batch)
    env.reset(seed=0)
    env.step(actions[0])
    twin = clone(env)
    assert_same(*([*map(each.step, actions), each.reset()] for each in (twin, env)))


def test_an_environment_is_rebuilt_from_its_serialised_spec(tmp_path):
    path = tmp_path / "mask.reward"
    path.write_text("world epidemic\nterm mask weight 3 = agent.adherence\n")
    text = gymnasium.make(ENV_ID, reward=str(path), n_humans=12).spec.to_json()
    env = gymnasium.make(EnvSpec.from_json(text))
    env.reset(seed=0)
    observation, reward, *_ = env.step(np.float32([0, 0, 0.5]))
    assert (observation["humans_features"].shape, reward) == ((72,), 1.5)


def test_importing_the_world_is_light():
    code = "import sys, rewardlang.env.epidemic; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rewardlang.env.epidemic" in loaded
    assert not {"numba", "matplotlib", "PIL"} & set(loaded)

"""The Gymnasium, batched and PettingZoo forms, which are one game."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo.test import parallel_api_test, parallel_seed_test
from PIL import Image

from rewardlang.env.indoor import parallel_env

from .helpers import ENV_ID, make_vec

# Twelve steps, in which infections are likely.
BRIEF = {"days": 1 / 12, "index_days": 5, "infectious_dose": 2, "observation": "aware"}
ACTIONS = np.random.default_rng(0).integers(7, size=(30, 6))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings",
    [{"residents": 1}, {"layout": "house", **BRIEF}, {"render_mode": "rgb_array"}],
    ids=str,
)
def test_gymnasiums_checker_passes(settings):
    env = gymnasium.make(ENV_ID, **settings).unwrapped
    check_env(env, skip_render_check="render_mode" not in settings)


@pytest.mark.filterwarnings("error")
def test_pettingzoos_checkers_pass():
    parallel_api_test(parallel_env(**BRIEF), num_cycles=30)
    parallel_seed_test(lambda: parallel_env(**BRIEF), num_cycles=30)


def test_a_seed_repeats_and_another_differs():
    def trace(seed):
        env = gymnasium.make(ENV_ID, **BRIEF | {"days": 1})
        env.reset(seed=seed)
        return [(env.step(action), env.unwrapped.reward_inputs()) for action in ACTIONS[:, 0]]

    assert data_equivalence(trace(1), trace(1), exact=True)
    assert not data_equivalence(trace(1), trace(2))


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_batch_plays_as_single_environments_do(mode):
    ours = make_vec(3, autoreset_mode=mode, **BRIEF)
    theirs = SyncVectorEnv([lambda: gymnasium.make(ENV_ID, **BRIEF)] * 3, autoreset_mode=mode)
    np.testing.assert_array_equal(ours.reset(seed=4)[0], theirs.reset(seed=4)[0])
    for step, actions in enumerate(ACTIONS[:, :3]):
        outcome = ours.step(actions)[:4]
        for pair in zip(outcome, theirs.step(actions), strict=False):
            np.testing.assert_array_equal(*pair)
        if (
            mode == AutoresetMode.DISABLED
            and (mask := outcome[3] | [step == 3, False, False]).any()
        ):
            for envs in (ours, theirs):
                envs.reset(options={"reset_mask": mask.copy()})


def test_the_batch_that_studies_train_on_is_the_parallel_environment():
    settings = {"reward": "indoor/household", **BRIEF}
    batch, home = make_vec(2, learners="all", **settings), parallel_env(**settings)
    batch.reset(seed=7)
    home.reset(seed=8)
    paid = []
    for actions in ACTIONS[:12]:
        by_agent = home.step(dict(zip(home.agents, actions[1::2], strict=True)))
        for rows, values in zip(batch.step(actions)[:4], by_agent, strict=False):
            np.testing.assert_array_equal(rows[1::2], list(values.values()))
        paid += by_agent[1].values()
    assert min(paid) < -0.1
    assert home.agents == []


def test_a_copy_plays_on_alike():
    home = parallel_env(**BRIEF)
    home.reset(seed=0)
    copy, actions = pickle.loads(pickle.dumps(home)), dict.fromkeys(home.agents, 6)
    assert all(data_equivalence(home.step(actions), copy.step(actions)) for _ in range(12))


def test_mistakes_in_driving_it():
    home, batch = parallel_env(), make_vec(2, learners="all")
    with pytest.raises(ResetNeeded):
        home.step({})
    home.reset()
    with pytest.raises(ValueError, match="one action for each"):
        home.step({"resident_0": 0})
    with pytest.raises(ValueError, match="from 0 to 6"):
        home.step(dict.fromkeys(home.agents, 7))
    batch.reset()
    with pytest.raises(ValueError, match="reset together"):
        batch.reset(options={"reset_mask": np.arange(6) == 0})


def test_the_virus_is_drawn_in_red_where_it_is():
    def red_columns(emission):
        settings = {"index_case": "learner", "index_days": 5.5, "door_openness": 0}
        env = gymnasium.make(ENV_ID, render_mode="rgb_array", emission=emission, **settings)
        env.reset(seed=0)
        env.step(3)
        above_the_key = env.render()[:380]
        return (above_the_key == (220, 30, 30)).all(axis=2).nonzero()[1]

    assert len(red_columns(0)) == 0
    # The first bedroom is in the left third of the picture.
    assert 0 < red_columns(1000).max() < 560 / 3


def test_watch(cli, tmp_path):
    options = ["--policy", "routine", "--steps", 2, "--env", "learners=all"]
    assert cli("watch", "indoor/household", "--out", tmp_path / "a.gif", *options).exit_code == 0
    assert Image.open(tmp_path / "a.gif").n_frames == 3

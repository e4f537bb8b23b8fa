"""Wrappers are pickled, sent to workers, and rebuilt from `env.spec`."""

import pickle
from copy import deepcopy

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv
from wrappers.scripted import walk

import rewardlang
from rewardlang.sb3 import VecRewardWrapper


@pytest.mark.parametrize("copy", [deepcopy, lambda run: pickle.loads(pickle.dumps(run))])
def test_a_copy_made_in_mid_episode_carries_on_by_itself(drive, copy):
    spec = """
    input x: number from env.x
    param k = 1
    memory sum start x next sum + x
    term t = k * sum + 100 * once(x > 0) + prev(x) + progress
    """
    run = drive(spec, [walk(1, 2, 3, 4), walk(5, 6)])
    run.wrapper.progress = 0
    run.step()
    run.wrapper.set_params(k=2)
    run.wrapper.progress = 0.5
    run.wrapper.set_spec("input x: number from env.x\nterm t = -x")
    twin = copy(run)
    assert run.rewards() == twin.rewards() == [[104, 14.5, 23.5, -6]]


SPIN = 'world "Pendulum-v1"\nparam k = 1\ninput spin: number from env.state[1]\nterm t = k * spin'


@pytest.mark.parametrize("through_json", [False, True])
@pytest.mark.parametrize("form", ["spec", "path", "text"])
def test_an_environment_is_rebuilt_from_its_spec(tmp_path, form, through_json):
    path = tmp_path / "spin.reward"
    path.write_text(SPIN.replace("k = 1", "k = 3"))
    forms = {
        "spec": rewardlang.parse(SPIN).with_params(k=3),
        "path": path,
        "text": path.read_text(),
    }
    recipe = rewardlang.RewardWrapper(gymnasium.make("Pendulum-v1"), forms[form]).spec
    path.unlink()
    env = gymnasium.make(EnvSpec.from_json(recipe.to_json()) if through_json else recipe)
    env.reset(seed=0)
    obs, reward, *_ = env.step(np.ones(1, np.float32))
    assert reward == pytest.approx(3 * obs[2])


def test_the_capture_wrapper_is_rebuilt_too():
    recipe = rewardlang.CaptureWrapper(gymnasium.make("Pendulum-v1")).spec
    assert isinstance(
        gymnasium.make(EnvSpec.from_json(recipe.to_json())), rewardlang.CaptureWrapper
    )


def subprocesses(**keywords):
    forked = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    return make_vec_env("Pendulum-v1", 2, seed=0, **forked, **keywords)


def test_single_wrappers_work_inside_subprocesses():
    venv = subprocesses(wrapper_class=rewardlang.RewardWrapper, wrapper_kwargs={"spec": SPIN})
    venv.reset()
    venv.env_method("set_params", k=3)
    obs, rewards, *_ = venv.step(np.ones((2, 1), np.float32))
    specs = venv.get_attr("reward_spec")
    venv.close()
    assert rewards == pytest.approx(3 * obs[:, 2])
    assert specs == [rewardlang.parse(SPIN).with_params(k=3)] * 2


def test_the_advice_for_subprocesses_works():
    venv = VecRewardWrapper(subprocesses(wrapper_class=rewardlang.CaptureWrapper), SPIN)
    venv.reset()
    obs, rewards, *_ = venv.step(np.ones((2, 1), np.float32))
    venv.close()
    assert rewards == pytest.approx(obs[:, 2])


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_the_advice_for_make_vec_works(kind):
    forked = {"context": "fork"} if kind == "async" else {}
    envs = gymnasium.make_vec("Pendulum-v1", 2, kind, forked, [rewardlang.CaptureWrapper])
    envs = rewardlang.VectorRewardWrapper(envs, SPIN)
    envs.reset(seed=0)
    obs, rewards, *_ = envs.step(np.ones((2, 1), np.float32))
    envs.close()
    assert rewards == pytest.approx(obs[:, 2])

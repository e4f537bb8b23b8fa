"""A model must act in `record` as it does in Stable-Baselines3's own loop, under its wrappers."""

import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3 import A2C, DQN, SAC, TD3
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

import rewardlang

STEPS = 12
RELEASE = Path(__file__).parents[1] / "data" / "release_846a819"


def plain(world="Pendulum-v1", **options):
    return make_vec_env(lambda: gymnasium.make(world), **options)


def trained(envs, algorithm=A2C, steps=40, seed=1, callback=None):
    options = {"n_steps": 20} if algorithm is A2C else {"learning_starts": 999, "buffer_size": 999}
    model = algorithm("MlpPolicy", envs, seed=seed, policy_kwargs={"net_arch": [8]}, **options)
    model.set_logger(Logger(None, []))
    return model.learn(steps, callback=callback)


def own_returns(model, envs=None):
    envs, returns = envs or model.get_env(), []
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = normalizer.norm_reward = False
    for seed in (0, 1):
        envs.seed(seed)
        seen, total = envs.reset(), 0.0
        for _ in range(STEPS):
            seen, paid, _, _ = envs.step(model.predict(seen, deterministic=True)[0])
            total += paid[0]
        returns.append(total)
    return pytest.approx(returns, rel=1e-6)


def returns(policy, world="Pendulum-v1", **options):
    settings = {"max_episode_steps": STEPS}
    found = rewardlang.record(world=world, policy=policy, episodes=2, settings=settings, **options)
    return np.add.reduceat(found.outcomes["env_reward"], found.starts).tolist()


def zoo(folder, config):
    Path(folder).mkdir()
    Path(folder, "args.yml").touch()
    Path(folder, "config.yml").write_text(
        f"!!python/object/apply:collections.OrderedDict\n- - - gamma\n    - 0.9\n{config}"
    )


@pytest.mark.parametrize("algorithm", [A2C, SAC])
def test_statistics_are_found_or_given_or_asked_for(algorithm):
    model = trained(envs := VecNormalize(plain()), algorithm)
    model.save("m.zip")
    Path("elsewhere").mkdir()
    envs.save("elsewhere/s.pkl")
    expected = own_returns(model)
    for lacking in ("m.zip", algorithm.load("m.zip")):
        with pytest.raises(ValueError, match=r"trained under `VecNormalize`.*--vec-normalize"):
            returns(lacking)
        assert returns(lacking, vec_normalize="elsewhere/s.pkl") == expected
    assert returns(model) == expected
    assert returns("m.zip", vec_normalize=envs) == expected
    assert returns("m.zip", vec_normalize=False) != expected
    shutil.copy("elsewhere/s.pkl", "any name.pkl")
    assert returns("m.zip") == expected


def test_another_environment_does_not_hide_normalisation():
    trained(VecNormalize(plain())).save("m.zip")
    for envs in (plain(), VecNormalize(plain())):
        with pytest.raises(ValueError, match="--vec-normalize"):
            returns(A2C.load("m.zip", envs))


def test_the_commands_take_statistics(cli):
    model = trained(envs := VecNormalize(plain()))
    model.save("m.zip")
    Path("elsewhere").mkdir()
    envs.save("elsewhere/s.pkl")
    play = "gymnasium/pendulum --policy m.zip --env max_episode_steps=2"
    for command in ("score --episodes 1", "record --episodes 1 --out r.npz"):
        words = f"{command} {play}".split()
        assert "--vec-normalize" in cli(*words).stderr
        for given in ("elsewhere/s.pkl", "none"):
            assert cli(*words, "--vec-normalize", given).exit_code == 0
    assert "cannot be loaded" in cli(*words, "--vec-normalize", "m.zip").stderr


def test_each_model_in_a_folder_gets_its_own_statistics():
    saver = CheckpointCallback(20, ".", save_vecnormalize=True)
    model = trained(VecNormalize(plain()), callback=saver)
    own = {}
    for steps in (20, 40):
        envs = VecNormalize.load(f"rl_model_vecnormalize_{steps}_steps.pkl", plain())
        own[steps] = own_returns(A2C.load(f"rl_model_{steps}_steps.zip", envs))
        assert returns(f"rl_model_{steps}_steps.zip") == own[steps]
    assert own[20] != own[40].expected
    model.save("other.zip")
    for file in Path().glob("*40_steps.pkl"):
        file.unlink()
    with pytest.raises(ValueError, match="could not be matched to rl_model_vecnormalize_20"):
        returns("other.zip")
    for algorithm in (A2C, SAC):
        (raw := trained(plain(), algorithm)).save("raw.zip")
        assert returns("raw.zip") == own_returns(raw)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda envs: VecFrameStack(envs, 3),
        lambda envs: VecFrameStack(VecNormalize(envs), 3),
        lambda envs: VecNormalize(VecFrameStack(envs, 3)),
    ],
)
def test_frames_are_stacked_as_in_training(wrap):
    model = trained(wrap(plain()))
    model.save("Pendulum-v1.zip")
    model.save("best_model.zip")
    expected = own_returns(model)
    zoo("Pendulum-v1", "  - - frame_stack\n    - 3\n")
    if normalizer := model.get_vec_normalize_env():
        normalizer.save("Pendulum-v1/vecnormalize.pkl")
    for policy in (model, "Pendulum-v1.zip", "best_model.zip"):
        assert returns(policy) == expected


@pytest.mark.parametrize(
    ("wrapper", "is_told_by_the_file"),
    [
        (gymnasium.wrappers.NormalizeObservation, True),
        (lambda env: gymnasium.wrappers.RescaleAction(env, np.float32(0), np.float32(5)), True),
        (lambda env: gymnasium.wrappers.FrameStackObservation(env, 2), True),
        (lambda env: gymnasium.wrappers.TransformObservation(env, np.negative, None), False),
        (lambda env: gymnasium.wrappers.MaxAndSkipObservation(env, 2), False),
    ],
)
def test_a_world_without_the_wrappers_of_training_is_refused(wrapper, is_told_by_the_file):
    model = trained(plain(wrapper_class=wrapper), steps=0)
    model.save("m.zip")
    if not is_told_by_the_file:
        zoo("run", "  - - env_wrapper\n    - - some.module.Wrapped:\n          size: 2\n")
    for policy in (model, "m.zip"):
        with pytest.raises(ValueError, match="register the environment with the wrappers"):
            returns(policy)


def test_an_unknown_wrapper_of_the_batch_is_refused():
    class Mirrored(VecEnvWrapper):
        def reset(self):
            return -self.venv.reset()

        def step_wait(self):
            seen, *rest = self.venv.step_wait()
            return -seen, *rest

    with pytest.raises(ValueError, match="trained under `Mirrored`"):
        returns(trained(Mirrored(plain()), steps=0))


def test_stacked_frames_do_not_hide_normalisation():
    trained(VecNormalize(VecFrameStack(plain(), 2)), SAC).save("m.zip")
    with pytest.raises(ValueError, match="trained under `VecNormalize`"):
        returns("m.zip")
    (model := trained(VecFrameStack(plain(), 2), SAC)).save("m.zip")
    assert returns("m.zip") == own_returns(model)


@pytest.mark.parametrize(("algorithm", "world"), [(DQN, "CartPole-v1"), (TD3, "Pendulum-v1")])
@pytest.mark.parametrize("steps", [33, 200])
def test_an_off_policy_model_of_raw_observations_plays(algorithm, world, steps):
    for envs in (plain(world), VecNormalize(plain(world), norm_obs=False)):
        trained(envs, algorithm, steps).save("m.zip")
        assert returns("m.zip", world) == returns("m.zip", world, vec_normalize=False)


@pytest.mark.skipif(np.__version__ < "2", reason="numpy 1 cannot unpickle the arrays of numpy 2")
def test_the_model_of_a_study_plays_wherever_it_is():
    path = next(RELEASE.rglob("model.zip"))
    expected = returns(path, "CartPole-v1", vec_normalize=False)
    for policy in (path, shutil.copy(path, "moved.zip"), A2C.load(path)):
        assert returns(policy, "CartPole-v1") == expected


def test_the_model_of_a_study_says_that_it_is_raw_until_it_is_trained_further(monkeypatch):
    monkeypatch.setattr("rewardlang.studies.report.write_report", lambda results: None)
    # With nothing left to guess by, only what the file states can let it play.
    monkeypatch.setattr("rewardlang.rollouts.normalization.looks_raw", lambda *_, **__: False)
    options = {"algorithm": "A2C", "steps": 40, "episodes": 1, "normalize_reward": True}
    results = rewardlang.train("gymnasium/pendulum", "out", **options)
    shutil.copy(results.model_path(results.variants[0].runs[0]), "moved.zip")
    assert returns("moved.zip") == returns("moved.zip", vec_normalize=False)

    model = A2C.load("moved.zip", VecNormalize(plain()))
    model.set_logger(Logger(None, []))
    model.learn(5, reset_num_timesteps=False).save("tuned.zip")
    with pytest.raises(ValueError, match="was trained under `VecNormalize`"):
        returns("tuned.zip")


@pytest.mark.parametrize("world", ["CartPole-v1", "Pendulum-v1"])
def test_a_normalised_model_with_the_marks_of_a_study_is_refused(world):
    envs = VecNormalize(VecMonitor(DummyVecEnv([lambda: gymnasium.make(world)] * 2)))
    trained(envs, seed=0).save("m.zip")
    with pytest.raises(ValueError, match="was trained under `VecNormalize`"):
        returns("m.zip", world)


class Dial(gymnasium.Env):
    def __init__(self, actions, start=5):
        self.action_space, self.observation_space = actions, spaces.Discrete(2, start=start)

    def reset(self, *, seed=None, options=None):
        return 6, {}

    def step(self, action):
        assert action in self.action_space
        return 6, float(np.sum(action)), True, False, {}


@pytest.mark.parametrize(
    "actions", [spaces.Discrete(3, start=-7), spaces.MultiDiscrete([2, 3], start=[-7, 4])]
)
def test_a_model_counts_discrete_actions_and_observations_from_zero(actions, monkeypatch):
    entry = gymnasium.envs.registration.EnvSpec("Dial-v0", lambda: Dial(actions))
    monkeypatch.setitem(gymnasium.registry, "Dial-v0", entry)
    model = A2C("MlpPolicy", Dial(actions, start=0))
    index, _ = model.predict(1, deterministic=True)
    assert returns(model, "Dial-v0") == [np.sum(index + actions.start)] * 2


class Counting:
    """Moves by 1, 2, 3, … as a recurrent policy would."""

    def predict(self, obs, state=None, episode_start=None, deterministic=False):
        assert episode_start.tolist() == [state is None]
        count = 1 + (state or 0)
        return np.array([count], float), count


class Resetting:
    def reset(self):
        self.count = 0

    def __call__(self, obs):
        self.count += 1
        return np.array([self.count], float)


@pytest.mark.parametrize("policy", [Counting(), Resetting()])
@pytest.mark.parametrize("source", ["x", "at"])
def test_a_policy_remembers_within_an_episode_only(policy, source, write):
    """An `env.` source has the episodes played one by one."""
    spec = write(f"input at: number from env.x[0]\nterm t = {source} if terminated else 0")
    [result] = rewardlang.score(spec, policy=policy, episodes=3).values()
    assert result.episode_return.mean == pytest.approx((1 + 3 + 6) / 3)


def test_a_saved_recurrent_model_carries_its_state():
    class Recurrent(ActorCriticPolicy):
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            count = 1 + (state or 0)
            return np.full(1, count / 10), count

    A2C(Recurrent, "Pendulum-v1").save("m.zip")
    spec = rewardlang.parse('world "Pendulum-v1"\nterm t = action[0]')
    settings = {"max_episode_steps": 4}
    [result] = rewardlang.score(spec, policy="m.zip", episodes=2, settings=settings).values()
    assert result.episode_return.mean == pytest.approx(0.1 + 0.2 + 0.3 + 0.4)

"""Learning curves, in an environment where nothing can be learned and the maths gives the means."""

import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from rewardlang.sb3.totals import EPISODE_TERMS
from rewardlang.studies.learners import curve
from rewardlang.studies.results import Training


class Lottery(DummyVecEnv):
    """Each episode's length is drawn from `lengths`. It pays 2 a step, and 1 at the end."""

    def __init__(self, size, lengths):
        self.render_mode, self._lengths, self._rng = None, lengths, np.random.default_rng(0)
        VecEnv.__init__(self, size, spaces.Box(0, 1, (1,)), spaces.Discrete(2))

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    def reset(self):
        self._drawn = self._rng.choice(self._lengths, self.num_envs)
        self._left = self._drawn.copy()
        return np.zeros((self.num_envs, 1), np.float32)

    def step_wait(self):
        self._left -= 1
        dones, infos = self._left == 0, [{} for _ in range(self.num_envs)]
        for row in dones.nonzero()[0]:
            length = self._drawn[row]
            infos[row] = {
                "episode": {"l": length, "r": 0},
                EPISODE_TERMS: {"alive": 2 * length, "end": 1},
            }
        self._left[dones] = self._drawn[dones] = self._rng.choice(self._lengths, dones.sum())
        return np.zeros((self.num_envs, 1), np.float32), np.ones(self.num_envs), dones, infos


def recorder(steps):
    settings = {"gamma": 0.9, "normalize_reward": False, "hyperparameters": {}}
    training = Training(spec="", algorithm="PPO", seed=0, steps=steps, n_envs=1, **settings)
    return curve.CurveCallback(training, None, {})


def ppo(envs):
    options = {"n_steps": 20, "batch_size": 20 * envs.num_envs, "n_epochs": 1}
    return PPO("MlpPolicy", envs, policy_kwargs={"net_arch": []}, seed=0, device="cpu", **options)


def test_a_learner_that_does_not_learn_has_a_flat_curve():
    """Half of the episodes outlast the whole training."""
    callback = recorder(40_000)
    ppo(Lottery(1000, [2, 60])).learn(40_000, callback)
    found = {key: np.array(values) for key, values in callback.curve.items()}
    assert found["steps"].tolist() == list(range(0, 40_001, 1000))
    errors = (found["length"] - 31) / (29 / np.sqrt(found["episodes"]))
    assert np.abs(errors).max() < 3.5
    assert found["episodes"][0] == 1000
    assert found["terms/alive"] == pytest.approx(2 * found["length"])
    assert found["return"] == pytest.approx(2 * found["length"] + 1)


def test_one_environment_has_no_bias_at_any_point():
    """The episode that is running at a given step would average 18.1, not 10."""

    class Idle:
        num_timesteps, _last_obs, envs = 0, None, Lottery(1, [1, 19])

        def get_env(self):
            return self.envs

        def get_vec_normalize_env(self):
            return None

        def predict(self, observations, deterministic):
            return None, None

    model, lengths = Idle(), []
    for _ in range(300):
        callback, model.num_timesteps = recorder(80), 0
        callback.init_callback(model)
        model.envs.reset()
        callback.on_training_start({}, {})
        for model.num_timesteps in range(1, 81):
            callback.locals["dones"], callback.locals["infos"] = model.envs.step(None)[2:]
            callback.on_step()
        callback.on_training_end()
        lengths.append(callback.curve["length"])
    assert np.mean(lengths, axis=0) == pytest.approx([10] * 41, abs=3.5 * 9 / 300**0.5)


@pytest.mark.parametrize(
    "make", [ppo, lambda envs: DQN("MlpPolicy", envs, learning_starts=4, seed=0)]
)
def test_keeping_the_curve_does_not_change_the_model(make):
    models = [make(Lottery(2, [3, 30])).learn(40, callback) for callback in (None, recorder(40))]
    plain, recorded = (model.policy.parameters_to_vector().tolist() for model in models)
    assert (recorded, models[1].num_timesteps) == (plain, 40)


def test_episodes_that_never_end_leave_no_point(monkeypatch):
    monkeypatch.setattr(curve, "_MOST_EXTRA_STEPS", 10)
    callback = recorder(160)
    ppo(Lottery(8, [1, 10**9])).learn(160, callback)
    assert callback.curve == {"steps": []}

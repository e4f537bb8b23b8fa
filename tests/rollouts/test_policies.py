from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support.toy_text import CLIFF

import rewardlang

OWN = rewardlang.parse("term t = env_reward")


def mean_return(**options):
    [result] = rewardlang.score(OWN, **options).values()
    return result.episode_return.mean


@pytest.mark.parametrize(
    ("algorithm", "world", "settings"),
    [
        ("PPO", "rewardlang/Epidemic-v0", {"simulation_time": 8}),
        ("A2C", "CartPole-v1", {}),
        ("SAC", "Pendulum-v1", {"max_episode_steps": 8}),
        ("DQN", CLIFF, {"max_episode_steps": 8}),
    ],
)
def test_a_saved_model_acts_deterministically(algorithm, world, settings):
    import stable_baselines3

    import rewardlang.env  # noqa: F401

    env, total = gymnasium.make(world, **settings), 0.0
    network = "MlpPolicy" if env.observation_space.shape is not None else "MultiInputPolicy"
    model = getattr(stable_baselines3, algorithm)(network, env, seed=0, device="cpu")
    model.save("model.zip")
    for seed in (0, 1):
        (obs, _), ended = env.reset(seed=seed), False
        while not ended:
            action, _ = model.predict(obs, deterministic=True)
            obs, reward, terminated, truncated, _ = env.step(action[()])
            total, ended = total + reward, terminated or truncated
    for policy in ("model.zip", Path("model.zip"), model):
        played = mean_return(world=world, policy=policy, episodes=2, settings=settings)
        assert played == pytest.approx(total / 2, rel=1e-4)
    with pytest.raises(ValueError, match="the policy is for observations in"):
        mean_return(world="MountainCar-v0", policy="model.zip")


class Steady:
    def predict(self, obs):
        return np.full(obs.shape, 2.0)


@pytest.mark.parametrize("policy", [Steady(), lambda obs: [2.0]])
def test_a_plain_policy_gets_one_observation_of_a_batch(write, policy):
    [result] = rewardlang.score(write("term t = x"), policy=policy, episodes=2).values()
    assert result.episode_return.mean == (2 + (2 + 4)) / 2


def test_a_function_of_two_arguments_gets_a_generator():
    spec = rewardlang.parse('world "Pendulum-v1"\nterm t = action[0]')
    [result] = rewardlang.score(spec, policy=lambda obs, rng: rng.random(1), episodes=2).values()
    assert result.reward.spread == pytest.approx(12**-0.5, abs=0.03)

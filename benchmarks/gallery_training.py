"""PPO on the gallery's rewards. Runs are kept in results/gallery, so each is trained once."""

from pathlib import Path

import numpy as np

import rewardlang

RESULTS = Path(__file__).parent.parent / "results" / "gallery"
_SMALL = {"n_envs": 16, "n_steps": 64, "batch_size": 256, "n_epochs": 6, "learning_rate": 1e-3}
_ROBOT = _SMALL | {"n_steps": 128, "log_std_init": -0.7}
_MAZE = {"n_envs": 32, "n_steps": 64, "batch_size": 512}
# Steps and settings by world. A flawed reward, its twin and its repair are trained alike.
TRAINING = {
    "CartPole-v1": (50_000, _SMALL),
    "MountainCarContinuous-v0": (60_000, _SMALL),
    "Pendulum-v1": (100_000, _SMALL | {"n_epochs": 10, "learning_rate": 2e-3}),
    "LunarLander-v3": (180_000, _SMALL),
    "Hopper-v5": (80_000, _ROBOT),
    "HalfCheetah-v5": (80_000, _ROBOT),
    "Reacher-v5": (60_000, _SMALL | {"log_std_init": -1.5}),
    "FrozenLake-v1": (80_000, _SMALL),
    "arena": (80_000, _MAZE),
    "epidemic": (200_000, {}),
}
SETTINGS = {"epidemic": {"observation": "nearest"}}


def trained(name: str, spec: rewardlang.Spec) -> tuple[float, float]:
    """The mean objective of the trained policy over 20 episodes, and the seconds of training."""
    steps, options = TRAINING[spec.world]
    results = rewardlang.train(
        spec,
        RESULTS / name,
        steps=steps,
        settings=SETTINGS.get(spec.world),
        hyperparameters=options,
        episodes=20,
        progress=False,
    )
    [run] = results.variants[0].runs
    return float(np.mean(run.scores)), run.seconds

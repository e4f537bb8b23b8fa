"""What a wrapper adds to the step of Pendulum, one of the cheapest environments there is."""

import gymnasium
import numpy as np
from timing import seconds_per_call

import rewardlang

ENV_ID, SPEC, BATCH = "Pendulum-v1", "gymnasium/pendulum", 64


def single(env):
    env.reset(seed=0)
    action = np.array([0.5], np.float32)

    def step():
        if env.step(action)[3]:
            env.reset()

    return step


def batched(envs):
    envs.reset(seed=0)
    actions = np.full((BATCH, 1), 0.5, np.float32)
    return lambda: envs.step(actions)


def main():
    def make_vec():
        return gymnasium.make_vec(ENV_ID, BATCH, "sync")

    rivals = {
        "one environment": {
            "bare": single(gymnasium.make(ENV_ID)),
            "wrapped": single(rewardlang.RewardWrapper(gymnasium.make(ENV_ID), SPEC)),
        },
        f"{BATCH} environments": {
            "bare": batched(make_vec()),
            "wrapped": batched(rewardlang.VectorRewardWrapper(make_vec(), SPEC)),
        },
    }
    print(f"{'Pendulum, µs a step':<22}{'bare':>10}{'wrapped':>10}{'ratio':>8}")
    for name, pair in rivals.items():
        bare, wrapped = seconds_per_call(pair, rounds=25).values()
        print(f"{name:<22}{bare * 1e6:>10.1f}{wrapped * 1e6:>10.1f}{wrapped / bare:>7.2f}×")


if __name__ == "__main__":
    main()

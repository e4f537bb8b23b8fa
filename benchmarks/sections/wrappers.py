"""What a wrapper adds to the step of Pendulum, one of the cheapest environments there is."""

import gymnasium
import numpy as np
from findings import Findings, Table, Target, figure, ratio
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


def measure() -> Findings:
    def make_vec():
        return gymnasium.make_vec(ENV_ID, BATCH, "sync")

    rivals = {
        "One environment": {
            "bare": single(gymnasium.make(ENV_ID)),
            "wrapped": single(rewardlang.RewardWrapper(gymnasium.make(ENV_ID), SPEC)),
        },
        f"{BATCH} environments": {
            "bare": batched(make_vec()),
            "wrapped": batched(rewardlang.VectorRewardWrapper(make_vec(), SPEC)),
        },
    }
    rows = []
    for (name, pair), most in zip(rivals.items(), (1.5, 1.1), strict=True):
        bare, wrapped = seconds_per_call(pair, rounds=101, turn_seconds=0.025).values()
        rows.append([name, figure(bare * 1e6), figure(wrapped * 1e6), ratio(wrapped / bare)])
        claim = f"A wrapper on Pendulum, {name.lower()}: time against bare"
        yield Target(claim, wrapped / bare, most=most)
    yield Table("wrappers", ["", "Bare, µs", "Wrapped, µs", "Ratio"], rows)

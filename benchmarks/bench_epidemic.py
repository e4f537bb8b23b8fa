"""The batched epidemic against a plain Python loop, and its cost as the crowd grows.

Every figure includes the observation, the potential-field reward and resets, on random actions.
"""

import random
from collections.abc import Callable
from itertools import cycle
from math import sqrt
from typing import Any

import gymnasium
import numpy as np
from plain_epidemic import PlainEpidemic
from timing import seconds_per_call

import rewardlang.env  # noqa: F401

ENV_ID = "rewardlang/Epidemic-v0"
BATCH = 256
SETTLING_STEPS = 100  # Episodes all begin together; by now their ages are mixed.


def random_actions(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform([-1, -1, 0], 1, (*shape, 3))


def plain_loop() -> Callable[[], None]:
    world = PlainEpidemic(random.Random(0))
    world.reset()
    actions = cycle(random_actions(4096).tolist())

    def step() -> None:
        _, _, terminated, truncated = world.step(next(actions))
        if terminated or truncated:
            world.reset()

    return step


def single_env() -> Callable[[], None]:
    env = gymnasium.make(ENV_ID)
    env.reset(seed=0)
    actions = cycle(random_actions(4096))

    def step() -> None:
        _, _, terminated, truncated, _ = env.step(next(actions))
        if terminated or truncated:
            env.reset()

    return step


def batched(**settings: Any) -> tuple[Callable[[], None], float]:
    """A step of the batch, and how many of its rows are real steps rather than autoresets."""
    envs = gymnasium.make_vec(ENV_ID, BATCH, **settings)
    envs.reset(seed=0)
    actions = cycle(random_actions(256, BATCH))
    endings = []
    for _ in range(2 * SETTLING_STEPS):
        _, _, terminated, truncated, _ = envs.step(next(actions))
        endings.append(np.count_nonzero(terminated | truncated))

    def step() -> None:
        envs.step(next(actions))

    return step, BATCH - float(np.mean(endings[SETTLING_STEPS:]))


def compare_with_plain_python() -> None:
    rivals = {"plain Python loop": (plain_loop(), 1.0), "one Env": (single_env(), 1.0)}
    rivals[f"{BATCH} batched"] = batched()
    rivals[f"{BATCH} batched, nearest"] = batched(observation="nearest")
    rivals[f"{BATCH} batched, constant reward"] = batched(reward="epidemic/constant")
    seconds = seconds_per_call({name: step for name, (step, _) in rivals.items()})
    print(f"{'Epidemic, 40 humans':32}{'steps/s':>12}{'× plain':>10}")
    for name, (_, steps) in rivals.items():
        rate = steps / seconds[name]
        print(f"{name:32}{rate:12,.0f}{rate * seconds['plain Python loop']:10.1f}")


def grow_the_crowd() -> None:
    rivals = {
        f"{40 * factor:,} humans": batched(
            n_humans=40 * factor, n_infected=10 * factor, grid_size=round(50 * sqrt(factor))
        )
        for factor in (1, 10, 100)
    }
    seconds = seconds_per_call({name: step for name, (step, _) in rivals.items()}, rounds=9)
    print(f"\n{f'{BATCH} batched, same density':32}{'µs a step':>12}{'× above':>10}")
    above = None
    for name, (_, steps) in rivals.items():
        cost = seconds[name] / steps
        print(f"{name:32}{cost * 1e6:12.2f}" + (f"{cost / above:10.1f}" if above else ""))
        above = cost


if __name__ == "__main__":
    compare_with_plain_python()
    grow_the_crowd()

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
from findings import Findings, Table, Target, figure, ratio
from plain_epidemic import PlainEpidemic
from timing import seconds_per_call

import rewardlang.env  # noqa: F401
from rewardlang.sb3 import NativeVecEnv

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


def for_a_learner() -> tuple[Callable[[], None], float]:
    envs = NativeVecEnv("epidemic/potential_field", BATCH)
    envs.seed(0)
    envs.reset()
    actions = cycle(random_actions(256, BATCH).astype(np.float32))

    def step() -> None:
        envs.step(next(actions))

    for _ in range(SETTLING_STEPS):
        step()
    return step, BATCH


def compare_with_plain_python() -> Findings:
    plain, main = "Plain Python loop", f"{BATCH} batched"
    rivals = {
        plain: (plain_loop(), 1.0),
        "One `Env`": (single_env(), 1.0),
        main: batched(),
        f'{main}, `observation="nearest"`': batched(observation="nearest"),
        f"{main}, constant reward": batched(reward="epidemic/constant"),
        f"{main}, as a Stable-Baselines3 `NativeVecEnv`": for_a_learner(),
    }
    seconds = seconds_per_call({name: step for name, (step, _) in rivals.items()}, rounds=25)
    rates = {name: steps / seconds[name] for name, (_, steps) in rivals.items()}
    rows = [[name, figure(rate), ratio(rate / rates[plain])] for name, rate in rates.items()]
    yield Table("the epidemic", ["", "Steps a second", "Against plain"], rows)
    claim = f"The epidemic, {main}: speed against a plain loop"
    yield Target(claim, rates[main] / rates[plain], least=300)


def grow_the_crowd() -> Findings:
    rivals = {
        f"{40 * factor:,}": batched(
            n_humans=40 * factor, n_infected=10 * factor, grid_size=round(50 * sqrt(factor))
        )
        for factor in (1, 10, 100)
    }
    seconds = seconds_per_call({name: step for name, (step, _) in rivals.items()}, rounds=9)
    rows = [[name, figure(1e6 * seconds[name] / steps)] for name, (_, steps) in rivals.items()]
    yield Table("larger crowds", ["Humans", "µs a step"], rows)


def measure() -> Findings:
    yield from compare_with_plain_python()
    yield from grow_the_crowd()

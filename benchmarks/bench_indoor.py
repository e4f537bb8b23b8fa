"""The batched household against a plain Python loop, and DQN against the exact optimum.

A step's cost depends on the day, so each rival plays whole fortnights: on random actions, with the
observation, the sparse reward and the reset.
"""

import random
import tempfile
from collections.abc import Callable
from importlib.resources import files
from statistics import fmean

import gymnasium
import numpy as np
from plain_indoor import PlainHousehold
from timing import seconds_per_call

import rewardlang
from rewardlang.env import indoor
from rewardlang.studies.study_file import read_study

ENV_ID = "rewardlang/Indoor-v0"
FORTNIGHT, ROOMS = 14 * 144, 7


def random_actions(*batch: int) -> np.ndarray:
    return np.random.default_rng(0).integers(ROOMS, size=(FORTNIGHT, *batch))


def plain_loop(numpy_air: bool) -> Callable[[], None]:
    plan = (files(indoor) / "layouts" / "flat.map").read_text()
    world = PlainHousehold(plan, random.Random(0), numpy_air)
    return fortnight(world, random_actions().tolist())


def compiled(homes: int | None) -> Callable[[], None]:
    env = gymnasium.make_vec(ENV_ID, homes) if homes else gymnasium.make(ENV_ID)
    env.reset(seed=0)
    return fortnight(env, random_actions(homes) if homes else random_actions().tolist())


def fortnight(world, actions) -> Callable[[], None]:
    def play() -> None:
        world.reset()
        for action in actions:
            world.step(action)

    return play


def compare_with_plain_python() -> None:
    rivals = {
        "plain Python loop": (plain_loop(False), 1),
        "the same, numpy for the air": (plain_loop(True), 1),
        "one Env": (compiled(None), 1),
        **{f"{homes} batched": (compiled(homes), homes) for homes in (100, 256)},
    }
    seconds = seconds_per_call({name: play for name, (play, _) in rivals.items()}, rounds=7)
    print(f"{'Household of 3':32}{'s a fortnight':>14}{'steps/s':>12}{'× plain':>10}")
    for name, (_, homes) in rivals.items():
        rate, ratio = FORTNIGHT / seconds[name], seconds["plain Python loop"] / seconds[name]
        print(f"{name:32}{seconds[name]:14.2f}{homes * rate:12,.0f}{homes * ratio:10.1f}")


def learn_alone() -> None:
    study, _ = read_study("indoor/alone", None)
    with tempfile.TemporaryDirectory() as folder:
        results = rewardlang.train(
            "indoor/needs",
            folder,
            algorithm="DQN",
            steps=study.steps,
            settings=study.env,
            hyperparameters=study.learners["DQN"],
            episodes=1000,
            progress=False,
        )
    [run], best = results.variants[0].runs, indoor.optimum().needs_met
    print(
        f"\nDQN alone, after {run.seconds:.0f} s by the clock: {fmean(run.scores):.1f} needs met, "
        f"{fmean(run.scores) / best:.1%} of the optimum's {best:.1f}"
    )


if __name__ == "__main__":
    compare_with_plain_python()
    learn_alone()

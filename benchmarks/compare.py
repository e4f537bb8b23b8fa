"""This checkout against another, in turns: `compare.py OTHER/.venv/bin/python [WORD]`.

Each side runs this file's cases, which use only what the manual describes, in its own interpreter.
"""

import os
import statistics
import subprocess
import sys
import time
import timeit
from functools import partial

from findings import Table, figure, ratio

ROUNDS, TURN_SECONDS = 15, 0.03


def cases():
    """Each name, with a function that sets the case up and returns what is timed."""
    import gymnasium
    import numpy as np
    import torch
    from sections.wrappers import batched, single
    from workloads import WORKLOADS, as_tensors

    import rewardlang
    import rewardlang.env

    torch.set_num_threads(1)
    field = rewardlang.load("epidemic/potential_field")

    def call(workload, backend, batch, stepping=False):
        inputs = workload.inputs(batch, np.random.default_rng(0))
        inputs = as_tensors(inputs) if backend == "torch" else inputs
        reward = workload.SPEC.compile(backend)
        return (
            partial(reward.step, reward.start(inputs), inputs)
            if stepping
            else partial(reward, inputs)
        )

    def world(name, size):
        envs = gymnasium.make_vec(f"rewardlang/{name}-v0", size)
        envs.reset(seed=0)
        envs.action_space.seed(0)
        return partial(envs.step, envs.action_space.sample())

    def compiling(name):
        text, counter = rewardlang.load(name).source, iter(range(10**9))

        def fresh():
            # A new number each time, so that no code is reused.
            reward = rewardlang.parse(f"{text}\nterm extra = {next(counter)} * step").compile()
            try:
                reward({})
            except rewardlang.RewardError:
                return

        return fresh

    def scoring():
        specs = {"full": field, **field.ablations()}
        recording = rewardlang.record(specs, policy="greedy", episodes=10)
        return partial(rewardlang.score, specs, recording=recording)

    for backend in ("numpy", "numba", "torch"):
        for name, workload in WORKLOADS.items():
            for batch in (1, 64, 4096, 65_536):
                yield f"{name}, {backend}, {batch:,}", partial(call, workload, backend, batch)
        yield (
            f"A step, {backend}, 64",
            partial(call, WORKLOADS["Potential field"], backend, 64, True),
        )
    pendulum = "Pendulum-v1", "gymnasium/pendulum"
    yield (
        "One wrapper",
        lambda: single(rewardlang.RewardWrapper(gymnasium.make(pendulum[0]), pendulum[1])),
    )
    many = partial(gymnasium.make_vec, pendulum[0], 64, "sync")
    yield "A vector wrapper", lambda: batched(rewardlang.VectorRewardWrapper(many(), pendulum[1]))
    for name, size in (("Epidemic", 256), ("Epidemic", 1), ("Indoor", 100), ("Arena", 256)):
        yield f"{name}, {size} batched", partial(world, name, size)
    for name in ("epidemic/potential_field", "gymnasium/lunar_lander"):
        yield f"Compile {name}", partial(compiling, name)
    yield "Score seven variants", scoring
    yield "Solve a maze", lambda: partial(rewardlang.solve, "arena/subgoals")
    command = [sys.executable, "-m", "rewardlang", "check", "epidemic/potential_field"]
    yield "A cold check", lambda: partial(subprocess.run, command, capture_output=True, cwd="/")


def processor_time():
    used = os.times()
    return time.process_time() + used.children_user + used.children_system


def serve():
    """For each name that it reads, prints the seconds of a call over one turn."""
    makers, name, calls = dict(cases()), None, 1
    print(*makers, sep="\t", flush=True)
    for line in sys.stdin:
        if line.strip() != name:
            name = line.strip()
            timer = timeit.Timer(makers[name](), timer=processor_time)
            timer.timeit(1)  # The first call may compile.
            calls = max(1, round(TURN_SECONDS / max(timer.timeit(1), 1e-6)))
        print(timer.timeit(calls) / calls, flush=True)


def main(other, word=""):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    sides = [subprocess.Popen([python, __file__], **pipes) for python in (other, sys.executable)]
    names, rows = [side.stdout.readline().strip().split("\t") for side in sides][0], []  # noqa: RUF015

    def turn(side, name):
        print(name, file=side.stdin)
        return float(side.stdout.readline())

    for name in (name for name in names if word in name):
        turns = [[turn(side, name) for side in sides] for _ in range(ROUNDS)]
        theirs, ours = (statistics.median(seconds) * 1e6 for seconds in zip(*turns, strict=True))
        rows.append(
            [name, figure(theirs), figure(ours), ratio(statistics.median(b / a for a, b in turns))]
        )
    for side in sides:
        side.communicate()
    print(Table("compared", ["", "Other, µs", "This, µs", "Time"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()

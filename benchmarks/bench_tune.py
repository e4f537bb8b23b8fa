"""`tune` beside random search, for the same training steps and for three times as many.

Random search draws from the same ranges on the same scales, trains each candidate in full on the
search's seed, and picks the best on the same episodes. Every pick is then trained on fresh seeds
and scored on fresh episodes. `bench_tune.py [REPEATS] [PROBLEM...]`; it takes one core.
"""

import math
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import rewardlang
from rewardlang.search.planning import plan_task
from rewardlang.studies.running import run_job
from rewardlang.studies.study import study_of
from rewardlang.studies.tuning.screening import Screen
from rewardlang.studies.tuning.search import Search
from rewardlang.studies.tuning.space import space_of
from rewardlang.studies.tuning.trials import Trainer, Trial

BATCH, SHORT, LONG, FRESH_SEEDS = 6, 12, 24, 3
SMALL = {"n_steps": 16, "n_epochs": 4, "learning_rate": 5e-3, "net_arch": [32]}


class Problem(NamedTuple):
    spec: str
    steps: int
    episodes: int
    settings: dict
    learner: dict


PROBLEMS = {
    "epidemic": Problem(
        """
world epidemic
discount 0.9
param health = 1 in [0, 2]
param mask = 0 in [-1, 1]
param flee = 0.1 in [-1, 1]
param decay = 1 in [0.02, 2]
def away(h) = torus_offset(h.position, agent.position, grid_size)
let force = sum(
    exp(-decay * norm(away(h))) * away(h) / max(norm(away(h)), 1e-8)
    for h in humans if h.state == "infected"
)
term healthy weight health = agent.state == "susceptible"
term masked weight mask = agent.adherence
term fleeing weight flee = alignment(action.move, prev(force))
objective steps_healthy = agent.state == "susceptible"
""",
        12_288,
        24,
        {"observation": "nearest", "simulation_time": 128},
        {**SMALL, "n_envs": 64, "batch_size": 512},
    ),
    "maze": Problem(
        """
world arena
discount 0.95
map maze diagonal False = "arena/u_turn"
field far = distance_field(maze, "G")
field near = goal_reward_field(maze, "G", decay="exponential", scale=8)
param pull = 0.5 in [0, 1]
param advance = 0.2 in [0, 1]
param regret = 0.02 in [0, 1]
param hurry = 0.01 in [0, 1]
let gain = prev(far(agent.position)) - far(agent.position)
term goal = at_goal
term closeness weight pull = near(agent.position)
term closer weight advance = max(gain, 0)
term further weight -regret = max(-gain, 0)
term time weight -hurry = 1
objective steps_taken better lower = 1
""",
        12_288,
        24,
        {"slip": 0.1, "time_limit": 64},
        {**SMALL, "n_envs": 64, "n_steps": 8, "batch_size": 256, "learning_rate": 0.02},
    ),
    "cart_pole": Problem(
        """
world "CartPole-v1"
discount 0.95
param living = 0.5 in [-1, 1]
param tilt = 1 in [0.1, 30]
param drift = 1 in [0, 5]
param speed = 1 in [0, 5]
term alive weight living = 1
term tilted weight -tilt = abs(obs[2])
term off_centre weight -drift = abs(obs[0])
term fast weight -speed = abs(obs[1])
objective steps_up = 1
""",
        4_096,
        8,
        {"max_episode_steps": 200},
        {**SMALL, "n_envs": 16, "batch_size": 128, "learning_rate": 4e-3, "gae_lambda": 0.8},
    ),
}


def trainer_of(problem, seed, folder):
    spec = rewardlang.parse(problem.spec)

    def describe(_, seeds=(seed,), first=10**9, episodes=problem.episodes):
        evaluation = {"episodes": episodes, "seed": first + 1000 * seed}
        keys = {"steps": problem.steps, "seeds": list(seeds), "evaluation": evaluation}
        return study_of(spec, "PPO", problem.settings, problem.learner, **keys)

    return Trainer(space_of(spec, "PPO", problem.learner), describe, folder, 0, False)


def fresh_score(trainer, trial, problem, seed):
    seeds = range(1000 + FRESH_SEEDS * seed, 1000 + FRESH_SEEDS * (seed + 1))
    planned = trainer.plan(trial, seeds=seeds, first=2 * 10**9, episodes=2 * problem.episodes)
    return np.mean([run_job(job).run.scores for job in planned.jobs.values()])


def repeat(problem, seed, folder):
    """For each method, its pick's fresh score and its cost in full trainings."""
    trainer = trainer_of(problem, seed, folder)
    task, _ = plan_task(trainer.space.spec, None, problem.settings, None)
    search, after = Search(trainer, Screen(trainer, task), task.sign, seed), []

    def note():
        winner = next(trial for trial in search.ranked() if trial.number)
        after.append((winner, sum(trial.steps for trial in search.trials) / problem.steps))

    search.run(LONG, problem.steps, BATCH, note)
    short, long = after[SHORT // BATCH - 1], after[-1]
    counts = [math.ceil(cost) for cost in (short[1], 3 * short[1], long[1])]
    rng, dimensions = np.random.default_rng([seed, 1]), trainer.space.dimensions
    drawn = [
        Trial(number, {each.label: each.value(rng.random()) for each in dimensions})
        for number in range(max(counts))
    ]
    trainer.train(drawn, [None])
    picked = [(max(drawn[:n], key=lambda t: task.sign * t.scores[-1]), n) for n in counts]
    picks = {
        f"tune, {SHORT} trials": short,
        "random, the same steps": picked[0],
        "random, three times": picked[1],
        f"tune, {LONG} trials": long,
        "random, the same as that": picked[2],
    }
    distinct = dict.fromkeys(trial for trial, _ in picks.values())
    scores = {trial: fresh_score(trainer, trial, problem, seed) for trial in distinct}
    skipped = sum(trial.status == "skipped" for trial in search.trials)
    return {name: (scores[trial], cost) for name, (trial, cost) in picks.items()}, skipped


def idle_params():
    """The whole of `tune`, on params that are read and change no payment."""
    problem = PROBLEMS["cart_pole"]
    spec = rewardlang.parse(
        'world "CartPole-v1"\nparam a = 1 in [0, 5]\nparam b = 1 in [0, 5]\n'
        "term alive = 1\nterm idle = 0 * (a + b * obs[0])\nobjective steps_up = 1"
    )
    options = {"settings": problem.settings, "hyperparameters": problem.learner, "workers": 1}
    options |= {"episodes": problem.episodes, "seeds": FRESH_SEEDS, "progress": False}
    with tempfile.TemporaryDirectory() as folder:
        tuned = rewardlang.tune(spec, folder, 3, problem.steps, **options)
    print(f"params that do nothing: {tuned.verdict}, with a gain of {tuned.gain}")


def main(repeats="4", *names):
    found = {name: [] for name in names or PROBLEMS}
    for seed, name in product(range(int(repeats)), found):
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "runs").mkdir()
            picks, skipped = repeat(PROBLEMS[name], seed, Path(folder))
        found[name].append(list(picks.values()))
        shown = " ".join(f"{score:.1f} ({cost:.1f})" for score, cost in picks.values())
        print(f"{name} {seed}: {shown}; {skipped} skipped", flush=True)
    for name, rows in found.items():
        problem = PROBLEMS[name]
        original = fresh_score(trainer_of(problem, 0, Path()), Trial(0, {}), problem, 0)
        print(f"{name}: the original scores {original:.1f}")
        for method, scores, costs in zip(picks, *np.transpose(rows), strict=True):
            mean = f"{scores.mean():6.1f} ± {stats.sem(scores):4.1f}"
            print(f"  {method:26} {mean} for {costs.mean():4.1f} trainings")
    idle_params()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Studies with made-up scores."""

from itertools import product

import numpy as np

from rewardlang.studies.factors import variant_name
from rewardlang.studies.results import Evaluation, Job, Measure, Results, Run, Training, Variant

LEARNER = {"algorithm": "PPO", "steps": 1, "n_envs": 1, "gamma": 0.9, "hyperparameters": {}}


def variant_of(factors, table, baseline=None, **more):
    """`table` has a row of episodes for each seed."""
    name, runs = variant_name({"baseline": baseline, **factors} if baseline else factors), []
    for seed, row in enumerate(np.asarray(table, float)):
        training = Training(spec="", seed=seed, normalize_reward=False, **LEARNER)
        job = Job(
            id=f"{name}{seed}-0",
            world="CartPole-v1",
            env={},
            training=None if baseline else training,
            evaluation=Evaluation(episodes=len(row), seed=0, measure=Measure()),
        )
        fields = {"curve": {}, "scores": row.tolist(), "lengths": [], **more}
        runs.append(Run(job=job, versions={}, seconds=0, **fields))
    ids = [run.job.id for run in runs]
    return Variant(name=name, factors=factors, baseline=baseline, run_ids=ids, runs=runs)


def crossed_study(factors, scores, better="higher", **more):
    """`scores` has an axis for each factor, then one for seeds and one for episodes."""
    tables = np.reshape(scores, (-1, *np.shape(scores)[-2:]))
    variants = [
        variant_of(dict(zip(factors, values, strict=True)), table)
        for values, table in zip(product(*factors.values()), tables, strict=True)
    ]
    return Results(title="Study", measure=Measure(better=better), variants=variants, **more)

"""The potential field with its six ablations, against the potential field alone."""

from functools import partial

import numpy as np
from findings import Findings, Table, Target, figure, ratio
from timing import seconds_per_call
from workloads import potential_field

import rewardlang
from rewardlang.runtime.joint import JointReward

SPECS = {"full": potential_field.SPEC, **potential_field.SPEC.ablations()}


def stepping(batch: int):
    inputs = potential_field.inputs(batch, np.random.default_rng(0))
    rewards = [spec.compile() for spec in SPECS.values()]
    rewards.append(JointReward([spec.checked for spec in SPECS.values()]))
    *singly, together = (partial(r.step, r.start(inputs), inputs) for r in rewards)
    return singly, together


def scoring():
    recording = rewardlang.record(SPECS, policy="greedy")
    score = partial(rewardlang.score, recording=recording)
    return [partial(score, spec) for spec in SPECS.values()], partial(score, SPECS)


def measure() -> Findings:
    cases = {f"A step of {batch:,}": stepping(batch) for batch in (64, 4096)}
    cases["`score` on 100 recorded episodes"] = scoring()
    rows, worst = [], 0.0
    for name, (singly, together) in cases.items():
        rivals = {"one": singly[0], "in turn": lambda s=singly: [call() for call in s]}
        one, in_turn, shared = seconds_per_call(rivals | {"shared": together}, rounds=7).values()
        rows.append([name, figure(one * 1e3), ratio(in_turn / one), ratio(shared / one)])
        worst = max(worst, shared / one)
    yield Table("variants", ["", "One, ms", "Seven in turn", "Seven in one pass"], rows)
    yield Target("Seven variants: time against one, worst", worst, most=2.5)

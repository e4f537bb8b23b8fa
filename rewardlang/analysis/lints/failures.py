"""Searches for steps on which a reward is NaN or infinite."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.evaluation import Evaluator, Variables
from rewardlang.analysis.intervals.conditions import square_base
from rewardlang.analysis.lints.subject import ROWS, WHOLE, Subject, sampler_for
from rewardlang.analysis.sampling.cases import Cases, spread
from rewardlang.analysis.sampling.sampler import Sampler
from rewardlang.analysis.sampling.values import is_whole
from rewardlang.ir import graph
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array

_LONGEST_EPISODE, _STEPS_PER_TERM, _CROSSINGS, _HALVINGS = 6, 12, 24, 56


class Failure(NamedTuple):
    """One step, and which of the evaluator's roots to blame for it."""

    name: str
    rows: Mapping[str, int]
    arrays: Variables


def failures(subject: Subject, evaluator: Evaluator) -> Iterator[Failure]:
    """The evaluator computes the reward, as `WHOLE`, and some terms."""
    space = evaluator.space
    steps = _LONGEST_EPISODE if evaluator.memories else evaluator.depth + 1 if space.episodic else 1
    for length in (ROWS, 1, 0) if space.tables else (ROWS,):
        sampler = sampler_for(space, length)
        for turn in range(3 if length == ROWS else 1):
            yield from _failing(evaluator, sampler.cases(steps, late=turn == 1))
    for cases in _crossings(subject, sampler_for(space), steps):
        yield from _failing(evaluator, cases)


def _failing(evaluator: Evaluator, cases: Cases) -> Iterator[Failure]:
    played = evaluator.evaluate(cases.moments)
    is_broken = ~np.isfinite(played.values[WHOLE]) & played.possible
    terms = {n: ~np.isfinite(pay) & is_broken for n, pay in played.values.items() if n != WHOLE}
    for name, broken in {WHOLE: is_broken & ~np.any([*terms.values()], axis=0), **terms}.items():
        for step, row in np.argwhere(broken)[:_STEPS_PER_TERM]:
            leaves = graph.variables([evaluator.roots[name]])
            read = {leaf.data: played.read[step][leaf.data][row : row + 1] for leaf in leaves}
            yield Failure(name, cases.rows, read)


def _crossings(subject: Subject, sampler: Sampler, steps: int) -> Iterator[Cases]:
    """Episodes on which a divisor or the like is exactly 0, found by bisection."""
    cores = list(dict.fromkeys(_cores(subject)))[:_CROSSINGS]
    if not cores:
        return
    evaluator = subject.computing({str(index): core for index, core in enumerate(cores)})
    first, second = sampler.cases(steps), sampler.cases(steps)
    sliding = [name for name, given in evaluator.space.needed.items() if not is_whole(given)]
    episodes = np.arange(sampler.size)

    def at(share: Array, digits: int | None = None) -> Cases:
        arrays = dict(first.arrays)
        for name in sliding:
            value = arrays[name] + spread(share, arrays[name]) * (
                second.arrays[name] - arrays[name]
            )
            arrays[name] = value if digits is None else value.round(digits)
        return replace(first, arrays=arrays)

    def side(share: Array) -> Array:
        values = [*evaluator.evaluate(at(share).moments).last.values()]
        return np.asarray(np.sign(values)[episodes % len(cores), episodes])

    near, far = np.zeros(sampler.size), np.ones(sampler.size)
    start = side(near)
    if not (start * side(far) < 0).any():
        return
    for _ in range(_HALVINGS):
        middle = (near + far) / 2
        is_before = side(middle) == start
        near, far = np.where(is_before, middle, near), np.where(is_before, far, middle)
    yield from map(sampler.space.tidy, (at(far, digits=6), at(far)))


def _cores(subject: Subject) -> Iterator[Node]:
    """Single numbers that change sign where something must not be 0."""
    for node in graph.walk([subject.formulas.reward]):
        position = {"div": 1, "floordiv": 1, "mod": 1, "log": 0, "pow": 0}.get(node.op)
        if position is None or subject.ranges.of([node])[0].is_finite:
            continue
        core = node.args[position]
        while core.op in ("abs", "sqrt", "neg") or square_base(core):
            core = core.args[0]
        [bounds] = subject.ranges.of([core])
        if core.args and bounds.low < 0 < bounds.high:
            for axis in core.axes:
                core = graph.pick(core, axis, graph.ZERO)
            yield core

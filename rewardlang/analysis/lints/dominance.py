"""`dominant-term`: one term swings so far that a learner will hardly notice another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rewardlang.analysis.intervals.interval import Interval
from rewardlang.analysis.lints.subject import (
    WHOLE,
    Finding,
    Subject,
    figure,
    sampler_for,
)
from rewardlang.analysis.sampling.sampler import Leaning
from rewardlang.ir import graph
from rewardlang.ir.graph import Node, Variable, apply
from rewardlang.runtime.batch import Array
from rewardlang.syntax.diagnostics import listing

_RATIO = 40
# Penalties and flat bonuses are often meant to be slight.
_RATIO_IF_SLIGHT = 1_000
_FEW_VALUES = 8
# A share of a penalty's greatest size, and the least share of the states that make a zone.
_SLIGHT, _ZONE = 0.05, 0.02
_ZONED = ("max", "min", "where", "number", "sub")


def dominant_term(subject: Subject) -> Iterator[Finding]:
    paid, model = subject.paid, subject.model
    bounds = dict(zip(paid, subject.ranges.of(paid.values()), strict=True))
    swings = {p: b.high - b.low for p, b in bounds.items() if _swings(b)}
    if not (subject.added and swings) or max(swings.values()) < _RATIO * min(swings.values()):
        return
    evaluator, space = subject.evaluator, subject.evaluator.space
    start = (sampler := sampler_for(space)).moment()
    values = evaluator.evaluate([start, *sampler.moves(start, space.varying, 1, odds=1)]).last
    typical = evaluator.evaluate([replace(sampler, leaning=Leaning.EVEN).moment()] * 2).last
    samples = {path: row[np.isfinite(row)] for path, row in values.items()}
    reads = {path: [leaf.data for leaf in graph.variables([paid[path]])] for path in swings}

    def is_state(variable: Variable) -> bool:
        return variable.name in space.state or variable.name in model.memories

    # Ranges do not say how far one step goes, so they cannot show that a difference is large.
    seen = {
        path: float(np.ptp(samples[path]))
        for path in swings
        if _is_dense(typical[path])
        and len(samples[path])
        and not any(variable.lag for variable in reads[path])
    }
    for loudest in sorted(seen, key=seen.__getitem__, reverse=True):
        drowned = [
            path
            for path, swing in swings.items()
            if any(map(is_state, reads[path])) and _varies(samples[path])
            if seen[loudest] >= swing * _ratio(bounds[path], samples[path], reads[path])
        ]
        if not drowned:
            return
        if bounds[loudest].high <= 0 and _is_a_limit(subject, paid[loudest], typical[loudest]):
            continue
        most = max(swings[path] for path in drowned)
        message = (
            f"`{loudest}` varies by {figure(seen[loudest])} and overwhelms {listing(drowned, 5)}, "
            f"which can vary by only {figure(most)}"
        )
        hint = f"rescale one of them: they differ by a factor of {seen[loudest] / most:,.0f}"
        yield Finding(message, subject.place(loudest), hint, tuple(drowned))
        return


def _is_a_limit(subject: Subject, penalty: Node, values: Array) -> bool:
    """Whether it is slight in most states, or is 0 while each of its parts keeps within a zone.

    A random state has one of twelve joints past its limit, where a robot seldom has any.
    """
    sizes = np.sort(np.abs(values[np.isfinite(values)]))
    if sizes[len(sizes) // 2] < _SLIGHT * sizes[-1]:
        return True
    parts = [node for node in graph.walk([penalty]) if node.op in _ZONED and not node.is_bool]
    parts = [node for node in parts if graph.variables([node])]
    shares = {
        str(index): apply(
            "div",
            graph.reduced("sum", graph.as_number(apply("eq", part, graph.ZERO)), part.axes),
            graph.reduced("sum", graph.ONE, part.axes),
        )
        for index, part in enumerate(parts)
    }
    evaluator = subject.computing({WHOLE: penalty, **shares})
    state = replace(sampler_for(evaluator.space), leaning=Leaning.EVEN).moment()
    seen = evaluator.evaluate([state] * 2).last
    zoned = {
        part
        for key, part in zip(shares, parts, strict=True)
        if (np.nan_to_num(seen[key]).mean() > _ZONE)
    }
    within: dict[Node, Node] = {}
    for node in graph.walk([penalty]):
        args = map(within.__getitem__, node.args)
        within[node] = (
            graph.ZERO
            if node in zoned
            else apply(node.op, *args, data=node.data)
            if node.args
            else node
        )
    return subject.ranges.of([within[penalty]])[0].magnitude < 1e-9


def _swings(bounds: Interval) -> bool:
    return bounds.is_bounded and _varies(np.array([bounds.low, bounds.high]))


def _varies(values: Array) -> bool:
    """By more than rounding."""
    return bool(len(values) and np.ptp(values) > 1e-12 * np.abs(values).max())


def _is_dense(values: Array) -> bool:
    """A rare event is rightly paid far more than what comes on every step."""
    return len({*values.tolist()}) > _FEW_VALUES and float(np.mean(values != 0)) > 0.8


def _ratio(bounds: Interval, values: Array, reads: list[Variable]) -> float:
    is_flat = len({*values.tolist()}) == 2 and not any(variable.lag for variable in reads)
    return _RATIO_IF_SLIGHT if bounds.high <= 0 or is_flat else _RATIO

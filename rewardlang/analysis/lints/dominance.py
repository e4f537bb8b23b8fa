"""`dominant-term`: one term swings so far that a learner will hardly notice another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rewardlang.analysis.intervals.interval import Interval
from rewardlang.analysis.lints.subject import (
    Finding,
    Subject,
    figure,
    sampler_for,
)
from rewardlang.analysis.sampling.sampler import Leaning
from rewardlang.ir import graph
from rewardlang.ir.graph import Variable
from rewardlang.runtime.batch import Array
from rewardlang.syntax.diagnostics import listing

_RATIO = 40
# Penalties and flat bonuses are often meant to be slight.
_RATIO_IF_SLIGHT = 1_000
_FEW_VALUES = 8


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
    if not seen:
        return
    loudest = max(seen, key=seen.__getitem__)
    drowned = [
        path
        for path, swing in swings.items()
        if any(map(is_state, reads[path])) and _varies(samples[path])
        if seen[loudest] >= swing * _ratio(bounds[path], samples[path], reads[path])
    ]
    if drowned:
        most = max(swings[path] for path in drowned)
        message = (
            f"`{loudest}` swings by {figure(seen[loudest])} and drowns {listing(drowned, 5)}, "
            f"which can change by only {figure(most)}"
        )
        hint = f"rescale one of them: they are {seen[loudest] / most:,.0f} times apart"
        yield Finding(message, subject.place(loudest), hint, tuple(drowned))


def _swings(bounds: Interval) -> bool:
    return bounds.is_bounded and _varies(np.array([bounds.low, bounds.high]))


def _varies(values: Array) -> bool:
    """By more than rounding."""
    return bool(len(values) and np.ptp(values) > 1e-12 * np.abs(values).max())


def _is_dense(values: Array) -> bool:
    """A rare event is rightly paid far more than what comes on every step."""
    return len(np.unique(values)) > _FEW_VALUES and float(np.mean(values != 0)) > 0.8


def _ratio(bounds: Interval, values: Array, reads: list[Variable]) -> float:
    is_flat = len(np.unique(values)) == 2 and not any(variable.lag for variable in reads)
    return _RATIO_IF_SLIGHT if bounds.high <= 0 or is_flat else _RATIO

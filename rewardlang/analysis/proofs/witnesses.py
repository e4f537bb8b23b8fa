"""Pairs of short made-up episodes with a common start, paid as the compiled reward pays them.

They are the evidence behind every negative verdict: a potential pays the same along any two
routes between the same states, and the same along any two routes to termination.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.evaluation import Evaluator, Variables
from rewardlang.analysis.proofs.overlaps import overlapping
from rewardlang.analysis.sampling.cases import Cases, Moment, throughout
from rewardlang.analysis.sampling.sampler import Leaning, Sampler
from rewardlang.analysis.sampling.space import TooWide
from rewardlang.analysis.sampling.values import plain, within
from rewardlang.ir import graph
from rewardlang.ir.components import FLAGS
from rewardlang.ir.graph import ZERO, Node, apply
from rewardlang.runtime.batch import Array
from rewardlang.semantics.checker import Checked

Kind = Literal["detour", "truncation", "pause", "ending", "longer", "single"]

_BATCH, _LONGEST_WAIT = 1500, 64
_TABLE_ROWS = (1, 2, 4)
_SIZE = "(size)"
# The places among the moments of a search between which routes step.
_STEPS = ((0, 1), (0, 3), (1, 3))
# A gap counts only if it is this much of the largest number that was added on the way to it.
_NOISE = 1e-9
# Two returns tie if they differ by at most this much of their own payments.
_TIE = 1e-14


@dataclass(frozen=True)
class Route:
    """`inputs[0]` is the reset, and `paid[name][k]` is for the step to `inputs[k + 1]`."""

    inputs: tuple[dict[str, Any], ...]
    paid: dict[str, tuple[float, ...]]
    returns: dict[str, float]


@dataclass(frozen=True, eq=False)
class PaidRoutes:
    moments: Sequence[Moment]
    paid: dict[str, Array]  # (steps, batch)
    returns: dict[str, Array]
    kept: Variables


@dataclass(frozen=True, eq=False)
class Pairs:
    kind: Kind
    runs: tuple[PaidRoutes, PaidRoutes]
    usable: Array
    noise: Array

    @np.errstate(all="ignore")
    def gap(self, name: str) -> Array:
        """How much more the first route returns than the second; 0 if it may be rounding."""
        gap = self.runs[0].returns[name] - self.runs[1].returns[name]
        return np.where(self.usable & (np.abs(gap) > self.noise), gap, 0.0)

    @np.errstate(all="ignore")
    def ties(self, name: str) -> Array:
        """Where both routes return the same, judged at that formula's own scale."""
        size = sum(np.abs(run.paid[name]).sum(0) for run in self.runs)
        gap = self.runs[0].returns[name] - self.runs[1].returns[name]
        return np.asarray(self.usable & (np.abs(gap) <= _TIE * size))

    def simplest(self, rows: Array) -> int:
        """Of the given rows, that in which the fewest, roundest and smallest values change."""
        cost = np.zeros(len(rows))
        for run in self.runs:
            for moment in run.moments:
                for name, values in moment.items():
                    changed, size = values != run.moments[0][name], np.abs(1.0 * values)
                    parts = changed + 0.02 * (size != np.floor(size)) + 0.01 * np.log1p(size)
                    cost += parts.reshape(len(rows), -1).sum(1)
        return int(np.where(rows, cost, np.inf).argmin())


class WitnessSearch:
    def __init__(
        self, checked: Checked, formulas: Mapping[str, Node], discount: float, deadline: Deadline
    ) -> None:
        self._names, self._discount = list(formulas), discount
        nodes = {**formulas, _SIZE: largest_addend([*formulas.values()])}
        self._evaluator = Evaluator(checked, nodes, deadline)
        self.space = space = self._evaluator.space
        self._is_timed = "step" in space.needed
        # Why no witness can be trusted, if none can.
        self.obstacle = overlapping(space.needed.values())
        earlier = (space.inputs[name] for name, _ in self._evaluator.kept)
        # The reset is special to these, so routes part only after an ordinary step.
        self._needs_run_up = (
            space.episodic
            or self._is_timed
            or any(given.start is not None or given.is_action for given in earlier)
        )

    def pairs(self, *kinds: Kind, hints: Iterable[Cases] | None = None) -> Iterator[Pairs]:
        """With `hints`, the routes pass through the last step of each."""
        space, rng = self.space, np.random.default_rng(0)
        lengths = _TABLE_ROWS if space.tables else _TABLE_ROWS[:2]
        with suppress(TooWide):
            for hint in lengths if hints is None else hints:
                rows = dict(hint.rows) if isinstance(hint, Cases) else space.rows(hint)
                size = space.affordable(_BATCH, rows)
                moments = self._moments(
                    sampler := Sampler(space, size, rows, Leaning.THRESHOLDS, rng)
                )
                if isinstance(hint, Cases):
                    moments = self._through(hint, moments)
                # Routes of different lengths end at different steps, and so in different states.
                yield from (
                    self._pairs(kind, sampler, *moments)
                    for kind in kinds
                    if not (kind == "pause" and self._is_timed)
                )

    def routes(self, pairs: Pairs, row: int, *names: str) -> tuple[Route, ...]:
        inputs = self.space.needed.values()
        return tuple(
            Route(
                tuple({i.name: plain(i, at[i.name][row]) for i in inputs} for at in run.moments),
                {name: tuple((run.paid[name][:, row] + 0.0).tolist()) for name in names},
                {name: float(run.returns[name][row]) + 0.0 for name in names},
            )
            for run in pairs.runs
        )

    def _moments(self, sampler: Sampler) -> list[Moment]:
        first, clocks = sampler.moment(self.space.needed), {"progress"} & self.space.needed.keys()
        moments = [first, *sampler.moves(first, [*self.space.varying, *clocks], 4, odds=0.3)]
        for name in clocks:
            for moment, values in zip(moments, np.sort([m[name] for m in moments], 0), strict=True):
                moment[name] = values
        return moments

    def _through(self, hint: Cases, moments: list[Moment]) -> list[Moment]:
        """Each row takes the hint's step at one of the places where a route takes a step."""
        planted = [{name: values.copy() for name, values in moment.items()} for moment in moments]
        for name, given in self.space.needed.items():
            before, after = within(given, 1.0 * hint.arrays[name][0, -2:])
            if given.constant or name in ("step", "progress"):
                for moment in planted:
                    moment[name][:] = before if name == "step" else after
            elif name not in FLAGS:
                for row, (start, end) in enumerate(_STEPS):
                    planted[start][name][row :: len(_STEPS)] = before
                    planted[end][name][row :: len(_STEPS)] = after
        return planted

    @np.errstate(all="ignore")
    def _pairs(
        self,
        kind: Kind,
        sampler: Sampler,
        a: Moment,
        b: Moment,
        other: Moment,
        c: Moment,
        d: Moment,
    ) -> Pairs:
        on, tail = ~a["terminated"], [c] * max(1, self._evaluator.depth)
        if kind in ("ending", "longer"):
            c, d = (sampler.after(a, last | {"terminated": on}) for last in (c, d))
        # Long enough for a first step to pass through every window.
        wait = [a] * min(self._evaluator.window, _LONGEST_WAIT)
        routes = {
            "detour": ([b, *tail], [other, *tail]),
            "truncation": ([*tail[1:], c | {"truncated": on}], tail),
            "pause": (tail, [*tail, c]),
            "ending": ([b, *wait, c], [other, *wait, d]),
            "longer": ([c], [b, d]),
            "single": ([c], [d]),
        }[kind]
        first, second = (self._run([a] * (1 + self._needs_run_up) + route) for route in routes)
        usable = np.isfinite([*first.returns.values(), *second.returns.values()]).all(0)
        sizes = (np.abs(paid).sum(0) for run in (first, second) for paid in run.paid.values())
        noise = np.asarray(_NOISE * (1e-3 + sum(sizes)))
        if kind in ("detour", "truncation", "pause"):
            for variable, mine in first.kept.items():
                usable &= throughout(mine == second.kept[variable])
        return Pairs(kind, (first, second), np.asarray(usable), noise)

    def _run(self, moments: list[Moment]) -> PaidRoutes:
        if self._is_timed:
            # Skipping ahead would leave memories and longer histories out of step.
            start = np.where(self.space.episodic, 1.0, moments[0]["step"])
            moments = [m | {"step": (start + k - 1) * bool(k)} for k, m in enumerate(moments)]
        played = self._evaluator.evaluate(moments)
        weights = self._discount ** np.arange(len(moments) - 1)[:, None]
        returns = {name: (weights * played.values[name]).sum(0) for name in self._names}
        return PaidRoutes(moments, played.values, returns, played.kept)


def largest_addend(roots: Sequence[Node]) -> Node:
    largest = ZERO
    addends = (
        arg for node in graph.walk(roots) if node.op in ("add", "sub", "sum") for arg in node.args
    )
    for addend in dict.fromkeys(addends):
        size = apply("where", apply("isfinite", addend), apply("abs", addend), ZERO)
        largest = apply("max", largest, graph.reduced("greatest", size, addend.axes))
    return largest

"""Pairs of short made-up episodes with a common start, paid by the compiled callable.

They are the evidence behind every negative verdict: a potential pays the same along any two
routes between the same states, and the same along any two routes to termination.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.sampling import constants_in, elements, sample_inputs
from rewardlang.ir import graph
from rewardlang.ir.components import Input
from rewardlang.ir.graph import ZERO, Node, apply
from rewardlang.runtime.batch import Array
from rewardlang.runtime.reward import Reward
from rewardlang.semantics.checker import Checked

Moment = dict[str, Array]
Kind = Literal["detour", "truncation", "pause", "ending", "longer", "single"]

_BATCH = 1500
# Numbers in one moment of a batch, and the most that one transition may have to be tried at all.
_BATCH_ELEMENTS, MOST_ELEMENTS = 500_000, 5_000_000
_TABLE_ROWS = (1, 2, 4)
_SIZE = "(size)"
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
class Run:
    moments: Sequence[Moment]
    paid: dict[str, Array]  # (steps, batch)
    returns: dict[str, Array]
    kept: Sequence[Array]


@dataclass(frozen=True, eq=False)
class Pairs:
    kind: Kind
    runs: tuple[Run, Run]
    usable: Array
    noise: Array

    def gap(self, name: str) -> Array:
        """How much more the first route returns than the second; 0 if it may be rounding."""
        with np.errstate(all="ignore"):
            gap = self.runs[0].returns[name] - self.runs[1].returns[name]
        return np.where(self.usable & (np.abs(gap) > self.noise), gap, 0.0)

    def ties(self, name: str) -> Array:
        """Where both routes return the same, judged at that formula's own scale."""
        with np.errstate(all="ignore"):
            size = sum(np.abs(run.paid[name]).sum(0) for run in self.runs)
            gap = self.runs[0].returns[name] - self.runs[1].returns[name]
        return np.asarray(self.usable & (np.abs(gap) <= _TIE * size))

    def simplest(self, rows: Array) -> int:
        """Of the given rows, that in which the fewest and smallest values change."""
        cost = np.zeros(len(rows))
        for run in self.runs:
            for moment in run.moments:
                for name, values in moment.items():
                    changed = values != run.moments[0][name]
                    parts = changed + 0.01 * np.log1p(np.abs(values.astype(np.float64)))
                    cost += parts.reshape(len(rows), -1).sum(1)
        return int(np.where(rows, cost, np.inf).argmin())


class Trials:
    def __init__(
        self, checked: Checked, formulas: Mapping[str, Node], discount: float, deadline: Deadline
    ) -> None:
        self._names, self._discount, self._deadline = list(formulas), discount, deadline
        deadline.enforce()
        self._model = checked.model
        self._reward = as_metrics(
            checked, {**formulas, _SIZE: largest_addend([*formulas.values()])}
        )
        deadline.enforce()
        plans = self._reward.plans
        deadline.enforce()
        names = dict.fromkeys([*plans.start.inputs(self._model), *plans.step.inputs(self._model)])
        self.inputs = [self._model.inputs[name] for name in names]
        self._roots = [output.node for output in (*plans.start.outputs, *plans.step.outputs)]
        self._hints = constants_in([output.node for output in plans.step.outputs])
        self._hints += [float(n) for p in self._model.param_values.values() for n in np.ravel(p)]
        self._lag = max((variable.lag for variable in plans.kept), default=0)
        self._remembers = any(name in self._model.memories for name, _ in plans.kept)
        # The reset is special to these, so routes part only after an ordinary step.
        self._needs_run_up = (
            self._lag > 1
            or "step" in names
            or any(
                (given := self._model.inputs.get(name)) is None
                or given.start is not None
                or given.is_action
                for name, _ in plans.kept
            )
        )

    def pairs(self, *kinds: Kind) -> Iterator[Pairs]:
        rng = np.random.default_rng(0)
        has_tables = any(declared.table for declared in self.inputs)
        for rows in _TABLE_ROWS if has_tables else _TABLE_ROWS[:2]:
            if (width := elements(self._model, self._roots, rows)) > MOST_ELEMENTS:
                return
            moments = self._moments(rng, rows, max(1, min(_BATCH, _BATCH_ELEMENTS // width)))
            for kind in kinds:
                # Routes of different lengths end at different steps, and so in different states.
                if kind != "pause" or all(declared.name != "step" for declared in self.inputs):
                    yield self._pairs(kind, *moments)

    def routes(self, pairs: Pairs, row: int) -> tuple[Route, ...]:
        return tuple(
            Route(
                tuple(
                    {d.name: plain(d, moment[d.name][row]) for d in self.inputs}
                    for moment in run.moments
                ),
                {name: tuple((run.paid[name][:, row] + 0.0).tolist()) for name in self._names},
                {name: float(run.returns[name][row]) + 0.0 for name in self._names},
            )
            for run in pairs.runs
        )

    def _moments(self, rng: np.random.Generator, rows: int, size: int) -> list[Moment]:
        names = [declared.name for declared in self.inputs]
        self._deadline.enforce()
        first, *later = (
            sample_inputs(self._model, names, size, rng, rows, self._hints) for _ in range(5)
        )
        for declared in self.inputs:
            name, shape = declared.name, first[declared.name].shape
            # Few changes make a witness that can be read, and keep other conditions as they are.
            chance = rng.choice([0.0, 0.5, 1.0], (size, *[1] * (len(shape) - 1)))
            moves = (rng.random(shape) < chance) & (not declared.constant)
            for moment in later:
                moment[name] = np.where(moves, moment[name], first[name])
        moments = [first, *later]
        if "progress" in first:
            for moment, values in zip(
                moments, np.sort([m["progress"] for m in moments], 0), strict=True
            ):
                moment["progress"] = values
        off = np.zeros(size, np.bool_)
        return [moment | {"terminated": off, "truncated": off} for moment in moments]

    def _pairs(
        self, kind: Kind, a: Moment, b: Moment, other: Moment, c: Moment, d: Moment
    ) -> Pairs:
        on, tail = ~a["terminated"], [c] * max(1, self._lag)
        routes = {
            "detour": ([b, *tail], [other, *tail]),
            "truncation": ([*tail[1:], c | {"truncated": on}], tail),
            "pause": (tail, [*tail, c]),
            "ending": ([b, c | {"terminated": on}], [other, d | {"terminated": on}]),
            "longer": ([c | {"terminated": on}], [b, d | {"terminated": on}]),
            "single": ([c], [d]),
        }[kind]
        first, second = (self._run([a] * (1 + self._needs_run_up) + route) for route in routes)
        with np.errstate(all="ignore"):
            returns = [*first.returns.values(), *second.returns.values()]
            usable = np.asarray(np.isfinite(returns).all(0))
            noise = _NOISE * (
                1e-3 + sum(np.abs(p).sum(0) for r in (first, second) for p in r.paid.values())
            )
        if kind in ("detour", "truncation", "pause"):
            for mine, theirs in zip(first.kept, second.kept, strict=True):
                usable &= (mine == theirs).reshape(len(usable), -1).all(1)
        return Pairs(kind, (first, second), usable, np.asarray(noise))

    def _run(self, moments: list[Moment]) -> Run:
        if "step" in moments[0]:
            # Skipping ahead would leave memories and longer histories out of step.
            can_skip = self._lag <= 1 and not self._remembers
            start = moments[0]["step"] if can_skip else np.ones_like(moments[0]["step"])
            moments = [m | {"step": (start + k - 1) * bool(k)} for k, m in enumerate(moments)]
        state, steps = self._reward.start(moments[0]), []
        for moment in moments[1:]:
            self._deadline.enforce()
            _, _, state = self._reward.step(state, moment)
            steps.append(state.metrics)
        paid = {name: np.array([step[name] for step in steps]) for name in steps[0]}
        weights = self._discount ** np.arange(len(steps))[:, None]
        with np.errstate(all="ignore"):
            returns = {name: (weights * paid[name]).sum(0) for name in self._names}
        return Run(moments, paid, returns, list(state.kept.values()))


def as_metrics(checked: Checked, formulas: Mapping[str, Node]) -> Reward:
    """As metrics, they may be undefined on a made-up transition without raising."""
    bare = {"components": (), "reward": None, "properties": {}, "metrics": dict(formulas)}
    return Reward(replace(checked, model=checked.model.model_copy(update=bare)), metrics=True)


def largest_addend(roots: Sequence[Node]) -> Node:
    largest = ZERO
    addends = (
        arg for node in graph.walk(roots) if node.op in ("add", "sub", "sum") for arg in node.args
    )
    for addend in dict.fromkeys(addends):
        size = apply("where", apply("isfinite", addend), apply("abs", addend), ZERO)
        for axis in addend.axes:
            size = apply("greatest", size, data=axis)
        largest = apply("max", largest, size)
    return largest


def plain(declared: Input, value: Array) -> Any:
    options = declared.type.options
    return np.array(options)[value].tolist() if options else value.tolist()

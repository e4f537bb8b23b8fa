"""The intervals of a spec's inputs, params and memories, and so of any of its nodes."""

from collections.abc import Iterable, Mapping
from functools import partial, reduce

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.intervals.evaluator import IntervalEvaluator
from rewardlang.analysis.intervals.interval import (
    ANYTHING,
    EITHER,
    INF,
    LARGE,
    Interval,
    between,
    hull,
    point,
)
from rewardlang.analysis.sampling.values import bounds, is_whole
from rewardlang.ir import graph
from rewardlang.ir.components import Input, Memory, Model
from rewardlang.ir.graph import Node

# Rounds of a memory's fixed point: exact ones, then ones that jump to the bounds of its parts.
_EXACT_ROUNDS, _JUMPING_ROUNDS = 3, 12


class Ranges:
    """Bounds that hold on every step that keeps to the ranges and the assumptions.

    The params are at their values, unless `params` gives their bounds.
    """

    def __init__(
        self, model: Model, deadline: Deadline | None = None, params: Mapping[str, Interval] = {}
    ) -> None:
        self._model, self._params = model, params
        # For each memory, its interval after a step and its interval before one.
        self._memories: dict[str, tuple[Interval, Interval]] = {}
        self._evaluator = IntervalEvaluator(self._leaf, model.inputs)
        for name, memory in model.memories.items():
            if deadline and deadline.has_passed:
                break  # The other memories can then be anything.
            self._settle(name, memory)

    def of(self, nodes: Iterable[Node], given: Node = graph.TRUE) -> list[Interval]:
        """On the steps where `given` holds."""
        roots = list(nodes)
        found = self._evaluator.bound(roots)
        if given is graph.TRUE and not self._model.assumptions:
            return [found[root] for root in roots]
        # The last is read first, and may decide what an assumption before it says.
        known = reduce(partial(graph.apply, "and"), [*self._model.assumptions, given])
        return [self._evaluator.given(known, root) for root in roots]

    def declared(self, nodes: Iterable[Node]) -> list[Interval]:
        """By the ranges alone."""
        roots = list(nodes)
        return [*map(self._evaluator.bound(roots).__getitem__, roots)]

    def allow(self, condition: Node) -> bool:
        """False only if the ranges alone rule it out."""
        return self._evaluator.allows(condition)

    def _keep(self, name: str, new: Interval, old: Interval) -> None:
        self._memories[name] = new, old
        self._evaluator.forget(name)

    def _settle(self, name: str, memory: Memory) -> None:
        def following(old: Interval) -> Interval:
            self._keep(name, old, old)
            return self.declared([memory.next])[0]

        # The values at reset are among those that `prev` can give.
        old = start = self.declared([graph.previous(memory.start)])[0]
        self._keep(name, start, start)
        parts = self.declared(graph.walk([memory.next]))
        ends = {abs(end) for part in parts if part.is_bounded for end in part[:2]}
        # A running average may pass the end of its input's range by a rounding error.
        stops = [0.0, *(end * scale for end in ends for scale in (1, -1, 1 + 1e-12, -1 - 1e-12))]
        rounds = 0
        while (grown := hull([old, new := following(old)])) != old:
            rounds += 1
            jumps = stops if rounds <= _EXACT_ROUNDS + _JUMPING_ROUNDS else []
            old = grown if rounds <= _EXACT_ROUNDS else _widened(old, grown, jumps)
        # Widening overshoots, and one more step takes some of that back.
        new = following(hull([start, new]))
        self._keep(name, new, hull([start, new]))

    def _leaf(self, leaf: Node) -> list[Interval]:
        if leaf.op == "reference":
            ranges = [ANYTHING]
        elif leaf.op == "param" and leaf.data in self._params:
            ranges = [self._params[leaf.data]]
        elif leaf.op != "variable":
            value = self._model.params[leaf.data].value if leaf.op == "param" else leaf.data
            ranges = list(map(point, value if isinstance(value, tuple) else [value]))
        elif leaf.data.name in self._model.inputs:
            ranges = _declared(self._model.inputs[leaf.data.name], earlier=leaf.data.lag > 0)
        elif leaf.data.name in self._memories:
            ranges = [self._memories[leaf.data.name][leaf.data.lag > 0]]
        else:
            ranges = [EITHER if leaf.is_bool else ANYTHING]
        return ranges if len(set(ranges)) > 1 else ranges[:1]


def _declared(given: Input, earlier: bool) -> list[Interval]:
    (low, high), whole = bounds(given), is_whole(given)
    has_start = earlier and (given.start is not None or given.is_action)
    columns = np.broadcast_arrays(*map(np.ravel, (low, high, given.start or 0.0)))
    return [
        hull(
            [between(max(low, -LARGE), min(high, LARGE), whole=whole), *[point(start)] * has_start]
        )
        for low, high, start in np.array(columns, float).T.tolist()
    ]


def _widened(old: Interval, grown: Interval, stops: list[float]) -> Interval:
    """Each end that is still moving jumps to the next stop, so that the search ends."""
    stops = [*stops, -LARGE, LARGE, -INF, INF]
    low = old.low if grown.low == old.low else max(s for s in stops if s <= grown.low)
    high = old.high if grown.high == old.high else min(s for s in stops if s >= grown.high)
    gap = grown.gap if grown.gap == old.gap else 0.0
    return hull([grown, between(low, high, grown.nan, grown.whole, gap)])._replace(gap=gap)

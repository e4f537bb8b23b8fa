"""Keeps made-up episodes to a spec's `assume` lines.

Chance alone would never meet `x == y + 1`, so a broken comparison is mended by moving one side.
That is only a best effort: `hold` has the last word.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.sampling.cases import Cases
from rewardlang.analysis.sampling.timeline import CaseEvaluator, run_at
from rewardlang.analysis.sampling.values import bounds, is_whole, within
from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.program import Output
from rewardlang.ir import graph
from rewardlang.ir.assumptions import bearing_on
from rewardlang.ir.components import FLAGS, Input, Model
from rewardlang.ir.graph import ONE, TRUE, Node, apply
from rewardlang.runtime.batch import Array

_PLACE, _PASSES, _DEEPEST = "(place)", 24, 30


class _Move(NamedTuple):
    """Where `broken` holds, `target`, which is an input or a part of one, becomes `value`."""

    target: Node
    broken: Node
    value: Node


class Assumptions:
    """Those that bear on some inputs."""

    def __init__(self, model: Model, names: set[str]) -> None:
        self._model, self.nodes = model, bearing_on(model, names)

    def hold(self, cases: Cases, standing: bool = False) -> Array:
        """For each case and step. `standing` judges each first moment, as if nothing changed."""
        if standing:
            twice = {name: values[:, [0, 0]] for name, values in cases.arrays.items()}
            cases = replace(cases, arrays=twice | {"step": twice["step"] * 0 + [0, 1]})
        if not self.nodes:
            return np.ones((len(cases), cases.steps), np.bool_)
        return self._evaluator(cases)[0]

    def mended(self, cases: Cases, first: int = 0, endings: bool = False) -> Cases:
        """Moments before `first` stay, and so do the end flags, unless the `endings` may move.

        A case of one moment is taken to stand still.
        """
        if not self._programs:
            return cases
        arrays = {name: values.copy() for name, values in cases.arrays.items()}
        moments = np.arange(min(max(first, 1), cases.steps), cases.steps + 1)
        rows, at = np.repeat(np.arange(len(cases)), len(moments)), np.tile(moments, len(cases))
        for _ in range(_PASSES):
            before = {name: values.copy() for name, values in arrays.items()}
            for (name, lag), program in self._programs:
                given, values = self._model.inputs[name], arrays[name]
                if (name in FLAGS and not endings) or (given.constant and first):
                    continue
                places = np.arange(1.0 * values.size).reshape(values.shape)
                place, broken, new = run_at(program, cases, arrays | {_PLACE: places}, rows, at)
                may_move = at == cases.steps if name in FLAGS else np.maximum(at - lag, 0) >= first
                broken = (broken.T & may_move).T & np.isfinite(place) & np.isfinite(new)
                if broken.any():
                    arrays[name] = _moved(given, values, place[broken].astype(int), new[broken])
            if all(np.array_equal(before[name], arrays[name]) for name in arrays):
                break
        return replace(cases, arrays=arrays)

    @cached_property
    def _evaluator(self) -> CaseEvaluator:
        return CaseEvaluator(self._model, [reduce(_both, self.nodes)])

    @cached_property
    def _programs(self) -> list[tuple[graph.Variable, NumpyProgram]]:
        """For each move: where in its input's array it lands, whether it is needed, its value."""
        model, programs = self._model, []
        for node in self.nodes:
            if any(leaf.data.name in model.memories for leaf in graph.variables([node])):
                continue
            for target, broken, value in _Mender(model.inputs).moves(node, True, TRUE):
                leaf = _leaf_of(target)
                numbered = graph.variable(_PLACE, leaf.data.lag, leaf.axes)
                [place] = graph.rewrite([target], lambda n: numbered if n is leaf else n)  # noqa: B023
                axes = tuple(sorted({*target.axes, *broken.axes, *value.axes}))
                outputs = [Output(each, axes) for each in (place, broken, value)]
                programs.append((leaf.data, NumpyProgram(outputs, model.param_values, False)))
        return programs


def _moved(given: Input, values: Array, places: Array, new: Array) -> Array:
    moved = values.astype(np.float64, order="C")
    if given.constant:
        case, _, *rest = np.unravel_index(places, values.shape)
        np.moveaxis(moved, 1, -1)[(case, *rest)] = new[:, None]
    else:
        moved.reshape(-1)[places] = new
    return within(given, moved)


class _Mender:
    def __init__(self, inputs: Mapping[str, Input]) -> None:
        self._inputs, self._left = inputs, 20 * _DEEPEST

    def moves(self, node: Node, wanted: bool, guard: Node, depth: int = 0) -> Iterator[_Move]:
        """What would give a condition the `wanted` value, wherever `guard` holds."""
        self._left -= 1
        if depth > _DEEPEST or self._left < 0:
            return
        op, args, broken = node.op, node.args, _both(guard, _is(node, not wanted))

        def of(part: Node, value: bool, where: Node) -> list[_Move]:
            return [*self.moves(part, value, where, depth + 1)]

        if op == "not":
            yield from of(args[0], not wanted, guard)
        elif (op, wanted) in (("and", True), ("or", False), ("all", True), ("any", False)):
            yield from (move for arg in args for move in of(arg, wanted, guard))
        elif op in ("and", "or"):
            # Either will do. In `not a or b` it is `b` that follows.
            yield from of(args[1], wanted, broken) or of(args[0], wanted, broken)
        elif op == "where":
            for branch, taken in zip(args[1:], (True, False), strict=True):
                yield from of(branch, wanted, _both(guard, _is(args[0], taken)))
        elif self._input(node):
            yield _Move(graph.as_number(node), broken, graph.constant(float(wanted)))
        elif op in ("eq", "ne") and all(arg.op == "number" and arg.args[0].is_bool for arg in args):
            is_same = wanted == (op == "eq")
            for own, other in self._sides([arg.args[0] for arg in args], any_kind=True):
                for value in (True, False):
                    yield from of(own, value, _both(guard, _is(other, value == is_same)))
        elif op in ("eq", "ne", "lt", "le"):
            for own, other in self._sides(args)[:1]:
                yield _Move(own, broken, self._value(node, wanted, own, other))

    def _value(self, test: Node, wanted: bool, own: Node, other: Node) -> Node:
        given = self._inputs[_leaf_of(own).data.name]
        low, high = (graph.constant(float(end)) for end in _ends(given))
        if test.op in ("eq", "ne") and wanted == (test.op == "eq"):
            return other
        gap = ONE if is_whole(given) else graph.constant(0.01)
        if test.op in ("eq", "ne"):
            return apply("where", apply("lt", own, high), apply("add", own, gap), low)
        is_below = wanted == (own is test.args[0])
        towards, end = ("sub", low) if is_below else ("add", high)
        # Mirrored in the limit, and wrapped round into the room that is left.
        over, room = (apply("abs", apply("sub", each, other)) for each in (own, end))
        return apply(towards, other, apply("max", apply("mod", over, room), gap))

    def _sides(self, pair: Sequence[Node], any_kind: bool = False) -> list[tuple[Node, Node]]:
        """Each side that can move, with the other. The flags, constants and the past come last."""

        def reluctance(sides: tuple[Node, Node]) -> tuple[bool, bool, int]:
            given = self._input(sides[0])
            if given is None:
                return False, False, 0
            return given.name in FLAGS, given.constant, _leaf_of(sides[0]).data.lag

        both = [(pair[0], pair[1]), (pair[1], pair[0])]
        return sorted((s for s in both if any_kind or self._input(s[0])), key=reluctance)

    def _input(self, node: Node) -> Input | None:
        leaf = _leaf_of(node)
        is_free = leaf.op == "variable" and leaf.data.name not in ("step", "progress")
        return self._inputs.get(leaf.data.name) if is_free else None


def _leaf_of(node: Node) -> Node:
    while node.op in ("pick", "number"):
        node = node.args[0]
    return node


def _ends(given: Input) -> tuple[float, float]:
    low, high = bounds(given)
    return low.min(), high.max()


def _is(condition: Node, value: bool) -> Node:
    return condition if value else apply("not", condition)


def _both(first: Node, second: Node) -> Node:
    return second if first is TRUE else apply("and", first, second)

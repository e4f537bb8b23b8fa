"""Tells what a formula really depends on, by working it out modulo a prime.

Arithmetic is exact there, and every other function is a hash of its arguments. So two formulas get
the same numbers only if algebra alone makes them equal: no threshold is too narrow to be noticed,
and nothing is lost to rounding.
"""

import math
import zlib
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from functools import cache

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.ir import graph
from rewardlang.ir.components import Model
from rewardlang.ir.graph import Axis, Node
from rewardlang.ir.operations import OPERATIONS, REDUCTIONS
from rewardlang.runtime.batch import Array

_PRIME, _OPEN_ROWS, _SMALL = 2**31 - 19, 3, 2**17
# The numbers in one value, and in all that are kept.
_MOST_ELEMENTS, _MOST_IN_ALL = 300_000, 20_000_000
_LEAVES = ("variable", "param", "reference")
# These make positions of positions, so on small whole constants they are really computed.
_ON_POSITIONS = ("lt", "le", "eq", "ne", "min", "max", "mod", "floordiv")


class Fingerprints:
    """A value is (trial, …). Each later trial draws one leaf again, and the last all inputs.

    The `fixed` nodes are known to be constant. A node that is too wide has no fingerprint.
    """

    def __init__(
        self, model: Model, roots: Iterable[Node], fixed: Mapping[Node, float], deadline: Deadline
    ) -> None:
        nodes = graph.walk(roots)
        leaves = dict.fromkeys(node.data for node in nodes if node.op in _LEAVES)
        self._trials = {key: 1 + index for index, key in enumerate(leaves)}
        self._rows = {given.table: given.rows for given in model.inputs.values()}
        self._rng, self._drawn = np.random.default_rng(0), dict[Hashable, Array]()
        self._values: dict[Node, Array] = {}
        self._static: set[Node] = set()
        left = _MOST_IN_ALL
        for node in nodes:
            deadline.enforce()
            size = (len(leaves) + 2) * math.prod(self._shape(node.axes))
            if size > min(_MOST_ELEMENTS, left) or not all(map(self.knows, node.args)):
                continue
            is_open = isinstance(node.data, Axis) and self._is_open(node.data)
            if not (node.op in _LEAVES or is_open) and self._static.issuperset(node.args):
                self._static.add(node)
            value = _residues(fixed[node]) if node in fixed else self._compute(node) % _PRIME
            self._values[node] = np.broadcast_to(value, (len(value), *self._shape(node.axes)))
            left -= size

    def knows(self, node: Node) -> bool:
        return node in self._values

    def is_zero(self, node: Node) -> bool:
        return self.knows(node) and not self._values[node].any()

    def is_constant(self, node: Node) -> bool:
        return self.knows(node) and bool((self._values[node] == self._values[node][0]).all())

    def reads_inputs(self, node: Node) -> bool:
        """True if in doubt."""
        return not self.knows(node) or bool((self._values[node][0] != self._values[node][-1]).any())

    def depends(self, node: Node, leaf: Node) -> bool:
        """True if in doubt."""
        value = self._values.get(node)
        return value is None or (
            len(value) > 1 and (value[0] != value[self._trials[leaf.data]]).any()
        )

    def direction(self, node: Node) -> int | None:
        """The same for single numbers that are multiples of each other; None if no input counts."""
        first, last = self._values[node][[0, -1]].tolist() if self.knows(node) else (0, 0)
        return last * pow(first, -1, _PRIME) % _PRIME if first and first != last else None

    def _is_open(self, axis: Axis) -> bool:
        return bool(axis.table) and not self._rows[axis.table]

    def _shape(self, axes: Iterable[Axis]) -> tuple[int, ...]:
        return tuple(axis.size or self._rows[axis.table] or _OPEN_ROWS for axis in axes)

    def _random(self, key: Hashable, shape: tuple[int, ...]) -> Array:
        if (key, shape) not in self._drawn:
            self._drawn[key, shape] = self._rng.integers(1, _PRIME, shape)
        return self._drawn[key, shape]

    def _aligned(self, node: Node, axes: tuple[Axis, ...]) -> Array:
        return self._values[node][:, *(slice(None) if a in node.axes else None for a in axes)]

    def _along(self, node: Node) -> Array:
        """The body of a reduction or pick, with the node's own axes and then the one it removes."""
        body, axis = node.args[0], node.data
        axes = tuple(sorted({*body.axes, axis}))
        value = np.moveaxis(self._aligned(body, axes), 1 + axes.index(axis), -1)
        value = value[:, *(slice(None) if a in axes and a != axis else None for a in node.axes)]
        return np.broadcast_to(value, (*value.shape[:-1], *self._shape([axis])))

    def _compute(self, node: Node) -> Array:
        op, axis, shape = node.op, node.data, self._shape(node.axes)
        if op in _LEAVES:
            first, again, last = self._random(node.data, (3, *shape))
            value = np.repeat(first[None], len(self._trials) + 2, axis=0)
            value[self._trials[node.data]], value[-1] = again, last if op == "variable" else first
            return value
        if op == "constant":
            return _residues(node.data)
        if op == "position":
            return (
                self._random(axis.table, (1, *shape))
                if self._is_open(axis)
                else np.arange(*shape)[None]
            )
        if op == "stack":
            others = tuple(a for a in node.axes if a != axis)
            items = np.broadcast_arrays(*(self._aligned(arg, others) for arg in node.args))
            return np.stack(items, 1 + node.axes.index(axis))
        if op == "pick":
            return self._pick(node)
        if op in REDUCTIONS:
            # Each row of a table of any length stands for an unknown number of them.
            counts = self._random(("rows", axis.table), (_OPEN_ROWS,)) if self._is_open(axis) else 1
            body = self._along(node) if op == "sum" else _hash(op, self._along(node))
            total: Array = (body * counts % _PRIME).sum(axis=-1) % _PRIME
            return total if op == "sum" else _hash(op, total)
        return self._elementwise(node, [self._aligned(arg, node.axes) for arg in node.args])

    def _pick(self, node: Node) -> Array:
        body, index = self._along(node), self._aligned(node.args[1], node.axes)
        size, places = body.shape[-1], _signed(index)
        if node.args[1].op == "position" and self._is_open(node.args[1].data):
            places = np.arange(_OPEN_ROWS).reshape(index.shape)
        elif node.args[1] not in self._static or self._is_open(node.data):
            places = np.asarray(size)
        if ((-size <= places) & (places < size)).all():
            return np.take_along_axis(body, places[..., None], -1)[..., 0]
        return _hash("pick", _hash("at", body, np.arange(size)).sum(axis=-1) % _PRIME, index)

    def _elementwise(self, node: Node, args: list[Array]) -> Array:
        op, a, b = node.op, args[0], args[-1]
        is_small = node.args[-1] in self._static and (abs(_signed(b)) < _SMALL).all()
        is_whole = is_small and node in self._static and (abs(_signed(a)) < _SMALL).all()
        if op in _ON_POSITIONS and is_whole and (b.all() or op not in ("mod", "floordiv")):
            return np.asarray(OPERATIONS[op].numpy(_signed(a), _signed(b)), np.int64)
        if op == "pow" and is_small and (b == b.flat[0]).all():
            exponent = int(_signed(b).flat[0])
            if node.args[0].op == "sqrt" and not exponent % 2:
                a, exponent = self._aligned(node.args[0].args[0], node.axes), exponent // 2
            return _power(a, exponent)
        match op:
            case "number":
                return a
            case "neg" | "not":
                return (op == "not") - a
            case "add" | "sub":
                return a + b if op == "add" else a - b
            case "mul" | "and" | "or":
                return a + b - a * b if op == "or" else a * b
            case "div":
                return a * _power(np.where(b, b, _SMALL), -1)
            case "where":
                return np.asarray(b + a * (args[1] - b))
            case "lt" | "le":
                return _hash("lt", b - a) if op == "lt" else 1 - _hash("lt", a - b)
            case "eq" | "ne":
                equal = _hash("eq", (a - b) ** 2)
                return equal if op == "eq" else 1 - equal
            case "min" | "max":
                return _hash(op, a + b, a * b)
            case "lookup":
                return _hash(op, *args, self._random(node.data, (1,)))
        value = _hash(op, a * a) if op in ("abs", "cos") else _hash(op, *args)
        keeps_zero = op in ("abs", "sqrt") or (op == "atan2" and node.args[1].op == "abs")
        return np.where(a, value, 0) if keeps_zero else value


def _signed(residues: Array) -> Array:
    return np.where(residues > _PRIME // 2, residues - _PRIME, residues)


def _residues(value: float | tuple[float, ...]) -> Array:
    return np.array([[*map(_residue, value)] if isinstance(value, tuple) else _residue(value)])


@cache
def _residue(value: float) -> int:
    """A float stands for its shortest decimal."""
    if not math.isfinite(value):
        return zlib.crc32(repr(value).encode()) % _PRIME
    exact = Fraction(repr(float(value)))
    return exact.numerator * pow(exact.denominator, -1, _PRIME) % _PRIME


def _power(base: Array, exponent: int) -> Array:
    result = np.ones_like(base)
    for bit in f"{exponent % (_PRIME - 1):b}":
        result = result * result % _PRIME
        result = result * base % _PRIME if bit == "1" else result
    return result


def _hash(name: str, *args: Array) -> Array:
    mixed = np.asarray(zlib.crc32(name.encode()))
    for arg in args:
        mixed = (mixed + arg % _PRIME) * 1_540_483_477 % _PRIME
        mixed = (mixed ^ (mixed >> 13)) * 1_103_515_245 % _PRIME
    return mixed

"""Random inputs within the declared ranges, leaning towards the values at which formulas turn."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.components import Input, Model
from rewardlang.ir.graph import Axis, Node
from rewardlang.ir.operations import REDUCTIONS
from rewardlang.runtime.batch import Array

# How far from 0, or from the nearest bound, a transition's values lie.
_SCALES = (1.0, 1.0, 3.0, 10.0, 10.0, 100.0)


def constants_in(nodes: Iterable[Node]) -> list[float]:
    values = (np.ravel(node.data) for node in graph.walk(nodes) if node.op == "constant")
    return sorted({float(value) for array in values for value in array if abs(value) < 1e9})


def elements(model: Model, roots: Iterable[Node], rows: int) -> int:
    """What one transition costs: the numbers in its inputs, and in the widest value made of them.

    A table of no fixed length counts as `rows` long.
    """
    lengths = {given.table: given.rows or rows for given in model.inputs.values()}

    def width(axes: Iterable[Axis]) -> int:
        return math.prod(axis.size or lengths[axis.table] for axis in axes)

    nodes = graph.walk(roots)
    loops = ({*node.axes, node.data} for node in nodes if node.op in REDUCTIONS)
    widest = max(map(width, [(), *loops, *{node.axes for node in nodes}]))
    inputs = {node.data.name: width(node.axes) for node in nodes if node.op == "variable"}
    return widest + sum(inputs.values())


def sample_inputs(
    model: Model,
    names: Iterable[str],
    size: int,
    rng: np.random.Generator,
    rows: int = 2,
    hints: Sequence[float] = (),
) -> dict[str, Array]:
    """A batch of the named inputs, as short decimals. `hints` are numbers worth hitting."""
    scale = rng.choice(_SCALES, size)
    special = rng.choice([0.0, 0.0, 0.2, 0.8], size)
    landmarks = np.array([0.0, 0.0, 1.0, -1.0, *hints, *(-hint for hint in hints)])
    batch = {}
    for declared in (model.inputs[name] for name in names):
        inner = [declared.rows or rows] * bool(declared.table)
        shape = (size, *inner, *filter(None, [declared.type.length]))
        if declared.type.kind == "number":
            per_row = (part.reshape(size, *[1] * (len(shape) - 1)) for part in (scale, special))
            batch[declared.name] = _numbers(declared, shape, rng, landmarks, *per_row)
        else:
            values = rng.integers(len(declared.type.options) or 2, size=shape)
            batch[declared.name] = values if declared.type.options else values.astype(np.bool_)
    return batch


def _numbers(
    declared: Input,
    shape: tuple[int, ...],
    rng: np.random.Generator,
    landmarks: Array,
    scale: Array,
    special: Array,
) -> Array:
    low, high = np.asarray(declared.low), np.asarray(declared.high)
    centre = np.clip(0.0, low, high)
    # A range up to this wide is meant as it stands; a wider one only says "large".
    reach = np.where((scale >= 10) & (high / 2 - low / 2 <= 5000), np.inf, scale)
    least, most = np.maximum(low, centre - reach), np.minimum(high, centre + reach)
    values = least + (most - least) * rng.random(shape)
    digits = 10.0 ** (2 - np.floor(np.log10(np.clip(most - least, 1e-9, 1.0))))
    values = np.round(values * digits) / digits
    nearby = rng.choice(landmarks, shape) + rng.choice([0, 0, 0, 0.25, -0.25, 1], shape)
    values = np.where(rng.random(shape) < special, nearby, values)
    return np.clip(np.round(values) if declared.whole else values, low, high) + 0.0  # type: ignore[no-any-return]

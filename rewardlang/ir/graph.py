"""The expression graph that every backend and analysis reads.

A node is one number or bool per transition and per position along its `axes`. A vector is a node
with the lane axis; the body of a generator has its loop's axis, which a reduction removes.
Equal expressions are the same object, so whatever is shared is computed once.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from rewardlang.ir.operations import having
from rewardlang.syntax.source import Span

_LANE_LEVEL = 1_000
_BOOL_OPS = having(lambda operation: operation.is_bool)


class Axis(NamedTuple):
    """A loop, numbered by how deeply it nests. It runs over a table's rows or has a fixed size."""

    level: int
    size: int = 0
    table: str = ""

    @property
    def is_lane(self) -> bool:
        return self.level == _LANE_LEVEL


def lane(length: int) -> Axis:
    return Axis(_LANE_LEVEL, length)


class Variable(NamedTuple):
    """An input, a memory or a remembered Φ, as it was `lag` steps ago."""

    name: str
    lag: int = 0


class Node:
    """`data` is a constant's value, a leaf's name, a lookup's field, or an operation's axis."""

    __slots__ = ("__weakref__", "args", "axes", "data", "is_bool", "op")
    op: str
    args: tuple["Node", ...]
    data: Any
    axes: tuple[Axis, ...]
    is_bool: bool

    def __repr__(self) -> str:
        return f"<{self.op} {'' if self.data is None else self.data}>"


Origins = dict[Node, list[Span]]
_interned: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def _node(op: str, args: tuple[Node, ...], data: Any, axes: Iterable[Axis], is_bool: bool) -> Node:
    ordered = tuple(sorted(axes))
    # repr tells 0.0 from -0.0, and makes NaN equal to itself.
    key = (op, args, repr(data) if op == "constant" else data, ordered, is_bool)
    node = _interned.get(key)
    if node is None:
        node = _interned[key] = Node()
        node.op, node.args, node.data, node.axes, node.is_bool = op, args, data, ordered, is_bool
    return node


def constant(value: float | bool | tuple[float, ...]) -> Node:
    if isinstance(value, tuple):
        return _node("constant", (), tuple(map(float, value)), [lane(len(value))], False)
    is_bool = isinstance(value, bool)
    return _node("constant", (), value if is_bool else float(value), (), is_bool)


def param(name: str, axes: Iterable[Axis] = ()) -> Node:
    return _node("param", (), name, axes, False)


def variable(name: str, lag: int = 0, axes: Iterable[Axis] = (), is_bool: bool = False) -> Node:
    return _node("variable", (), Variable(name, lag), axes, is_bool)


def reference(name: str) -> Node:
    """`total`, `reward`, `terms.PATH` or `weights.PATH`: filled in once the drops are known."""
    return _node("reference", (), name, (), False)


def position(axis: Axis) -> Node:
    """As the index of a `pick`, it moves a value from one axis to another of the same length."""
    return _node("position", (), axis, [axis], False)


def apply(op: str, *args: Node, data: Any = None) -> Node:
    axes = {axis for arg in args for axis in arg.axes}
    is_bool = op in _BOOL_OPS
    if op == "pick":
        axes = (set(args[0].axes) - {data}) | set(args[1].axes)
    elif op == "stack":
        axes.add(data)
        is_bool = args[0].is_bool
    elif op == "where":
        is_bool = args[1].is_bool
    elif op == "changed":
        axes, is_bool = set(data.axes), args[0].is_bool
    elif isinstance(data, Axis):
        axes.discard(data)
    return _node(op, args, data, axes, is_bool)


def as_number(node: Node) -> Node:
    return apply("number", node) if node.is_bool else node


def pick(body: Node, axis: Axis, index: Node) -> Node:
    """`body` where `axis` is at `index`; NaN, or false, if there is no such position."""
    picked = apply("pick", as_number(body), index, data=axis)
    return apply("eq", picked, ONE) if body.is_bool else picked


def is_position(index: float, size: int) -> bool:
    """Whether `pick` finds anything there. A negative index counts from the end."""
    return index.is_integer() and -size <= index < size


def total(nodes: Iterable[Node]) -> Node:
    return reduce(partial(apply, "add"), list(nodes) or [ZERO])


def reduced(op: str, node: Node, axes: Iterable[Axis]) -> Node:
    """Over each axis in turn."""
    return reduce(lambda inner, axis: apply(op, inner, data=axis), axes, node)


ZERO, ONE, NAN = constant(0), constant(1), constant(float("nan"))
TRUE, FALSE = constant(True), constant(False)


def walk(roots: Iterable[Node]) -> list[Node]:
    """Every node under `roots` once, arguments first. Graphs can be too deep to recurse over."""
    order: dict[Node, None] = {}
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, expanded = pending.pop()
        if expanded:
            order[node] = None
        elif node not in order:
            pending.append((node, True))
            pending.extend((arg, False) for arg in node.args[::-1])
    return list(order)


def variables(roots: Iterable[Node]) -> list[Node]:
    return [node for node in walk(roots) if node.op == "variable"]


def rewrite(
    roots: Sequence[Node], change: Callable[[Node], Node], origins: Origins | None = None
) -> list[Node]:
    """Rebuild bottom-up, passing each node through `change`. New nodes inherit their origins."""
    new: dict[Node, Node] = {}
    for node in walk(roots):
        args = tuple(new[arg] for arg in node.args)
        new[node] = change(node if args == node.args else apply(node.op, *args, data=node.data))
        if origins and node in origins:
            origins.setdefault(new[node], origins[node])
    return [new[root] for root in roots]


def with_params(roots: Sequence[Node], values: Mapping[str, Any]) -> list[Node]:
    """With a constant for each param that has a value."""
    return rewrite(
        roots, lambda n: constant(values[n.data]) if n.op == "param" and n.data in values else n
    )


def with_lag(leaf: Node, lag: int) -> Node:
    return variable(leaf.data.name, lag, leaf.axes, leaf.is_bool)


def previous(root: Node, origins: Origins | None = None, steps: int = 1) -> Node:
    """The same expression, so many steps earlier."""

    def delay(node: Node) -> Node:
        return with_lag(node, node.data.lag + steps) if node.op == "variable" else node

    return rewrite([root], delay, origins)[0]

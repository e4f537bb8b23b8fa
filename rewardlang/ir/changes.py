"""A `changed` node stays one while checking, because it may read `reward`, whose formula depends on
the terms that are dropped. `write_out` then replaces it by ordinary nodes.
"""

from collections.abc import Mapping
from typing import NamedTuple

from rewardlang.ir import graph
from rewardlang.ir.components import NUMBER, Input, Memory
from rewardlang.ir.graph import Axis, Node, Origins


class Target(NamedTuple):
    """A `lag` of None means at every step. The value of a column runs along `row`."""

    op: str
    name: str
    lag: int | None = None
    row: Axis | None = None


class Changes(NamedTuple):
    """The data of a `changed` node, whose arguments are EXPR and one value for each target."""

    axes: tuple[Axis, ...]
    targets: tuple[Target, ...]
    shuffled: tuple[str, ...]


def row_order(table: str) -> Input:
    """The permutation behind `shuffled(table)`, which the tester supplies."""
    return Input(name=f"shuffled({table})", type=NUMBER, table=table, constant=True)


def outer_loops(value: Node, target: Target) -> list[Axis]:
    return [axis for axis in value.axes if not axis.is_lane and axis != target.row]


def write_out(node: Node, memories: Mapping[str, Memory], origins: Origins | None) -> Node:
    """A `changed` node, whose arguments hold no other and no reference, as ordinary nodes."""
    changes: Changes = node.data
    body, *values = node.args
    body = _with_updates(body, memories, origins)
    # The loops around `changed` move to unused levels, so that no loop in EXPR captures them.
    nodes = graph.walk([body, *values])
    axes = [axis for n in nodes for axis in (*n.axes, n.data) if isinstance(axis, Axis)]
    axes += [target.row for target in changes.targets if target.row]
    free = 1 + max((axis.level for axis in axes if not axis.is_lane), default=0)
    moved: dict[Axis, Axis] = {}
    replacements = {}
    for target, value in zip(changes.targets, values, strict=True):
        for axis in outer_loops(value, target):
            moved[axis] = axis._replace(level=free + axis.level)
            value = _moved(value, axis, moved[axis])
        replacements[target[:3]] = value, target.row

    def substitute(leaf: Node) -> Node:
        if leaf.op == "param":
            return replacements.get(("param", leaf.data, None), (leaf, None))[0]
        if leaf.op != "variable":
            return leaf
        name, lag = leaf.data
        found = replacements.get((leaf.op, name, lag)) or replacements.get((leaf.op, name, None))
        value, row = found or (leaf, None)
        if row:
            value = _moved(value, row, leaf.axes[0])
        for axis in leaf.axes:
            if axis.table in changes.shuffled and name != row_order(axis.table).name:
                value = graph.pick(value, axis, row_order(axis.table).leaf(axis))
        return value

    [result] = graph.rewrite([body], substitute, origins)
    for axis, spare in moved.items():
        result = _moved(result, spare, axis)
    return result


def _moved(node: Node, old: Axis, new: Axis) -> Node:
    return graph.pick(node, old, graph.position(new)) if old in node.axes and old != new else node


def _with_updates(body: Node, memories: Mapping[str, Memory], origins: Origins | None) -> Node:
    """With each memory's new value written out, so that it follows the changed inputs."""
    updates: dict[Node, Node] = {}

    def updated(root: Node) -> Node:
        return graph.rewrite([root], lambda node: updates.get(node, node), origins)[0]

    for memory in memories.values():
        updates[memory.leaf] = updated(memory.next)
    return updated(body)

"""The values to show of a step on which an assumption is false."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rewardlang.ir import graph
from rewardlang.ir.components import maker_of
from rewardlang.ir.graph import Axis, Node, apply
from rewardlang.rollouts.auditing.rounding import COMPARISONS
from rewardlang.semantics.checker import Checked
from rewardlang.syntax.source import Span

# A vector of up to this length is shown whole.
_SHORT, _MOST_SHOWN = 4, 8


class Culprit(NamedTuple):
    """`label` has a `{}` for each of `places`. `elements` are one node, or a vector's."""

    label: str
    places: list[Node]
    elements: list[Node]
    is_bool: bool
    options: tuple[str, ...] = ()

    def shown(self, values: Mapping[Node, float]) -> dict[str, Any]:
        places, found = ([values[n] for n in nodes] for nodes in (self.places, self.elements))
        if not all(map(math.isfinite, places)):
            return {}
        label = self.label
        for place in places:
            label = label.replace("{}", str(int(place)), 1)
        typed = [
            self.options[int(value)] if self.options else bool(value) if self.is_bool else value
            for value in found
        ]
        return {label: typed if len(typed) > 1 else typed[0]}


def culprits(checked: Checked, condition: Node, line: Span) -> list[Culprit]:
    """What it reads, at the first row or element where an `all` fails; then what it compares."""
    nodes = graph.walk([condition])
    failing: dict[Axis, Node] = {}
    for node in nodes:
        if node.op == "all" and not node.axes:
            axis = node.data
            each = graph.constant(tuple(range(axis.size))) if axis.is_lane else graph.position(axis)
            place = apply("where", node.args[0], graph.constant(math.inf), each)
            first = graph.reduced("least", place, [axis])
            failing[axis] = apply("min", failing[axis], first) if axis in failing else first
    read = [_read(checked, *each, failing) for each in dict.fromkeys(_leaves(condition, nodes))]
    found = [each for each in read if each]
    known = {node for each in found for node in each.elements}
    for side in (arg for node in nodes if node.op in COMPARISONS for arg in node.args):
        spans = [span for span in checked.origins.get(side, ()) if line.contains(span)]
        if spans and side.args and not side.axes and side not in known:
            found.append(Culprit(spans[0].excerpt, [], [graph.as_number(side)], side.is_bool))
    return found[-_MOST_SHOWN:]


def _leaves(root: Node, nodes: list[Node]) -> Iterator[tuple[Node, Node | None]]:
    """Each variable, with its index where only one element is read."""
    if root.op == "variable":
        yield root, None
    for node in nodes:
        is_element = node.op == "pick" and not node.axes and node.args[1].op == "constant"
        for arg in node.args:
            if arg.op == "variable" and not maker_of(arg.data.name):
                yield arg, node.args[1] if is_element else None


def _read(
    checked: Checked, leaf: Node, index: Node | None, failing: Mapping[Axis, Node]
) -> Culprit | None:
    (name, lag), node, places = leaf.data, graph.as_number(leaf), list[Node]()
    declared, elements = checked.model.inputs.get(name), None
    for axis in leaf.axes:
        if index is None and axis.is_lane and axis.size <= _SHORT:
            elements = [graph.pick(node, axis, graph.constant(i)) for i in range(axis.size)]
            break
        if (place := index or failing.get(axis)) is None:
            return None
        node, places = graph.pick(node, axis, place), [*places, place]
        table = declared.table if declared and not axis.is_lane else ""
        name = f"{table}[{{}}]{name.removeprefix(table)}" if table else f"{name}[{{}}]"
    label = name if not lag else f"prev({name})" if lag == 1 else f"prev({name}, {lag})"
    options = declared.type.options if declared else ()
    return Culprit(label, places, elements or [node], leaf.is_bool, options)

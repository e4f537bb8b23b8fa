"""Which of a spec's assumptions have a bearing on a question."""

from collections.abc import Iterable

from rewardlang.ir import graph
from rewardlang.ir.components import Model
from rewardlang.ir.graph import Node


def with_memories(model: Model, roots: Iterable[Node]) -> list[Node]:
    """Every node that the roots depend on, through memories too."""
    nodes = graph.walk(roots)
    while True:
        names = [node.data.name for node in nodes if node.op == "variable"]
        memories = [model.memories[name] for name in names if name in model.memories]
        more = graph.walk([*nodes, *(part for m in memories for part in (m.start, m.next))])
        if len(more) == len(nodes):
            return nodes
        nodes = more


def names_read(model: Model, roots: Iterable[Node]) -> set[str]:
    """The inputs and memories that the roots read, and the tables that they loop over."""
    nodes = with_memories(model, roots)
    tables = {
        axis.table for n in nodes for axis in (*n.axes, n.data) if isinstance(axis, graph.Axis)
    }
    return {node.data.name for node in nodes if node.op == "variable"} | (tables - {""})


def bearing_on(model: Model, names: Iterable[str]) -> list[Node]:
    """Those that are tied to these names by something that varies, or that read nothing else.

    A constant alone is no tie: `a < size` says nothing about `b < size`.
    """
    known, chosen = set(names), set[Node]()
    reads = {node: names_read(model, [node]) for node in model.assumptions}
    loose = {name for name, given in model.inputs.items() if given.constant}
    tables = {given.table for given in model.inputs.values()}

    def is_tied(read: set[str]) -> bool:
        own = read - tables or read
        return not known.isdisjoint(own - loose or own) or not own

    while more := {node for node in reads.keys() - chosen if is_tied(reads[node])}:
        chosen |= more
        known.update(*map(reads.__getitem__, more))
    return [node for node in model.assumptions if node in chosen]

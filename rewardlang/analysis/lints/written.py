"""The parts of the formulas that are in use: where each was written, and when it counts."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property, partial, reduce

from rewardlang.ir import graph
from rewardlang.ir.assumptions import with_memories
from rewardlang.ir.graph import Axis, Node, apply
from rewardlang.semantics.checker import Checked
from rewardlang.syntax import tree
from rewardlang.syntax.source import Span

Conditions = tuple[Node, ...]
# No more conditions than this are kept for one part: the innermost.
_MOST_CONDITIONS = 8


class Written:
    """`roots` are by the path of their term. Those of no term, and the memories, have none."""

    def __init__(self, checked: Checked, roots: Iterable[tuple[str, Node]]) -> None:
        self._checked, self.roots = checked, list(roots)
        read = with_memories(checked.model, [root for _, root in self.roots])
        names = {node.data.name for node in read if node.op == "variable"}
        self.roots += [("", m.next) for name, m in checked.model.memories.items() if name in names]
        self.nodes = graph.walk(root for _, root in self.roots)
        self.parents = defaultdict[Node, list[Node]](list)
        # The parts that read an input or a memory.
        self.varying: set[Node] = set()
        for node in self.nodes:
            for arg in node.args:
                self.parents[arg].append(node)
            if node.op == "variable" or not self.varying.isdisjoint(node.args):
                self.varying.add(node)

    @cached_property
    def spans(self) -> dict[Node, list[Span]]:
        """Only the author's parts have any: not those of the standard library or of a world."""
        checked = self._checked
        # An equal part may stand where nothing is paid, and an imported `def` is a library's.
        elsewhere = [
            each.span
            for each in checked.statements
            if isinstance(each, tree.Property | tree.Assume | tree.Metric)
            or (isinstance(each, tree.Def) and each.span.source.name != checked.name)
        ]
        found = {
            node: [
                span
                for span in dict.fromkeys(checked.origins.get(node, ()))
                if not any(other.contains(span) for other in elsewhere)
            ]
            for node in self.nodes
        }
        return {node: spans for node, spans in found.items() if spans}

    @cached_property
    def conditions(self) -> dict[Node, Conditions]:
        return conditions([root for _, root in self.roots])

    def place(self, node: Node, among: Collection[Node]) -> Span | None:
        """Where it is written, if all that this text stands for is `among` these.

        The body of a `def` stands for a part at each call.
        """
        spans = self.spans.get(node, ())
        return next((s for s in spans if all(n in among for n in self._meanings[s])), None)

    def enclosing(self, node: Node) -> Node | None:
        """The part itself, or the nearest round it that the author wrote."""
        while node not in self.spans and self.parents[node]:
            node = self.parents[node][0]
        return node if node in self.spans else None

    def terms(self, node: Node) -> tuple[str, ...]:
        return tuple(path for path, parts in self._parts.items() if node in parts)

    @cached_property
    def _parts(self) -> dict[str, set[Node]]:
        parts = defaultdict[str, set[Node]](set)
        for path, root in self.roots:
            parts[path].update(with_memories(self._checked.model, [root] if path else []))
        return parts

    @cached_property
    def _meanings(self) -> dict[Span, list[Node]]:
        meanings = defaultdict[Span, list[Node]](list)
        for node, spans in self.spans.items():
            for span in spans:
                meanings[span].append(node)
        return meanings


def conditions(roots: list[Node]) -> dict[Node, Conditions]:
    """For each part, what holds wherever its value counts."""
    found: dict[Node, Conditions] = dict.fromkeys(roots, ())
    for node in reversed(graph.walk(roots)):
        outer = found[node]
        if isinstance(node.data, Axis):
            outer = tuple(each for each in outer if node.data not in each.axes)
        for arg, own in zip(node.args, _gates(node), strict=True):
            known = (*outer, *own)[-_MOST_CONDITIONS:]
            found[arg] = tuple(each for each in found.get(arg, known) if each in known)
    return found


def _gates(node: Node) -> list[Conditions]:
    if node.op == "where":
        return [(), node.args[:1], (apply("not", node.args[0]),)]
    if node.op == "and":
        return [(other,) for other in node.args[::-1]]
    if node.op == "mul":
        return [other.args if other.op == "number" else () for other in node.args[::-1]]
    return [()] * len(node.args)


def all_of(tests: Iterable[Node]) -> Node:
    return reduce(partial(apply, "and"), list(tests) or [graph.TRUE])

"""A potential in its author's own words: the `let`s and the calls, as they were written."""

from collections.abc import Iterator, Mapping

from rewardlang.analysis.proofs.algebra import Algebra
from rewardlang.analysis.proofs.algebra_text import form_text
from rewardlang.analysis.proofs.shaping import Shaping, for_algebra
from rewardlang.ir import graph
from rewardlang.ir.graph import Node
from rewardlang.semantics.checker import Checked
from rewardlang.syntax import tree
from rewardlang.syntax.formatter import one_line

_BARE = tree.Name | tree.Number | tree.Call | tree.Attribute | tree.Index


def written_names(checked: Checked) -> dict[str, Node]:
    """By their text. A later one is preferred to an earlier, so the `let`s come last."""
    # The first node of a span was written there. Those made from it, as by `prev`, come later.
    nodes = {span: node for node, spans in reversed(checked.origins.items()) for span in spans}
    lines = (line for line in checked.statements if isinstance(line, tree.Let | tree.Component))
    calls = (call for line in lines for call in _calls(line) if call.span in nodes)
    named = {one_line(call): nodes[call.span] for call in calls} | checked.names
    return {
        text: named[text]
        for text in sorted(named, key=str.isidentifier)
        if named[text].args and all(axis.is_lane for axis in named[text].axes)
    }


def potential_text(
    checked: Checked, names: Mapping[str, Node], shaping: Shaping, algebra: Algebra
) -> str:
    """With the names, unless it is shorter without, as when their parts cancel."""
    texts, new, varying = {node: text for text, node in names.items()}, {}, set[Node]()
    for node in graph.walk([shaping.written]):
        if node.op == "variable" or not varying.isdisjoint(node.args):
            varying.add(node)
        if node in texts and node in varying:
            new[node] = graph.variable(texts[node], 0, node.axes, node.is_bool)
        elif node.args:
            new[node] = graph.apply(node.op, *(new[arg] for arg in node.args), data=node.data)
        else:
            new[node] = node
    named = algebra.form(for_algebra(new[shaping.written], checked.model, algebra))
    options = [form_text(algebra, form) for form in (shaping.relative(named), shaping.potential)]
    # A name is worth a few characters more than what it stands for.
    is_named = "…" in options[1] or len(options[0]) <= 2 * len(options[1]) + 20
    return options[not is_named]


def declared_text(statement: tree.Component) -> str:
    """A declared potential with its weight."""
    assert statement.value is not None
    if statement.weight is None:
        return one_line(statement.value)
    weight = statement.weight
    is_negated = isinstance(weight, tree.Unary) and weight.operator == "-"
    texts = [
        one_line(part)
        if isinstance(part, _BARE) or (part is weight and is_negated)
        else f"({one_line(part)})"
        for part in (weight, statement.value)
    ]
    return " * ".join(texts)


def _calls(line: tree.Syntax) -> Iterator[tree.Call]:
    pending = [line]
    while pending:
        if isinstance(part := pending.pop(), tree.Call):
            yield part
        pending += part.children()

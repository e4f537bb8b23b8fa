"""A bool has no NaN, so one that is read at a bad index must pass its failure on another way.

Beside each node that depends on such a bool runs a number, its doubt: NaN where the node's value
rests on a bad index, and otherwise 0.
"""

from collections.abc import Mapping
from dataclasses import replace

from rewardlang.semantics import graph
from rewardlang.semantics.components import Memory
from rewardlang.semantics.formulas import Formulas
from rewardlang.semantics.graph import ONE, ZERO, Node, Origins, apply


def with_checked_indices(formulas: Formulas) -> Formulas:
    """The same, but the reward, a Φ or a metric is NaN wherever it rests on a bad index."""
    memories, doubts = formulas.model.memories, dict[Node, Node]()
    roots = [formulas.reward, *formulas.potentials.values(), *formulas.metrics.values()]
    for node in graph.walk([*(memory.next for memory in memories.values()), *roots]):
        if (doubt := _doubt(node, doubts, memories, formulas.origins)) is not ZERO:
            doubts[node] = doubt

    def checked(node: Node) -> Node:
        doubt = doubts.get(node)
        return apply("where", apply("isfinite", doubt), node, doubt) if doubt else node

    return replace(
        formulas,
        reward=checked(formulas.reward),
        potentials={path: checked(node) for path, node in formulas.potentials.items()},
        metrics={name: checked(node) for name, node in formulas.metrics.items()},
    )


def _doubt(
    node: Node, doubts: Mapping[Node, Node], memories: Mapping[str, Memory], origins: Origins | None
) -> Node:
    if node.op == "variable":
        memory = None if node.data.lag else memories.get(node.data.name)
        return doubts.get(memory.next, ZERO) if memory else ZERO
    inner = [doubts.get(arg, ZERO) for arg in node.args]
    if _reads_a_bool(node):
        if origins and node in origins:
            origins.setdefault(node.args[0], origins[node])
        inner.append(apply("mul", ZERO, node.args[0]))
    if all(doubt is ZERO for doubt in inner):
        return ZERO
    match node.op:
        case "where":
            return _sum([inner[0], apply("where", node.args[0], *inner[1:])])
        case "stack":
            return apply("stack", *inner, data=node.data)
        case "pick":
            return _sum([graph.pick(inner[0], node.data, node.args[1]), inner[1]])
        case "and" | "or":
            sides = (
                _settles(node.op == "or", *side) for side in zip(node.args, inner, strict=True)
            )
            return apply("where", apply("or", *sides), ZERO, _sum(inner))
        case "any" | "all":
            settled = apply(
                "any", _settles(node.op == "any", node.args[0], inner[0]), data=node.data
            )
            return apply("where", settled, ZERO, apply("sum", inner[0], data=node.data))
        case op if op in graph.REDUCTIONS:
            return apply("sum", inner[0], data=node.data)
    return _sum(inner)


def _reads_a_bool(node: Node) -> bool:
    """As `graph.pick` does it, at an index that the checker could not vouch for."""
    if node.op != "eq" or node.args[1] is not ONE or (picked := node.args[0]).op != "pick":
        return False
    body, index = picked.args
    is_sound = index.op == "position" or (index.op == "constant" and picked.data.size)
    return body.op == "number" and not is_sound


def _settles(outcome: bool, side: Node, doubt: Node) -> Node:
    """A sound False settles an `and`, whatever the other side is, and a sound True an `or`."""
    return apply("and", side if outcome else apply("not", side), apply("isfinite", doubt))


def _sum(doubts: list[Node]) -> Node:
    return graph.total(doubt for doubt in doubts if doubt is not ZERO)

"""Rewrites a graph into fewer torch calls, since in eager mode each call has a fixed price."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from rewardlang.ir import graph
from rewardlang.ir.graph import Node, apply
from rewardlang.ir.unrolling import Numbers, unroll_if_small


def fused(
    roots: Sequence[Node], params: Mapping[str, Numbers], width: int, guarded: bool
) -> list[Node]:
    """With the params filled in, and vectors of at most `width` taken apart.

    Adds the operations `norm`, `clamp`, `scale`, `finite_part`, `add_product` and `sub_product`.
    A product whose gradient is to be `guarded` stays by itself.
    """
    roots = graph.rewrite(unroll_if_small(graph.with_params(roots, params), width), _special)
    uses = Counter(arg for node in graph.walk(roots) for arg in node.args) + Counter(roots)
    new: dict[Node, Node] = {}
    for node in graph.walk(roots):
        inner = [
            arg.op * (uses[arg] == 1 and not (guarded and arg.op == "mul")) for arg in node.args
        ]
        op, args = _merged(node, inner)
        new[node] = apply(op, *(new[arg] for arg in args), data=node.data) if args else node
    return [new[root] for root in roots]


def _special(node: Node) -> Node:
    if node.op == "sqrt" and (total := node.args[0]).op == "sum" and total.args[0].op == "mul":
        left, right = total.args[0].args
        if left is right and total.data in left.axes:
            return apply("norm", left, data=total.data)
    if node.op == "where" and node.args[2] is graph.ZERO and node.args[0].op == "isfinite":
        return apply("finite_part", node.args[1]) if node.args[0].args[0] is node.args[1] else node
    if node.op == "mul":
        for factor, other in (node.args, node.args[::-1]):
            if factor.op == "constant" and not factor.axes and math.isfinite(factor.data):
                return apply("scale", factor, other)
    return node


def _merged(node: Node, inner: list[str]) -> tuple[str, Sequence[Node]]:
    """`inner` is the operation of each argument that nothing else reads."""
    if node.op == "min" and inner[0] == "max":
        x, low, high = *node.args[0].args, node.args[1]
        # With bounds that vary, `clamp` loses the gradient where they cross or meet.
        if low.op == high.op == "constant" and not low.axes + high.axes and low.data < high.data:
            return "clamp", (x, low, high)
    if node.op in ("add", "sub") and inner[1] in ("mul", "scale"):
        return f"{node.op}_product", (node.args[0], *node.args[1].args)
    if node.op == "add" and inner[0] in ("mul", "scale"):
        return "add_product", (node.args[1], *node.args[0].args)
    return node.op, node.args

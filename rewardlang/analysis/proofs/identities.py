"""Asks z3 whether two formulas are equal, where algebra cannot tell, and where they are not.

z3 works over the reals, but where a formula jumps, rounding decides the side. So at a tie, and
near one, a comparison is left to stand-ins for the rounded values, of which only signs are known.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.proofs.rounding import is_whole
from rewardlang.analysis.sampling.cases import Cases
from rewardlang.analysis.sampling.space import Space
from rewardlang.analysis.sampling.values import is_bound
from rewardlang.ir import graph
from rewardlang.ir.components import Input, Model
from rewardlang.ir.folding import fold
from rewardlang.ir.graph import ONE, ZERO, Node, apply, constant
from rewardlang.ir.operations import OPERATIONS, having
from rewardlang.ir.unrolling import as_numbers

BY_SOLVER = "; this is shown over the reals, within the declared ranges"
# These pass one of their arguments on, but for its sign.
_SELECTING = {"neg", "abs", "min", "max", "least", "greatest", "where", "stack", "number", "pick"}
_JUMPING = having(lambda operation: operation.jumps) | {"lookup"}
# Of the largest number in the formulas: how near a tie rounding decides, and what that may cost.
_NEAR, _HARMLESS = 1e-13, 1e-9
_IS_NEAR = graph.variable("(near)", is_bool=True)
# The least gap that is worth a search, and how many cases with one are tried.
_GAP, _HINTS = 1e-4, 3


def are_equal(
    model: Model, a: Node, b: Node, premises: Sequence[Node], whole: set[str], deadline: Deadline
) -> bool:
    """Whether they are equal, or neither is finite, within the ranges and given the premises.

    Params must be filled in. As in the algebra, nothing ties one moment to another.
    """
    from rewardlang.analysis.smt.claims import bounds_of, proves

    ranges = Ranges(model.model_copy(update={"assumptions": ()}), deadline)
    leaves = graph.variables([a, b, *premises])
    memories = [leaf for leaf in leaves if leaf.data.name in model.memories]
    bounds = map(bounds_of, memories, ranges.of(graph.with_lag(leaf, 1) for leaf in memories))
    inputs = {
        _timeless(leaf).data.name: _widened(model.inputs[leaf.data.name], leaf)
        for leaf in leaves
        if leaf.data.name in model.inputs
    }
    sizes = [node.data for node in graph.walk([a, b]) if node.op == "constant"]
    sizes += [end for given in inputs.values() for end in (given.low, given.high)]
    scale = 10.0 ** math.ceil(math.log10(max(filter(is_bound, np.abs(np.hstack([1, *sizes]))))))

    rounded = _Rounded(whole, _NEAR * scale)
    a, b, *premises = graph.rewrite([a, b, *premises], _fold_powers)
    a, b, *premises = rounded.written([a, b, *premises])
    slack = apply("where", _IS_NEAR, constant(_HARMLESS * scale), ZERO) if rounded.matters else ZERO
    is_close = apply("le", apply("abs", apply("sub", a, b)), slack)
    neither = apply("not", apply("or", apply("isfinite", a), apply("isfinite", b)))
    roots = [apply("or", is_close, neither), *premises, *(fact for each in bounds for fact in each)]
    claim, *premises = graph.rewrite(roots, _timeless)
    # Other columns keep their tables' lengths known.
    inputs |= {f"({name})": given for name, given in model.inputs.items() if given.rows}
    timeless = model.model_copy(update={"inputs": inputs, "memories": {}, "assumptions": ()})
    return proves(timeless, claim, premises, deadline)


def gaps(space: Space, a: Node, b: Node, deadline: Deadline) -> Iterator[Cases]:
    """A few cases whose last step may tell the two apart, to build witnesses from."""
    from rewardlang.analysis.smt.claims import suspects

    gap = apply("abs", apply("sub", a, b))
    is_apart = apply("and", apply("isfinite", gap), apply("lt", constant(_GAP), gap))
    return islice(suspects(space, apply("not", is_apart), deadline), _HINTS)


def _fold_powers(node: Node) -> Node:
    """As every backend does."""
    return fold(node) if node.op == "pow" and node.args[0].op != "constant" else node


def _timeless(node: Node) -> Node:
    if node.op != "variable":
        return node
    return graph.variable(f"{node.data.name} {node.data.lag}", 0, node.axes, node.is_bool)


def _widened(given: Input, leaf: Node) -> Input:
    """An earlier value may be the one at reset."""
    low, high = given.low, given.high
    if leaf.data.lag and (given.start is not None or given.is_action):
        start = given.start or 0.0
        low, high = as_numbers(np.minimum(low, start)), as_numbers(np.maximum(high, start))
    kind, name = given.type._replace(is_quaternion=False), _timeless(leaf).data.name
    own = given.model_dump(include={"table", "rows", "whole"})
    return Input(name=name, type=kind, low=low, high=high, **own)


class _Rounded:
    def __init__(self, whole: set[str], margin: float) -> None:
        self._whole_names, self._whole = whole, set[Node]()
        self._margin = apply("where", _IS_NEAR, constant(margin), ZERO)
        self._unknowns: dict[Hashable, Node] = {}
        # Whether rounding can decide anything.
        self.matters = False

    def written(self, roots: Sequence[Node]) -> list[Node]:
        """The same over the reals, but free to jump either way where rounding could make them."""
        real: dict[Node, Node] = {}
        floats: dict[Node, Node] = {}
        for node in graph.walk(roots):
            if is_whole(node, self._whole_names, self._whole):
                self._whole.add(node)
            both = ([side[arg] for arg in node.args] for side in (real, floats))
            real[node], floats[node] = self._both(node, *both) if node.args else (node, node)
        return [real[root] for root in roots]

    def _both(self, node: Node, reals: list[Node], floats: list[Node]) -> tuple[Node, Node]:
        """Its real value, and a stand-in for its float. They are one node if nothing rounds."""
        op, is_exact = node.op, reals == floats
        real, as_float = (apply(op, *args, data=node.data) for args in (reals, floats))
        if op in ("lt", "le", "eq", "ne", "sign"):
            if not is_exact:
                real = apply("where", self._is_near(*[*reals, ZERO][:2]), as_float, real)
            return real, real
        rounds = op != "lookup" and not self._whole.issuperset([node, *node.args[op == "floor" :]])
        if node.is_bool or (is_exact and not rounds):
            return real, real
        if op in _SELECTING and (op != "pick" or reals[1] is floats[1]):
            return real, as_float
        if op == "pick" or (op in _JUMPING and not is_exact) or op in ("mod", "floordiv"):
            self.matters = True
            unknown = self._unknown(node, "jump", *floats)
            if op == "floor":
                unknown = _if_finite(reals, _if_finite([unknown], unknown, ZERO), reals[0])
            return unknown, unknown
        for place, end in _edges(node):
            if reals[place] is not floats[place]:
                signs = (apply("sign", apply("sub", args[place], end)) for args in (reals, floats))
                is_tipped = apply("and", self._is_near(reals[place], end), apply("ne", *signs))
                real = apply("where", is_tipped, self._unknown(node, "edge", *floats), real)
        given = [real, *reals] if op in OPERATIONS else [real]
        return real, _if_finite(given, self._stand_in(node, floats), real)

    def _is_near(self, a: Node, b: Node) -> Node:
        self.matters = True
        return apply("le", apply("abs", apply("sub", a, b)), self._margin)

    def _stand_in(self, node: Node, floats: list[Node]) -> Node:
        """A finite number. Rounding keeps the sign of a sum, a product or a root."""
        op, key = node.op, frozenset(floats) if node.op in ("add", "sub", "mul") else tuple(floats)
        unknown = self._unknown(node, "size", key)
        is_usable = apply("and", apply("isfinite", unknown), apply("lt", ZERO, unknown))
        if op in ("add", "sub"):
            sided = [apply(op, *floats)]
        elif op in ("mul", "div", "sqrt"):
            sided = floats
        else:
            sided = [self._unknown(node, "sign", key)]

        def signed(size: Node, x: Node) -> Node:
            otherwise = apply("where", apply("lt", x, ZERO), apply("neg", size), ZERO)
            return apply("where", apply("lt", ZERO, x), size, otherwise)

        return reduce(signed, sided, apply("where", is_usable, unknown, ONE))

    def _unknown(self, node: Node, *key: Hashable) -> Node:
        """Any float, but the same for the same operation on the same floats."""
        name = f"(unknown {len(self._unknowns)})"
        return self._unknowns.setdefault(
            (node.op, node.data, *key), graph.variable(name, 0, node.axes)
        )


def _if_finite(nodes: Sequence[Node], then: Node, otherwise: Node) -> Node:
    tests = (apply("isfinite", node) for node in nodes)
    return apply("where", reduce(partial(apply, "and"), tests), then, otherwise)


def _edges(node: Node) -> list[tuple[int, Node]]:
    """The values of its arguments at which it stops being finite."""
    if node.op in ("div", "pow"):
        return [(int(node.op == "div"), ZERO)]
    ends = OPERATIONS[node.op].domain if node.op in OPERATIONS else ()
    return [(0, constant(end)) for end in ends if math.isfinite(end)]

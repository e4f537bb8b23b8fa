"""The graph as the machine computes it, with an atom for every rounding.

Equal forms here are equal floats, short of overflow and underflow. So `2 * x > 2` is `x > 1`, but
`step * 0.1 > 0.3` is `step > 2`.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from sympy import Expr, Mul, Rational, S

from rewardlang.analysis.proofs.algebra import Algebra, normalised
from rewardlang.ir.graph import Node
from rewardlang.ir.operations import OPERATIONS, having

_ALWAYS_WHOLE = having(lambda operation: operation.whole == "always") | {"position"}
_KEEPING_WHOLE = having(lambda operation: operation.whole) | {"pick", "stack"}
_LARGEST_THRESHOLD = 10**300


class Rounding(Algebra):
    """`whole` names the variables that hold whole numbers, whose arithmetic is exact."""

    def __init__(self, check_time: Callable[[], None], whole: set[str]) -> None:
        super().__init__(check_time, self.form)
        self._whole_names = whole
        self._whole_nodes: set[Node] = set()
        self._whole_forms: set[Expr] = set()

    def _add(self, node: Node) -> None:
        self._partial[node] = self._risks(node).union(*(self._partial[arg] for arg in node.args))
        if is_whole(node, self._whole_names, self._whole_nodes):
            self._whole_nodes.add(node)
        form = self._computed(node, [self._of(arg) for arg in node.args])
        self._addends[node] = [form]
        if node in self._whole_nodes:
            self._whole_forms.add(form)

    def _computed(self, node: Node, args: list[Expr]) -> Expr:
        if node.op in OPERATIONS and all(arg.is_Number for arg in args):
            with np.errstate(all="ignore"):
                if math.isfinite(value := float(OPERATIONS[node.op].numpy(*map(float, args)))):
                    return Rational(value)
        holds_whole = node in self._whole_nodes
        match node.op, args:
            case "constant", _ if not node.axes and math.isfinite(node.data):
                return Rational(float(node.data))
            case "add", [a, b]:
                exact, is_exact = a + b, 0 in args
            case "sub", [a, b]:
                exact, is_exact = a - b, 0 in args
            case "mul", [a, b]:
                exact = self.times(a, b)
                is_exact = any(map(_is_power_of_two, args)) or any(
                    arg.op == "number" for arg in node.args
                )
            case "div", [a, b]:
                exact, is_exact = self.times(a, self._inverse(b)), _is_power_of_two(b)
            case "pow", [a, b] if b in (1, 2):
                exact, is_exact = self._power(a, b), b == 1
            case ("pow" | "sum", _) if not (holds_whole or args[-1] is S.Half):
                return self._atom(node.op, *args, data=node.data, axes=node.axes)
            case _:
                return self._convert(node, args)
        return exact if is_exact or holds_whole else self._nearest(exact)

    def _nearest(self, exact: Expr) -> Expr:
        """Rounding commutes with a sign and with a power of two."""
        scale, core = normalised(exact)
        if exact == 0 or (_is_power_of_two(scale) and self._is_float(core)):
            return exact
        outside = Rational(2) ** (abs(scale.p).bit_length() - scale.q.bit_length())
        outside *= 1 if scale > 0 else -1
        return outside * self._atom("round", core * (scale / outside))

    def _is_float(self, form: Expr) -> bool:
        factors = [factor for factor in Mul.make_args(form) if factor not in self._flags]
        atoms = [self.atoms.get(factor) for factor in factors]
        return len(atoms) < 2 and all(a and a.op not in ("inverse", "group") for a in atoms)

    def _compared(self, node: Node, excess: Expr) -> Expr:
        may_be_nan = self._partial[node]
        if excess.is_Number and not may_be_nan:
            return S(int(bool(excess == 0 if node.op == "eq" else excess > 0)))
        sides = (excess, -excess) if node.op == "eq" else (excess,)
        tests = frozenset(self._threshold(side, node.op == "lt") for side in sides)
        return self._atom("test", data=(tests, may_be_nan), axes=node.axes, is_flag=True)

    def _threshold(self, excess: Expr, is_strict: bool) -> tuple[Any, ...]:
        """The test of `excess` against 0, moved inside each rounding for as long as it can be."""
        while True:
            offset, rest = excess.as_coeff_Add()
            scale, core = normalised(rest)
            if rest == 0 or not self._is_float(core) or abs(offset / scale) > _LARGEST_THRESHOLD:
                return excess.primitive()[1], is_strict
            bound, sign = Fraction(-offset / abs(scale)), 1 if scale > 0 else -1
            # The least float that passes.
            least = float(bound)
            if least < bound or (is_strict and least == bound):
                least = math.nextafter(least, math.inf)
            if core not in self.atoms or self.atoms[core].op != "round":
                return sign * core, math.ceil(least) if core in self._whole_forms else least, None
            excess = sign * self.atoms[core].args[0]
            if bound:
                halfway = (Fraction(least) + Fraction(math.nextafter(least, -math.inf))) / 2
                excess, is_strict = excess - Rational(halfway), float(halfway) != least


def is_whole(node: Node, names: set[str], nodes: set[Node]) -> bool:
    """Given the variables that are, and those of its arguments that are."""
    if node.op == "variable":
        return node.is_bool or node.data.name in names
    if node.op == "constant":
        return not node.axes and abs(node.data) < 2**31 and node.data % 1 == 0
    keeps = node.op in _KEEPING_WHOLE and nodes.issuperset(node.args)
    return keeps or node.is_bool or node.op in _ALWAYS_WHOLE


def _is_power_of_two(form: Expr) -> bool:
    return bool(form.is_Rational and abs(form.p * form.q).bit_count() == 1)

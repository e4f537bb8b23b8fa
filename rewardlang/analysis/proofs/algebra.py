"""The graph as sympy polynomials, in which equal formulas cancel.

Whatever is not a sum or product becomes an atom: a symbol that stands for one operation on
arguments that are themselves in normal form. A condition is an atom that is 0 or 1. Only
identities of real arithmetic are used, so a zero here is a proof; a non-zero proves nothing.
Where a formula jumps, rounding decides the side, so such an atom also holds how it is rounded.
"""

import cmath
import math
import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import sympy
from sympy import Add, Expr, Mul, Rational, S

from rewardlang.ir import graph
from rewardlang.ir.folding import fold
from rewardlang.ir.graph import Axis, Node
from rewardlang.ir.lookups import Field
from rewardlang.ir.operations import OPERATIONS, REDUCTIONS, having

# A product with more terms than this is not multiplied out, which bounds every single step.
_MOST_TERMS = 400
_HIGHEST_POWER = 16
_POINTS = 12
# These can give NaN, which makes every comparison false.
_PARTIAL = having(lambda operation: operation.can_fail) | {"pick"}
_JUMPING = having(lambda operation: operation.jumps) | {"pick", "lookup"}
# These make a finite number of infinity, whose sign is that of the zero it came from.
_SATURATING = having(lambda operation: operation.saturates)
_SYMMETRIC = having(lambda operation: operation.symmetry)
_IDENTITIES: dict[str, Callable[[complex], complex]] = {
    "inverse": lambda x: 1 / x if abs(x) > 1e-7 else math.nan,
    "abs": lambda x: x if x.real > 0 else -x,
    "sqrt": cmath.sqrt,
    "sin": cmath.sin,
    "cos": cmath.cos,
}


class Atom(NamedTuple):
    op: str
    args: tuple[Expr, ...] = ()
    data: Any = None
    axes: frozenset[Axis] = frozenset()
    rounding: Any = None


class Algebra:
    """`check_time` raises to stop it. `rounded` is equal only for nodes that round alike."""

    def __init__(self, check_time: Callable[[], None], rounded: Callable[[Node], Expr]) -> None:
        self.check_time, self._rounded = check_time, rounded
        self.atoms: dict[Expr, Atom] = {}
        self._symbols: dict[Atom, Expr] = {}
        self._flags: set[Expr] = set()
        self._fields: dict[bytes, Field] = {}
        # The operations under each node that can give NaN, even where their values cancel.
        self._partial: dict[Node, frozenset[Atom]] = {}
        # Kept as a list of addends, since sympy would sort a long sum again at every `+`.
        self._addends: dict[Node, list[Expr]] = {}

    def form(self, root: Node) -> Expr:
        for node in () if root in self._addends else graph.walk([root]):
            if node not in self._addends:
                self.check_time()
                self._add(node)
        return self._of(root)

    def is_zero(self, form: Expr) -> bool:
        """Also by clearing denominators, and by the squares of roots, `abs` and `cos`."""
        if form != 0 and self._is_clearly_not_zero(form):
            return False
        for symbol, atom in reversed(list(self.atoms.items())):
            if form == 0:
                break
            if atom.op in ("inverse", "sqrt", "abs", "cos") and form.has_free(symbol):
                self.check_time()
                form = self._eliminated(form, symbol, atom)
        return bool(form == 0)

    def under(self, form: Expr) -> set[Expr]:
        """The symbols in a form, and in the arguments of their atoms."""
        seen, pending = set(), list(form.free_symbols)
        while pending:
            if (symbol := pending.pop()) not in seen:
                seen.add(symbol)
                pending += [inner for arg in self.atoms[symbol].args for inner in arg.free_symbols]
        return seen

    def times(self, left: Expr, right: Expr) -> Expr:
        self.check_time()
        if not (left.is_Number or right.is_Number):
            while len(Add.make_args(left)) * len(Add.make_args(right)) > _MOST_TERMS:
                left, right = sorted([left, right], key=lambda part: len(Add.make_args(part)))
                scale, core = normalised(right)
                right = scale * self._atom("group", core)
        pairs = (a * b for a in Add.make_args(left) for b in Add.make_args(right))
        return Add(*map(self._without_flag_powers, pairs))

    def _is_clearly_not_zero(self, form: Expr) -> bool:
        """At some point that obeys the identities of `is_zero`, which are slow to apply."""
        values: dict[Expr, complex] = {}
        draw, symbols = random.Random(0).random, sorted(self.under(form), key=lambda s: s.name)

        def addends(whole: Expr) -> list[complex]:
            self.check_time()
            parts = (part.as_coeff_mul() for part in Add.make_args(whole))
            return [
                float(number)
                * math.prod(values[f.as_base_exp()[0]] ** int(f.as_base_exp()[1]) for f in powers)
                for number, powers in parts
                # A branch that is not taken may be NaN.
                if all(values[f] for f in powers if f in self._flags)
            ]

        for point in range(_POINTS):
            with suppress(ArithmeticError, ValueError):
                for symbol in symbols:
                    if (atom := self.atoms[symbol]).op in _IDENTITIES:
                        values[symbol] = _IDENTITIES[atom.op](sum(addends(atom.args[0])))
                    elif symbol in self._flags:
                        values[symbol] = round(draw())
                    else:
                        values[symbol] = (0.5 + draw()) * (-1 if point and draw() < 0.5 else 1)
                parts = addends(form)
                if abs(sum(parts)) > 1e-6 * (1 + sum(map(abs, parts))):
                    return True
        return False

    def _add(self, node: Node) -> None:
        self._partial[node] = self._risks(node).union(*(self._partial[arg] for arg in node.args))
        if node.op in ("add", "sub"):
            left, right = (self._addends[arg] for arg in node.args)
            parts = left + (right if node.op == "add" else [-part for part in right])
            self._addends[node] = parts if len(parts) < 64 else [Add(*parts)]
        else:
            self._addends[node] = [self._convert(node, [self._of(arg) for arg in node.args])]

    def _risks(self, node: Node) -> frozenset[Atom]:
        is_element = node.op == "pick" and node.args[0].op == "variable" and not node.data.table
        if node.op == "constant" and not node.axes and not math.isfinite(node.data):
            return frozenset([Atom("constant")])
        if node.op == "lookup" and node.data.values.extremes[2] == math.inf:
            return frozenset([Atom("lookup", tuple(map(self._of, node.args)), self._field(node))])
        if node.op not in _PARTIAL or (is_element and node.args[1].op == "constant"):
            return frozenset()
        is_whole_power = node.op == "pow" and (power := self._of(node.args[1])).is_Integer
        if is_whole_power and power >= 0:
            return frozenset()
        if node.op != "div" and not is_whole_power:
            return frozenset([Atom(node.op, tuple(map(self._of, node.args)))])
        # Each keeps its sign: a − b and b − a are both +0, so 1 / (a − b) is not −1 / (b − a).
        below = map(self.form, factors(node.args[node.op == "div"]))
        return frozenset(
            Atom("div", (f.primitive()[1],)) for f in below if f == 0 or not f.is_Number
        )

    def _field(self, lookup: Node) -> Field:
        """Fields with the same values are one, whatever they are called."""
        return self._fields.setdefault(lookup.data.values.digest, lookup.data)

    def _of(self, node: Node) -> Expr:
        parts = self._addends[node]
        parts[:] = [Add(*parts)]
        return parts[0]

    def _convert(self, node: Node, args: list[Expr]) -> Expr:
        rounding = self._rounding(node) if node.op in _JUMPING else None
        if node.op in _SATURATING:
            rounding = rounding, frozenset(r for r in self._partial[node] if r.op == "div")
        match node.op, args:
            case "constant", _ if not node.axes and math.isfinite(node.data):
                # From the literal's digits: as a float, 0.1 * 3 would not cancel 0.3.
                return Rational(repr(float(node.data)))
            case "number", [x]:
                return x
            case "neg", [x]:
                return -x
            case "not", [x]:
                return 1 - x
            case "mul" | "and", [a, b]:
                return self.times(a, b)
            case "or", [a, b]:
                return a + b - self.times(a, b)
            case "where", [condition, a, b]:
                return b + self.times(condition, a - b)
            case "div", [a, b]:
                return self.times(a, self._inverse(b))
            case "pow", [base, exponent]:
                return self._power(base, exponent, rounding)
            case "ne", _:
                return 1 - self.form(graph.apply("eq", *node.args))
            case "le", _ if not self._partial[node]:
                return 1 - self.form(graph.apply("lt", *reversed(node.args)))
            case "lt" | "le" | "eq", [a, b]:
                return self._compared(node, b - a)
            case "isfinite", [x]:
                return self._atom("isfinite", x, data=self._partial[node], is_flag=True)
            case "sum", [body]:
                return Add(*(self._summed(term, node.data) for term in Add.make_args(body)))
            case "lookup", _:
                return self._atom("lookup", *args, data=self._field(node), rounding=rounding)
            case "abs", [x]:
                scale, core = normalised(x)
                return abs(x) if x.is_Number else abs(scale) * self._atom("abs", core)
            case "min" | "max", [a, b]:
                if a == b or (a.is_Number and b.is_Number):
                    return a if a == b else (min if node.op == "min" else max)(a, b)
                return self._atom(
                    node.op, *sorted(args, key=sympy.default_sort_key), rounding=rounding
                )
            case op, [x] if op in _SYMMETRIC and x.could_extract_minus_sign():
                sign = -1 if OPERATIONS[op].symmetry == "odd" else 1
                return sign * self._atom(op, -x, rounding=rounding)
        data = repr(node.data) if node.op == "constant" else node.data
        return self._atom(
            node.op, *args, data=data, axes=node.axes, is_flag=node.is_bool, rounding=rounding
        )

    def _rounding(self, node: Node) -> Any:
        if node.op == "sign":
            return normalised(self._rounded(node.args[0]))[1]
        if node.op == "atan2":
            return self._rounded(graph.apply("lt", node.args[0], graph.ZERO))
        # What is picked passes through as it is.
        return tuple(map(self._rounded, node.args[node.op == "pick" :]))

    def _atom(
        self,
        op: str,
        *args: Expr,
        data: Any = None,
        axes: Iterable[Axis] = (),
        is_flag: bool = False,
        rounding: Any = None,
    ) -> Expr:
        free = set(axes)
        if op not in ("pick", *REDUCTIONS):
            free.update(axis for arg in args for axis in self._axes(arg))
        atom = Atom(op, args, data, frozenset(free), rounding)
        if atom not in self._symbols:
            symbol = self._symbols[atom] = sympy.Symbol(f"a{len(self.atoms):06}")
            self.atoms[symbol] = atom
            if is_flag:
                self._flags.add(symbol)
        return self._symbols[atom]

    def _axes(self, form: Expr) -> set[Axis]:
        return {axis for symbol in form.free_symbols for axis in self.atoms[symbol].axes}

    def _inverse(self, form: Expr) -> Expr:
        """An atom, since sympy would turn x / x into 1 even inside a comparison."""
        if form.is_Number and form != 0:
            return 1 / form
        scale, core = normalised(form)
        return self._atom("inverse", core) / scale

    def _power(self, base: Expr, exponent: Expr, rounding: Any = None) -> Expr:
        if exponent == S.Half:
            return self._atom("sqrt", base)
        is_huge = base.is_Number and max(abs(base.p), base.q) > 10**100
        if not exponent.is_Integer or abs(exponent) > _HIGHEST_POWER or is_huge:
            return self._atom("pow", base, exponent, rounding=rounding)
        result, factor = S.One, base if exponent >= 0 else self._inverse(base)
        for _ in range(abs(exponent)):
            result = self.times(result, factor)
        return result

    def _compared(self, node: Node, excess: Expr) -> Expr:
        if (outcome := self._rounded(node)).is_Number:
            return outcome
        core = normalised(excess)[1] if node.op == "eq" else excess.primitive()[1]
        return self._atom(node.op, core, axes=node.axes, is_flag=True, rounding=outcome)

    def _summed(self, term: Expr, axis: Axis) -> Expr:
        varying = [symbol for symbol in term.free_symbols if axis in self.atoms[symbol].axes]
        outside, inside = term.as_independent(*varying, as_Add=False) if varying else (term, S.One)
        if inside == 1 and axis.size:
            return outside * axis.size
        return outside * self._atom("sum", inside, data=axis, axes=self._axes(inside) - {axis})

    def _without_flag_powers(self, term: Expr) -> Expr:
        parts = Mul.make_args(term)
        kept = [f.base if f.is_Pow and f.base in self._flags else f for f in parts]
        return term if kept == list(parts) else Mul(*kept)

    def _eliminated(self, form: Expr, symbol: Expr, atom: Atom) -> Expr:
        """A form with lower powers of `symbol` that is zero only if `form` is."""
        [inner] = atom.args
        terms = [term.as_coeff_exponent(symbol) for term in Add.make_args(form)]
        highest = max(power for _, power in terms)
        if highest > _HIGHEST_POWER or len(terms) > _MOST_TERMS or inner == 0:
            return form
        if atom.op == "inverse":
            return self._cleared(form, symbol, inner)
        squares = {"sqrt": inner, "abs": self.times(inner, inner)}
        square = squares[atom.op] if atom.op in squares else 1 - self._atom("sin", inner) ** 2
        parts = [(rest * symbol ** (n % 2), self._power(square, n // 2)) for rest, n in terms]
        return Add(*(self.times(*part) for part in parts))

    def _cleared(self, form: Expr, inverse: Expr, below: Expr) -> Expr:
        """Times the denominator, but only in the branches that divide by it.

        In the others it may be 0 throughout, and would erase them. A polynomial in atoms that obey
        no identity cannot be.
        """
        terms = [term.as_coeff_exponent(inverse) for term in Add.make_args(form)]
        guards = self._flags & {s for rest, power in terms if power for s in rest.free_symbols}
        if guards and any(
            s in self._flags or self.atoms[s].op in _IDENTITIES for s in below.free_symbols
        ):
            guard = min(guards, key=str)
            taken, other = (
                self._cleared(form.xreplace({guard: value}), inverse, below)
                for value in (S.One, S.Zero)
            )
            return self.times(guard, taken) + self.times(1 - guard, other)
        highest = max(power for _, power in terms)
        return Add(*(self.times(rest, self._power(below, highest - n)) for rest, n in terms))


def factors(product: Node) -> set[Node]:
    """It is 0 where one of these is."""
    seen, pending, found = set[Node](), [product], set[Node]()
    while pending:
        if (node := fold(pending.pop())) in seen:
            continue
        seen.add(node)
        is_power = node.op == "pow" and node.args[1].op == "constant" and not node.args[1].axes
        if node.op in ("mul", "neg"):
            pending += node.args
        elif node.op == "div" or (is_power and node.args[1].data > 0):
            pending.append(node.args[0])
        else:
            found.add(node)
    return found


def normalised(form: Expr) -> tuple[Expr, Expr]:
    """A number and the rest, which is the same for every multiple of the form."""
    scale, core = form.primitive()
    return (-scale, -core) if core.could_extract_minus_sign() else (scale, core)

"""A normal form as text, close to the language's own."""

from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from rewardlang.analysis.proofs.algebra import Algebra, Atom
from rewardlang.ir.graph import Axis
from rewardlang.ir.operations import REDUCTIONS

_LONGEST = 400
_DEEPEST = 12
_INFIX = {"pow": "**", "mod": "%", "floordiv": "//"}
_RELATIONS = {"lt": ">", "le": ">=", "eq": "=="}


def form_text(algebra: Algebra, form: sympy.Expr) -> str:
    text = _Printer(algebra).text(form)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


class _Printer(StrPrinter):  # type: ignore[misc]
    def __init__(self, algebra: Algebra) -> None:
        super().__init__()
        self._atoms, self._depth = algebra.atoms, 0
        self._known: dict[Any, str] = {}

    def text(self, form: sympy.Expr) -> str:
        if len(sympy.Add.make_args(form)) > 30:
            return "…"
        decimals = {n: sympy.Float(n) for n in form.atoms(sympy.Rational) if not n.is_Integer}
        return str(self.doprint(form.xreplace(decimals)))

    def _print_Float(self, number: sympy.Float) -> str:
        return f"{float(number):.10g}"

    def _print_Mul(self, product: sympy.Mul) -> str:
        number, rest = product.as_coeff_Mul()
        parts = [self._print(factor) for factor in rest.as_ordered_factors()]
        return "-" * bool(number < 0) + " * ".join(
            [self._print(abs(number))] * (abs(number) != 1) + parts
        )

    def _print_Pow(self, power: sympy.Pow) -> str:
        return f"{self._print(power.base)} ** {power.exp}"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        if symbol not in self._known:
            self._depth += 1
            text = self._atom(self._atoms[symbol]) if self._depth < _DEEPEST else "…"
            self._known[symbol] = text if len(text) <= _LONGEST else "…"
            self._depth -= 1
        return self._known[symbol]

    def _atom(self, atom: Atom) -> str:
        if atom.op in _RELATIONS:
            number, rest = atom.args[0].as_coeff_Add()
            return f"({self.text(rest)} {_RELATIONS[atom.op]} {self.text(-number)})"
        args = [self.text(arg) for arg in atom.args]
        match atom.op:
            case "variable":
                rows = [axis for axis in atom.axes if axis.table]
                # In a potential, the only other moment is the arbitrary state that it starts from.
                name = str(atom.data.name) + "₀" * bool(atom.data.lag)
                return name.replace(rows[0].table, _row(rows[0]), 1) if rows else name
            case "constant":
                return str(atom.data)
            case "position":
                return _row(atom.data)
            case "pick":
                return f"{args[0]}[{args[1]}]"
            case "lookup":
                whole = args[0].removesuffix("[0]")
                position = whole if args[1] == f"{whole}[1]" else f"[{', '.join(args)}]"
                return f"{atom.data.name}({position})"
            case "stack":
                return f"[{', '.join(args)}]"
            case "group":
                return f"({args[0]})"
            case "inverse":
                return f"(1 / ({args[0]}))"
            case op if op in _INFIX:
                return f"(({args[0]}) {_INFIX[op]} ({args[1]}))"
            case op if op in REDUCTIONS:
                loop = f" for {_row(atom.data)} in {atom.data.table}" if atom.data.table else ""
                return f"{REDUCTIONS[op].name}({args[0]}{loop})"
        return f"{atom.op}({', '.join(args)})"


def _row(axis: Axis) -> str:
    return "row" + (str(axis.level + 1) if axis.level else "")

"""The names a file has declared so far, and the errors found in it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rewardlang import limits
from rewardlang.ir import graph
from rewardlang.ir.components import BUILT_IN_INPUTS
from rewardlang.ir.graph import Node
from rewardlang.ir.unrolling import Numbers
from rewardlang.semantics import changes
from rewardlang.semantics.expressions import Evaluator
from rewardlang.semantics.functions import BUILT_IN_FUNCTIONS
from rewardlang.semantics.values import Operand, Terms, Typed, Unusable
from rewardlang.syntax import names, tree
from rewardlang.syntax.diagnostics import Diagnostic, SpecError, error
from rewardlang.syntax.source import Span

_CONSTANTS = {"pi": math.pi, "inf": math.inf, "True": True, "False": False}
_CONSTANTS |= {"true": True, "false": False}

BUILT_INS: dict[str, Any] = {
    **{name: Typed.of(graph.constant(value)) for name, value in _CONSTANTS.items()},
    **{name: Typed(given.leaf(), given.type) for name, given in BUILT_IN_INPUTS.items()},
    **{name: Typed.of(graph.reference(name)) for name in ("total", "reward")},
    **{names.function_key(name): function for name, function in BUILT_IN_FUNCTIONS.items()},
    **{word: Terms(word) for word in ("terms", "weights")},
    "discount": Unusable(
        "`discount` is not declared yet",
        "add `discount 0.99` above this line, or above the `import` that brings it",
    ),
}

# By the kind of a name that another file has declared.
_TO_CHANGE = {
    "": "rename this one; to change a param, write `set {} = …`",
    "term": "write `set {0}.weight = …`, or `drop {0}` and give this one another name",
    "the discount": "write `set discount = …`",
}
# An imported file may count on its importer to supply any name but these.
_NEVER_SUPPLIED = """
    pi inf True False true false total reward terms discount abs sign floor isfinite sqrt log exp
    sin cos tanh atan2 sum mean min max any all count clip dot norm prev once changed shuffled
    distance close alignment torus_offset torus_distance wrap_angle ramp tolerance
"""


class Namespace:
    def __init__(self, scope: names.Scope) -> None:
        self.scope, self._standard = dict(scope), scope
        self.imports: dict[Path, set[Path]] = {}
        self.extended: set[Path] = set()
        self.evaluator = Evaluator()
        self.errors: list[Diagnostic] = []
        self.declarations: dict[str, Span] = {}
        self.used: set[str] = set()
        # An example `obs` and `action` of a Gymnasium world, to try sources on.
        self.samples: dict[str, Any] = {}
        # Why a name that is written in the file may still be unknown where it is used.
        self.explanations: dict[str, str] = {}
        # Errors that only follow from an earlier one, such as unknown names after a failed import.
        self.muted: set[str] = set()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Record an error and carry on after the block."""
        try:
            yield
        except SpecError as failure:
            self.errors += [found for found in failure.diagnostics if found.code not in self.muted]
            if len(self.errors) >= limits.DIAGNOSTICS:
                raise SpecError() from None

    def claim(self, name: tree.Name, kind: str = "") -> None:
        """Refuse a name that is taken. Terms, metrics and so on each have their own `kind`."""
        key = f"{kind} {name.value}".lstrip()
        if key in BUILT_IN_INPUTS:
            message = f"`{key}` is always in scope, and cannot be declared"
            raise error("duplicate", message, name.span, "choose another name")
        if earlier := self.declarations.get(key):
            same_file = earlier.source is name.span.source
            where = f"on line {earlier.line}" if same_file else f"in {earlier.source.name}"
            hint = None if same_file else _TO_CHANGE.get(key, _TO_CHANGE.get(kind))
            shown = f"{kind} `{name.value}`".lstrip()
            message = f"{shown} is already declared, {where}"
            raise error("duplicate", message, name.span, hint and hint.format(name.value))
        self.declarations[key] = name.span

    def resolve(self, expression: tree.Expr, local: Iterable[str] = ()) -> dict[str, Any]:
        closure = names.resolve(expression, self.scope, self.explanations, local)
        self.used.update(key.removesuffix("()") for key in closure)
        for key in closure.keys() & self._standard.keys() if self.imports else ():
            if closure[key] is not self._standard[key]:
                self._refuse_capture(key.removesuffix("()"), expression.span)
        return closure

    def _refuse_capture(self, name: str, use: Span) -> None:
        """An imported file must not find a built-in name changed by a stranger to it."""
        shadow, path = self.declarations.get(name), use.source.path
        known = self.imports.get(path.resolve()) if path else None
        if name not in _NEVER_SUPPLIED.split() and not (path and path.resolve() in self.extended):
            return
        if shadow and known and not (shadow.source.path and shadow.source.path.resolve() in known):
            message = f"this hides the built-in `{name}` from {use.source.name}, which uses it"
            raise error("ambiguous", message, shadow, "rename it, or declare it further down")

    def evaluate(self, expression: tree.Expr) -> Operand:
        return self.evaluator.evaluate(expression, self.resolve(expression))

    def constant(self, expression: tree.Expr, what: str, finite: bool = True) -> Numbers:
        value = self.evaluator.constant(self.evaluate(expression), what)
        if np.isnan(value).any() or (finite and np.isinf(value).any()):
            raise error("non-finite", f"{what} must be finite, but is {value}", expression.span)
        return value

    def number(self, expression: tree.Expr, what: str) -> float:
        value = self.constant(expression, what)
        if isinstance(value, tuple):
            raise error("type", f"{what} must be one number, not a vector", expression.span)
        return value

    def bounds(self, bounds: tree.Bounds | None, length: int | None) -> tuple[Numbers, Numbers]:
        if bounds is None:
            return -math.inf, math.inf
        low, high = (self.shaped(end, "a bound", length) for end in (bounds.low, bounds.high))
        if np.any(np.greater(low, high) | np.isposinf(low) | np.isneginf(high)):
            raise error("range", "this range is empty", bounds.span, "put the lower bound first")
        return low, high

    def shaped(self, expression: tree.Expr, what: str, length: int | None) -> Numbers:
        """A constant that is one number, or a vector of the given length."""
        value = self.constant(expression, what, finite=False)
        if isinstance(value, tuple) and len(value) != length:
            wanted = "one number" + (f" or {length} of them" if length else "")
            raise error("shape", f"{what} must be {wanted}, not {len(value)}", expression.span)
        return value

    def of_transition(self, node: Node, span: Span) -> Node:
        """Refuse what depends on the reward itself, where the reward depends on it."""
        self.outside_property(node, span)
        for leaf in graph.walk([node]):
            if leaf.op == "reference":
                message = (
                    f"`{leaf.data}` can only be used in `reward =`, costs, metrics and properties"
                )
                place = self.place(leaf, span)
                raise error("circular", message, place, "name shared formulas with `let`")
        return node

    def outside_property(self, node: Node, span: Span) -> Node:
        changes.refuse_changes(node, self.evaluator.origins, span, "outside a property")
        return node

    def place(self, node: Node, within: Span) -> Span:
        """Where `node` is written inside `within`, or else all of `within`."""
        return next(filter(within.contains, self.evaluator.origins.get(node, ())), within)

"""Checks an expression and builds its graph. A `def` is written out afresh at each call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby

from rewardlang import limits
from rewardlang.ir import graph
from rewardlang.ir.components import BUILT_IN_INPUTS, Input, Memory
from rewardlang.ir.graph import Axis, Origins
from rewardlang.ir.lookups import Field
from rewardlang.ir.unrolling import Numbers, static_value
from rewardlang.semantics import indexing, loops, operators
from rewardlang.semantics.paths import full_path
from rewardlang.semantics.values import Operand, Terms, Typed, Unusable, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError, error
from rewardlang.syntax.names import Scope, function_key
from rewardlang.syntax.source import Span

Function = Callable[["Evaluator", tree.Call, Scope], Value]


class Evaluator:
    def __init__(self) -> None:
        self.origins: Origins = {}
        self.inputs: dict[str, Input] = dict(BUILT_IN_INPUTS)
        self.params: dict[str, Numbers] = {}
        self.built_in_params: dict[str, Span] = {}
        self.fields: dict[str, Field] = {}
        self.memories: dict[str, Memory] = {}
        self.term_paths: dict[str, str] = {}
        # Inside the standard library or a world, places mean nothing to the spec's author.
        self.in_library = False
        self.call_depth = 0
        self._depth = self.loops = self._expanded = 0

    def evaluate(self, expression: tree.Expr, scope: Scope) -> Operand:
        span = expression.span
        self._expanded += self.call_depth > 0
        if self._expanded > limits.EXPANDED_EXPRESSIONS and self.call_depth:
            message = f"the `def`s expand to more than {limits.EXPANDED_EXPRESSIONS:,} expressions"
            raise error("limit", message, span, "compute repeated parts once, with `let`")
        if self._depth >= limits.EXPANDED_NESTING:
            message = f"this expands to more than {limits.EXPANDED_NESTING} levels of nesting"
            raise error("limit", message, span, "name its parts with `let`")
        self._depth += 1
        try:
            value = self._value(expression, scope)
        finally:
            self._depth -= 1
        if isinstance(value, Unusable):
            raise error("unusable", value.reason, span, value.hint) if value.reason else SpecError()
        # A name or a `def` only passes a value on; the place that computes it is the one to blame.
        is_placed = isinstance(value, Typed) and value.node.args and value.node in self.origins
        if is_placed and isinstance(expression, tree.Name | tree.Call):
            return Operand(value, span)
        return self._placed(value, span)

    def constant(self, operand: Operand, what: str) -> Numbers:
        value = static_value(operand.numeric().node, self.params)
        if value is None:
            message = f"{what} must be a constant, but `{operand.span.excerpt}` is not"
            raise error("not-constant", message, operand.span, "use only numbers and params")
        self.build_in(operand.numeric().node, operand.span)
        return value

    def build_in(self, node: graph.Node, span: Span) -> None:
        """Note that the values of its params are taken now, and not when the reward runs."""
        for leaf in graph.walk([node]):
            if leaf.op == "param":
                self.built_in_params.setdefault(leaf.data, span)

    def integer(self, operand: Operand, what: str) -> int:
        operand.number()
        value = self.constant(operand, what)
        if not isinstance(value, float) or not value.is_integer():
            raise error("type", f"{what} must be a whole number, not {value}", operand.span)
        return int(value)

    @contextmanager
    def loop(self, span: Span, table: str, size: int = 0) -> Iterator[Axis]:
        if self.loops >= limits.NESTED_LOOPS:
            raise error("limit", f"more than {limits.NESTED_LOOPS} loops are nested here", span)
        self.loops += 1
        try:
            yield Axis(self.loops - 1, 0 if table else size, table)
        finally:
            self.loops -= 1

    def _placed(self, value: Value, span: Span) -> Operand:
        if isinstance(value, Typed) and not self.in_library and value.node.op != "constant":
            self.origins.setdefault(value.node, []).append(span)
        return Operand(value, span)

    def _value(self, expression: tree.Expr, scope: Scope) -> Value:
        match expression:
            case tree.Number(value=number):
                return Typed.of(graph.constant(number))
            case tree.Text(value=text):
                return text
            case tree.Name(value=name):
                return scope[name]  # type: ignore[no-any-return]
            case tree.Attribute():
                return self._attribute(expression, scope)
            case tree.Index():
                return indexing.index(self, expression, scope)
            case tree.Call(function=tree.Name(value=name)):
                called: Function | Unusable = scope[function_key(name)]
                return called if isinstance(called, Unusable) else called(self, expression, scope)
            case tree.Unary(operator=symbol, operand=operand):
                return operators.unary(symbol, self.evaluate(operand, scope))
            case tree.Comparison():
                return self._comparison(expression, scope)
            case tree.Chain(operands=[first, *rest], operators=symbols):
                left = self.evaluate(first, scope)
                for symbol, operand in zip(symbols, rest, strict=True):
                    value = operators.binary(symbol, left, self.evaluate(operand, scope))
                    left = self._placed(value, first.span.to(operand.span))
                return left.value
            case tree.Conditional(then=then, condition=condition, otherwise=otherwise):
                if self.in_library and _is_ruled_out(condition, scope):
                    return self.evaluate(otherwise, scope).value
                parts = [self.evaluate(part, scope) for part in (condition, then, otherwise)]
                return operators.choose(*parts)
            case tree.Vector(items=items):
                return self._vector(items, scope)
            case tree.Starred():
                hint = "for the elements of a vector write `any(v == x)`"
                raise error("type", "`*` can only join vectors", expression.span, hint)
            case tree.Comprehension():
                return loops.entered(self, expression, scope).vector(expression.span)
            case tree.Generator():
                hint = "put it in a reduction such as `sum`, or in `[…]` for a vector"
                raise error("type", "a generator has no value of its own", expression.span, hint)
            case tree.Call(function=function):
                hint = "write products with `*`"
                if isinstance(function, tree.Attribute):
                    hint = "functions stand alone: write `sum(v)`, not `v.sum()`"
                raise error(
                    "type", f"`{function.span.excerpt}` cannot be called", function.span, hint
                )
        hint = "write a vector as `[x, y]`, and a decimal with a point, not a comma"
        raise error("type", "a list in parentheses can only follow `in`", expression.span, hint)

    def _vector(self, items: tuple[tree.Expr, ...], scope: Scope) -> Value:
        parts = []
        for is_starred, run in groupby(items, lambda item: isinstance(item, tree.Starred)):
            operands = [self.evaluate(getattr(item, "vector", item), scope) for item in run]
            span = operands[0].span.to(operands[-1].span)
            parts += operands if is_starred else [Operand(operators.vector(operands), span)]
        return operators.joined(parts)

    def _attribute(self, expression: tree.Attribute, scope: Scope) -> Value:
        root, _, path = (tree.dotted(expression) or "").partition(".")
        if isinstance(terms := scope.get(root), Terms):
            path = full_path(path, self.term_paths, expression.span)
            return Typed.of(graph.reference(f"{terms.word}.{path}"))
        return indexing.field(self.evaluate(expression.base, scope), expression.name)

    def _comparison(self, chain: tree.Comparison, scope: Scope) -> Value:
        left, result = self.evaluate(chain.operands[0], scope), None
        for symbol, operand in zip(chain.operators, chain.operands[1:], strict=True):
            if symbol in ("in", "not in"):
                choices = [self.evaluate(item, scope) for item in _choices(operand, chain)]
                test = Operand(operators.member(left, choices), chain.span)
                if symbol == "not in":
                    test = Operand(operators.unary("not", test), chain.span)
            else:
                right = self.evaluate(operand, scope)
                test, left = Operand(operators.compare(symbol, left, right), chain.span), right
            result = Operand(operators.binary("and", result, test), chain.span) if result else test
        assert result is not None
        return result.value


def _is_ruled_out(condition: tree.Expr, scope: Scope) -> bool:
    """Whether it is `NAME in (…)`, of options that this enum cannot have.

    The library's branch for those is left out, so a function can gain options and yet give the
    graph that it always gave, which the ids of stored runs are made from.
    """
    match condition:
        case tree.Comparison(operands=[tree.Name(value=name), tree.Choices(items=items)]):
            among = getattr(scope[name], "among", ()) if condition.operators == ("in",) else ()
            return bool(among) and all(
                isinstance(i, tree.Text) and i.value not in among for i in items
            )
    return False


def _choices(expression: tree.Expr, chain: tree.Comparison) -> tuple[tree.Expr, ...]:
    if expression is not chain.operands[-1]:
        raise error("type", "a comparison cannot go on after `in (…)`", chain.span, "use `and`")
    match expression:
        case tree.Vector(items=[low, high]) if not isinstance(low, tree.Text):
            between = (
                f"{low.span.excerpt} <= {chain.operands[-2].span.excerpt} <= {high.span.excerpt}"
            )
            hint = f"write `{between}` for a range, or `in (…)` for a choice of two values"
            raise error("ambiguous", "this could be a range or two values", expression.span, hint)
        case tree.Choices(items=items) | tree.Vector(items=items):
            return items
        case tree.Text() | tree.Number() if expression.span.text.startswith("("):
            return (expression,)
    hint = "for the elements of a vector write `any(v == x)`"
    raise error("type", "`in` needs a list of values in parentheses", expression.span, hint)

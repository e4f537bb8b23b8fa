"""Decides by algebra whether a formula is γΦ(s′) − Φ(s) (Ng, Harada and Russell, 1999)."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from sympy import Add, Expr, Rational

from rewardlang.backends.sympy_algebra import Algebra, Atom
from rewardlang.semantics import graph
from rewardlang.semantics.components import Model
from rewardlang.semantics.folding import fold
from rewardlang.semantics.formulas import with_values
from rewardlang.semantics.graph import Node
from rewardlang.semantics.unrolling import TooLarge, unroll

_FLAGS = ("terminated", "truncated")
# The lag that stands for a third state, s₀, unrelated to s and s′.
_ORIGIN = 1_000_000


class Shaping(NamedTuple):
    potential: Expr
    is_zeroed: bool
    # What Φ reads that is not state, if anything.
    not_state: list[str]
    # Whether a terminating step pays −Φ(s) plus something that the last state alone decides.
    ends_on_state: bool
    # Tables whose rows Φ counts, though the formula knows only how many there are now.
    counted: set[str]


def for_algebra(root: Node, model: Model) -> Node:
    """Params filled in, constant inputs without a past, and vectors taken apart."""

    def settle(node: Node) -> Node:
        if node.op != "variable" or not node.data.lag:
            return node
        if node.data.name in _FLAGS:
            return graph.FALSE  # Or there would have been no further step.
        declared = model.inputs.get(node.data.name)
        is_fixed = declared and declared.constant and declared.start is None
        return graph.with_lag(node, 0) if is_fixed else node

    [root] = graph.rewrite([with_values(root, model)], settle)
    with suppress(TooLarge):
        [root] = unroll([root], math.inf, _fold_exactly)
    return root


def _fold_exactly(node: Node) -> Node:
    """Fold only where no rounding can creep in: indices and branches."""
    numbers = [arg.data for arg in node.args if arg.op == "constant" and not arg.axes]
    is_small = len(numbers) == len(node.args) and all(n % 1 == 0 and abs(n) < 1e6 for n in numbers)
    is_exact = is_small and node.op in ("neg", "add", "sub", "mul", "eq", "ne", "not")
    return fold(node) if is_exact or node.op in ("where", "and", "or") else node


def shaping_of(root: Node, model: Model, discount: float, algebra: Algebra) -> Shaping | None:
    """Φ, if the formula provably has the form on every step that does not terminate."""
    loose = looped_tables([root]) - _steady_tables(root, model)
    root = for_algebra(root, model)
    fixed = {name for name, given in model.inputs.items() if given.constant and given.start is None}
    gamma = Rational(repr(discount))

    def at(terminated: bool, lags: Callable[[int], int], truncated: bool | None = False) -> Expr:
        flags = {"terminated": terminated} | ({} if truncated is None else {"truncated": truncated})
        return algebra.form(_moved(root, flags, lags, fixed))

    going_on, ending = (at(flag, lambda lag: lag, truncated=None) for flag in (False, True))

    def has_form(now: Expr, before: Expr) -> bool:
        return algebra.is_zero(going_on - gamma * now + before)

    # An ending must pay −Φ(s), so it gives the only Φ that could be zeroed.
    now, before = -at(True, lambda _: 0), -at(True, lambda _: 1)
    is_zeroed = algebra.is_zero(ending + before) and has_form(now, before)
    if not is_zeroed:
        if discount < 1:
            now, before = (at(False, _always(lag)) / (gamma - 1) for lag in (0, 1))
        else:
            now, before = (at(False, _from_origin(lag)) for lag in (0, 1))
        if not has_form(now, before):
            return None
        # F(s₀, s) is Φ(s) up to a constant, which cannot always be told from the rest.
        if has_form(*(plain := [_without_origin(algebra, form) for form in (now, before)])):
            now, before = plain

    def is_not_state(variable: graph.Variable) -> bool:
        declared = model.inputs.get(variable.name)
        return variable.name == "env_reward" or bool(declared and declared.is_action)

    beyond = _reads(algebra, ending + before, lambda v: 0 < v.lag < _ORIGIN or is_not_state(v))
    ends_on_state = is_zeroed or not beyond or algebra.is_zero(ending - going_on)
    counted = {atom.data.table for atom in _atoms(algebra, now) if atom.op in graph.REDUCTIONS}
    not_state = _reads(algebra, now, is_not_state)
    return Shaping(now, is_zeroed, not_state, ends_on_state, counted & loose)


def looped_tables(roots: Iterable[Node]) -> set[str]:
    return {node.data.table for node in graph.walk(roots) if node.op in graph.REDUCTIONS} - {""}


def _steady_tables(root: Node, model: Model) -> set[str]:
    """Those that keep their length: by declaration, or because `prev` reads them."""
    earlier = {leaf.data.name for leaf in graph.variables([root]) if leaf.data.lag}
    return {d.table for d in model.inputs.values() if d.rows or d.constant or d.name in earlier}


def _without_origin(algebra: Algebra, form: Expr) -> Expr:
    parts = Add.make_args(form)
    return Add(*(part for part in parts if not _reads(algebra, part, lambda v: v.lag == _ORIGIN)))


def _always(lag: int) -> Callable[[int], int]:
    return lambda _: lag


def _from_origin(lag: int) -> Callable[[int], int]:
    return lambda own: _ORIGIN if own else lag


def _moved(
    root: Node, flags: Mapping[str, bool], lags: Callable[[int], int], fixed: set[str]
) -> Node:
    def move(node: Node) -> Node:
        if node.op != "variable":
            return _fold_exactly(node)
        name, lag = node.data
        if name in flags:
            return graph.constant(flags[name])
        return node if name in fixed or name in _FLAGS else graph.with_lag(node, lags(lag))

    return graph.rewrite([root], move)[0]


def _reads(algebra: Algebra, form: Expr, wanted: Callable[[graph.Variable], bool]) -> list[str]:
    variables = (atom.data for atom in _atoms(algebra, form) if atom.op == "variable")
    return sorted({variable.name for variable in variables if wanted(variable)})


def _atoms(algebra: Algebra, form: Expr) -> Iterator[Atom]:
    seen, pending = set(), list(form.free_symbols)
    while pending:
        if (symbol := pending.pop()) not in seen:
            seen.add(symbol)
            yield (atom := algebra.atoms[symbol])
            pending += [inner for arg in atom.args for inner in arg.free_symbols]

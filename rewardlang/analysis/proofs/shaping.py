"""Decides by algebra whether a formula is γΦ(s′) − Φ(s) (Ng, Harada and Russell, 1999)."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from sympy import Add, Expr, Rational

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.proofs.algebra import Algebra, Atom
from rewardlang.analysis.proofs.rounding import Rounding
from rewardlang.analysis.sampling.values import is_whole
from rewardlang.ir import graph
from rewardlang.ir.components import FLAGS, Model, maker_of
from rewardlang.ir.folding import fold
from rewardlang.ir.formulas import TERMINATED, with_values
from rewardlang.ir.graph import ZERO, Node, apply
from rewardlang.ir.operations import REDUCTIONS
from rewardlang.ir.unrolling import TooLarge, unroll

# The lag that stands for a third state, s₀, unrelated to s and s′.
_ORIGIN = 1_000_000
# The lags at which the present step and any earlier one are read instead; None leaves them.
_Lags = tuple[int, int] | None


class Shaping(NamedTuple):
    potential: Expr
    is_zeroed: bool
    # What Φ reads that is not state, if anything.
    not_state: list[str]
    # Whether a terminating step pays −Φ(s) plus something that the last state alone decides.
    ends_on_state: bool
    # Tables whose rows Φ loops over.
    counted: set[str]
    # The memories, `step` and `progress` that Φ reads, which no observation holds by itself.
    unseen: list[str]
    # The formula and γΦ(s′) − Φ(s), which must agree when compiled.
    claim: tuple[Node, Node]

    @property
    def condition(self) -> str:
        """What must hold for the best policy to be unchanged, to follow a verdict's reason."""
        if not self.unseen:
            return ""
        return (
            f"; Φ reads {' and '.join(self.unseen)}, so the best policy is the same only if the "
            "agent observes that too, or else a truncated episode keeps what Φ has paid"
        )


def whole_variables(model: Model, ranges: Ranges) -> set[str]:
    memories = ranges.of(graph.previous(memory.leaf) for memory in model.memories.values())
    whole = {name for name, bound in zip(model.memories, memories, strict=True) if bound.whole}
    return whole | {name for name, d in model.inputs.items() if is_whole(d)}


def new_algebra(whole: set[str], deadline: Deadline) -> Algebra:
    return Algebra(deadline.enforce, Rounding(deadline.enforce, whole).form)


def for_algebra(root: Node, model: Model, algebra: Algebra) -> Node:
    """Params filled in, constant inputs without a past, and vectors taken apart."""

    def simplify(node: Node) -> Node:
        algebra.check_time()
        return _fold_exactly(node)

    rows = {given.table: given.rows for given in model.inputs.values() if given.rows}

    def settle(node: Node) -> Node:
        if node.op == "sum" and node.data.table in rows and fold(node.args[0]) is graph.ONE:
            return graph.constant(rows[node.data.table])
        if node.op != "variable" or not node.data.lag:
            return node
        if node.data.name in FLAGS:
            return graph.FALSE  # Or there would have been no further step.
        declared = model.inputs.get(node.data.name)
        is_fixed = declared and declared.constant and declared.start is None
        return graph.with_lag(node, 0) if is_fixed else node

    [root] = graph.rewrite([with_values(root, model)], settle)
    with suppress(TooLarge):
        [root] = unroll([root], math.inf, simplify)
    return root


def _fold_exactly(node: Node) -> Node:
    """Fold only where no rounding can creep in: indices and branches."""
    numbers = [arg.data for arg in node.args if arg.op == "constant" and not arg.axes]
    is_small = len(numbers) == len(node.args) and all(n % 1 == 0 and abs(n) < 1e6 for n in numbers)
    is_exact = is_small and node.op in ("neg", "add", "sub", "mul", "eq", "ne", "not")
    return fold(node) if is_exact or node.op in ("where", "and", "or") else node


def shaping_of(root: Node, model: Model, discount: float, algebra: Algebra) -> Shaping | None:
    """Φ, if the formula provably has the form on every step that does not terminate."""
    whole, root = root, for_algebra(root, model, algebra)
    fixed = {name for name, given in model.inputs.items() if given.constant and given.start is None}
    gamma = Rational(repr(discount))

    def at(terminated: bool, lags: _Lags, truncated: bool | None = False) -> Expr:
        flags = {"terminated": terminated} | ({} if truncated is None else {"truncated": truncated})
        return algebra.form(_moved(root, flags, lags, fixed, algebra))

    def compiled(terminated: bool, lags: _Lags, factor: float) -> Node:
        moved = _moved(whole, {"terminated": terminated, "truncated": False}, lags, fixed, algebra)
        return apply("mul", graph.constant(factor), moved)

    going_on, ending = (at(flag, None, truncated=None) for flag in (False, True))

    def has_form(now: Expr, before: Expr) -> bool:
        return algebra.is_zero(going_on - gamma * now + before)

    # An ending must pay −Φ(s), so it gives the only Φ that could be zeroed.
    now, before = -at(True, (0, 0)), -at(True, (1, 1))
    is_zeroed = algebra.is_zero(ending + before) and has_form(now, before)
    if is_zeroed:
        new, old = (compiled(True, (lag, lag), -1) for lag in (0, 1))
    else:
        if discount < 1:
            now, before = (at(False, (lag, lag)) / (gamma - 1) for lag in (0, 1))
            new, old = (compiled(False, (lag, lag), 1 / (discount - 1)) for lag in (0, 1))
        else:
            now, before = (at(False, (lag, _ORIGIN)) for lag in (0, 1))
            new, old = (compiled(False, (lag, 2), 1) for lag in (0, 1))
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
    counted = {atom.data.table for atom in _atoms(algebra, now) if atom.op in REDUCTIONS}
    not_state = _reads(algebra, now, is_not_state)
    read = _reads(algebra, now, lambda v: v.name in ("step", "progress", *model.memories))
    ahead = apply("mul", graph.constant(discount), apply("where", TERMINATED, ZERO, new))
    # Nothing is claimed of a terminating step unless Φ is zeroed.
    claimed = apply("sub", ahead, old)
    claim = whole, claimed if is_zeroed else apply("where", TERMINATED, whole, claimed)
    unseen = list(dict.fromkeys(map(_as_written, read)))
    return Shaping(now, is_zeroed, not_state, ends_on_state, counted, unseen, claim)


def _as_written(name: str) -> str:
    if name in ("step", "progress"):
        return f"`{name}`"
    own = re.sub(r"^\(memory (.*) of \d+\)$", r"\1", name)
    return f"the memory `{own}`" if own.isidentifier() else f"the memory of a `{maker_of(own)}`"


def looped_tables(roots: Iterable[Node]) -> set[str]:
    return {node.data.table for node in graph.walk(roots) if node.op in REDUCTIONS} - {""}


def loose_tables(roots: list[Node], model: Model) -> set[str]:
    """Those whose length may change: no declaration fixes it, and `prev` does not read them."""
    earlier = {leaf.data.name for leaf in graph.variables(roots) if leaf.data.lag}
    steady = {d.table for d in model.inputs.values() if d.rows or d.constant or d.name in earlier}
    return {d.table for d in model.inputs.values()} - steady - {""}


def _without_origin(algebra: Algebra, form: Expr) -> Expr:
    parts = Add.make_args(form)
    return Add(*(part for part in parts if not _reads(algebra, part, lambda v: v.lag == _ORIGIN)))


def _moved(
    root: Node, flags: Mapping[str, bool], lags: _Lags, fixed: set[str], algebra: Algebra
) -> Node:
    def move(node: Node) -> Node:
        algebra.check_time()
        if node.op != "variable":
            return _fold_exactly(node)
        name, lag = node.data
        if name in flags:
            return graph.constant(flags[name])
        if lags is None or name in fixed or name in FLAGS:
            return node
        return graph.with_lag(node, lags[lag > 0])

    return graph.rewrite([root], move)[0]


def _reads(algebra: Algebra, form: Expr, wanted: Callable[[graph.Variable], bool]) -> list[str]:
    variables = (atom.data for atom in _atoms(algebra, form) if atom.op == "variable")
    return sorted({variable.name for variable in variables if wanted(variable)})


def _atoms(algebra: Algebra, form: Expr) -> list[Atom]:
    return [algebra.atoms[symbol] for symbol in algebra.under(form)]

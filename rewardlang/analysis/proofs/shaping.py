"""Decides whether a formula is γΦ(s′) − Φ(s) (Ng, Harada and Russell, 1999)."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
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
from rewardlang.ir.graph import ONE, ZERO, Node, apply
from rewardlang.ir.operations import REDUCTIONS
from rewardlang.ir.unrolling import TooLarge, unroll

# The lag that stands for a third state, s₀, unrelated to s and s′.
_ORIGIN = 1_000_000
# The lags at which the present step and any earlier one are read instead; None leaves them.
_Lags = tuple[int, int] | None
# A second opinion on whether two formulas are equal.
Equal = Callable[[Node, Node], bool]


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
    # Φ made of the spec's own nodes, and what makes a form of that as plain as `potential`.
    written: Node
    relative: Callable[[Expr], Expr]

    @property
    def condition(self) -> str:
        """What must hold for the best policy to be unchanged, to follow a verdict's reason."""
        if not self.unseen:
            return ""
        return (
            f"; Φ reads {' and '.join(self.unseen)}, so the best policy is the same only if the "
            "agent observes that too; otherwise the shaping does not cancel in a truncated episode"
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


def shaping_of(
    root: Node, model: Model, discount: float, algebra: Algebra, equal: Equal | None = None
) -> Shaping | None:
    """Φ, if the formula provably has the form on every step that does not terminate."""
    whole, root = root, for_algebra(root, model, algebra)
    move, gamma = (
        partial(_moved, model=model, check_time=algebra.check_time),
        Rational(repr(discount)),
    )
    going_on, ending = (move(root, {"terminated": flag}, None) for flag in (False, True))

    def is_same(a: Node, b: Node) -> bool:
        return algebra.is_zero(algebra.form(a) - algebra.form(b)) or bool(equal and equal(a, b))

    def candidate(is_zeroed: bool) -> list[Node]:
        return [_candidate(root, discount, is_zeroed, lag, _ORIGIN, move) for lag in (0, 1)]

    # An ending must pay −Φ(s), so it gives the only Φ that could be zeroed.
    new, old = candidate(True)
    is_zeroed = is_same(ending, apply("neg", old)) and is_same(going_on, _paid(discount, new, old))
    if not is_zeroed:
        new, old = candidate(False)
        if not is_same(going_on, _paid(discount, new, old)):
            return None
    now, before = map(algebra.form, (new, old))
    # F(s₀, s) is Φ(s) up to a constant, which cannot always be told from the rest.
    plain = [_without_origin(algebra, form) for form in (now, before)]
    is_plain = algebra.is_zero(gamma * (plain[0] - now) - (plain[1] - before))
    now, before = plain if is_plain else (now, before)

    def is_not_state(variable: graph.Variable) -> bool:
        declared = model.inputs.get(variable.name)
        return variable.name == "env_reward" or bool(declared and declared.is_action)

    extra = algebra.form(ending) + before
    beyond = _reads(algebra, extra, lambda v: 0 < v.lag < _ORIGIN or is_not_state(v))
    ends_on_state = is_zeroed or not beyond or is_same(ending, going_on)
    counted = {atom.data.table for atom in _atoms(algebra, now) if atom.op in REDUCTIONS}
    not_state = _reads(algebra, now, is_not_state)
    read = _reads(algebra, now, lambda v: v.name in ("step", "progress", *model.memories))
    claim = whole, as_shaping(whole, model, discount, is_zeroed)
    written = _candidate(whole, discount, is_zeroed, 0, _ORIGIN, partial(move, folds=False))
    relative = partial(_without_origin, algebra) if is_plain else lambda form: form
    unseen = list(dict.fromkeys(map(_as_written, read)))
    return Shaping(
        now, is_zeroed, not_state, ends_on_state, counted, unseen, claim, written, relative
    )


def as_shaping(root: Node, model: Model, discount: float, is_zeroed: bool) -> Node:
    """What the formula must equal if it has the form."""
    move = partial(_moved, model=model, check_time=lambda: None)
    new, old = (_candidate(root, discount, is_zeroed, lag, 2, move) for lag in (0, 1))
    claimed = _paid(discount, apply("where", TERMINATED, ZERO, new), old)
    # Nothing is claimed of a terminating step unless Φ is zeroed.
    return claimed if is_zeroed else apply("where", TERMINATED, root, claimed)


def _candidate(
    root: Node, discount: float, is_zeroed: bool, lag: int, origin: int, move: Callable[..., Node]
) -> Node:
    """The only Φ that can give the formula, so many steps ago."""
    flags = {"terminated": is_zeroed, "truncated": False}
    if is_zeroed:
        return apply("neg", move(root, flags, (lag, lag)))
    if discount == 1:
        return move(root, flags, (lag, origin))
    return apply("div", move(root, flags, (lag, lag)), apply("sub", graph.constant(discount), ONE))


def _paid(discount: float, new: Node, old: Node) -> Node:
    return apply("sub", apply("mul", graph.constant(discount), new), old)


def _as_written(name: str) -> str:
    if name in ("step", "progress"):
        return f"`{name}`"
    own = re.sub(r"^\(memory (.*) of \d+\)$", r"\1", name)
    return f"the memory `{own}`" if own.isidentifier() else f"the memory of a `{maker_of(own)}`"


def _without_origin(algebra: Algebra, form: Expr) -> Expr:
    parts = Add.make_args(form)
    return Add(*(part for part in parts if not _reads(algebra, part, lambda v: v.lag == _ORIGIN)))


def _moved(
    root: Node,
    flags: Mapping[str, bool],
    lags: _Lags,
    model: Model,
    check_time: Callable[[], None],
    folds: bool = True,
) -> Node:
    fixed = {name for name, given in model.inputs.items() if given.constant and given.start is None}

    def move(node: Node) -> Node:
        check_time()
        if node.op != "variable":
            return _fold_exactly(node) if folds else node
        name, lag = node.data
        if name in flags:
            return graph.constant(flags[name])
        if lags is None or name in FLAGS:
            return node
        return graph.with_lag(node, 0 if name in fixed else lags[lag > 0])

    return graph.rewrite([root], move)[0]


def _reads(algebra: Algebra, form: Expr, wanted: Callable[[graph.Variable], bool]) -> list[str]:
    variables = (atom.data for atom in _atoms(algebra, form) if atom.op == "variable")
    return sorted({variable.name for variable in variables if wanted(variable)})


def _atoms(algebra: Algebra, form: Expr) -> list[Atom]:
    return [algebra.atoms[symbol] for symbol in algebra.under(form)]

"""How two rewards relate. A proof says that they are alike; only a witness says they are not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import Literal

import numpy as np
from sympy import Add, Expr, Rational

from rewardlang.analysis.deadline import Deadline, OutOfTime
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.proofs.confirmation import contradiction
from rewardlang.analysis.proofs.domains import Domains
from rewardlang.analysis.proofs.identities import BY_SOLVER, are_equal, gaps
from rewardlang.analysis.proofs.names import declared_text, potential_text
from rewardlang.analysis.proofs.shaping import (
    Equal,
    Shaping,
    as_shaping,
    for_algebra,
    new_algebra,
    shaping_of,
    whole_variables,
)
from rewardlang.analysis.proofs.sides import Incomparable, Side, side_by_side
from rewardlang.analysis.proofs.tables import looped_tables, loose_tables
from rewardlang.analysis.proofs.witnesses import Kind, Pairs, Route, WitnessSearch
from rewardlang.analysis.sampling.batches import batches
from rewardlang.analysis.sampling.cases import Cases
from rewardlang.analysis.sampling.space import Space
from rewardlang.ir import graph
from rewardlang.ir.graph import Node, apply
from rewardlang.semantics.checker import Checked

# The cases drawn to find one that keeps to the assumptions, and the most numbers in one.
_EXAMPLES, _WIDEST = 500, 10_000
_ONE_UNDEFINED = (
    " where both are finite, but one may be finite where the other is not;"
    " guard it, or narrow the declared ranges"
)


@dataclass(frozen=True)
class Difference:
    """The second reward is `factor` times the first, or the first plus shaping by `potential`.

    `witness` is pairs of routes within the declared ranges, not known to be reachable.
    """

    relation: Literal["identical", "rescaled", "shaping", "different", "unknown"]
    reason: str
    factor: float | None = None
    potential: str | None = None
    witness: tuple[Route, ...] = ()
    # For each term that is not the same in both: "added", "removed" or "changed".
    terms: dict[str, str] = field(default_factory=dict)
    epic: float | None = None
    epic_note: str = ""


def shared_discount(first: Checked, second: Checked) -> float | None:
    declared = {first.model.discount, second.model.discount} - {None}
    return declared.pop() if len(declared) == 1 else None


def compare(first: Checked, second: Checked, deadline: Deadline) -> Difference:
    try:
        merged, a, b = side_by_side(first, second)
    except Incomparable as failure:
        return Difference("unknown", str(failure))
    comparison = _Comparison(merged, a, b, shared_discount(first, second), deadline)
    try:
        found = comparison.relation()
    except OutOfTime:
        found = Difference("unknown", deadline.message)
    if (
        None not in (gammas := (first.model.discount, second.model.discount))
        and len(set(gammas)) > 1
    ):
        reason = f"{found.reason}; the discounts are {gammas[0]} and {gammas[1]}"
        found = replace(found, reason=reason + ", so returns are plain sums" * bool(found.witness))
    found = replace(found, terms=comparison.changed_terms())
    if found.relation == "shaping":
        return replace(found, potential=_as_declared(first, second, found) or found.potential)
    return found


def _as_declared(first: Checked, second: Checked, found: Difference) -> str | None:
    """Φ in the writer's own words, where B only adds declared potentials."""
    added = [second.terms[path] for path, change in found.terms.items() if change == "added"]
    is_plain = first.model.reward is second.model.reward is None and len(added) == len(found.terms)
    if is_plain and all(s.kind == "potential" for s in added):
        return " + ".join(map(declared_text, added))
    return None


class _Comparison:
    def __init__(
        self, merged: Checked, a: Side, b: Side, discount: float | None, deadline: Deadline
    ) -> None:
        self._merged, self._a, self._b = merged, a, b
        self._discount, self._deadline = discount, deadline
        self._ranges = ranges = Ranges(merged.model, deadline.share(0.2))
        self._whole = whole_variables(merged.model, ranges)
        self._algebra = new_algebra(self._whole, deadline)
        # What sampling suggests that B is of A, but for shaping.
        self._factor = Rational(1)
        self._forms: dict[Node, Expr] = {}
        self._same: dict[tuple[Node, Node], bool] = {}
        self._domains = Domains(ranges, self._form, deadline)
        # A declared potential remembers its Φ, so the old Φ may be of another number of rows.
        self._loose = loose_tables([a.unshaped, b.unshaped], merged.model)

    def relation(self) -> Difference:
        a, b = self._a.reward, self._b.reward
        factor = Rational(1) if self._equal(a, b) else _ratio(self._form(a), self._form(b))
        is_scaled = factor and self._equal(a, b, factor)
        found = self._scaled(factor) if is_scaled else self._shaped(Rational(1))
        if not found and self._equal(*self._decided(a, b)):
            found = self._scaled(Rational(1), self._scope)
        if found and found.relation != "unknown":
            return found
        tried = self._by_trial(a, b)
        if tried.relation == "different":
            return tried
        return found or (tried if tried.potential else self._by_solver(tried))

    def changed_terms(self) -> dict[str, str]:
        a, b = self._a.terms, self._b.terms
        changes = {path: "removed" for path in a if path not in b}
        for path, term in b.items():
            try:
                if path not in a or not (
                    self._equal(a[path], term) or self._is_same(a[path], term)
                ):
                    changes[path] = "changed" if path in a else "added"
                elif self._domains.differ(a[path], term):
                    changes[path] = "changed"
            except OutOfTime:
                changes[path] = "changed"
        return changes

    def _form(self, node: Node) -> Expr:
        self._deadline.enforce()
        if node not in self._forms:
            model, algebra = self._merged.model, self._algebra
            self._forms[node] = algebra.form(for_algebra(node, model, algebra))
        return self._forms[node]

    def _equal(self, a: Node, b: Node, factor: Rational = 1) -> bool:
        is_same = a is b and factor == 1
        return is_same or self._algebra.is_zero(self._form(b) - factor * self._form(a))

    @property
    def _scope(self) -> str:
        assumed = ", and what they assume" * bool(self._merged.model.assumptions)
        return f"within the ranges that both declare{assumed}"

    @cached_property
    def _premises(self) -> list[Node]:
        """The assumptions, if an example shows that they do not contradict each other."""
        model = self._merged.model
        if not model.assumptions:
            return []
        space = Space(model, [self._a.reward, self._b.reward])
        if space.width(space.rows(3)) > _WIDEST:
            return []
        is_possible = any(batches(space, _EXAMPLES, np.random.default_rng(0)))
        return space.assumptions.nodes if is_possible else []

    def _solves(self, a: Node, b: Node, premises: Sequence[Node] = ()) -> bool:
        model = self._merged.model
        a, b, *premises = (for_algebra(node, model, self._algebra) for node in (a, b, *premises))
        return are_equal(model, a, b, premises, self._whole, self._deadline)

    def _is_same(self, a: Node, b: Node) -> bool:
        """By z3, which is asked only if no sample tells them apart."""
        if (a, b) not in self._same:
            is_open = not contradiction(self._merged, a, b, self._deadline)
            self._same[a, b] = is_open and self._solves(a, b, self._premises)
        return self._same[a, b]

    def _by_solver(self, unsure: Difference) -> Difference:
        a, b, factor, model = self._a.reward, self._b.reward, self._factor, self._merged.model
        if self._is_same(scaled := _times(factor, a), b):
            found = self._scaled(factor, f"over the reals, {self._scope}")
            scope = f" over the reals, {self._scope}" * (found.relation == "rescaled")
            return replace(found, reason=found.reason + scope)
        if shaped := self._shaped(factor, self._solves):
            return shaped
        gap, allowed = apply("sub", b, scaled), graph.ZERO
        if self._discount is not None:
            allowed = as_shaping(gap, model, self._discount, is_zeroed=True)
        hints = gaps(Space(model, [a, b, allowed]), gap, allowed, self._deadline)
        tried = self._by_trial(a, b, hints)
        return tried if tried.relation == "different" else unsure

    def _decided(self, a: Node, b: Node) -> tuple[Node, Node]:
        """With a constant for each condition that the declared ranges settle."""
        tests = [node for node in graph.walk([a, b]) if node.is_bool and not node.axes]
        bounds = zip(tests, self._ranges.of(tests), strict=True)
        known = {test: graph.constant(bool(bound.low)) for test, bound in bounds if bound.is_point}
        a, b = graph.rewrite([a, b], lambda node: known.get(node, node))
        return a, b

    def _scaled(self, factor: Rational, scope: str = "on every transition") -> Difference:
        """The verdict on two rewards whose formulas are in this proportion."""
        a, b = self._a, self._b
        claim = f"B is {float(factor):.10g} times A" if factor != 1 else "they are equal"
        tables = self._loose & looped_tables([a.reward, b.reward])
        if tables and not (
            self._equal(a.unshaped, b.unshaped, factor)
            or self._is_same(_times(factor, a.unshaped), b.unshaped)
        ):
            return _while_rows_stay(claim, tables)
        scaled = _times(factor, a.reward)
        if where := contradiction(self._merged, scaled, b.reward, self._deadline, True):
            return Difference("unknown", f"{claim} in exact arithmetic, but not {where}")
        if self._domains.differ(a.reward, b.reward):
            return Difference("unknown", claim + _ONE_UNDEFINED)
        if factor == 1:
            return Difference("identical", f"{claim} {scope}")
        return Difference("rescaled", claim, float(factor))

    def _shaped(self, factor: Rational, equal: Equal | None = None) -> Difference | None:
        """The verdict, if the formula of B is this multiple of A's plus a potential."""
        a, b, model, discount = self._a, self._b, self._merged.model, self._discount
        if discount is None:
            return None

        def shaping_between(first: Node, second: Node) -> Shaping | None:
            gap = apply("sub", second, _times(factor, first))
            found = shaping_of(gap, model, discount, self._algebra, equal)
            return found if found and found.is_zeroed and not found.not_state else None

        if not (shaping := shaping_between(a.reward, b.reward)):
            return None
        claim = f"B is {f'{float(factor):.10g} times ' * (factor != 1)}A plus a potential"
        if tables := self._loose & shaping.counted:
            by_hand = shaping_between(a.unshaped, b.unshaped)
            if not by_hand or tables & by_hand.counted:
                return _while_rows_stay(claim, tables)
        if where := contradiction(self._merged, *shaping.claim, self._deadline):
            return Difference("unknown", f"{claim} in exact arithmetic, but not {where}")
        if self._domains.differ(a.reward, b.reward, but_for_potentials=True):
            return Difference("unknown", claim + _ONE_UNDEFINED)
        potential = potential_text(self._merged, self._merged.names, shaping, self._algebra)
        condition = shaping.condition + BY_SOLVER * bool(equal)
        if self._domains.differ(a.reward, b.reward):
            condition += (
                "; this covers only steps on which Φ is finite, which the ranges do not ensure"
            )
        if factor == 1:
            reason = f"{claim} that is 0 at termination{condition}"
            return Difference("shaping", reason, potential=potential)
        reason = f"no one relation fits: {claim}{condition or ', so the best policy is the same'}"
        return Difference("unknown", reason, float(factor), potential)

    def _by_trial(self, a: Node, b: Node, hints: Iterable[Cases] | None = None) -> Difference:
        """Scaling and shaping keep the gaps between episodes from one start in proportion."""
        unsure = Difference("unknown", "neither a proof nor a counterexample was found")
        discount = 1.0 if self._discount is None else self._discount
        search = WitnessSearch(self._merged, {"A": a, "B": b}, discount, self._deadline)
        if search.obstacle:
            return replace(unsure, reason=search.obstacle)
        kinds: list[Kind] = ["longer", "ending", "detour", "truncation"]
        if self._discount is None:
            kinds.insert(0, "single")  # With no discount there is no shaping to allow for.
        # The pairs with the lowest and the highest ratio of B's gap to A's.
        ratios: list[tuple[float, Pairs, int]] = []
        for pairs in search.pairs(*kinds, hints=hints):
            gap_a, gap_b = pairs.gap("A"), pairs.gap("B")
            # A gap lost in the other reward's noise is no tie: the factor may just be large.
            clear = np.maximum(np.abs(gap_a), np.abs(gap_b)) > 1e4 * pairs.noise
            for rows, reason in (
                (np.sign(gap_a) * np.sign(gap_b) < 0, "A and B rank two routes in opposite orders"),
                (
                    clear & (pairs.ties("A") | pairs.ties("B")),
                    "two routes have equal returns under one of A and B, but not the other",
                ),
            ):
                if rows.any():
                    witness = search.routes(pairs, pairs.simplest(rows), "A", "B")
                    return Difference("different", reason, witness=witness)
            [apart] = (np.minimum(np.abs(gap_a), np.abs(gap_b)) > 1e4 * pairs.noise).nonzero()
            ratios += zip((gap_b[apart] / gap_a[apart]).tolist(), repeat(pairs), apart)
            ratios = [end(ratios, key=itemgetter(0)) for end in (min, max) if ratios]
        if not ratios:
            return unsure
        lowest, highest = (ratio for ratio, _, _ in ratios)
        if highest > 1.001 * lowest:
            ends = f"{lowest:.4g} times A's, and between two others {highest:.4g} times"
            low, high = (search.routes(pairs, row, "A", "B") for _, pairs, row in ratios)
            reason = f"B's gap between two routes is {ends}"
            return Difference("different", reason, witness=low + high)
        factor = Rational(Fraction(lowest).limit_denominator(10_000))
        self._factor = factor or self._factor
        return (self._shaped(factor) if factor not in (0, 1) else None) or unsure


def _times(factor: Rational, node: Node) -> Node:
    if factor == 1:
        return node
    if max(factor.p, factor.q) > 2**53:
        return apply("mul", graph.constant(float(factor)), node)
    return apply("div", apply("mul", graph.constant(factor.p), node), graph.constant(factor.q))


def _while_rows_stay(claim: str, tables: set[str]) -> Difference:
    reason = f"{claim} only while `{min(tables)}` keeps its number of rows"
    return Difference("unknown", f"{reason}; if it does, declare it as `table[N]`")


def _ratio(first: Expr, second: Expr) -> Rational | None:
    """The only positive factor that could turn the first form into the second."""
    coefficient, rest = Add.make_args(first)[0].as_coeff_Mul()
    other = second.as_coefficients_dict().get(rest, 0)
    return other / coefficient if coefficient != 0 and other / coefficient > 0 else None

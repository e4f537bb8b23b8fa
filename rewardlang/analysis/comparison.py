"""How two rewards relate. Algebra says that they are alike; only a witness says they are not."""

import time
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

import numpy as np
from sympy import Add, Expr, Rational

from rewardlang.analysis.merging import Incomparable, Side, merge
from rewardlang.analysis.outline import weighted_formula
from rewardlang.analysis.overlaps import overlapping
from rewardlang.analysis.shaping import for_algebra, shaping_of
from rewardlang.analysis.trials import Kind, Pairs, Route, Trials
from rewardlang.backends.sympy_algebra import Algebra, OutOfTime
from rewardlang.backends.sympy_text import form_text
from rewardlang.semantics import graph
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.graph import Node, apply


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


def compare(first: Checked, second: Checked, time_limit: float) -> Difference:
    try:
        merged, a, b = merge(first, second)
    except Incomparable as failure:
        return Difference("unknown", str(failure))
    deadline = time.monotonic() + time_limit
    comparison = _Comparison(merged, shared_discount(first, second), a.tables | b.tables, deadline)
    try:
        found = comparison.relation(a.reward, b.reward)
    except OutOfTime:
        found = Difference("unknown", f"the time limit of {time_limit:g} s was reached")
    if (
        None not in (gammas := (first.model.discount, second.model.discount))
        and len(set(gammas)) > 1
    ):
        reason = f"{found.reason}; the discounts are {gammas[0]} and {gammas[1]}"
        found = replace(found, reason=reason + ", so returns are plain sums" * bool(found.witness))
    found = replace(found, terms=comparison.changed_terms(a, b))
    if found.relation == "shaping":
        return replace(found, potential=_as_declared(first, second, found) or found.potential)
    return found


def _as_declared(first: Checked, second: Checked, found: Difference) -> str | None:
    """Φ in the writer's own words, where B only adds declared potentials."""
    added = [second.terms[path] for path, change in found.terms.items() if change == "added"]
    is_plain = first.model.reward is second.model.reward is None and len(added) == len(found.terms)
    if is_plain and all(s.kind == "potential" for s in added):
        return " + ".join(map(weighted_formula, added))
    return None


class _Comparison:
    def __init__(
        self, merged: Checked, discount: float | None, tables: set[str], deadline: float
    ) -> None:
        self._merged, self._discount, self._algebra = merged, discount, Algebra(deadline)
        self._tables = tables

    def relation(self, a: Node, b: Node) -> Difference:
        if self._equal(a, b):
            return Difference("identical", "they pay the same on every transition")
        first, second = self._form(a), self._form(b)
        factor = _ratio(first, second)
        if factor and self._algebra.is_zero(second - factor * first):
            return Difference("rescaled", f"B is {float(factor):.10g} times A", float(factor))
        if potential := self._potential(apply("sub", b, a)):
            reason = "B is A plus a potential that is 0 at termination"
            return Difference("shaping", reason, potential=potential)
        return self._by_trial(a, b)

    def changed_terms(self, a: Side, b: Side) -> dict[str, str]:
        changes = {path: "removed" for path in a.terms if path not in b.terms}
        for path, term in b.terms.items():
            try:
                if path not in a.terms or not self._equal(a.terms[path], term):
                    changes[path] = "changed" if path in a.terms else "added"
            except OutOfTime:
                changes[path] = "changed"
        return changes

    def _form(self, node: Node) -> Expr:
        return self._algebra.form(for_algebra(node, self._merged.model))

    def _equal(self, a: Node, b: Node) -> bool:
        return a is b or self._algebra.is_zero(self._form(a) - self._form(b))

    def _potential(self, node: Node) -> str | None:
        if self._discount is None:
            return None
        shaping = shaping_of(node, self._merged.model, self._discount, self._algebra)
        if not shaping or shaping.not_state or shaping.counted & self._tables:
            return None
        return form_text(self._algebra, shaping.potential) if shaping.is_zeroed else None

    def _by_trial(self, a: Node, b: Node) -> Difference:
        """Scaling and shaping keep the gaps between episodes from one start in proportion."""
        unsure = Difference("unknown", "neither a proof nor a witness was found")
        discount = 1.0 if self._discount is None else self._discount
        trials = Trials(self._merged, {"A": a, "B": b}, discount)
        if shared := overlapping(trials.inputs):
            return replace(
                unsure,
                reason=f"`{shared[0].name}` and `{shared[1].name}` come from the same values",
            )
        kinds: list[Kind] = ["longer", "ending", "detour", "truncation"]
        if self._discount is None:
            kinds.insert(0, "single")  # With no discount there is no shaping to allow for.
        # The pairs with the lowest and the highest ratio of B's gap to A's.
        ratios: list[tuple[float, tuple[Route, ...]]] = []
        for pairs in trials.pairs(*kinds):
            gap_a, gap_b = pairs.gap("A"), pairs.gap("B")
            # A gap lost in the other reward's noise is no tie: the factor may just be large.
            clear = np.maximum(np.abs(gap_a), np.abs(gap_b)) > 1e4 * pairs.noise
            for rows, reason in (
                (np.sign(gap_a) * np.sign(gap_b) < 0, "A and B rank two routes in opposite orders"),
                (
                    clear & (pairs.ties("A") | pairs.ties("B")),
                    "one of A and B tells two routes apart, and the other does not",
                ),
            ):
                if rows.any():
                    return Difference(
                        "different", reason, witness=trials.routes(pairs, pairs.simplest(rows))
                    )
            ratios += _extremes(trials, pairs)
            self._algebra.check_time()
        if not ratios:
            return unsure
        lowest, highest = min(ratios, key=lambda r: r[0]), max(ratios, key=lambda r: r[0])
        if highest[0] > 1.001 * lowest[0]:
            ends = f"{lowest[0]:.4g} times A's, and between two others {highest[0]:.4g} times"
            reason = f"B's gap between two routes is {ends}"
            return Difference("different", reason, witness=lowest[1] + highest[1])
        return self._scaled_and_shaped(a, b, lowest[0]) or unsure

    def _scaled_and_shaped(self, a: Node, b: Node, ratio: float) -> Difference | None:
        factor = Fraction(ratio).limit_denominator(10_000)
        top, bottom = graph.constant(factor.numerator), graph.constant(factor.denominator)
        scaled = apply("div", apply("mul", top, a), bottom)
        if not factor or (potential := self._potential(apply("sub", b, scaled))) is None:
            return None
        reason = f"no one relation fits: B is {float(factor):.10g} times A plus a potential"
        return Difference(
            "unknown", reason + ", so the best policy is the same", float(factor), potential
        )


def _ratio(first: Expr, second: Expr) -> Rational | None:
    """The only positive factor that could turn the first form into the second."""
    coefficient, rest = Add.make_args(first)[0].as_coeff_Mul()
    other = second.as_coefficients_dict().get(rest, 0)
    return other / coefficient if coefficient != 0 and other / coefficient > 0 else None


def _extremes(trials: Trials, pairs: Pairs) -> list[tuple[float, tuple[Route, ...]]]:
    gap_a, gap_b = pairs.gap("A"), pairs.gap("B")
    [rows] = (np.minimum(np.abs(gap_a), np.abs(gap_b)) > 1e4 * pairs.noise).nonzero()
    ratios = gap_b[rows] / gap_a[rows]
    ends = [ratios.argmin(), ratios.argmax()] if len(rows) else []
    return [(float(ratios[end]), trials.routes(pairs, rows[end])) for end in ends]

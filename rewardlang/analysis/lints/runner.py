"""Runs every lint on a spec."""

from collections.abc import Callable, Iterable

import numpy as np

from rewardlang import limits
from rewardlang.analysis.deadline import Deadline, OutOfTime
from rewardlang.analysis.lints.allowances import Allowances
from rewardlang.analysis.lints.dead_parts import dead_parts
from rewardlang.analysis.lints.dead_terms import dead_terms, duplicate_terms, impossible_assumptions
from rewardlang.analysis.lints.dominance import dominant_term
from rewardlang.analysis.lints.edges import hidden_zeros, negative_margins
from rewardlang.analysis.lints.endings import loitering, quit_early
from rewardlang.analysis.lints.loops import discount_mismatch, farmable_loop
from rewardlang.analysis.lints.memories import repeatable_prizes, unpaid_costs
from rewardlang.analysis.lints.non_finite import non_finite
from rewardlang.analysis.lints.repeats import repeated_lists
from rewardlang.analysis.lints.self_pairs import self_pairs
from rewardlang.analysis.lints.subject import (
    Finding,
    Subject,
)
from rewardlang.analysis.lints.unused import unused
from rewardlang.analysis.sampling.space import TooWide
from rewardlang.semantics.checker import Checked
from rewardlang.syntax.diagnostics import Diagnostic, listing
from rewardlang.syntax.source import Span

# The cheapest come first, in case time runs out.
LINTS: dict[str, Callable[[Subject], Iterable[Finding]]] = {
    "unused": unused,
    "repeated-list": repeated_lists,
    "impossible-assumption": impossible_assumptions,
    "dead-term": dead_terms,
    "dead-part": dead_parts,
    "duplicate-term": duplicate_terms,
    "self-pair": self_pairs,
    "negative-margin": negative_margins,
    "hidden-zero": hidden_zeros,
    "dominant-term": dominant_term,
    "discount-mismatch": discount_mismatch,
    "farmable-loop": farmable_loop,
    "repeatable-prize": repeatable_prizes,
    "unpaid-cost": unpaid_costs,
    "loitering": loitering,
    "quit-early": quit_early,
    "non-finite": non_finite,
}


@np.errstate(all="ignore")
def lint(checked: Checked, time_limit: float) -> list[Diagnostic]:
    subject, allowances = Subject(checked, Deadline(time_limit)), Allowances(checked, LINTS)
    found: dict[tuple[str, Span], Diagnostic] = {}
    unfinished: dict[type, list[str]] = {OutOfTime: [], TooWide: []}
    for code, run in LINTS.items():
        most = len(found) + limits.DIAGNOSTICS
        try:
            subject.deadline.enforce()
            for message, span, hint, terms in run(subject):
                if not allowances.cover(code, [span, *map(subject.place, terms)]):
                    found.setdefault((code, span), Diagnostic(code, message, span, hint, "warning"))
                if len(found) == most:
                    break
        except (OutOfTime, TooWide) as cause:
            unfinished[type(cause)].append(code)
    warnings = sorted(
        [*allowances.mistakes, *found.values()],
        key=lambda item: (item.file == checked.name, item.file, item.line, item.column),
    )
    causes = {
        OutOfTime: (f"the time limit of {time_limit:g} s ran out", "raise `--time-limit`"),
        TooWide: (
            "a transition is too large to evaluate",
            "check it with shorter vectors or tables",
        ),
    }
    start = Span(checked.statements[-1].span.source, 0, 0)
    return warnings[: limits.DIAGNOSTICS] + [
        Diagnostic(
            "incomplete", f"{why}, so {listing(codes)} may be missed", start, hint, "warning"
        )
        for kind, (why, hint) in causes.items()
        if (codes := unfinished[kind])
    ]

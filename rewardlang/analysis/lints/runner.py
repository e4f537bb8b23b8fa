"""Runs every lint on a spec."""

from collections.abc import Callable, Iterable

from rewardlang import limits
from rewardlang.analysis.deadline import Deadline, OutOfTime
from rewardlang.analysis.lints.allowances import Allowances
from rewardlang.analysis.lints.dead_terms import dead_terms
from rewardlang.analysis.lints.dominance import dominant_term
from rewardlang.analysis.lints.endings import loitering, quit_early
from rewardlang.analysis.lints.loops import discount_mismatch, farmable_loop
from rewardlang.analysis.lints.non_finite import non_finite
from rewardlang.analysis.lints.repeats import repeated_lists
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
    "dead-term": dead_terms,
    "dominant-term": dominant_term,
    "discount-mismatch": discount_mismatch,
    "farmable-loop": farmable_loop,
    "loitering": loitering,
    "quit-early": quit_early,
    "non-finite": non_finite,
}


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
            "a transition is too large to try out",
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

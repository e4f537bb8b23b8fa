"""Runs the checks in turns, a batch each, so that a time limit takes from all of them alike.

The solver then has the time that is left.
"""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain

import numpy as np

from rewardlang.analysis.deadline import Deadline, OutOfTime, positive_seconds
from rewardlang.analysis.properties.checks import Check, Property
from rewardlang.analysis.properties.laws import Ablations, Finite, Telescoping
from rewardlang.analysis.properties.outcomes import Outcome, failure
from rewardlang.analysis.sampling.batches import batches
from rewardlang.analysis.sampling.cases import Cases
from rewardlang.ir.formulas import assemble
from rewardlang.semantics.checker import Checked
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import nearest_or_all

EXAMPLES = 2000
TIME_LIMIT = 30.0
# Suspects are confirmed a few at a time, since that is slow and the first will usually do.
_CONFIRMED_AT_ONCE = 16
_UNSTARTED = Outcome(status="unfinished", examples=0)


def run(
    checked: Checked, names: Sequence[str], examples: int, seed: int, time_limit: float | None
) -> dict[str, Outcome]:
    for what, value, least in (("examples", examples, 1), ("seed", seed, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise ValueError(f"{what} must be a whole number of at least {least}, not {value!r}")
    deadline = Deadline(math.inf if time_limit is None else positive_seconds(time_limit))
    checks = {name: cache(make) for name, make in _checks(checked, deadline).items()}
    for name in names:
        if name not in checks:
            raise ValueError(f"there is no property `{name}`; {nearest_or_all(name, checks)}")
    # Each check has its own stream, so adding a property leaves the others' examples alone.
    seeds = {name: zlib.crc32(f"{seed} {name}".encode()) for name in names or checks}
    searches = {name: _search(checks[name], int(examples), seeds[name], deadline) for name in seeds}
    outcomes = dict.fromkeys(searches, _UNSTARTED)
    with suppress(OutOfTime):
        while unfinished := [
            n for n, o in outcomes.items() if o.status == "unfinished" and not o.message
        ]:
            for name in unfinished:
                deadline.enforce()
                outcomes[name] = next(searches[name])
        for name, outcome in outcomes.items():
            if outcome.status != "failed":
                outcomes[name] = _solved(checks[name](), outcome, seeds[name], deadline)
    return outcomes


def _checks(checked: Checked, deadline: Deadline) -> dict[str, Callable[[], Check]]:
    formulas = assemble(checked.model, checked.origins)
    stated = (line for line in checked.statements if isinstance(line, tree.Property))
    return {
        **{line.name.value: partial(Property, line, formulas) for line in stated},
        "(finite)": partial(Finite, checked, formulas),
        "(ablations)": partial(Ablations, checked, formulas, deadline),
        "(potentials)": partial(Telescoping, checked, formulas),
    }


def _search(
    make: Callable[[], Check], examples: int, seed: int, deadline: Deadline
) -> Iterator[Outcome]:
    """The outcome so far, after each batch."""
    check, tried, rng = make(), 0, np.random.default_rng(seed)
    far = examples // 2 * check.looks_far
    space = check.space
    for cases in chain(batches(space, examples - far, rng), batches(space, far, rng, far=True)):
        tried += len(cases)
        if case := _counterexample(check, cases, deadline):
            yield _shrunk(check, case, tried, seed, deadline)
            return
        yield Outcome(status="unfinished", examples=tried)
    message = "no example satisfies the assumptions; do they contradict each other?"
    yield (
        Outcome(status="passed", examples=tried) if tried else replace(_UNSTARTED, message=message)
    )


def _solved(check: Check, sampled: Outcome, seed: int, deadline: Deadline) -> Outcome:
    """With a proof, or with a counterexample that sampling missed."""
    if check.claim is None:
        return sampled
    from rewardlang.analysis.smt.claims import suspects

    # An example that keeps to the assumptions shows that they do not contradict each other.
    if sampled.examples and check.is_proved(deadline):
        return replace(sampled, proved=True)
    for case in suspects(check.space, check.claim, deadline):
        if check.fails(case):
            return _shrunk(check, case, sampled.examples + 1, seed, deadline)
    return sampled


def _counterexample(check: Check, cases: Cases, deadline: Deadline) -> Cases | None:
    [rows] = check.suspects(cases).nonzero()
    # The smallest first: it leaves the least to shrink.
    sizes = sum(np.abs(a).reshape(len(cases), -1).sum(axis=1) for a in cases.arrays.values())
    rows = rows[np.argsort(np.asarray(sizes)[rows], kind="stable")]
    for start in range(0, len(rows), _CONFIRMED_AT_ONCE):
        deadline.enforce()
        suspects = cases.select(rows[start : start + _CONFIRMED_AT_ONCE])
        if any(verdicts := check.confirmed(suspects)):
            return suspects.select([verdicts.index(True)])
    return None


def _shrunk(check: Check, case: Cases, tried: int, seed: int, deadline: Deadline) -> Outcome:
    from rewardlang.analysis.properties.shrinking import shrink  # Hypothesis is slow to import.

    def fails(candidate: Cases) -> bool:
        deadline.enforce()
        return check.fails(candidate)

    case, is_shrunk = shrink(check.space, case, fails, seed)
    return failure(check, case, tried, is_shrunk)

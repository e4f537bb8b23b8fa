"""Whether a condition holds on every step: a proof, or cases in which it may not."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.intervals.interval import Interval, is_open
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.sampling.cases import Cases
from rewardlang.analysis.sampling.space import Space
from rewardlang.analysis.sampling.values import shape_of
from rewardlang.analysis.smt.encoding import Encoding, Scope
from rewardlang.analysis.smt.problem import (
    Effort,
    GaveUp,
    Solution,
    Truth,
    all_of,
    any_of,
    floor,
    no,
    value_in,
)
from rewardlang.analysis.smt.tables import unshuffled
from rewardlang.ir import graph
from rewardlang.ir.assumptions import with_memories
from rewardlang.ir.components import Model
from rewardlang.ir.graph import Node, apply

_PROOF_STEPS, _SEARCH_STEPS = 1_500_000, 600_000
_REFINEMENTS = 6
# The rows of each table of any length, and the most steps of an episode, in the order tried.
_SIZES = ((1, 2), (0, 2), (2, 5), (3, 2), (1, 16))
# A solution may be no float, or lie where rounding decides. Others keep to these fractions.
_GRIDS = (1, 1024, *[10**6] * 4)


def proves(
    model: Model,
    claim: Node,
    premises: Sequence[Node],
    deadline: Deadline,
    loose: Collection[str] = (),
) -> bool:
    """Whether the claim holds over the reals, on every step on which the premises have held.

    With memories this is by induction, helped by those of their bounds that can be proved too.
    """
    read = {leaf.data.name for leaf in graph.variables(with_memories(model, [claim]))}
    memories = [memory.leaf for name, memory in model.memories.items() if name in read]
    claims = graph.rewrite([claim], unshuffled)
    holds = partial(_first_holds, model, premises, Scope(2 if memories else 1, loose=loose))
    # The bounds come second, since that of a count brings in integers, which z3 finds hard.
    if (is_proved := holds(claims, deadline)) or not memories:
        return is_proved
    bounds = map(bounds_of, memories, Ranges(model, deadline).of(memories))
    return holds([*claims, *itertools.chain(*bounds)], deadline)


def _first_holds(
    model: Model, premises: Sequence[Node], scope: Scope, claims: list[Node], deadline: Deadline
) -> bool:
    """Drops each claim that does not follow from all of them having held, until none is left to."""
    first = claims[0]
    with suppress(GaveUp):
        encoding = Encoding(model, Effort(_PROOF_STEPS, deadline), scope)
        for premise, lag in itertools.product(premises, range(scope.steps)):
            encoding.problem.know(encoding(premise, lag), no(encoding.is_reset(lag)))
        while first in claims:
            before = [
                any_of(encoding.is_reset(lag), encoding(each, lag))
                for lag in ((1, 2) if scope.steps > 1 else ())
                for each in claims
            ]
            now = [encoding(each) for each in claims]
            solution = _refined(encoding, *before, no(all_of(*now)))
            if solution is None:
                return True
            kept = [
                each for each, term in zip(claims, now, strict=True) if value_in(solution, term)
            ]
            claims = kept if kept != claims else []
    return False


def bounds_of(leaf: Node, interval: Interval) -> list[Node]:
    """What an interval says of a variable, as conditions."""
    if leaf.is_bool:
        return []
    facts = [apply("isfinite", leaf)] * interval.is_finite
    facts += [apply("eq", leaf, apply("floor", leaf))] * (interval.whole and not interval.nan)
    if not interval.nan:
        low, high = map(graph.constant, interval[:2])
        facts += [apply("eq", leaf, leaf)] * (not interval.is_finite)
        facts += [apply("le", low, leaf)] * (not is_open(interval.low))
        facts += [apply("le", leaf, high)] * (not is_open(interval.high))
    return [graph.reduced("all", fact, fact.axes) for fact in facts]


def suspects(space: Space, claim: Node, deadline: Deadline) -> Iterator[Cases]:
    """Short cases, one at a time, in which the claim may be false. Only running them can tell."""
    effort, is_free = (
        Effort(_SEARCH_STEPS, deadline),
        not all(c.rows for c in space.tables.values()),
    )
    sizes = ((rows * is_free, steps if space.episodic else 1) for rows, steps in _SIZES)
    with suppress(GaveUp):
        for length, steps in dict.fromkeys(sizes):
            encoding = Encoding(space.model, effort, Scope(steps, space.rows(length)))
            problem, broken = encoding.problem, no(encoding(claim))
            if broken is False:
                continue
            if space.episodic:
                problem.know(encoding.step <= steps)
            for premise, lag in itertools.product(space.assumptions.nodes, range(steps)):
                problem.know(encoding(premise, lag), no(encoding.is_reset(lag)))
            if (solution := _refined(encoding, broken)) is None:
                continue
            case = partial(_case, space, encoding, space.rows(length))
            yield case(solution)
            on_grids = ([floor(x * n) == x * n for x in encoding.reals] for n in _GRIDS)
            for wishes in itertools.chain([encoding.operations.untied], on_grids):
                with suppress(GaveUp):
                    is_new = any_of(*(x != value_in(solution, x) for x in encoding.reals))
                    problem.know(is_new, bool(encoding.reals))
                    if (other := problem.solve(broken, *wishes, parts=4)) is not None:
                        yield case(solution := other)


def _refined(encoding: Encoding, *wishes: Truth) -> Solution | None:
    for roughly in (True, False):
        for left in reversed(range(_REFINEMENTS)):
            if (solution := encoding.problem.solve(*wishes, roughly=roughly)) is None:
                return None
            if not (left and encoding.refine(solution)):
                break
        if not encoding.problem.hard:
            break
    return solution


def _case(space: Space, encoding: Encoding, rows: dict[str, int], solution: Solution) -> Cases:
    # Unless the formulas read it, the step need not have been whole.
    last = -(-value_in(solution, encoding.step) // 1)
    lags, arrays = range(last if space.episodic else 1, -1, -1), {}
    for name, given in (space.inputs | space.orders).items():
        shape = shape_of(given, rows.get(given.table, 0))
        terms = (
            encoding.solved(solution, given, lag, at) for lag in lags for at in np.ndindex(shape)
        )
        values = (last - lag for lag in lags) if name == "step" else terms
        arrays[name] = np.array([float(min(max(x, -1e300), 1e300)) for x in values])
        arrays[name] = arrays[name].reshape(1, len(lags), *shape)
    return space.tidy(Cases(arrays, rows))

"""A spec's tree of terms, with the weight that each one really carries and what it can pay."""

from dataclasses import dataclass

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.intervals.interval import INF, Interval, is_open
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.ir import graph
from rewardlang.ir.formulas import assemble
from rewardlang.ir.unrolling import static_value
from rewardlang.semantics.checker import Checked
from rewardlang.syntax import tree
from rewardlang.syntax.formatter import one_line

_SECONDS_FOR_MEMORIES = 5


@dataclass(frozen=True)
class Entry:
    """A number is None where it varies from step to step. `bounds` are on the weighted value."""

    path: str
    kind: str
    dropped: bool
    weight: str
    effective_weight: float | None
    formula: str | None
    pays: float | None
    bounds: tuple[float, float]
    may_be_nan: bool


def outline(checked: Checked) -> list[Entry]:
    model = checked.model
    formulas, params = assemble(model), model.param_values
    parts, entries = model.by_path, []
    sums = (graph.total(formulas.terms[leaf] for leaf in part.leaves) for part in parts.values())
    intervals = Ranges(model, Deadline(_SECONDS_FOR_MEMORIES)).of(sums)
    for (path, component), interval in zip(parts.items(), intervals, strict=True):
        statement = checked.terms[path]
        weight = static_value(formulas.weights[path], params)
        pays = static_value(formulas.terms[path], params) if component.value else None
        entries.append(
            Entry(
                path=path,
                kind=component.kind,
                dropped=model.is_dropped(component),
                weight=one_line(statement.weight) if statement.weight else "1",
                effective_weight=weight if isinstance(weight, float) else None,
                formula=one_line(statement.value) if statement.value else None,
                pays=pays if isinstance(pays, float) else None,
                bounds=shown_ends(interval),
                may_be_nan=interval.nan,
            )
        )
    return entries


def shown_ends(interval: Interval) -> tuple[float, float]:
    """Outwards to infinity or to 0, from the floats that stand next to them."""
    low, high = interval[:2] if interval.has_numbers else (-INF, INF)
    low = -INF if is_open(low) else 0.0 if 0 <= low < 1e-150 else low
    high = INF if is_open(high) else 0.0 if -1e-150 < high <= 0 else high
    return low, high


def reward_form(checked: Checked) -> tree.Expr | None:
    return next((s.value for s in checked.statements if isinstance(s, tree.Reward)), None)


def weighted_formula(statement: tree.Component | tree.Cost) -> str:
    assert statement.value is not None
    value = one_line(statement.value)
    return f"({one_line(statement.weight)}) * ({value})" if statement.weight else value

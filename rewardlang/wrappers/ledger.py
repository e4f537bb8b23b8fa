"""Pays a batch of episodes that start and end at different times, while their spec may change."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rewardlang.ir.components import Input
from rewardlang.ir.graph import Variable
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Breakdown
from rewardlang.runtime.state import State
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import SpecError
from rewardlang.wrappers import goals
from rewardlang.wrappers.layers import Placement
from rewardlang.wrappers.reading import needed_at_reset

# Gives an input for the whole batch; only the rows in the mask need be right.
Read = Callable[[Input, Array], Array]


class _Cohort:
    """The rows whose episode began under one spec."""

    def __init__(self, spec: Spec, size: int, placement: Placement, space: Any) -> None:
        self._placement, self._space = placement, space
        self.rows = np.zeros(size, np.bool_)
        self.state: State | None = None
        self.use(spec)

    def use(self, spec: Spec) -> None:
        self.spec, self.reward = spec, spec.compile(metrics=True)
        self.at_reset, self.after_step = map(self._placement.locate, self.reward.plans.sourced)
        self.reads, self.to_keep = self.reward.plans.reads, goals.to_keep(spec, self._space)
        if self.state:
            # A weight that is now a constant may no longer need all that was kept.
            kept = {variable: self.state.kept[variable] for variable in self.reward.plans.kept}
            self.state = replace(self.state, kept=kept)

    def start(self, inputs: dict[str, Array], rows: Array, progress: float) -> None:
        if not (self.rows & ~rows).any():
            # No other row has anything to keep, so a table may change its length.
            self.state = self.reward.start({**_filled(inputs, rows), "progress": progress})
        else:
            self.state = self.reward.start({**inputs, "progress": progress}, self.state, rows)
        self.rows |= rows


class Ledger:
    def __init__(self, spec: Spec, size: int, placement: Placement, space: Any) -> None:
        """`space` is one environment's observation space, if it may have goals."""
        self._size, self._space = size, space
        self._cohorts = [_Cohort(spec, size, placement, space)]
        # By row, what the last step's info must keep for hindsight replay.
        self.for_relabelling: dict[int, Any] = {}
        # The starts since the last step.
        self._starts: list[tuple[_Cohort, dict[str, Array], Array]] = []

    @property
    def spec(self) -> Spec:
        return self._cohorts[-1].spec

    @property
    def inputs(self) -> tuple[list[Input], list[Input]]:
        """What any live spec reads at reset, and after a step."""
        return (
            [declared for cohort in self._cohorts for declared in cohort.at_reset],
            [declared for cohort in self._cohorts for declared in cohort.after_step],
        )

    def reads(self, name: str) -> bool:
        return any(name in c.reads and np.count_nonzero(c.rows) for c in self._cohorts)

    def may_read(self, name: str) -> bool:
        """Now, or from the next reset."""
        return any(name in cohort.reads for cohort in self._cohorts)

    def set_params(self, values: Mapping[str, Any]) -> None:
        self._cohorts[-1].use(self.spec.with_params(values))
        for cohort in self._cohorts[:-1]:
            with suppress(SpecError):  # A spec on its way out need not have these params.
                cohort.use(cohort.spec.with_params(values))

    def set_spec(self, spec: Spec, placement: Placement) -> None:
        live = [cohort for cohort in self._cohorts if cohort.rows.any()]
        self._cohorts = [*live, _Cohort(spec, self._size, placement, self._space)]

    def start(self, read: Read, rows: Array, progress: float) -> None:
        *older, cohort = self._cohorts
        try:
            inputs = {declared.name: read(declared, rows) for declared in cohort.at_reset}
        except RewardError as failure:
            raise needed_at_reset(failure) from None
        cohort.start(inputs, rows, progress)
        self._starts = [*(() if rows.all() else self._starts), (cohort, inputs, rows.copy())]
        for other in older:
            other.rows &= ~rows
        self._cohorts = [*(other for other in older if other.rows.any()), cohort]

    def start_again(self, progress: float) -> None:
        for cohort, inputs, rows in self._starts:
            if "progress" in cohort.reads and (own := rows & cohort.rows).any():
                cohort.start(inputs, own, progress)

    def step(self, read: Read, rows: Array, built_in: Mapping[str, Any]) -> tuple[Array, Breakdown]:
        """Rows outside `rows` are paid nothing, as is a term that a row's own spec lacks."""
        paid: tuple[Array, Breakdown] | None = None
        self._starts, self.for_relabelling = [], {}
        for cohort in self._cohorts:
            own = cohort.rows & rows
            count = np.count_nonzero(own)
            if cohort.state is None or not count:
                continue
            inputs = {declared.name: read(declared, own) for declared in cohort.after_step}
            if cohort.to_keep:
                self.for_relabelling |= _kept(
                    cohort.to_keep, cohort.state, {**inputs, **built_in}, own
                )
            reward, breakdown, cohort.state = cohort.reward.advance(
                cohort.state, {**inputs, **built_in}, None if count == len(own) else own
            )
            new = reward, breakdown
            paid = _added(paid, new) if paid else new
        return paid or self._nothing()

    def _nothing(self) -> tuple[Array, Breakdown]:
        if all(cohort.state is None for cohort in self._cohorts):
            raise RewardError("call reset() before step()")
        plans = self._cohorts[-1].reward.plans
        return np.zeros(self._size), {
            kind: {name: np.zeros(self._size) for name in names}
            for kind, names in plans.formulas.reported.items()
            if names
        }


def _kept(
    variables: Sequence[Variable], state: State, inputs: Mapping[str, Any], rows: Array
) -> dict[int, Any]:
    known = {Variable(name): value for name, value in inputs.items()} | dict(state.kept)
    known[Variable("step")] = state.steps + 1
    columns = {v: np.broadcast_to(known[v], (len(rows), *known[v].shape[1:])) for v in variables}
    return {
        row: goals.kept_values({variable: column[row] for variable, column in columns.items()})
        for row in rows.nonzero()[0].tolist()
    }


def _filled(inputs: dict[str, Array], rows: Array) -> dict[str, Array]:
    """With the rows that are not starting made like one that is, so that they cannot fail."""
    if rows.all():
        return inputs
    source = np.where(rows, np.arange(len(rows)), rows.argmax())
    return {name: value[source] if np.ndim(value) else value for name, value in inputs.items()}


def _added(first: Any, second: Any) -> Any:
    breakdown = {kind: dict(columns) for kind, columns in first[1].items()}
    for kind, columns in second[1].items():
        sums = breakdown.setdefault(kind, {})
        sums |= {name: sums.get(name, 0.0) + column for name, column in columns.items()}
    return first[0] + second[0], breakdown

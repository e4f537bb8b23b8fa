"""The owner of episode state: a batch of episodes that start and end at different times, while
their spec, its params and `progress` may change."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from rewardlang.ir.components import Input
from rewardlang.ir.formulas import COSTS
from rewardlang.ir.graph import Variable
from rewardlang.runtime.batch import Array, Inputs
from rewardlang.runtime.breakdowns import COST, TALLY, Tally, added, row_of, with_cost
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Breakdown, Reward
from rewardlang.runtime.state import State
from rewardlang.syntax.diagnostics import SpecError

# Gives an input for the whole batch; only the rows in the mask need be right.
Read = Callable[[Input, Array], Array]


class Binding(Protocol):
    """A compiled spec, with where an environment keeps what it reads after a step."""

    reward: Reward
    after_step: list[Input]
    # What to note of each step, by the name that it is noted under.
    watched: dict[str, Variable]

    def with_params(self, values: Mapping[str, Any]) -> Self: ...


Bound = TypeVar("Bound", bound=Binding)


class Cohort(Generic[Bound]):
    """The rows whose episodes began under one spec. It has a state while it has rows."""

    state: State

    def __init__(self, bound: Bound, size: int) -> None:
        self.rows = np.zeros(size, np.bool_)
        self.use(bound)

    def use(self, bound: Bound) -> None:
        """Carry on under the same spec with other params."""
        self.bound = bound
        if self.rows.any():
            # A weight that is now a constant may no longer need all that was kept.
            self.state = self.state.keeping(bound.reward.plans.kept)

    def start(self, inputs: Inputs, mask: Array | None, progress: float) -> None:
        if mask is not None and np.count_nonzero(self.rows > mask):
            self.state = self.bound.reward.start({**inputs, "progress": progress}, self.state, mask)
        else:
            # No other row has anything to keep, so a table may change its length.
            self.state = self.bound.reward.start({**_filled(inputs, mask), "progress": progress})
        self.rows[... if mask is None else mask] = True

    def watched(self, inputs: Inputs, rows: Array) -> dict[int, dict[str, Array]]:
        known = {Variable("step"): self.state.steps + 1, **self.state.kept}
        known |= {Variable(name): value for name, value in inputs.items()}
        columns = {
            name: np.broadcast_to(known[variable], (len(rows), *known[variable].shape[1:]))
            for name, variable in self.bound.watched.items()
        }
        return {
            row: {name: np.array(column[row]) for name, column in columns.items()}
            for row in rows.nonzero()[0].tolist()
        }


class Episodes(Generic[Bound]):
    """A mask is an array of bools, one for each row, and None stands for every row."""

    _cohort_type: type[Cohort[Any]] = Cohort
    # The rows whose last step was under a spec with costs. The others keep their own `cost`.
    costed: Array | None = None

    def __init__(self, bound: Bound, size: int) -> None:
        self._everywhere = np.ones(size, np.bool_)
        self.running: list[Cohort[Bound]] = []
        self.set_spec(bound)
        # The inputs, built in or not, that any running episode reads.
        self.reads: set[str] = set()
        self.set_progress(None)
        # By row, what the last step's spec asked to have noted.
        self.watched: dict[int, dict[str, Array]] = {}
        self._tally: Tally | None = None
        # The starts since the last step.
        self._starts: list[tuple[Cohort[Bound], Inputs, Array]] = []

    def set_spec(self, bound: Bound) -> None:
        """For the episodes that start from now on."""
        self.next: Cohort[Bound] = self._cohort_type(bound, len(self._everywhere))

    def set_params(self, values: Mapping[str, Any]) -> None:
        self.next.use(self.next.bound.with_params(values))
        for cohort in self.running:
            if cohort is not self.next:
                with suppress(SpecError):  # A spec on its way out need not have these params.
                    cohort.use(cohort.bound.with_params(values))
        self._run(self.running)

    def set_progress(self, value: Any) -> None:
        self.has_progress = value is not None
        self.progress: Any = 0.0 if value is None else value if np.ndim(value) else float(value)

    def require_progress(self) -> None:
        """Call this before the environment steps, so that a refusal changes nothing."""
        if not self.has_progress and "progress" in self.reads:
            raise unset_progress()

    def may_read(self, name: str) -> bool:
        """Now, or from the next reset."""
        return name in self.reads or name in self.next.bound.reward.plans.reads

    def start(self, inputs: Inputs, mask: Array | None = None) -> None:
        """Begin an episode in these rows. The inputs must stay as they are until the next step."""
        cohort, rows = self.next, self._everywhere if mask is None else np.array(mask)
        cohort.start(inputs, mask, self.progress)
        earlier = [] if mask is None or np.count_nonzero(rows) == len(rows) else self._starts
        self._starts, self._tally = [*earlier, (cohort, inputs, rows)], self._tally and Tally()
        if self.running != [cohort]:
            older = [other for other in self.running if other is not cohort]
            for other in older:
                other.rows &= ~rows
            self._run([*older, cohort])

    def start_again(self) -> None:
        """Give the episodes that have taken no step yet the present progress as their first."""
        for cohort, inputs, rows in self._starts if "progress" in self.reads else ():
            if (own := rows & cohort.rows).any():
                cohort.start(inputs, own, self.progress)

    def step(self, inputs: Inputs, mask: Array | None = None) -> tuple[Array, dict[str, Any]]:
        """For a world: the rewards, and the entries of its `info` as columns."""
        reward, breakdown = self.pay(inputs, mask)
        return reward, with_cost(breakdown)

    def pay(
        self, inputs: Inputs, mask: Array | None = None, read: Read | None = None
    ) -> tuple[Array, Breakdown]:
        """Other rows are paid nothing, as is a term that a row's own spec lacks.

        `read` gives the inputs that depend on which spec asks.
        """
        if not self.running:
            raise RewardError("call reset() before step()")
        self._starts, self.watched, self.costed = [], {}, None
        paid: tuple[Array, Breakdown] | None = None
        for cohort in self.running:
            bound, own = cohort.bound, cohort.rows if mask is None else cohort.rows & mask
            if not (count := np.count_nonzero(own)):
                continue
            given = {**inputs, "progress": self.progress}
            if read:
                given |= {declared.name: read(declared, own) for declared in bound.after_step}
            if bound.watched:
                self.watched |= cohort.watched(given, own)
            rows = None if count == len(own) else own
            reward, breakdown, cohort.state = bound.reward.advance(cohort.state, given, rows)
            if COSTS in breakdown:
                self.costed = own.copy() if self.costed is None else self.costed | own
            paid = (paid[0] + reward, added(paid[1], breakdown)) if paid else (reward, breakdown)
        return paid or self._nothing()

    def info(self, entries: Mapping[str, Any], row: int = 0) -> dict[str, Any]:
        """What a step adds to the info of one environment."""
        own = row_of({kind: entries[kind] for kind in entries if kind != COST}, row)
        if self.costed is None or not self.costed[row]:
            own.pop(COSTS, None)
        return with_cost(self._tallied(own))

    def keep_tally(self) -> None:
        """For a batch of one: put its episode's sums in each `info`."""
        self._tally = self._tally or Tally(is_whole=bool(self._starts) or not self.running)

    def _tallied(self, breakdown: Breakdown) -> dict[str, Any]:
        if self._tally is None:
            return breakdown
        self._tally = self._tally.after(breakdown)
        return {**breakdown, TALLY: self._tally}

    def _run(self, cohorts: list[Cohort[Bound]]) -> None:
        self.running = [cohort for cohort in cohorts if cohort.rows.any()]
        self.reads = {name for cohort in self.running for name in cohort.bound.reward.plans.reads}

    def _nothing(self) -> tuple[Array, Breakdown]:
        size, reported = len(self._everywhere), self.next.bound.reward.plans.formulas.reported
        zeros = {kind: {name: np.zeros(size) for name in names} for kind, names in reported.items()}
        return np.zeros(size), {kind: columns for kind, columns in zeros.items() if columns}


def unset_progress() -> RewardError:
    return RewardError(
        "this reward reads `progress`, which is not set: pass `progress=` when the wrapper or "
        "world is made, set its `.progress` as training goes (through other wrappers, with "
        '`set_wrapper_attr("progress", …)`), or train with `rewardlang.sb3.RewardCallback`'
    )


def _filled(inputs: Inputs, rows: Array | None) -> Inputs:
    """With the rows that are not starting made like one that is, so that they cannot fail."""
    if rows is None or np.count_nonzero(rows) == len(rows):
        return inputs
    source = np.where(rows, np.arange(len(rows)), rows.argmax())
    return {name: np.asarray(v)[source] if np.ndim(v) else v for name, v in inputs.items()}

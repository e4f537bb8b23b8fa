"""One plan, compiled: what is the same for every array library, which is the reading of inputs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rewardlang.ir.components import Input, maker_of
from rewardlang.ir.graph import Variable
from rewardlang.runtime.batch import Batch, Inputs, missing
from rewardlang.runtime.blame import Trace, blame
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.plans import KEPT, Plan
from rewardlang.runtime.state import State
from rewardlang.semantics.checker import Checked
from rewardlang.syntax.diagnostics import listing

DEFAULTS = {"terminated": False, "truncated": False, "progress": 0.0}


class Kernel:
    def __init__(self, checked: Checked, plan: Plan, backend: str, check_finite: bool) -> None:
        self.plan, self._checked, self._check_finite = plan, checked, check_finite
        self._declared, self._tables = checked.model.inputs, plan.interface.tables
        self._checks = [*plan.finite] if check_finite else []
        self._kept = {key: output.axes for key, output in plan.groups.get(KEPT, {}).items()}
        read = plan.interface.variables
        # What the present inputs cannot give: earlier values and memories.
        self._earlier = [v for v in read if v.lag or v.name not in self._declared]
        self._present = [v.name for v in read if not v.lag and v.name in self._declared]
        self._variables = [*map(Variable, self._present), *self._earlier]

    def __call__(
        self,
        inputs: Inputs,
        prev: Inputs | None = None,
        state: State | None = None,
        steps: Any = None,
        mask: Any = None,
    ) -> tuple[Sequence[Any], Batch]:
        """The plan's outputs, and the batch that they are for.

        Earlier values come from `prev` or from a `state`, whose `steps` then stand for `step`.
        Only the rows in `mask`, if there is one, must come out finite.
        """
        raise NotImplementedError

    def given(self, inputs: Inputs) -> list[tuple[Input, Any]]:
        """The declared inputs that are there, those that are read first."""
        require_mapping(inputs)
        names = [*self._present, *self._declared]
        return [(self._declared[name], inputs[name]) for name in names if name in inputs]

    def agree(self, state: State, batch: Batch) -> None:
        for variable, axes in self._kept.items():
            for axis, before in zip(axes, state.kept[variable].shape[1:], strict=True):
                if axis.table and batch.fix_rows(axis.table, before, "the state") != before:
                    raise RewardError(
                        f"`{axis.table}` had {before} rows and now has {batch.rows[axis.table]}; "
                        "a table whose rows are remembered, as by `prev`, must keep its length; "
                        "keep what you need of it in a `memory`"
                    )

    def _read(
        self, batch: Batch, inputs: Inputs, prev: Inputs | None, state: State | None, steps: Any
    ) -> list[Any]:
        """A checked value for each variable."""
        if state is None:
            self._require_earlier(prev)
        values = []
        for name in self._present:
            label = f"input `{name}`"
            if name in inputs or name in DEFAULTS:
                value = inputs[name] if name in inputs else DEFAULTS[name]
                values.append(batch.read(self._declared[name], value, label))
            elif name == "step" and steps is not None:
                values.append(steps)
            else:
                raise missing(name, label + self.plan.need, inputs)
        if state is None:
            for name, _ in self._earlier:
                label = f"input `{name}` in `prev`"
                value = _before(name, label, inputs, prev or {})
                values.append(batch.read(self._declared[name], value, label))
        elif steps is not None:
            self.agree(state, batch)
            values += [state.kept[variable] for variable in self._earlier]
        return values

    def _blame(
        self, index: int, row: int, values: Sequence[Any], batch: Batch, dtype: Any = None
    ) -> RewardError:
        """Why an output is not finite. `dtype` is what it was computed in, if not float64."""
        leaves, root = self.plan.interface.variables, self.plan.outputs[index].node
        one = {
            variable: (array[row : row + 1] if len(array) > 1 else array).astype(
                bool if leaves[variable].is_bool else float
            )
            for variable, array in zip(self._variables, values, strict=True)
        }
        if dtype and math.isfinite(
            value := Trace(self._checked, root, batch.rows, one).value(root, {})
        ):
            term = self.plan.terms.get(root)
            subject = f"term `{term}`" if term else self.plan.finite[index]
            problem = f"is not finite in row {row} in {dtype}, but is {value:g} in float64"
            return RewardError(f"{subject} {problem}", row)
        return blame(self._checked, self.plan, index, row, batch.rows, one)

    def _require_earlier(self, prev: Inputs | None) -> None:
        for name, lag in self._earlier:
            if lag > 1 or name not in self._declared:
                cause = "a `prev` of several steps" if name in self._declared else "`memory`"
                cause = f"`{maker}`" if (maker := maker_of(name)) else cause
                raise RewardError(
                    f"this spec uses {cause}, so it needs state: use `start` and `step`"
                )
        if self._earlier and prev is None:
            names = listing(variable.name for variable in self._earlier)
            raise RewardError(f"this spec reads {names} before the step too: pass `prev`")

    def _settle(self, batch: Batch, inputs: Inputs) -> None:
        """Take what nothing read has shown from declared inputs that are not read."""
        for table in self._tables:
            if table not in batch.rows:
                columns = [column for column in self._declared.values() if column.table == table]
                column = next((column for column in columns if column.name in inputs), columns[0])
                label = f"input `{column.name}`"
                if column.name in inputs:
                    batch.read(column, inputs[column.name], label)
                elif column.rows:
                    batch.fix_rows(table, column.rows, label)
                else:
                    raise missing(column.name, f"{label}, which gives the number of rows,", inputs)
        if batch.is_open():
            batch.fall_back_on(self.given(inputs))


def require_mapping(inputs: object) -> None:
    if not isinstance(inputs, (dict, Mapping)):
        kind = type(inputs).__name__
        raise RewardError(f"inputs must be a mapping from names to arrays, not a {kind}")


def _before(name: str, label: str, inputs: Inputs, prev: Inputs) -> Any:
    if name in prev:
        return prev[name]
    if name == "step" and name in inputs:
        now = inputs[name]
        return np.subtract(now, 1) if isinstance(now, Sequence) else now - 1
    if name == "progress" and name in inputs:
        return inputs[name]
    if name in DEFAULTS:
        return DEFAULTS[name]
    raise missing(name, label, prev)

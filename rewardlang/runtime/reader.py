"""Finds what a plan reads among a caller's inputs."""

from collections.abc import Mapping

from rewardlang.runtime.batch import Array, Batch, Inputs, missing
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.plans import Plan
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.graph import Variable

DEFAULTS = {"terminated": False, "truncated": False, "progress": 0.0}


class Reader:
    def __init__(self, checked: Checked, plan: Plan) -> None:
        self._checked, self._plan, self._tables = checked, plan, plan.tables
        self._declared = checked.model.inputs
        variables = list(dict.fromkeys(leaf.data for leaf in plan.leaves))
        # What the present inputs cannot give: earlier values and memories.
        self.earlier: list[Variable] = [
            v for v in variables if v.lag or v.name not in self._declared
        ]
        self._present = [
            (variable, self._declared[variable.name], f"input `{variable.name}`")
            for variable in variables
            if not variable.lag and variable.name in self._declared
        ]

    def read(
        self, inputs: Inputs, batch: Batch, note: str = "", known: Mapping[Variable, Array] = {}
    ) -> dict[Variable, Array]:
        if not isinstance(inputs, (dict, Mapping)):
            raise not_a_mapping(inputs)
        arrays = dict(known)
        for variable, declared, label in self._present:
            if variable in known:
                continue
            if variable.name not in inputs and variable.name not in DEFAULTS:
                raise missing(variable.name, label + note, inputs)
            value = inputs.get(variable.name, DEFAULTS.get(variable.name))
            arrays[variable] = batch.read(declared, value, label)
        return arrays

    def _count_rows(self, inputs: Inputs, batch: Batch) -> None:
        """Take the lengths that nothing read has shown from declared inputs that are not read."""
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


def not_a_mapping(inputs: object) -> RewardError:
    kind = type(inputs).__name__
    return RewardError(f"inputs must be a mapping from names to arrays, not a {kind}")

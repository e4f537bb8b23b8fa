"""One plan, compiled: reads its inputs, runs, and checks what comes out."""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlang.backends.numba_loader import Backend, load_numba
from rewardlang.backends.numpy_program import NumpyProgram
from rewardlang.backends.program import Program
from rewardlang.runtime.batch import Array, Batch, Inputs, missing
from rewardlang.runtime.blame import blame
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.plans import Plan
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.graph import Variable

BACKENDS: dict[str, Backend] = {"numpy": NumpyProgram, "numba": load_numba}
DEFAULTS = {"terminated": False, "truncated": False, "progress": 0.0}


class Reader:
    """Finds what a plan reads among a caller's inputs."""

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
            kind = type(inputs).__name__
            raise RewardError(f"inputs must be a mapping from names to arrays, not a {kind}")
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


class Kernel(Reader):
    def __init__(self, checked: Checked, plan: Plan, backend: str, check_finite: bool) -> None:
        super().__init__(checked, plan)
        self._program: Program = BACKENDS[backend](plan.outputs, checked.model.param_values)
        self._checks = plan.checked if check_finite else 0

    def run(
        self,
        arrays: Mapping[Variable, Array],
        inputs: Inputs,
        batch: Batch,
        mask: Array | None = None,
    ) -> Sequence[Array]:
        """Only the rows in `mask`, if there is one, must come out finite."""
        self._count_rows(inputs, batch)
        if batch.size is None:
            given = (inputs[name] for name in self._declared if name in inputs)
            batch.size = next((len(value) for value in given if np.ndim(value)), None)
        size = 1 if batch.size is None else batch.size
        results = self._program(size, batch.rows, [arrays[v] for v in self._program.variables])
        for index in range(self._checks):
            finite = np.isfinite(results[index])
            if not (finite if mask is None else np.logical_or(finite, ~mask, out=finite)).all():
                row = int(finite.argmin())
                one = {v: a[row : row + 1] if len(a) > 1 else a for v, a in arrays.items()}
                root = self._plan.outputs[index].node
                raise blame(self._checked, root, self._plan.terms, row, batch.rows, one)
        return results

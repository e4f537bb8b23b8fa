"""One plan, compiled for arrays: reads its inputs, runs, and checks what comes out."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from rewardlang.backends.numpy_program import NumpyProgram
from rewardlang.backends.program import Program, Run
from rewardlang.runtime.batch import Array, Batch, Inputs
from rewardlang.runtime.blame import blame
from rewardlang.runtime.plans import Plan
from rewardlang.runtime.reader import DEFAULTS, Reader, not_a_mapping
from rewardlang.runtime.shortcuts import Conversion, Shortcut, conversion, is_described, signature
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.components import Model
from rewardlang.semantics.graph import Variable

_MOST_SHORTCUTS = 16


class Kernel(Reader):
    def __init__(self, checked: Checked, plan: Plan, backend: str, check_finite: bool) -> None:
        super().__init__(checked, plan)
        self._program = _program(checked.model, plan, backend)
        self._checks = plan.checked if check_finite else 0
        self._variables = [*(variable for variable, _, _ in self._present), *self.earlier]
        self._order = [self._variables.index(variable) for variable in self._program.variables]
        self._names = [variable.name for variable, _, _ in self._present]
        self._defaults = [DEFAULTS.get(name) for name in self._names]
        self._shortcuts: dict[Hashable, Shortcut] = {}

    def __call__(
        self,
        inputs: Inputs,
        read: Callable[[Batch], Mapping[Variable, Array]],
        prev: Inputs | None = None,
        kept: Mapping[Variable, Array] | None = None,
        size: int | None = None,
        steps: Array | None = None,
        mask: Array | None = None,
    ) -> tuple[Sequence[Array], Batch]:
        """`read` gives all the arrays, checked. It is skipped if arguments like these have passed.

        Earlier values come from `prev`, or are `kept` by a state, which may count `steps` too.
        Only the rows in `mask`, if there is one, must come out finite.
        """
        if not isinstance(inputs, (dict, Mapping)):
            raise not_a_mapping(inputs)
        values = [*map(inputs.get, self._names, self._defaults)]
        if kept is not None:
            values += map(kept.__getitem__, self.earlier)
        elif self.earlier:
            values += [
                prev.get(v.name) if isinstance(prev, Mapping) else None for v in self.earlier
            ]
        if steps is not None and "step" in self._names:
            values[self._names.index("step")] = steps
        key = (size, steps is None, *signature(values))
        if shortcut := self._shortcuts.get(key):
            batch, conversions, run = shortcut
            for position, converted in conversions:
                values[position] = converted(values[position])
        else:
            batch = Batch(size)
            given, values = values, [*map(read(batch).__getitem__, self._variables)]
            # A length that comes from an input that is not read is not in the key.
            is_settled = batch.size is not None and batch.rows.keys() >= set(self._tables)
            run = self._prepared(inputs, values, batch)
            if is_settled and all(map(is_described, given)):
                unchecked = given if kept is None else given[: len(self._names)]
                self._remember(key, Shortcut(batch, self._conversions(unchecked, values), run))
        results = run([values[position] for position in self._order])
        for index in range(self._checks):
            finite = np.isfinite(results[index])
            if np.count_nonzero(finite) < len(finite):
                self._refuse(index, ~finite if mask is None else ~finite & mask, values, batch)
        return results, batch

    def _prepared(self, inputs: Inputs, arrays: list[Array], batch: Batch) -> Run:
        self._count_rows(inputs, batch)
        if batch.size is None:
            given = (inputs[name] for name in self._declared if name in inputs)
            batch.size = next((len(value) for value in given if np.ndim(value)), None)
        ordered = [arrays[position] for position in self._order]
        return self._program.prepared(1 if batch.size is None else batch.size, batch.rows, ordered)

    def _conversions(self, given: list[Any], arrays: list[Array]) -> list[tuple[int, Conversion]]:
        found = (
            conversion(self._declared[name], f"input `{name}`" + " in `prev`" * lag, value, array)
            for (name, lag), value, array in zip(self._variables, given, arrays, strict=False)
        )
        return [(position, converted) for position, converted in enumerate(found) if converted]

    def _remember(self, key: Hashable, shortcut: Shortcut) -> None:
        if len(self._shortcuts) >= _MOST_SHORTCUTS:
            self._shortcuts.clear()
        self._shortcuts[key] = shortcut

    def _refuse(self, index: int, broken: Array, arrays: list[Array], batch: Batch) -> None:
        if broken.any():
            row = int(broken.argmax())
            rows = (array[row : row + 1] if len(array) > 1 else array for array in arrays)
            one = dict(zip(self._variables, rows, strict=True))
            root = self._plan.outputs[index].node
            raise blame(self._checked, root, self._plan.terms, row, batch.rows, one)


def _program(model: Model, plan: Plan, backend: str) -> Program:
    if backend == "numpy":
        return NumpyProgram(plan.outputs, model.param_values)
    from rewardlang.backends.numba_program import numba_program  # numba is slow to import.

    lengths = {column.table: column.rows for column in model.inputs.values() if column.rows}
    return numba_program(plan.outputs, model.param_values, lengths)

"""A kernel on numpy arrays, computed by numpy or numba.

A training loop gives arrays of the same kind on every step, and on a small batch checking them
again would cost more than the reward does. So a call just like an earlier one takes a shortcut. A
numba kernel can tell for itself that a call is like the last one, which is quicker still.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.program import Compute, Guarded, Program
from rewardlang.ir.components import Input, Model
from rewardlang.runtime.batch import Array, Batch, Inputs, convert
from rewardlang.runtime.kernel import DEFAULTS, Kernel, require_mapping
from rewardlang.runtime.plans import Plan
from rewardlang.runtime.state import State
from rewardlang.semantics.checker import Checked

_MOST_SHORTCUTS = 16
_Conversion = Callable[[Any], Array]


class _Shortcut(NamedTuple):
    """`conversions` are for the values, by position, that `run` cannot take as they are."""

    batch: Batch
    conversions: list[tuple[int, _Conversion]]
    run: Compute
    direct: "_Direct | None"


class _Direct(NamedTuple):
    """`scalars` has the type of each value that is no array, and how to make it one."""

    key: Hashable
    batch: Batch
    scalars: list[tuple[int, type, _Conversion]]
    run: Guarded


class ArrayKernel(Kernel):
    def __init__(self, checked: Checked, plan: Plan, backend: str, check_finite: bool) -> None:
        super().__init__(checked, plan, backend, check_finite)
        self._program = _program(checked.model, plan, backend)
        self._order = [self._variables.index(variable) for variable in self._program.variables]
        self._defaults = [DEFAULTS.get(name) for name in self._present]
        self._shortcuts: dict[Hashable, _Shortcut] = {}
        self._direct: _Direct | None = None

    def __call__(
        self,
        inputs: Inputs,
        prev: Inputs | None = None,
        state: State | None = None,
        steps: Any = None,
        mask: Any = None,
    ) -> tuple[Sequence[Any], Batch]:
        if type(inputs) is not dict:
            require_mapping(inputs)
        values, size = [*map(inputs.get, self._present, self._defaults)], None
        counts = steps is not None and "step" not in inputs
        if state is not None:
            values += map(state.kept.__getitem__, self._earlier)
            size = state.size if mask is None else len(mask)
            if counts and "step" in self._present:
                values[self._present.index("step")] = steps
        elif self._earlier:
            before = prev if isinstance(prev, Mapping) else {}
            values += [before.get(variable.name) for variable in self._earlier]
        if (direct := self._direct) and direct.key == (size, counts):
            arrays = [values[position] for position in self._order]
            try:
                for position, kind, converted in direct.scalars:
                    value = arrays[position]
                    arrays[position] = converted(value) if type(value) is kind else None
                results, is_finite = direct.run(arrays)
                if is_finite or not self._broken(results, mask):
                    return results, direct.batch
            except Exception:  # numba has several for a wrong type. What is wrong is said below.
                pass
        array = np.ndarray
        kinds = [
            (v.shape, v.dtype, v.strides, v.flags.aligned) if type(v) is array else type(v)
            for v in values
        ]
        key: Any = (size, counts, *kinds)
        if shortcut := self._shortcuts.get(key):
            batch, conversions, run, self._direct = shortcut
            for position, converted in conversions:
                values[position] = converted(values[position])
        else:
            batch = Batch(size)
            given, values = values, self._read(batch, inputs, prev, state, steps)
            # A length that comes from an input that is not read is not in the key.
            is_settled = batch.size is not None and batch.rows.keys() >= set(self._tables)
            self._settle(batch, inputs)
            ordered = [values[position] for position in self._order]
            run = self._program.prepared(batch.length, batch.rows, ordered)
            if is_settled and all(map(_is_described, given)):
                unchecked = given if state is None else given[: len(self._present)]
                self._remember(key, batch, unchecked, values, run)
        results = run([values[position] for position in self._order])
        if broken := self._broken(results, mask):
            raise self._blame(*broken, values, batch)
        return results, batch

    def _broken(self, results: Sequence[Array], mask: Any) -> tuple[int, int] | None:
        """The first output and row that must be finite and is not."""
        for index in self._checks:
            finite = np.isfinite(results[index])
            if np.count_nonzero(finite) < len(finite):
                broken = ~finite if mask is None else ~finite & mask
                if broken.any():
                    return index, int(broken.argmax())
        return None

    def _remember(
        self, key: Any, batch: Batch, given: list[Any], values: list[Array], run: Compute
    ) -> None:
        """`given` lacks the values that came from a state, which need no checking."""
        conversions, scalars, options = [], [], [0] * len(values)
        is_direct = len(self._order) == len(values)
        for position, (value, array) in enumerate(zip(given, values, strict=False)):
            name, lag = self._variables[position]
            declared = self._declared[name]
            if array is value and declared.type.kind != "enum":
                continue
            conversion = _conversion(declared, f"input `{name}`" + " in `prev`" * lag, value)
            conversions.append((position, conversion))
            if array is value:
                options[position] = len(declared.type.options)
            elif isinstance(value, np.ndarray):
                is_direct = False
            elif is_direct:
                scalars.append((self._order.index(position), type(value), conversion))
        ordered = [values[i] for i in self._order], [options[i] for i in self._order]
        guarded = is_direct and self._program.guarded(batch.length, batch.rows, *ordered)
        direct = _Direct(key[:2], batch, scalars, guarded) if guarded else None
        if len(self._shortcuts) >= _MOST_SHORTCUTS:
            self._shortcuts.clear()
        self._shortcuts[key] = _Shortcut(batch, conversions, run, direct)


def _is_described(value: Any) -> bool:
    """Whether its type, or its shape and layout, tell all, as a list's type does not."""
    return type(value) in (np.ndarray, float, int, bool) or isinstance(value, np.generic)


def _conversion(declared: Input, label: str, value: Any) -> _Conversion:
    """How to read another value like this one."""
    if type(value) is float and declared.type.kind == "number":
        return lambda number: np.array([number])
    if np.ndim(value) > declared.ndim:
        return partial(convert, declared, label=label)
    return lambda shared: convert(declared, shared, label)[None]


def _program(model: Model, plan: Plan, backend: str) -> Program:
    if backend == "numpy":
        return NumpyProgram(plan.outputs, model.param_values)
    from rewardlang.backends.numba.program import numba_program  # numba is slow to import.

    lengths = {column.table: column.rows for column in model.inputs.values() if column.rows}
    return numba_program(plan.outputs, model.param_values, lengths)

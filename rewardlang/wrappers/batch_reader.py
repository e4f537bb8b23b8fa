"""`read_batch` for every step of a run, with a short cut for slices of an array of floats."""

from typing import Any

import numpy as np

from rewardlang.ir.components import Input
from rewardlang.ir.sources import subscripts
from rewardlang.runtime.batch import Array
from rewardlang.wrappers.reading import read_batch


class BatchReader:
    def __init__(self) -> None:
        # By name: the input, the shape from which it was last read, and the subscripts that do so.
        self._known: dict[str, tuple[Input | None, tuple[int, ...], tuple[Any, ...]]] = {}

    def read(self, declared: Input, value: Any, rows: Array) -> Array:
        if type(value) is not np.ndarray or value.dtype.kind != "f":
            return read_batch(declared, value, rows)
        last, shape, key = self._known.get(declared.name, (None, (), ()))
        if last is declared and value.shape == shape:
            return np.array(value[key], np.float64)
        array = read_batch(declared, value, rows)
        assert declared.source is not None
        steps = declared.source.steps
        parts = [part for step in steps if not isinstance(step, str) for part in subscripts(step)]
        is_slice = len(steps) <= 1 and not any(isinstance(part, list) for part in parts)
        if is_slice and declared.type.kind == "number":
            self._known[declared.name] = declared, value.shape, (slice(None), *parts)
        return array

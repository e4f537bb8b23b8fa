"""Naming part of an input on the command line: `speed`, `obs[2]`, `prev(cars[0].position)`."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rewardlang.analysis.sampling.values import shape_of
from rewardlang.ir.components import Input
from rewardlang.ir.graph import Variable
from rewardlang.runtime.batch import Array, convert
from rewardlang.runtime.errors import RewardError
from rewardlang.syntax.diagnostics import nearest_or_all

_SUBSCRIPT = re.compile(r"\[\s*(-?\d{1,9})\s*\]")


class InputPart(NamedTuple):
    """`part` counts through a table's rows and then a vector's elements, as far as it goes."""

    declared: Input
    lag: int = 0
    part: tuple[int, ...] = ()

    @property
    def variable(self) -> Variable:
        return Variable(self.declared.name, self.lag)

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.declared)[len(self.part) :]

    @property
    def options(self) -> tuple[str, ...]:
        kind = self.declared.type
        return ("false", "true") if kind.kind == "bool" else kind.options

    @property
    def elements(self) -> list["InputPart"]:
        return [self._replace(part=(*self.part, *more)) for more in np.ndindex(self.shape)]

    @property
    def _in_batch(self) -> tuple[Any, ...]:
        return (slice(None), *self.part)

    def of(self, batch: Array) -> Array:
        return np.asarray(batch[self._in_batch])

    def with_value(self, batch: Array, values: Any) -> Array:
        changed = batch.copy()
        changed[self._in_batch] = values
        return changed

    def value_from(self, given: Any) -> Array:
        try:
            value = convert(self.declared, given, f"`{self}`")
            if not np.isfinite(value).all():
                raise RewardError(f"`{self}` must be finite")
        except RewardError as failure:
            raise ValueError(str(failure)) from None
        if value.shape not in ((), self.shape, self.shape[-1:]):
            raise ValueError(f"`{self}` has shape {self.shape}, not {value.shape}")
        return value

    def written(self, value: Array) -> str:
        if value.ndim:
            return f"[{', '.join(map(self.written, value))}]"
        return self.options[int(value)] if self.options else f"{value + 0.0:.4g}"

    def __str__(self) -> str:
        name, table, index = self.declared.name, self.declared.table, self.part
        if table and index:
            name, index = f"{table}[{index[0]}]{name.removeprefix(table)}", index[1:]
        name += "".join(f"[{position}]" for position in index)
        return "prev(" * self.lag + name + ")" * self.lag


def find_part(text: str, inputs: Mapping[str, Input]) -> InputPart:
    name, lag = unicodedata.normalize("NFC", text.strip()), 0
    subscripts = [int(found) for found in _SUBSCRIPT.findall(name)]
    name = _SUBSCRIPT.sub("", name)
    while name.startswith("prev(") and name.endswith(")"):
        name, lag = name[5:-1].strip(), lag + 1
    if name not in inputs:
        raise ValueError(f"there is no input `{name}`; {nearest_or_all(name, inputs)}")
    shape = InputPart(inputs[name]).shape
    sizes = list(zip(subscripts, shape, strict=False))
    if len(subscripts) > len(shape) or any(not -size <= at < size for at, size in sizes):
        raise ValueError(f"`{text}` is out of range: `{name}` has shape {shape}")
    return InputPart(inputs[name], lag, tuple(at % size for at, size in sizes))

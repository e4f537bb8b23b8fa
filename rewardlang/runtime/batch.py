"""Turns a caller's inputs into arrays, and refuses any shape that would broadcast by accident."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlang.backends.blocks import MOST_COPIED
from rewardlang.ir.components import Input
from rewardlang.runtime.errors import RewardError
from rewardlang.syntax.diagnostics import listing, nearest

Array = NDArray[Any]
Inputs = Mapping[str, Any]
Named = dict[str, dict[Any, Any]]
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def convert(declared: Input, value: Any, label: str) -> Array:
    """Numbers as float64, bools as bools, an enum as whole numbers."""
    kind = declared.type
    if type(value) is np.ndarray and kind.kind == "number" and value.dtype.kind == "f":
        return value.astype(np.float64, copy=False)
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as failure:
        raise RewardError(f"{label} is not a regular array: {failure}") from None
    code = array.dtype.kind
    if kind.kind == "enum" and code in "UO" and all(isinstance(item, str) for item in array.flat):
        return _option_positions(array, kind.options, label)
    if code not in "biuf":
        raise RewardError(f"{label} must hold numbers, but is {repr(value)[:60]}")
    if kind.kind == "number":
        return array.astype(np.float64, copy=False)
    if kind.kind == "bool":
        if code == "f" and np.isnan(array).any():
            raise RewardError(f"{label} is a bool, but holds NaN")
        return array.astype(np.bool_, copy=False)
    count = len(kind.options)
    if code == "i" and array.dtype.isnative:
        # Seen as unsigned, a negative number is a large one: one pass checks both ends.
        is_valid = _greatest(array.view(_UNSIGNED[array.itemsize])) < count
    else:
        is_valid = bool(np.isin(array, range(count)).all())
    if not is_valid:
        stray = array[~np.isin(array, range(count))].flat[0]
        raise RewardError(f"{label} holds {stray}, but {kind} takes 0 to {count - 1}")
    return array.astype(np.int8) if code == "b" else array


class Batch:
    """The batch size and table lengths of one call, fixed by the first array that shows them.

    Its public methods are what `start` and `step` need of an array library.
    """

    device: Any = None
    dtype: Any = None
    where: Any = staticmethod(np.where)

    def __init__(self, size: int | None = None) -> None:
        self.size = size
        self.rows: dict[str, int] = {}
        self._witnesses: dict[str, str] = {} if size is None else {"": "the state"}

    def read(self, declared: Input, value: Any, label: str) -> Array:
        array = self._convert(declared, value, label)
        shape, length, table = array.shape, declared.type.length, declared.table
        if not shape and not table and length is None:
            return array.reshape(1)
        if declared.constant and len(shape) == declared.ndim:
            rows = [self.fix_rows(table, declared.rows or shape[0], label)] if table else []
            if tuple(shape) == (*rows, *[length] * bool(length)):
                return array[None]  # One value for the whole batch.
        if len(shape) != 1 + bool(table) + bool(length) or (length and shape[-1] != length):
            raise self._wrong_shape(declared, shape, label)
        if self.size is None:
            self.size, self._witnesses[""] = shape[0], label
        if shape[0] != self.size:
            raise self._wrong_shape(declared, shape, label, self._witnesses[""])
        if table and shape[1] != self.fix_rows(table, declared.rows or shape[1], label):
            witness = None if declared.rows else self._witnesses[table]
            raise self._wrong_shape(declared, shape, label, witness)
        return array

    @staticmethod
    def _convert(declared: Input, value: Any, label: str) -> Array:
        """A backend widens a large array of floats itself, a block at a time."""
        is_floats = type(value) is np.ndarray and value.dtype.kind == "f"
        if is_floats and value.size > MOST_COPIED and declared.type.kind == "number":
            return value  # type: ignore[no-any-return]
        return convert(declared, value, label)

    @property
    def length(self) -> int:
        return 1 if self.size is None else self.size

    def is_open(self) -> bool:
        return self.size is None

    def fall_back_on(self, given: list[tuple[Input, Any]]) -> None:
        """Take what is still unknown from the first value that shows it."""
        if self.size is None:
            batched = [v for d, v in given if ndim_of(v) > d.ndim * d.constant]
            self.size = len(batched[0]) if batched else None

    def zeros(self) -> Any:
        """The count of steps at reset."""
        return np.zeros(1)

    def paid(self, result: Any) -> Any:
        """A result as the caller gets it."""
        return result

    def reported(self, named: Named, mask: Any) -> Named:
        """All results as the caller gets them, with 0 in the rows outside `mask`."""
        if mask is not None:
            [idle] = (~mask).nonzero()
            for columns in named.values():
                for column in columns.values():
                    column[idle] = 0
        return named

    def merged(self, mask: Any, new: Mapping[Any, Any], old: Mapping[Any, Any]) -> dict[Any, Any]:
        return {
            key: self.where(mask[(..., *[None] * (values.ndim - 1))], values, old[key])
            for key, values in new.items()
        }

    def fix_rows(self, table: str, count: int, label: str) -> int:
        self._witnesses.setdefault(table, label)
        return self.rows.setdefault(table, count)

    def _wrong_shape(
        self, declared: Input, given: tuple[int, ...], label: str, witness: str | None = None
    ) -> RewardError:
        batch = self.size if self.size is not None else "B"
        rows = [self.rows.get(declared.table, declared.rows or "N")] if declared.table else []
        sizes = [batch, *rows, *filter(None, [declared.type.length])]
        expected = f"({', '.join(map(str, sizes))}{',' * (len(sizes) == 1)})"
        if batch == "B" and given:
            expected += f", such as {expected.replace('B', str(given[0]))}"
        reason = f"to agree with {witness}" if witness else "with the batch axis first"
        return RewardError(f"{label} has shape {tuple(given)}; expected {expected}, {reason}")


def ndim_of(value: Any) -> int:
    """Without making an array of it."""
    if isinstance(value, (list, tuple)):
        return 1 + ndim_of(value[0]) if value else 1
    return getattr(value, "ndim", 0)


def _greatest(array: Array) -> int:
    # argmax starts much sooner than max does, but may copy the array.
    return array.item(array.argmax()) if 0 < array.size < 50_000 else int(array.max(initial=0))


def _option_positions(array: Array, options: tuple[str, ...], label: str) -> Array:
    positions = np.full(array.shape, -1)
    for position, option in enumerate(options):
        positions[array == option] = position
    if (positions < 0).any():
        stray = str(array[positions < 0].flat[0])
        raise RewardError(f"{label} holds {stray!r}, which is not one of {listing(options)}")
    return positions


def missing(name: str, label: str, given: Inputs) -> RewardError:
    keys = [str(key) for key in given]
    hint = nearest(name, keys) or f"given: {listing(keys) or 'nothing'}"
    if name.partition(".")[0] in keys:
        hint = "inputs are a flat mapping, with dotted names as keys"
    elif parts := [key for key in keys if key.startswith(f"{name}.")]:
        hint = f"give it whole, as one array, and not as {listing(parts)}"
    return RewardError(f"{label} is missing; {hint}")

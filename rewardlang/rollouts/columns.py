"""Values gathered while episodes are played, kept as plain arrays under their paths."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rewardlang.ir.components import SourcePath
from rewardlang.runtime.batch import Array

MOST_BYTES = 2 * 1024**3
# An episode and a step are packed into one number until the episodes' lengths are known.
_STEP_BITS = 32


class Column(NamedTuple):
    """The values of a path that have one shape and dtype, and the rows that they belong to.

    Rows number each episode's reset and then its steps, one episode after another.
    """

    path: SourcePath
    rows: Array
    values: Array


class Tape:
    """Copies what it is given, since simulators reuse buffers, and refuses to grow without end."""

    def __init__(self) -> None:
        self._parts: dict[tuple[Any, ...], tuple[bytearray, bytearray]] = {}
        self.size = 0

    def add(self, path: SourcePath, episodes: Array, step: Array | int, values: Array) -> None:
        """`values` has an entry for each of the episodes."""
        places = (episodes.astype("<i8") << _STEP_BITS | step).tobytes()
        self._append((path, values.shape[1:], values.dtype, str(path)), places, values)

    def add_one(self, path: SourcePath, text: str, episode: int, step: int, value: Array) -> None:
        """`text` is the path's. It tells the slice `0:3:1` from the equal tuple `[0, 3, 1]`."""
        place = (episode << _STEP_BITS | step).to_bytes(8, "little")
        self._append((path, value.shape, value.dtype, text), place, value)

    def _append(self, key: tuple[Any, ...], places: bytes, values: Array) -> None:
        self.size += values.nbytes + len(places)
        if self.size > MOST_BYTES:
            raise self._too_large(*divmod(int.from_bytes(places[-8:], "little"), 1 << _STEP_BITS))
        part = self._parts.get(key) or self._parts.setdefault(key, (bytearray(), bytearray()))
        part[0].extend(places)
        part[1].extend(values.tobytes())

    def columns(self, lengths: Array) -> Iterator[Column]:
        """Empties the tape as it goes, so that no more than one column is held twice."""
        resets = reset_rows(lengths)
        for key in list(self._parts):
            (path, shape, dtype, _), (places, data) = key, self._parts.pop(key)
            episodes, steps = np.divmod(np.frombuffer(places, "<i8"), 1 << _STEP_BITS)
            rows = resets[episodes] + steps
            values = np.frombuffer(data, dtype).reshape(len(rows), *shape)
            order = np.argsort(rows) if (np.diff(rows) < 0).any() else slice(None)
            yield Column(path, rows[order], values[order])

    def _too_large(self, episode: int, step: int) -> ValueError:
        sizes = Counter[SourcePath]()
        for (path, *_), (_, data) in self._parts.items():
            sizes[path] += len(data)
        largest = "".join(f", most of all for `{path}`" for path, _ in sizes.most_common(1))
        return ValueError(
            f"by step {step} of episode {episode}, the episodes need more than "
            f"{MOST_BYTES / 1024**3:.3g} GiB of memory{largest}; play fewer, or leave a value "
            "out of a recording with --omit"
        )


def reset_rows(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths[:-1] + 1)])


def as_plain(value: Any) -> Array | None:
    """The value as an array of numbers, bools or text, if it is one."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        return None
    if array.dtype == object and array.size and all(isinstance(v, str) for v in array.flat):
        array = array.astype(str)
    if array.dtype.kind == "U" and isinstance(value, tuple | list):
        # numpy would turn the numbers of a mixed sequence into text.
        return array if all(isinstance(v, str) for v in np.array(value, object).flat) else None
    return array if array.dtype.kind in "biufU" else None


def leaves(path: SourcePath, value: Any) -> Iterator[tuple[SourcePath, Array]]:
    """The plain arrays within one environment's observation, action or info."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            if isinstance(key, str | int):
                yield from leaves(path.child(str(key) if isinstance(key, str) else (key,)), part)
    elif (array := as_plain(value)) is not None:
        yield path, array
    elif isinstance(value, tuple | list):
        if isinstance(value, tuple):
            yield from leaves(path, dict(enumerate(value)))
        if all(isinstance(row, Mapping) for row in value):
            shared = [key for key in value[0] if all(key in row for row in value)]
            yield from leaves(path, {key: [row[key] for row in value] for key in shared})


def batch_leaves(
    path: SourcePath, value: Any, rows: Array
) -> Iterator[tuple[SourcePath, Array, Array]]:
    """The same for these rows of a vector environment: each path, who has it, and the values."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            if isinstance(key, str) and not (key.startswith("_") and key[1:] in value):
                # Gymnasium says in `_key` which environments have `key`.
                has = rows[value[f"_{key}"][rows]] if f"_{key}" in value else rows
                yield from batch_leaves(path.child(key), part, has)
    elif isinstance(value, tuple):
        for index, part in enumerate(value):
            yield from batch_leaves(path.child((index,)), part, rows)
    elif (array := np.asarray(value)).dtype == object:
        for row in rows:
            for inner, leaf in leaves(path, array[row]):
                yield inner, np.array([row]), leaf[None]
    elif len(rows) and array.dtype.kind in "biufU":
        yield path, rows, array[rows] if array.ndim else np.full(len(rows), array)

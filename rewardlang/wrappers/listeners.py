"""What a Gymnasium vector environment knows while it runs, and does not return."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from rewardlang.ir.components import Input
from rewardlang.runtime.batch import Array
from rewardlang.wrappers.capture import CAPTURED, Listener, Values, read_values, values_in
from rewardlang.wrappers.reading import root_of

Info = dict[str, Any]
FINAL = "final_info"


class Infos(Listener):
    """Reads each sub-environment's info before it is batched, which gives a key the dtype of the
    first environment's value: after an `int`, 1/3 would be 0."""

    METHODS = ("_add_info",)

    def __init__(self, base: Any, is_same_step: bool, is_wrapped: bool) -> None:
        super().__init__(base)
        self._is_same_step, self._is_wrapped, self._is_busy = is_same_step, is_wrapped, False
        self.started: list[Values] = [{}] * base.num_envs
        self.stepped: list[Values] = [{}] * base.num_envs
        self.expect((), (), False)

    def expect(
        self, at_reset: Sequence[Input], after_step: Sequence[Input], is_remote: bool
    ) -> None:
        """`is_remote`: whether the infos carry what a `CaptureWrapper` has read."""
        self._at_reset, self._after_step = (
            [declared for declared in inputs if root_of(declared) == "info"]
            for inputs in (at_reset, after_step)
        )
        self._keys = {_key(declared) for declared in (*self._at_reset, *self._after_step)}
        self._is_needed = is_remote or bool(self._keys)

    def during(self, resetting: Array) -> AbstractContextManager[Any]:
        """A call in which these rows are reset, and the others step."""
        if not self._is_needed:
            return nullcontext()
        self._resetting: list[bool] = resetting.tolist()
        # The keys that are read, batched as the vector environment returns them.
        self._batched: Info = {}
        return self

    def is_untouched(self, declared: Input, info: Info) -> bool:
        """Whether the wrappers in between have left this input as the environments gave it."""
        key, pairs = _key(declared), [(self._batched, info)]
        if FINAL in self._batched:
            pairs.append((self._batched[FINAL], info.get(FINAL, {})))
        return not self._is_wrapped or all(_same(a.get(key), b.get(key)) for a, b in pairs)

    def _add_info(self, infos: Info, info: Info, row: int) -> Any:
        add = self.real["_add_info"]
        if self._is_busy:  # It calls itself for a nested dict.
            return add(infos, info, row)
        self._is_busy = True
        try:
            has_ended = self._is_same_step and FINAL in info and not self._resetting[row]
            if not self._resetting[row]:
                self.stepped[row] = _read(self._after_step, info[FINAL] if has_ended else info)
            if has_ended or self._resetting[row]:
                self.started[row], self._resetting[row] = _read(self._at_reset, info), True
            if self._is_wrapped:
                self._batched = add(self._batched, self._wanted(info, has_ended), row)
            # Another reward wrapper may be listening too.
            return add(infos, info if self.covered else _uncaptured(info, has_ended), row)
        finally:
            self._is_busy = False

    def _wanted(self, info: Info, has_ended: bool = False) -> Info:
        wanted = {key: info[key] for key in self._keys if key in info}
        return wanted | {FINAL: self._wanted(info[FINAL])} if has_ended else wanted


def _key(declared: Input) -> Any:
    assert declared.source is not None
    first = declared.source.steps[0] if declared.source.steps else ""
    return first if isinstance(first, str) else first[0]


def _read(inputs: Sequence[Input], info: Info) -> Values:
    return values_in(info) | read_values(inputs, {"info": _uncaptured(info)})


def _uncaptured(info: Info, has_ended: bool = False) -> Info:
    if CAPTURED in info:
        info = {key: value for key, value in info.items() if key != CAPTURED}
    return info | {FINAL: _uncaptured(info[FINAL])} if has_ended else info


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)):
        return one is other
    if one.dtype == object:
        return list(map(id, one.flat)) == list(map(id, other.flat))
    return np.array_equal(one, other, equal_nan=one.dtype.kind == other.dtype.kind == "f")


class _Options(dict[str, Any]):
    """Notes which options are looked up, and whether they are all taken at once."""

    def __init__(self, options: Info) -> None:
        super().__init__(options)
        self.asked: set[Any] = set()
        self.is_copied = False

    def __getitem__(self, key: str) -> Any:
        self.asked.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def pop(self, key: str, *default: Any) -> Any:
        self.asked.add(key)
        return super().pop(key, *default)

    def __iter__(self) -> Iterator[str]:
        self.is_copied = True
        return super().__iter__()

    def keys(self) -> Any:
        self.is_copied = True
        return super().keys()

    def items(self) -> Any:
        self.is_copied = True
        return super().items()


class MaskWatcher(Listener):
    """A natively batched environment need not know `reset_mask`, and then resets every row."""

    METHODS = ("reset",)
    # None where it cannot be told.
    is_heeded: bool | None = None

    def reset(self, *, options: Info | None = None, **others: Any) -> Any:
        watched = _Options(options or {})
        result = self.real["reset"](options=watched, **others)
        self.is_heeded = None if watched.is_copied else "reset_mask" in watched.asked
        return result

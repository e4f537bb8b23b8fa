"""Follows an input's `from` path through an observation, action, info or environment."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from rewardlang.ir.components import Input, PathStep, Range, SourcePath
from rewardlang.syntax.diagnostics import listing, nearest


class SourceError(Exception):
    """A source is missing or has the wrong shape. The message names it and says what is there."""


@lru_cache(maxsize=1024)
def subscripts(step: PathStep) -> tuple[Any, ...]:
    return tuple(
        slice(part.start, part.stop, part.step)
        if isinstance(part, Range)
        else list(part)
        if isinstance(part, tuple)
        else part
        for part in step
    )


def take(value: Any, step: PathStep, per_row: bool) -> Any:
    if not isinstance(step, str):
        if len(step) == 1 and isinstance(step[0], int):
            return value[step[0]]
        if per_row and _is_list_of_rows(value) and not len(value):
            return value
        return np.asarray(value)[subscripts(step)]
    if isinstance(value, Mapping):
        if step not in value:  # A defaultdict would invent it.
            raise KeyError(step)
        return value[step]
    if per_row and _is_list_of_rows(value):
        return [take(row, step, False) for row in value]
    return getattr(value, step)


def follow(
    declared: Input, value: Any, start: int = 0, agent: Any = None, take: Callable[..., Any] = take
) -> Any:
    """`value` is what the first `start` steps lead to. A dict keyed by agent gives `agent`'s."""
    assert declared.source is not None
    steps = declared.source.steps
    for depth in range(start, len(steps) + 1):
        if agent is not None and isinstance(value, Mapping) and agent in value:
            value = value[agent]
        if depth == len(steps):
            break
        try:
            value = take(value, steps[depth], bool(declared.table))
        except (LookupError, AttributeError, TypeError, ValueError):
            raise absent(declared, depth, value) from None
    return value


def _is_list_of_rows(value: Any) -> bool:
    return type(value) in (list, tuple) or (isinstance(value, np.ndarray) and value.dtype == object)


def absent(declared: Input, depth: int, parent: Any) -> SourceError:
    assert declared.source is not None
    root, steps = declared.source
    found, step = SourcePath(root, steps[:depth]), steps[depth]
    wanted = found.child(step)
    if isinstance(step, str) and declared.table and _is_list_of_rows(parent) and len(parent):
        parent = parent[0]
    if not _has_axes(parent) and (names := _names(parent)):
        there = f"has {listing(names, most=60)}"
        if isinstance(step, str) and (hint := nearest(step, names)):
            there += f"; {hint}"
    elif isinstance(parent, Mapping):
        there = "is empty"
    else:
        there = describe(parent)
    return SourceError(f"input `{declared.name}`: there is no `{wanted}`; `{found}` {there}")


def _names(value: Any) -> list[str]:
    keys: Iterable[Any] = value if isinstance(value, Mapping) else getattr(value, "__dict__", ())
    if not isinstance(value, Mapping):
        keys = [*keys, *(k for k, v in vars(type(value)).items() if isinstance(v, property))]
    return [str(key) for key in keys if not str(key).startswith("_")]


def _has_axes(value: Any) -> bool:
    """An array of any library."""
    return bool(getattr(value, "ndim", None))


def describe(value: Any) -> str:
    if isinstance(value, np.ndarray) or _has_axes(value):
        return f"has shape {tuple(value.shape)}"
    if isinstance(value, list | tuple):
        return f"has length {len(value)}"
    return f"is {repr(value)[:60]}"


def check_shape(declared: Input, shape: tuple[int, ...]) -> None:
    """`shape` is that of one environment's value."""
    rows = [declared.rows or (shape[0] if shape else None)] if declared.table else []
    expected = (*rows, *filter(None, [declared.type.length]))
    if shape == expected:
        return
    sizes = [declared.rows or "N", *expected[1:]] if declared.table else expected
    wanted = f"({', '.join(map(str, sizes))}{',' * (len(sizes) == 1)})"
    hint = f"; take `{declared.source}[0]`" if shape == (1, *expected) else ""
    kind = f"{declared.type} per row" if declared.table else declared.type
    raise SourceError(
        f"input `{declared.name}`: `{declared.source}` has shape {shape}, "
        f"but a {kind} has shape {wanted}{hint}"
    )


def check_against(declared: Input, samples: Mapping[str, Any]) -> None:
    """Refuse a source that does not fit an example of its root."""
    if declared.source and declared.source.root in samples:
        value = follow(declared, samples[declared.source.root])
        if isinstance(value, Mapping):
            message = f"`{declared.source}` is a dict of {listing(value)}, not a {declared.type}"
            raise SourceError(f"input `{declared.name}`: {message}")
        check_shape(declared, np.shape(np.asarray(value, object)))

"""The settings that a study sweeps, and the names that they give its variants."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from math import isfinite
from typing import Any

ALGORITHMS = ("PPO", "A2C", "SAC", "DQN")


def swept_values(value: Any) -> list[Any]:
    if value == []:
        raise ValueError("an empty list leaves nothing to sweep")
    return value if isinstance(value, list) else [value]


def is_swept(name: str, value: Any) -> bool:
    """Of a learner's setting. One `net_arch` is itself a list: of widths, or of a single table."""
    if name != "net_arch" or not isinstance(value, list):
        return isinstance(value, list)
    return any(isinstance(part, list) for part in value) or (
        len(value) > 1 and isinstance(value[0], dict)
    )


def crossed(
    section: str, table: Mapping[str, Any]
) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    """Each combination: the factors that vary, and all the values."""
    columns = {name: _distinct(f"{section}.{name}", value) for name, value in table.items()}
    for row in itertools.product(*columns.values()):
        values = dict(zip(columns, row, strict=True))
        yield (
            {f"{section}.{k}": _label(v) for k, v in values.items() if len(columns[k]) > 1},
            values,
        )


def _distinct(name: str, values: Any) -> list[Any]:
    named: dict[str, Any] = {}
    for value in swept_values(values):
        first = named.setdefault(_label(value), value)
        if isinstance(first, str) != isinstance(value, str):
            raise ValueError(f"`{name}` has both {first!r} and {value!r}, which read the same")
    return list(named.values())


def _label(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def variant_name(factors: Mapping[str, str]) -> str:
    return ", ".join(
        "trained with " * key.startswith("training.") + f"{key.partition('.')[2]}={value}"
        if "." in key
        else value
        for key, value in factors.items()
    )


def levels_of(rows: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    """The values of each factor that has several, in the order that they come."""
    levels: dict[str, dict[str, None]] = {}
    for key, value in (item for row in rows for item in row.items()):
        levels.setdefault(key, {})[value] = None
    return {key: list(values) for key, values in levels.items() if len(values) > 1}


def numbers_of(values: list[str]) -> dict[str, float]:
    """Empty unless they all are finite numbers, and different ones."""
    with suppress(ValueError):
        numbers = {value: float(value) for value in values}
        if len(set(filter(isfinite, numbers.values()))) == len(values):
            return numbers
    return {}


def is_setting(key: str) -> bool:
    return key.startswith("env.")


def is_learners(key: str) -> bool:
    """Whether only the variants of one algorithm have this factor."""
    return key.partition(".")[0] in ALGORITHMS

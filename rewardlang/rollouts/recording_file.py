"""A recording as a `.npz` file with a JSON header. Every version written must open for ever."""

import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from rewardlang.files import replacing
from rewardlang.ir.components import PathStep, Range, SourcePath
from rewardlang.rollouts.columns import Column
from rewardlang.rollouts.recording import OUTCOMES, Recording
from rewardlang.runtime.batch import Array

FORMAT, VERSION = "rewardlang-recording", 1


class _Slice(BaseModel):
    start: int | None
    stop: int | None
    step: int | None


_Step = str | list[int | tuple[int, ...] | _Slice]


class _Entry(BaseModel):
    root: str
    steps: list[_Step]


class _Header(BaseModel):
    format: str
    version: int
    env_id: str
    policy: str
    seed: int
    settings: dict[str, Any]
    columns: list[_Entry]


class _NotReadableError(ValueError):
    """The file is whole, but is not something that this release reads."""


def check_destination(path: Path, suffix: str = ".npz") -> None:
    if path.suffix.lower() != suffix:
        raise ValueError(f"{path} must end in {suffix}")
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder {path.parent}")
    if path.is_dir():
        raise ValueError(f"{path} is a folder")


def write(recording: Recording, path: str | os.PathLike[str]) -> None:
    check_destination(Path(path))
    header = _Header(
        format=FORMAT,
        version=VERSION,
        env_id=recording.env_id,
        policy=recording.policy,
        seed=recording.seed,
        settings=to_jsonable_python(dict(recording.settings), fallback=repr),
        columns=[
            _Entry(root=column.path.root, steps=list(map(_written, column.path.steps)))
            for column in recording.columns
        ],
    )
    arrays: dict[str, Any] = {"header": header.model_dump_json(), "lengths": recording.lengths}
    arrays |= recording.outcomes
    for index, column in enumerate(recording.columns):
        arrays |= {f"rows_{index}": column.rows, f"values_{index}": column.values}
    with replacing(Path(path)) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read(path: str | os.PathLike[str]) -> Recording:
    with open(path, "rb") as file:
        if not b"PK".startswith(file.read(2)):
            raise ValueError(f"{path} is not a recording; `rewardlang record` makes one")
        try:
            if not zipfile.is_zipfile(file):
                raise ValueError("its end is missing")
            file.seek(0)
            with np.load(file, allow_pickle=False) as arrays:
                return _recording(_header(arrays), arrays)
        except _NotReadableError as failure:
            raise ValueError(f"{path} {failure}") from None
        except MemoryError:
            raise ValueError(f"{path} does not fit in memory") from None
        except ValidationError as failure:
            place = ".".join(map(str, failure.errors()[0]["loc"]))
            raise ValueError(f"{path} is damaged: its header is wrong at `{place}`") from None
        except Exception as failure:  # zipfile, zlib and numpy each have errors of their own.
            raise ValueError(f"{path} is damaged or cut short: {failure}") from None


def _header(arrays: Mapping[str, Array]) -> _Header:
    try:
        fields = json.loads(arrays["header"].item())
    except (KeyError, TypeError, ValueError, AttributeError):
        fields = None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise _NotReadableError("is not a recording; `rewardlang record` makes one")
    version = fields.get("version")
    if isinstance(version, int) and version > VERSION:
        raise _NotReadableError(
            f"is a version {version} recording, and this release reads up to version {VERSION}; "
            "upgrade rewardlang"
        )
    _require(version == VERSION, "version")
    return _Header.model_validate(fields)


def _recording(header: _Header, arrays: Mapping[str, Array]) -> Recording:
    lengths = arrays["lengths"]
    _require(_is_index(lengths) and lengths.min() >= 1, "lengths")
    steps = int(lengths.sum())
    outcomes = {name: arrays[name] for name in OUTCOMES}
    for name, values in outcomes.items():
        _require(values.shape == (steps,) and values.dtype.kind in "bf", name)
    columns = []
    for index, entry in enumerate(header.columns):
        rows, values = arrays[f"rows_{index}"], arrays[f"values_{index}"]
        is_rising = _is_index(rows) and (np.diff(rows, prepend=-1) > 0).all()
        _require(is_rising and rows[-1] < steps + len(lengths), f"rows_{index}")
        _require(values.shape[:1] == rows.shape and values.dtype.kind in "biufU", f"values_{index}")
        columns.append(Column(SourcePath(entry.root, tuple(map(_step, entry.steps))), rows, values))
    run = header.env_id, header.policy, header.seed, header.settings
    return Recording(*run, lengths, outcomes, tuple(columns))


def _is_index(array: Array) -> bool:
    return array.ndim == 1 and array.dtype.kind == "i" and len(array) > 0


def _require(holds: object, name: str) -> None:
    if not holds:
        raise ValueError(f"`{name}` does not fit the format")


def _written(step: PathStep) -> Any:
    if isinstance(step, str):
        return step
    return [vars(part) if isinstance(part, Range) else part for part in step]


def _step(written: _Step) -> PathStep:
    if isinstance(written, str):
        return written
    return tuple(Range(**dict(part)) if isinstance(part, _Slice) else part for part in written)

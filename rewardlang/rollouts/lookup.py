"""Finds a spec's input among a recording's columns."""

import numpy as np

from rewardlang.ir.components import Input, SourcePath
from rewardlang.rollouts.columns import Column, reset_rows
from rewardlang.rollouts.recording import Recording
from rewardlang.runtime.batch import Array, convert
from rewardlang.runtime.errors import RewardError
from rewardlang.syntax.diagnostics import listing, nearest
from rewardlang.wrappers.functions import CALLED, given_by
from rewardlang.wrappers.reading import WORLD, read_batch, read_one


def path_of(declared: Input) -> SourcePath:
    return declared.source or SourcePath(WORLD, (declared.name,))


def as_recorded(declared: Input, recording: Recording) -> Input:
    """What a function gave takes the place of a `from`, as it did when the episodes were played."""
    names = {c.path.steps[0] for c in recording.columns if c.path.root == CALLED and c.path.steps}
    return given_by(declared, names) if names else declared


def leads_to(start: SourcePath, path: SourcePath) -> bool:
    # Compared as text, since the slice `0:2:1` and the list `[0, 2, 1]` are equal as tuples.
    part = SourcePath(path.root, path.steps[: len(start.steps)])
    return start == part and str(start) == str(part)


def look_up(declared: Input, recording: Recording, rows: Array) -> Array:
    """The input in these rows. For a table whose length varies, an array of arrays."""
    declared = as_recorded(declared, recording)
    path, pending, pieces = path_of(declared), np.ones(len(rows), np.bool_), []
    columns = [column for column in recording.columns if leads_to(column.path, path)]
    if not columns:
        raise _not_recorded(declared, recording)
    for column in sorted(columns, key=lambda column: -len(column.path.steps)):
        places = np.searchsorted(column.rows, rows).clip(max=len(column.rows) - 1)
        found = pending & (column.rows[places] == rows)
        if found.any():
            pieces.append((found, _read(declared, column, places[found])))
            pending = pending & ~found
    if pending.any():
        resets, row = reset_rows(recording.lengths), rows[pending.argmax()]
        episode = int(np.searchsorted(resets, row, "right")) - 1
        step = row - resets[episode]
        hint = "" if step else "; if it appears only after a step, give it a `start` value"
        raise RewardError(
            f"input `{declared.name}`: there is no `{_label(path)}` {moment(episode, step)}{hint}"
        )
    return pieces[0][1] if len(pieces) == 1 else _joined(pieces, len(rows))


def moment(episode: int, step: int) -> str:
    return f"at {f'step {step}' if step else 'the reset'} of episode {episode}"


def _read(declared: Input, column: Column, places: Array) -> Array:
    if declared.source is None:
        return convert(declared, column.values[places], f"input `{declared.name}`")
    # The rest of the path, under a root that makes it print as the whole.
    rest = SourcePath(str(column.path), declared.source.steps[len(column.path.steps) :])
    declared = declared.model_copy(update={"source": rest})
    if declared.table and column.values.shape[1:] == (0,):
        return np.repeat(read_one(declared, [])[None], len(places), axis=0)
    if rest.steps:
        # A pixel is taken before the rows are, which would copy every image.
        return read_batch(declared, column.values, np.ones(len(column.rows), np.bool_))[places]
    return read_batch(declared, column.values[places], np.ones(len(places), np.bool_))


def _joined(pieces: list[tuple[Array, Array]], size: int) -> Array:
    if len({values.shape[1:] for _, values in pieces}) == 1:
        order = np.argsort(np.concatenate([np.flatnonzero(found) for found, _ in pieces]))
        return np.concatenate([values for _, values in pieces])[order]
    tables = np.empty(size, object)
    for found, values in pieces:
        for place, table in zip(np.flatnonzero(found), values, strict=True):
            tables[place] = table
    return tables


def _not_recorded(declared: Input, recording: Recording) -> RewardError:
    path = path_of(declared)
    paths = sorted((column.path for column in recording.columns), key=lambda p: p.root != path.root)
    there = list(dict.fromkeys(map(_label, paths)))
    if path.root == "env":
        hint = "an `env.` source is recorded only if a spec given to `record` declares it"
    else:
        hint = nearest(_label(path), there) or ""
    wanted = f"`{path}` was not recorded" if declared.source else "it has no `from`"
    message = f"input `{declared.name}`: {wanted}; the recording has {listing(there, most=60)}"
    return RewardError(f"{message}; {hint}" if hint else message)


def _label(path: SourcePath) -> str:
    return str(path.steps[0]) if path.root == WORLD and path.steps else str(path)

"""A recording from the arrays of episodes that were played elsewhere."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rewardlang.ir.components import SourcePath
from rewardlang.rollouts.columns import Column, as_plain, leaves
from rewardlang.rollouts.recording import OUTCOMES
from rewardlang.runtime.batch import Array
from rewardlang.syntax.diagnostics import nearest_or_all
from rewardlang.wrappers.functions import CALLED

Episode = Mapping[str, Any]
_NEXT = "next_obs"
_ROOTS = ("obs", _NEXT, "action", "info", CALLED)


class _Leaf(NamedTuple):
    """`values` are at `places` among the `entries` of the array or list that they came from."""

    path: SourcePath
    places: Array
    values: Array
    entries: int


def gathered(
    episodes: Iterable[Episode] | Episode,
) -> tuple[Array, dict[str, Array], tuple[Column, ...]]:
    """The lengths, outcomes and columns of a `Recording`."""
    lengths, outcomes, first = list[Array](), list[dict[str, Array]](), 0
    parts: dict[tuple[Any, ...], list[tuple[Array, Array]]] = defaultdict(list)
    shapes: dict[SourcePath, tuple[int, ...]] = {}
    for number, episode in enumerate([episodes] if isinstance(episodes, Mapping) else episodes):
        try:
            own, outcome, columns = _read(episode)
            for path, rows, values in columns:
                # A table in `info` may change its length, but a space has one shape.
                shape = values.shape[1:]
                if path.root in ("obs", "action") and shapes.setdefault(path, shape) != shape:
                    raise ValueError(
                        f"`{path}` is ragged: it has shape {shapes[path]}, then {shape}"
                    )
                parts[path, shape, values.dtype].append((first + rows, values))
        except ValueError as failure:
            raise ValueError(f"in episode {number}, {failure}") from None
        first += int(own.sum()) + len(own)
        lengths.append(own)
        outcomes.append(outcome)
    if not lengths:
        raise ValueError("give at least one episode")
    joined = {name: np.concatenate([each[name] for each in outcomes]) for name in OUTCOMES}
    columns = [_column(key[0], parts.pop(key)) for key in list(parts)]
    return np.concatenate(lengths), joined, tuple(columns)


def _column(path: SourcePath, parts: list[tuple[Array, Array]]) -> Column:
    rows, values = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows) if (np.diff(rows) < 0).any() else slice(None)
    return Column(path, rows[order], values[order])


def _read(episode: Episode) -> tuple[Array, dict[str, Array], list[Column]]:
    """With `next_obs` it is a run of transitions, which may hold several episodes."""
    if not isinstance(episode, Mapping):
        raise ValueError(f"there is a {type(episode).__name__}, and not a dict of arrays")
    given = {key: value for key, value in episode.items() if value is not None}
    for key in given.keys() - {*_ROOTS, *OUTCOMES}:
        raise ValueError(
            f"there is no key `{key}`; {nearest_or_all(str(key), (*_ROOTS, *OUTCOMES))}"
        )
    if "terminated" not in given:
        raise ValueError("`terminated` is missing: give a flag for each step, or one for the last")
    if not isinstance(given.get(CALLED, {}), Mapping):
        raise ValueError(f"`{CALLED}` is a dict from the inputs' names to arrays")
    found = [
        leaf for key in _ROOTS if key in given for leaf in _leaves(SourcePath(key), given[key])
    ]
    is_run = _NEXT in given
    outcomes = _outcomes(given, found)
    steps = len(outcomes["terminated"])
    ends = np.flatnonzero((outcomes["terminated"] | outcomes["truncated"])[:-1]) + 1
    if len(ends) and not is_run:
        raise ValueError(
            f"step {ends[0]} of {steps} is flagged as an ending; give each episode a dict of its "
            f"own, or give `{_NEXT}` so that they can be told apart"
        )
    starts = np.concatenate([[0], ends])
    rows = np.arange(steps) + np.searchsorted(starts, np.arange(steps), "right")
    columns = []
    for leaf in found:
        _require_entries(leaf, steps, is_run)
        path, places, values, entries = leaf
        if is_run and path.root == "obs":
            if (is_first := np.isin(places, starts)).any():
                columns.append(Column(path, rows[places[is_first]] - 1, values[is_first]))
        else:
            path = SourcePath("obs", path.steps) if path.root == _NEXT else path
            columns.append(Column(path, rows[places] if entries == steps else places, values))
    if is_run:
        _require_following(found, starts)
    return np.diff([*starts, steps]), outcomes, columns


def _leaves(path: SourcePath, value: Any) -> Iterator[_Leaf]:
    if isinstance(value, Mapping | tuple):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(path.child((key,) if isinstance(key, int) else str(key)), part)
    elif (array := as_plain(value)) is not None and array.ndim:
        yield _Leaf(path, np.arange(len(array)), array, len(array))
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim):
        for place, entry in enumerate(value):
            for inner, leaf in leaves(path, entry):
                yield _Leaf(inner, np.array([place]), leaf[None], len(value))
    else:
        raise ValueError(
            f"`{path}` is not an array with the steps along its first axis, but {value!r:.40}"
        )


def _outcomes(given: Episode, found: list[_Leaf]) -> dict[str, Array]:
    """A reward that is not given is NaN, so that no spec can take it for a number."""
    arrays = {}
    for name in (name for name in OUTCOMES if name in given):
        array, is_flag = as_plain(given[name]), name != "env_reward"
        if array is None or array.dtype.kind == "U" or array.ndim not in (1, 1 - is_flag):
            shape = (
                "" if array is None else f", not an array of {array.dtype} of shape {array.shape}"
            )
            raise ValueError(
                f"`{name}` must have one {'flag' if is_flag else 'number'} a step{shape}"
            )
        if is_flag and not np.isin(array, (0, 1)).all():
            raise ValueError(f"`{name}` must be true or false, or 0 or 1")
        arrays[name] = array.astype(bool if is_flag else float)
    counts = {name: len(array) for name, array in arrays.items() if array.ndim}
    counts |= {
        str(leaf.path): leaf.entries for leaf in found if leaf.path.root in ("action", _NEXT)
    }
    counts = counts or {str(f.path): f.entries - 1 for f in found if f.path.root == "obs"}
    if not counts:
        raise ValueError("nothing says how many steps there are; give `terminated` for each step")
    (first, steps), *others = counts.items()
    for name, count in others:
        if count != steps:
            raise ValueError(f"`{first}` has {steps} steps, but `{name}` has {count}")
    if steps < 1:
        raise ValueError("there is no step")
    is_last = np.arange(steps) == steps - 1
    arrays = {name: array if array.ndim else array & is_last for name, array in arrays.items()}
    absent = {"env_reward": np.full(steps, np.nan), "truncated": is_last & ~arrays["terminated"]}
    return absent | arrays


def _require_entries(leaf: _Leaf, steps: int, is_run: bool) -> None:
    if is_run:
        allowed, rule = [steps], f"beside `{_NEXT}` it needs one for each step"
    elif leaf.path.root == "obs":
        allowed = [steps + 1]
        rule = f"it needs {steps + 1}, from the reset to the last step, or else give `{_NEXT}`"
    else:
        allowed, rule = [steps, steps + 1], f"it needs {steps}, or {steps + 1} with the reset's"
    if leaf.entries not in allowed:
        raise ValueError(f"`{leaf.path}` has {leaf.entries} entries for {steps} steps; {rule}")


def _require_following(found: list[_Leaf], starts: Array) -> None:
    """Shuffled transitions, or a missing flag, would be paid as steps that nobody took."""

    def whole(root: str) -> dict[Any, Array]:
        parts = defaultdict(list)
        for leaf in (leaf for leaf in found if leaf.path.root == root):
            parts[leaf.path.steps].append(leaf.values)
        if any(len({part.shape[1:] for part in each}) > 1 for each in parts.values()):
            raise ValueError(f"`{root}` is ragged")
        return {steps: np.concatenate(each) for steps, each in parts.items()}

    before, after = whole("obs"), whole(_NEXT)
    if {k: v.shape for k, v in before.items()} != {k: v.shape for k, v in after.items()}:
        raise ValueError(f"`obs` and `{_NEXT}` must have the same parts and shapes")
    for steps, values in before.items():
        now, then = values[1:], after[steps][:-1]
        differs = (now != then) & ((now == now) | (then == then))
        jumps = np.flatnonzero(differs.any(axis=tuple(range(1, differs.ndim)))) + 1
        for place in np.setdiff1d(jumps, starts)[:1]:
            raise ValueError(
                f"`{SourcePath('obs', steps)}` at index {place} is not the `{_NEXT}` before it, "
                "and no flag ends an episode there; keep the transitions in order, and mark a "
                "time limit in `truncated`"
            )

"""Reads inputs out of what an environment returns. Every value is a copy."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces

from rewardlang.ir.components import Input, PathStep, SourcePath
from rewardlang.ir.sources import (
    SourceError,
    absent,
    check_against,
    check_shape,
    follow,
    subscripts,
)
from rewardlang.runtime.batch import Array, convert
from rewardlang.runtime.errors import RewardError
from rewardlang.semantics.spaces import samples_of
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.functions import CALLED, Called, Calls

# The root of the inputs that have no `from`: a world's `reward_inputs()`.
WORLD = "world"
NUMBERS = (float, np.float32, np.float64, int, np.int32, np.int64)
_NUMBERS = frozenset(NUMBERS)


def root_of(declared: Input) -> str:
    return declared.source.root if declared.source else WORLD


def check_early(
    inputs: Iterable[Input], has_world: bool, **named_spaces: spaces.Space[Any]
) -> None:
    """Refuse what can be known to be wrong before the first reset."""
    samples = samples_of(named_spaces)
    for declared in inputs:
        if declared.source is None and not has_world:
            raise RewardError(
                f"input `{declared.name}` has no source in this environment; give it one, "
                f"as in `from obs[0]` or `from info.{declared.name}`, or give a function "
                f"with `inputs=` or `--input {declared.name}=MODULE:FUNCTION`"
            )
        try:
            check_against(declared, samples)
        except SourceError as failure:
            raise RewardError(str(failure)) from None


def needed_at_reset(failure: RewardError) -> RewardError:
    hint = "\nIf it appears only after a step, give it a `start` value."
    return RewardError(f"at reset, {failure}{hint * ('there is no' in str(failure))}")


def own_reward(reward: Any) -> float:
    """An environment's reward, for a spec that reads `env_reward`."""
    if isinstance(reward, NUMBERS) or not np.ndim(reward):
        return float(reward)
    if np.size(reward) != 1:
        raise RewardError(
            f"`env_reward` is a number, but this environment's reward has shape {np.shape(reward)};"
            " put its parts in `info`, and declare an input from there"
        )
    return float(np.asarray(reward).item())


def own_rewards(rewards: Iterable[Any]) -> Array:
    return np.array([own_reward(reward) for reward in rewards])


class Readers:
    """`read_one` for each of these inputs on every step, with its place among them."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        each = [(index, root_of(given), _reader(given)) for index, given in enumerate(inputs)]
        self.of_action = [(index, read) for index, root, read in each if root == "action"]
        self.others = [entry for entry in each if entry[1] != "action"]
        self.reads_world = any(root == WORLD for _, root, _ in each)
        self.calls = any(root == CALLED for _, root, _ in each)
        self._inputs = inputs
        self.blank: list[Any] = [None] * len(each)

    def __reduce__(self) -> tuple[Any, ...]:
        return Readers, (self._inputs,)


def _reader(declared: Input) -> Callable[[Any], Any]:
    """`read_one` for this input, with a short cut for plain floats of the right shape."""
    if declared.source is None or declared.table or declared.type.kind != "number":
        return lambda root: read_one(declared, root)
    shape = (declared.type.length,)
    keys = [step if isinstance(step, str) else _plain(step) for step in declared.source.steps]

    def read(root: Any) -> Any:
        value = root
        try:
            for key in keys:
                if type(key) is not str or type(value) is dict:
                    value = value[key]
                elif isinstance(value, Mapping):
                    return read_one(declared, root)
                else:
                    value = getattr(value, key)
        except (LookupError, AttributeError, TypeError):
            return read_one(declared, root)
        if type(value) is np.ndarray:
            if value.shape == shape and value.dtype.kind == "f":
                return value.tolist()
        elif type(value) in _NUMBERS and shape[0] is None:
            return float(value)
        return read_one(declared, root)

    if isinstance(declared, Called):
        name = declared.function.name
        return lambda calls: read({name: calls.result(declared)})
    return read


def _plain(step: PathStep) -> Any:
    parts = subscripts(step)
    return parts[0] if len(parts) == 1 else parts


def read_one(declared: Input, root: Any, start: int = 0, agent: Any = None) -> Any:
    """One environment's value: a float, a bool, a list of them, or for a table an array."""
    if type(root) is Calls:
        root, start = root.result(declared), 1
    if declared.source is None:
        value = np.asarray(world_value(declared, root))
        array = convert(declared, value[0] if value.ndim else value, f"input `{declared.name}`")
    else:
        try:
            array = _converted(declared, follow(declared, root, start, agent))
            if declared.table and array.shape == (0,) and declared.type.length:
                array = array.reshape(0, declared.type.length)
            check_shape(declared, array.shape)
        except SourceError as failure:
            raise RewardError(str(failure)) from None
    if declared.table:
        return array.copy()
    return float(array) if declared.type.kind == "enum" else array.tolist()


def world_value(declared: Input, given: Mapping[str, Any]) -> Any:
    if declared.name not in given:
        raise RewardError(
            f"input `{declared.name}` has no `from`, and the world gives {listing(given)}"
        )
    return given[declared.name]


def stack_rows(declared: Input, values: Mapping[int, Any], size: int) -> Array:
    """A batch from the rows that have a value. The others, which are not paid, repeat one."""
    filler = next(iter(values.values()))
    if declared.table and len(counts := {len(value) for value in values.values()}) > 1:
        raise RewardError(
            f"`{declared.table}` has {min(counts)} rows in one environment and {max(counts)} in "
            "another; pad it to one length, or put a RewardWrapper on each environment"
        )
    return np.array([values.get(row, filler) for row in range(size)])


def read_batch(declared: Input, value: Any, rows: Array) -> Array:
    """From a batch-first structure of arrays. `rows` are those that must have the value."""
    assert declared.source is not None
    steps = declared.source.steps
    try:
        for depth in range(len(steps) + 1):
            if isinstance(value, np.ndarray) and value.dtype == object:
                own = {
                    row: read_one(declared, value[row], depth) for row in rows.nonzero()[0].tolist()
                }
                return stack_rows(declared, own, len(rows))
            if depth < len(steps):
                value = _descend(declared, depth, value, rows)
        array = _converted(declared, value)
        check_shape(declared, array.shape[1:])
    except SourceError as failure:
        raise RewardError(str(failure)) from None
    return array if array.flags.owndata and array is not value else array.copy()


def _descend(declared: Input, depth: int, value: Any, rows: Array) -> Any:
    assert declared.source is not None
    step = declared.source.steps[depth]
    if not isinstance(value, np.ndarray) and isinstance(value, Mapping):
        key = step if isinstance(step, str) else step[0]
        # Gymnasium fills in a 0 for an environment whose info lacks the key, and says so in `_key`.
        masks = value if declared.source.root == "info" else {}
        has = masks.get(f"_{key}", rows) if key in value else ~rows
        if (lacking := rows & ~has).any():
            row = lacking.argmax()
            there = {k: None for k in value if k != key and masks.get(f"_{k}", rows)[row]}
            raise absent(declared, depth, there)
        return value[key]
    try:
        if isinstance(value, tuple) and isinstance(step[0], int) and len(step) == 1:
            return value[step[0]]
        if isinstance(value, np.ndarray) and not isinstance(step, str):
            parts = subscripts(step)
            if any(isinstance(part, list) for part in parts):
                # With a list among the subscripts, numpy may move the batch axis.
                return np.array([row[parts] for row in value])
            return value[(slice(None), *parts)]
    except IndexError:
        pass
    raise absent(declared, depth, value[0] if isinstance(value, np.ndarray) else value)


def _converted(declared: Input, value: Any) -> Array:
    return convert(declared, value, _label(declared.name, declared.source))


@lru_cache(maxsize=1024)
def _label(name: str, source: SourcePath | None) -> str:
    return f"input `{name}`: `{source}`"

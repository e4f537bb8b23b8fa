"""Whether a Stable-Baselines3 model learned from normalised observations, and by which statistics.

A saved model does not say. It holds the observation that it saw last, `_last_obs`, and a raw one,
`_last_original_obs`. An on-policy learner keeps the raw one only under `VecNormalize`, from its
first reset. An off-policy one always does: under `VecNormalize` it is of the same step as the
last, and otherwise of the step before.
"""

import os
import pickle
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.lib.stride_tricks import sliding_window_view

from rewardlang.runtime.batch import Array

# A `VecNormalize` or its file; None to find it; False for none.
Statistics = Any
_WAYS = (
    "give the file that `VecNormalize.save` wrote with --vec-normalize FILE.pkl, or say that the "
    "model takes raw observations with --vec-normalize none (in Python, `vec_normalize=` a path, "
    "the object or False)"
)
# A study's learner is seeded with a multiple of this.
_STUDY_SEEDS = 10_007


class Sample(NamedTuple):
    """Raw observations of a world: some at resets, and pairs before and after a step."""

    resets: list[Any]
    before: list[Any]
    after: list[Any]


def statistics_for(
    model: Any, path: Path | None, given: Statistics, sample: Callable[[], Sample]
) -> Any:
    """The `VecNormalize` that the model's observations must go through, or None."""
    if given is not None:
        return None if given is False else _loaded(given)
    if (own := model.get_vec_normalize_env()) is not None:
        # One that has seen nothing was made afresh round a loaded model.
        counts = [each.count for each in _parts(vars(own).get("obs_rms")).values()]
        if not (own.norm_obs and model.num_timesteps and max(counts, default=1) < 1):
            return own
        raise ValueError(f"the model's `VecNormalize` has seen no observation; {_WAYS}")
    if model._last_original_obs is None or _is_of_a_study(path):
        return None
    is_off_policy = hasattr(model, "replay_buffer")
    seen, raw = _parts(model._last_obs), _parts(model._last_original_obs)
    # Whatever `VecNormalize` has normalised is float32.
    keys = [key for key in seen if seen[key].dtype == np.float32]
    keys = [key for key in keys if not np.array_equal(seen[key], raw.get(key, ()))]
    # Giving a model another environment clears its last observation.
    if not keys and (seen or all(part.dtype.kind != "f" for part in raw.values())):
        return None
    if is_off_policy and seen and model.env is not None:
        return None
    nearby = {file: _loaded(file) for file in _files_near(path)} if path else {}
    # An off-policy learner that was not under `VecNormalize` may lie beside one that was.
    if path and (found := _owned(model, path, nearby, is_off_policy)) is not None:
        return found
    may_be_raw = is_off_policy or _has_marks_of_a_study(model)
    if (may_be_raw and _looks_raw(model, keys, sample(), is_off_policy)) if seen else is_off_policy:
        return None
    was = "seems to have been" if is_off_policy else "was"
    others = f" (nothing ties it to {', '.join(map(str, nearby))})" if nearby else ""
    raise ValueError(
        f"{path or 'the model'} {was} trained under `VecNormalize`, and its statistics were not "
        f"found{others}; {_WAYS}"
    )


def _loaded(given: Statistics) -> Any:
    found = given
    if isinstance(given, str | os.PathLike):
        with open(given, "rb") as file:
            try:
                found = pickle.load(file)
            except Exception as failure:  # Unpickling can raise anything.
                raise ValueError(f"{given} cannot be loaded: {failure}; {_WAYS}") from failure
    if not hasattr(type(found), "normalize_obs"):
        raise ValueError(f"{given} is not a `VecNormalize`; {_WAYS}")
    return found


def _files_near(path: Path) -> Iterator[Path]:
    """Beside the model, or in a folder beside it as rl-zoo has it. No other pickle is loaded."""
    for file in sorted([*path.parent.glob("*.pkl"), *path.parent.glob("*/vecnormalize.pkl")]):
        if file.is_file():
            with file.open("rb") as opened:
                if b"VecNormalize" in opened.read(200):
                    yield file


def _owned(model: Any, path: Path, nearby: dict[Path, Any], is_off_policy: bool) -> Any:
    """Those saved at the same step as the model, or else the only ones named or placed for it."""
    if is_off_policy:
        nearby = {file: each for file, each in nearby.items() if _explains(each, model)}
    for each in nearby.values() if model._last_obs is not None else ():
        if _gap(_normalized(each, vars(each).get("old_obs")), model._last_obs) == 0:
            return each
    stem, models = _plain_name(path), [*path.parent.glob("*.zip")]
    is_alone = len(models) == 1 or path.stem == "best_model"
    for fits in (
        lambda file: file.parent == path.parent and _plain_name(file) == stem,
        lambda file: file.parent != path.parent and (file.parent / "config.yml").exists(),
        lambda file: file.parent != path.parent and file.parent.name == path.stem,
        lambda file: file.parent == path.parent and is_alone,
    ):
        if len(files := [*filter(fits, nearby)]) == 1:
            return nearby[files[0]]
    return None


def _plain_name(path: Path) -> str:
    """`CheckpointCallback` puts `rl_model_vecnormalize_9_steps` beside `rl_model_9_steps`."""
    return re.sub(r"vec_?normali[sz]e|[\W_]", "", path.stem.lower())


def _explains(statistics: Any, model: Any) -> bool:
    seen, raw = model._last_obs, model._last_original_obs
    unexplained = _gap(raw, seen)
    return unexplained == np.inf or _gap(_normalized(statistics, raw), seen) < unexplained


def _normalized(statistics: Any, observations: Any) -> Any:
    try:
        return statistics.normalize_obs(observations)
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError):
        return None  # They are for other observations.


def _gap(left: Any, right: Any) -> float:
    left, right = _parts(left), _parts(right)
    if {k: v.shape for k, v in left.items()} != {k: v.shape for k, v in right.items()}:
        return np.inf
    return float(sum(np.abs(left[key].astype(float) - right[key]).sum() for key in left))


def _parts(observations: Any) -> dict[str | None, Any]:
    if observations is None:
        return {}
    return dict(observations) if isinstance(observations, dict) else {None: observations}


def _is_of_a_study(path: Path | None) -> bool:
    """Studies normalise rewards at most."""
    beside = ("run.json", "spec.reward")
    return bool(
        path and path.name == "model.zip" and all(path.with_name(n).exists() for n in beside)
    )


def _has_marks_of_a_study(model: Any) -> bool:
    """For a model away from its folder. `Monitor`, which studies do not use, counts in `int`."""
    episodes = model.ep_info_buffer or ()
    is_monitored = any("t" in each and type(each["l"]) is int for each in episodes)
    return model.seed is not None and model.seed % _STUDY_SEEDS == 0 and not is_monitored


def _looks_raw(model: Any, keys: list[Any], sample: Sample, is_next: bool) -> bool:
    """Whether the world could have given the last observation; if `is_next`, after the raw one."""
    for key in keys:
        space = model.observation_space if key is None else model.observation_space[key]
        seen, raw = _parts(model._last_obs)[key], _parts(model._last_original_obs)[key]
        if (seen.dtype, seen.shape) != (raw.dtype, raw.shape):
            return False
        if not isinstance(space, spaces.Box):
            continue
        resets, before, after = (_rows([_parts(each)[key] for each in part]) for part in sample)
        seen, raw, low, high = _rows(seen), _rows(raw), space.low.ravel(), space.high.ravel()
        known = np.vstack([resets, after, raw])
        # Many environments overstep their own bounds.
        is_kept = ((known >= low) & (known <= high)).all(axis=0)
        if (is_kept & ((seen < low) | (seen > high))).any() or not _keeps_lengths(seen, known):
            return False
        # What never moved in the sample may be a rare event.
        reach = np.abs(after - before).max(axis=0)
        reach[reach == 0] = np.inf
        if is_next:
            is_step = _nearly_all(np.abs(seen - raw) <= 3 * reach, np.isfinite(reach))
            is_reset = _is_among(seen, resets, 0.5 * np.ptp(resets, axis=0) + 1e-6).all(axis=1)
            is_possible = is_step | is_reset
        else:
            is_near = _is_among(seen, known, np.ptp(known, axis=0) + reach)
            is_possible = _nearly_all(is_near, np.isfinite(reach))
        if is_possible.mean() < 0.75:
            return False
    return True


def _rows(values: Any) -> Array:
    return np.reshape(values, (len(values), -1)).astype(float)


def _is_among(rows: Array, known: Array, margin: Array) -> Array:
    return np.asarray((rows >= known.min(axis=0) - margin) & (rows <= known.max(axis=0) + margin))


def _nearly_all(holds: Array, moves: Array) -> Array:
    """Of many numbers, a collision may throw a few. Normalising moves them all."""
    count = int(moves.sum())
    return np.asarray((~holds).sum(axis=1) <= (count // 3 if count >= 6 else 0))


def _keeps_lengths(rows: Array, known: Array) -> bool:
    """A cosine beside its sine, a direction and a quaternion have length 1 until normalised."""

    def is_unit(values: Array, size: int) -> Array:
        squares = sliding_window_view(values**2, size, axis=1).sum(axis=2)
        return np.asarray(np.isclose(squares, 1, atol=1e-3).all(axis=0))

    # Flags that were not all seen may pass for one, so the numbers must be fractions.
    is_fraction = (known % 1 != 0).any(axis=0)
    return not any(
        (is_unit(known * is_fraction, size) & ~is_unit(rows * is_fraction, size)).any()
        for size in range(2, min(4, known.shape[1]) + 1)
    )

"""Whether a Stable-Baselines3 model learned from normalised observations, and by which statistics.

Only a study's model says. Any holds the observation that it saw last, `_last_obs`, and a raw one,
`_last_original_obs`. An on-policy learner keeps the raw one only under `VecNormalize`, from its
first reset. An off-policy one always does: under `VecNormalize` it is of the same step as the
last, and otherwise of the step before.
"""

import os
import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rewardlang.rollouts.raw_observations import Sample, looks_raw

# A `VecNormalize` or its file; None to find it; False for none.
Statistics = Any
_WAYS = (
    "give the file that `VecNormalize.save` wrote with --vec-normalize FILE.pkl, or say that the "
    "model takes raw observations with --vec-normalize none (in Python, `vec_normalize=` a path, "
    "the object or False)"
)
_MARK, _KEPT = "rewardlang_raw_training", "rewardlang_statistics"
# A study's learner is seeded with a multiple of this.
_STUDY_SEEDS = 10_007


def mark_observations(model: Any) -> None:
    """Has any file that the model is saved to hold its statistics, or say that it needs none.

    The mark names this training by its start, so it lapses if the model is trained further.
    """
    own = model.get_vec_normalize_env()
    if own is not None and own.norm_obs:
        # As bytes, since a `VecNormalize` that has been unpickled cannot be pickled again.
        setattr(model, _KEPT, (model.start_time, pickle.dumps(own)))
    else:
        setattr(model, _MARK, model.start_time)


def kept_statistics(model: Any) -> Any:
    """The `VecNormalize` that a study kept with its model, or None."""
    start, kept = getattr(model, _KEPT, (None, None))
    return pickle.loads(kept) if kept and start == model.start_time else None


def statistics_for(
    model: Any, path: Path | None, given: Statistics, sample: Callable[[], Sample]
) -> Any:
    """The `VecNormalize` that the model's observations must go through, or None."""
    if given is not None and given is not False:
        return _loaded(given)
    if (kept := kept_statistics(model)) is not None or given is False:
        return kept
    if (own := model.get_vec_normalize_env()) is not None:
        # One that has seen nothing was made afresh round a loaded model.
        counts = [each.count for each in _parts(vars(own).get("obs_rms")).values()]
        if not (own.norm_obs and model.num_timesteps and max(counts, default=1) < 1):
            return own
        raise ValueError(f"the model's `VecNormalize` has seen no observation; {_WAYS}")
    seen, raw = map(_parts, _last(model))
    if not raw or _is_of_a_study(model, path):
        return None
    is_off_policy = hasattr(model, "replay_buffer")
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
    if is_off_policy and not seen:
        return None
    if seen and (is_off_policy or _may_be_of_an_unmarked_study(model)):
        own, played = _parts(model.observation_space), sample()

        def is_raw(key: Any) -> bool:
            part = Sample(*([_parts(each)[key] for each in column] for column in played))
            return looks_raw(seen[key], raw[key], own[key], part, is_next=is_off_policy)

        if all(map(is_raw, keys)):
            return None
    was = "seems to have been" if is_off_policy else "was"
    others = f" (it could not be matched to {', '.join(map(str, nearby))})" if nearby else ""
    raise ValueError(
        f"{path or 'the model'} {was} trained under `VecNormalize`, and its statistics were not "
        f"found{others}; {_WAYS}"
    )


def _last(model: Any) -> tuple[Any, Any]:
    """The observation that it saw last, and the raw one."""
    return model._last_obs, model._last_original_obs  # noqa: SLF001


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
    seen, raw = _last(model)
    if is_off_policy and (unexplained := _gap(raw, seen)) != np.inf:
        nearby = {k: v for k, v in nearby.items() if _gap(_normalized(v, raw), seen) < unexplained}
    for each in nearby.values() if seen is not None else ():
        if _gap(_normalized(each, vars(each).get("old_obs")), seen) == 0:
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
    return dict(observations) if isinstance(observations, Mapping) else {None: observations}


def _is_of_a_study(model: Any, path: Path | None) -> bool:
    """One that left observations raw. Its model says so, or else its folder does."""
    if hasattr(model, _KEPT):
        return False
    if hasattr(model, _MARK):
        return bool(getattr(model, _MARK) == model.start_time)
    beside = ("run.json", "spec.reward")
    return bool(
        path and path.name == "model.zip" and all(path.with_name(n).exists() for n in beside)
    )


def _may_be_of_an_unmarked_study(model: Any) -> bool:
    """For a model stored without the mark, away from its folder. It must still look raw.

    Studies do not use `Monitor`, which counts in `int`.
    """
    episodes = model.ep_info_buffer or ()
    is_monitored = any("t" in each and type(each["l"]) is int for each in episodes)
    is_seeded = model.seed is not None and model.seed % _STUDY_SEEDS == 0
    return is_seeded and not (is_monitored or hasattr(model, _MARK) or hasattr(model, _KEPT))

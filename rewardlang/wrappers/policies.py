"""Every kind of policy, as one kind of function."""

import inspect
import os
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from rewardlang.syntax.diagnostics import nearest_or_all
from rewardlang.wrappers.saved_policy import check_spaces, load_policy
from rewardlang.wrappers.venues import Venue


class Predictor(Protocol):
    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


PolicyLike = str | os.PathLike[str] | Predictor | Callable[..., Any]
# From what the environment returned and a registered world's inputs, to what `step` takes.
Actor = Callable[[Any, Mapping[str, Any]], Any]


def name_of(policy: PolicyLike) -> str:
    if isinstance(policy, str | os.PathLike):
        return Path(policy).name
    return str(getattr(policy, "__name__", type(policy).__name__))


def actor(policy: PolicyLike, venue: Venue, env: Any, seed: int) -> Actor:
    # Spawned, so that it is not the stream of the first environment.
    [rng] = np.random.default_rng(seed).spawn(1)
    is_batch = isinstance(env, VectorEnv)
    chosen = _chosen(policy, venue)
    if chosen is None:
        space = deepcopy(env.action_space)
        space.seed(int(rng.integers(2**63)))
        return lambda observation, inputs: space.sample()
    if hasattr(chosen, "predict"):
        act = _predicting(chosen.predict)
        if hasattr(chosen, "observation_space") and hasattr(chosen, "action_space"):
            # A Stable-Baselines3 model, which takes a batch as readily as one observation.
            prefix = "single_" * is_batch
            own = (getattr(env, f"{prefix}{kind}_space") for kind in ("observation", "action"))
            check_spaces(chosen, *own)
            return lambda observation, inputs: act(observation)
    elif _accepts(chosen, None):
        act = chosen
    elif venue.world is None:
        return lambda observation, inputs: chosen(observation, rng)
    elif is_batch:
        return lambda observation, inputs: chosen(inputs, rng)
    else:
        return lambda observation, inputs: chosen(inputs, rng)[0]
    return _row_by_row(act, env) if is_batch else lambda observation, inputs: act(observation)


def _chosen(policy: PolicyLike, venue: Venue) -> Any:
    """None stands for samples of the action space."""
    if callable(policy) or hasattr(policy, "predict"):
        return policy
    if not isinstance(policy, str | os.PathLike):
        raise ValueError(
            f"a policy is a name, a .zip, a function or an object with `predict`, not {policy!r}"
        )
    baselines = venue.world.baselines if venue.world else {}
    if isinstance(policy, str) and policy in baselines:
        # Both arguments are given even if the baseline has a default for the second.
        return lambda inputs, rng: baselines[policy](inputs, rng)
    if policy == "random":
        return None
    if Path(policy).suffix.lower() == ".zip":
        return load_policy(Path(policy))
    hint = nearest_or_all(str(policy), dict.fromkeys([*baselines, "random"]))
    raise ValueError(
        f"world `{venue.name}` has no policy `{policy}`, and a saved one ends in .zip; {hint}"
    )


def _predicting(predict: Callable[..., Any]) -> Callable[[Any], Any]:
    options = {"deterministic": True} if _accepts(predict, None, deterministic=True) else {}

    def act(observation: Any) -> Any:
        answer = predict(observation, **options)
        action = answer[0] if isinstance(answer, tuple) else answer
        # An environment may use a discrete action as a key, which an array cannot be.
        return action[()] if isinstance(action, np.ndarray) else action

    return act


def _row_by_row(act: Callable[[Any], Any], envs: Any) -> Actor:
    def act_on_each(observations: Any, inputs: Mapping[str, Any]) -> Any:
        space = envs.single_action_space
        actions = [act(row) for row in iterate(envs.observation_space, observations)]
        if space.shape is not None:
            return np.array(actions)
        batch: Any = create_empty_array(space, envs.num_envs)
        return concatenate(space, actions, batch)

    return act_on_each


def _accepts(function: Callable[..., Any], *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    except ValueError:  # A built-in function may have no signature.
        return not kwargs
    return True

"""Every kind of policy, as one kind of function."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from rewardlang.rollouts.normalization import Statistics
from rewardlang.rollouts.saved_policy import check_spaces, load_policy
from rewardlang.rollouts.simulators import Simulator
from rewardlang.syntax.diagnostics import nearest_or_all


class Predictor(Protocol):
    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


PolicyLike = str | os.PathLike[str] | Predictor | Callable[..., Any] | Mapping[Any, Any]
# From what the environment returned and a registered world's inputs, to what `step` takes.
Actor = Callable[[Any, Mapping[str, Any]], Any]


def name_of(policy: PolicyLike) -> str:
    if isinstance(policy, str | os.PathLike):
        return Path(policy).name
    return str(getattr(policy, "__name__", type(policy).__name__))


def remembers_by_itself(policy: PolicyLike) -> bool:
    """Such a policy cannot keep the episodes of a batch apart."""
    return callable(reset := getattr(policy, "reset", None)) and _accepts(reset)


def actors(
    policy: PolicyLike,
    simulator: Simulator,
    env: Any,
    seed: int,
    statistics: Statistics,
    make: Callable[[], Any],
) -> Callable[[], Actor]:
    """Call the result for each episode, or batch of them, so that none recalls the one before.

    `make` makes a single environment like `env`.
    """
    # Spawned, so that it is not the stream of the first environment.
    [rng] = np.random.default_rng(seed).spawn(1)
    size = env.num_envs if isinstance(env, VectorEnv) else None
    chosen = _chosen(policy, simulator)
    if any(kind.__module__.startswith("stable_baselines3.") for kind in type(chosen).__mro__):
        from rewardlang.rollouts.trained_policy import Trained  # It imports torch.

        path = Path(policy) if isinstance(policy, str | os.PathLike) else None
        trained = Trained(chosen, path, statistics, env, make)
        return lambda: _on_observations(trained.start(_predicting(chosen, env, size), size))
    if statistics is not None and statistics is not False:
        raise ValueError(
            f"`VecNormalize` statistics are for a Stable-Baselines3 model, not `{name_of(policy)}`"
        )
    if chosen is None:
        space = deepcopy(env.action_space)
        space.seed(int(rng.integers(2**63)))
        return lambda: lambda observation, inputs: space.sample()

    def start() -> Actor:
        if remembers_by_itself(chosen):
            chosen.reset()
        if hasattr(chosen, "predict"):
            if hasattr(chosen, "observation_space") and hasattr(chosen, "action_space"):
                # Like a Stable-Baselines3 model, it takes a batch as readily as one observation.
                prefix = "single_" * bool(size)
                own = (getattr(env, f"{prefix}{kind}_space") for kind in ("observation", "action"))
                check_spaces(chosen, *own)
                return _on_observations(_predicting(chosen, env, size))
            acts = [_predicting(chosen, env, None) for _ in range(size or 1)]
        elif _accepts(chosen, None):
            acts = [chosen] * (size or 1)
        elif simulator.world is None:
            return lambda observation, inputs: chosen(observation, rng)
        elif size:
            return lambda observation, inputs: chosen(inputs, rng)
        else:
            return lambda observation, inputs: chosen(inputs, rng)[0]
        return _row_by_row(acts, env) if size else _on_observations(acts[0])

    return start


def _on_observations(act: Callable[[Any], Any]) -> Actor:
    return lambda observation, inputs: act(observation)


def _chosen(policy: PolicyLike, simulator: Simulator) -> Any:
    """None stands for samples of the action space."""
    if callable(policy) or hasattr(policy, "predict"):
        return policy
    if not isinstance(policy, str | os.PathLike):
        raise ValueError(
            f"a policy is a name, a .zip, a function or an object with `predict`, not {policy!r}"
        )
    baselines = simulator.world.baselines if simulator.world else {}
    if isinstance(policy, str) and policy in baselines:
        # Both arguments are given even if the baseline has a default for the second.
        return lambda inputs, rng: baselines[policy](inputs, rng)
    if policy == "random":
        return None
    if Path(policy).suffix.lower() == ".zip":
        return load_policy(Path(policy))
    hint = nearest_or_all(str(policy), simulator.baselines)
    raise ValueError(
        f"world `{simulator.name}` has no policy `{policy}`, and a saved one ends in .zip; {hint}"
    )


def _predicting(model: Any, env: Any, size: int | None) -> Callable[[Any], Any]:
    """For one episode or batch. `predict` is given whichever of these options it takes."""
    offered = {"deterministic": True, "state": None, "episode_start": np.ones(size or 1, np.bool_)}
    named = _parameters(model.predict)
    options: dict[str, Any] = {key: value for key, value in offered.items() if key in named}
    if any(each.kind is each.VAR_KEYWORD for each in named.values()):
        options["deterministic"] = True
    masks = None
    if "action_masks" in named:
        if isinstance(env, VectorEnv) or not env.has_wrapper_attr("action_masks"):
            raise ValueError(
                "the policy masks its actions, but the world has no `action_masks()`; register it "
                "with its `ActionMasker`, and play in that one with --world module:Id-v0"
            )
        masks = env.get_wrapper_attr("action_masks")

    def act(observation: Any) -> Any:
        action = model.predict(observation, **options, **{"action_masks": masks()} if masks else {})
        if isinstance(action, tuple):
            action, state = action[0], action[-1]
            if "state" in options or (state is not None and _accepts(model.predict, 0, state=0)):
                options["state"] = state
        if "episode_start" in options:
            options["episode_start"] = np.zeros(size or 1, np.bool_)
        # An environment may use a discrete action as a key, which an array cannot be.
        return action[()] if isinstance(action, np.ndarray) else action

    return act


def _row_by_row(acts: Sequence[Callable[[Any], Any]], envs: Any) -> Actor:
    def act_on_each(observations: Any, inputs: Mapping[str, Any]) -> Any:
        space = envs.single_action_space
        rows = iterate(envs.observation_space, observations)
        actions = [act(row) for act, row in zip(acts, rows, strict=True)]
        if space.shape is not None:
            return np.array(actions)
        batch: Any = create_empty_array(space, envs.num_envs)
        return concatenate(space, actions, batch)

    return act_on_each


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # A built-in function may have no signature.
        return {}


def _accepts(function: Callable[..., Any], *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    except ValueError:  # A built-in function may have no signature.
        return not kwargs
    return True

"""A spec on a gymnax environment."""

from copy import copy
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rewardlang.jax.payer import Episode, JaxPayer, ParamsLike
from rewardlang.jax.reading import Moment
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import SpecLike
from rewardlang.wrappers.functions import FunctionsLike

_FINAL_STATE = "rewardlang_final_state"
# Through these a caller would get the environment's own reward.
_HIDDEN = ("step_env", "reset_env", "with_transition_gradients")


class RewardEnvState(NamedTuple):
    env_state: Any
    # Its mark is the inputs of the present state, from which a new episode starts.
    episode: Episode


class GymnaxRewardWrapper(JaxPayer):
    """Replaces a gymnax environment's reward with a spec. Its terms go in `info["reward_terms"]`.

    `params` are the spec's: a dict, or a function from a random key to one.
    """

    def __init__(
        self,
        env: Any,
        spec: SpecLike,
        progress: Any = None,
        *,
        inputs: FunctionsLike = None,
        params: ParamsLike = None,
    ) -> None:
        if not all(hasattr(type(env), name) for name in ("step_env", "is_truncated")):
            raise RewardError(
                f"this takes an environment of gymnax 1.1 or newer, not a {type(env).__name__}; "
                "put any other wrappers outside this one"
            )
        super().__init__(env, spec, progress, inputs=inputs, params=params)
        # gymnax resets within `step`, and keeps only the observation of the state that it ended in.
        self._telling = copy(env)
        self._telling.step_env = partial(_step_and_tell, env)

    def __getattr__(self, name: str) -> Any:
        if name in _HIDDEN:
            raise AttributeError(f"`{name}` would leave out the spec; use it before wrapping")
        return super().__getattr__(name)

    def reset(self, key: jax.Array, params: Any = None) -> tuple[Any, RewardEnvState]:
        obs, state = self.env.reset(key, params)
        first = self._first(self._roots(obs, state, params, {}))
        return obs, RewardEnvState(state, self._begin(key, first, first))

    @partial(jax.jit, static_argnums=0)
    def step(
        self, key: jax.Array, state: RewardEnvState, action: Any, params: Any = None
    ) -> tuple[Any, RewardEnvState, jax.Array, jax.Array, jax.Array, dict[str, Any]]:
        result = self._telling.step(key, state.env_state, action, params)
        obs, after, own, terminated, truncated, info = result
        roots = self._roots(info["final_observation"], info.pop(_FINAL_STATE), params, info)
        # Some environments give these an axis of length 1.
        own, is_terminated, is_truncated = map(jnp.squeeze, (own, terminated, truncated))
        reward, entries, episode = self._pay(
            state.episode,
            state.episode.mark,
            roots | {"action": action},
            env_reward=own,
            terminated=is_terminated,
            truncated=is_truncated,
        )
        episode = episode.over_if(is_terminated | is_truncated)
        episode = episode._replace(mark=self._first(self._roots(obs, after, params, {})))
        return obs, RewardEnvState(after, episode), reward, terminated, truncated, info | entries

    def _roots(self, obs: Any, state: Any, params: Any, info: Any) -> dict[str, Any]:
        params = self.env.default_params if params is None else params
        return {"obs": obs, "info": info, "env": Moment(self.env, state, params)}


def _step_and_tell(env: Any, *arguments: Any) -> tuple[Any, ...]:
    obs, state, reward, terminated, info = env.step_env(*arguments)
    return obs, state, reward, terminated, {**info, _FINAL_STATE: state}

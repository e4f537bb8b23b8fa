"""A spec on a MuJoCo Playground environment."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import jax
import jax.numpy as jnp

from rewardlang.ir.formulas import COSTS, METRICS, TERMS
from rewardlang.jax.payer import Episode, JaxPayer, ParamsLike
from rewardlang.jax.reading import Moment
from rewardlang.runtime.breakdowns import COST, with_cost
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import SpecLike
from rewardlang.wrappers.functions import FunctionsLike

# The one entry of `info` that Playground's `full_reset` leaves alone, and our key within it.
_PRESERVED, _EPISODE = "AutoResetWrapper_preserve_info", "rewardlang"
# In `info` wherever Brax's EpisodeWrapper is in use.
_LIMITED = "episode_done"
_PREFIXES = {TERMS: "reward/", METRICS: "metric/", COSTS: "cost/"}
# Before those of the environment's own metrics that could be taken for the spec's.
_OWN = "env/"


class PlaygroundRewardWrapper(JaxPayer):
    """Replaces a Playground environment's reward with a spec. Its terms go in `state.metrics`.

    `params` is a dict, or a function from a random key to one. `episode_length` is the time limit
    of the training wrappers outside this one, for a spec that reads `truncated`.
    """

    def __init__(
        self,
        env: Any,
        spec: SpecLike,
        progress: Any = None,
        *,
        inputs: FunctionsLike = None,
        params: ParamsLike = None,
        episode_length: int | None = None,
    ) -> None:
        if not hasattr(env, "mjx_model"):
            raise RewardError(f"this takes a Playground environment, not a {type(env).__name__}")
        is_length = isinstance(episode_length, Integral) and int(episode_length) > 0
        if not (is_length or episode_length is None):
            raise RewardError(f"`episode_length` is a whole number above 0, not {episode_length!r}")
        super().__init__(env, spec, progress, inputs=inputs, params=params)
        self._episode_length = episode_length
        groups = self._reward.plans.step.groups
        zeros = {kind: dict.fromkeys(groups[kind], 0.0) for kind in _PREFIXES if kind in groups}
        self._blank = _flat(with_cost(zeros))

    @property
    def unwrapped(self) -> Self:
        """Domain randomisation sets `unwrapped._mjx_model` and then steps `unwrapped` itself."""
        return self

    @property
    def _mjx_model(self) -> Any:
        return self.env.unwrapped._mjx_model  # noqa: SLF001

    @_mjx_model.setter
    def _mjx_model(self, model: Any) -> None:
        self.env.unwrapped._mjx_model = model  # noqa: SLF001

    def reset(self, rng: jax.Array) -> Any:
        state = self.env.reset(rng)
        if jnp.ndim(state.done) or _LIMITED in state.info:
            raise RewardError(
                "put the training wrappers outside this one: `wrap_for_brax_training("
                "PlaygroundRewardWrapper(env, spec))`, so that it sees each episode's last state"
            )
        if _EPISODE in _preserved(state):
            raise RewardError("this environment already has a reward wrapper")
        episode = self._begin(rng, self._first(self._roots(state)), state.data.time)
        return self._outer(state, episode, self._blank)

    def step(self, state: Any, action: jax.Array) -> Any:
        is_limit_unknown = self._episode_length is None and _LIMITED in state.info
        if is_limit_unknown and "truncated" in self._reward.plans.reads:
            raise RewardError(
                "this reward reads `truncated`, and the time limit is in an outer wrapper: "
                "give PlaygroundRewardWrapper the same `episode_length=`"
            )
        state, episode = self._inner(state)
        # An auto-reset puts back `data`, and so its clock. Brax's flags and counters would not do:
        # they stand still through an action repeat.
        episode = episode.over_if(state.data.time != episode.mark)
        first = self._first(self._roots(state))
        state = self.env.step(state, action)
        is_done, is_late = state.done != 0, state.info.get("time_out", 0) != 0
        is_last = self._episode_length is not None and (
            episode.memory.steps + 1 == self._episode_length
        )
        reward, entries, episode = self._pay(
            episode,
            first,
            self._roots(state) | {"action": action},
            env_reward=state.reward,
            terminated=is_done & jnp.logical_not(is_late),
            truncated=is_done & is_late | is_last,
        )
        state = state.replace(reward=reward.astype(state.reward.dtype))
        return self._outer(state, episode._replace(mark=state.data.time), _flat(entries))

    def _roots(self, state: Any) -> dict[str, Any]:
        return {"obs": state.obs, "info": state.info, "env": Moment(self.env.unwrapped, state)}

    def _outer(self, state: Any, episode: Episode, paid: Mapping[str, Any]) -> Any:
        metrics = {_OWN * self._clashes(name) + name: v for name, v in state.metrics.items()}
        metrics |= {name: jnp.asarray(value, float) for name, value in paid.items()}
        preserved = _preserved(state) | {_EPISODE: episode}
        return state.replace(metrics=metrics, info={**state.info, _PRESERVED: preserved})

    def _inner(self, state: Any) -> tuple[Any, Episode]:
        """The environment's own state, in new dicts, since it writes into them."""
        metrics, preserved = {}, _preserved(state)
        if _EPISODE not in preserved:
            raise RewardError("this needs a state that the wrapper's `reset` or `step` returned")
        for name, value in state.metrics.items():
            if name not in self._blank:
                own = name.removeprefix(_OWN)
                metrics[own if self._clashes(own) else name] = value
        episode = preserved.pop(_EPISODE)
        return state.replace(metrics=metrics, info={**state.info, _PRESERVED: preserved}), episode

    def _clashes(self, name: str) -> bool:
        return name.startswith(_PREFIXES[TERMS]) or name in self._blank


def _preserved(state: Any) -> dict[str, Any]:
    if not isinstance(entry := state.info.get(_PRESERVED, {}), dict):
        raise RewardError(f'`info["{_PRESERVED}"]` must be a dict, to hold the spec\'s state too')
    return dict(entry)


def _flat(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Brax sums each of `state.metrics` over an episode, and takes no dicts among them."""
    flat = {
        prefix + name: value
        for kind, prefix in _PREFIXES.items()
        for name, value in entries.get(kind, {}).items()
    }
    return flat | ({COST: entries[COST]} if COST in entries else {})

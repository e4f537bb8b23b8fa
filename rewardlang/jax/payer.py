"""What the JAX wrappers share: one environment's episode as a pytree, and the paying of a step."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from rewardlang.ir.components import BUILT_IN_INPUTS
from rewardlang.ir.formulas import remembered
from rewardlang.ir.graph import Variable
from rewardlang.jax.reading import read
from rewardlang.runtime.batch import convert
from rewardlang.runtime.breakdowns import with_cost
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.open_params import check_range, opened
from rewardlang.runtime.state import State
from rewardlang.spec import Spec, SpecLike
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.functions import FunctionsLike, InputFunctions
from rewardlang.wrappers.payer import as_spec
from rewardlang.wrappers.reading import check_early, needed_at_reset

Values = Mapping[str, Any]
ParamsLike = Values | Callable[[jax.Array], Values] | None
_Tree = TypeVar("_Tree")
_PROGRESS = "progress"
# Any number that an environment is unlikely to fold into its key for a stream of its own.
_PARAMS_STREAM = 0x72657761


class Episode(NamedTuple):
    """It starts on its first step, so that params which are changed after a reset still count."""

    # Its `steps` is 0 until then.
    memory: State
    # The params that can change, and `progress` if it is set.
    given: dict[str, jax.Array]
    # What the wrapper needs in order to see or to make that start.
    mark: Any

    def over_if(self, is_over: Any) -> "Episode":
        steps = jnp.where(is_over, 0, self.memory.steps)
        return self._replace(memory=replace(self.memory, steps=steps))


class JaxPayer:
    """A wrapper of one environment, which `vmap` makes a batch. No call changes it."""

    def __init__(
        self,
        env: Any,
        spec: SpecLike,
        progress: Any = None,
        *,
        inputs: FunctionsLike = None,
        params: ParamsLike = None,
    ) -> None:
        self.env, self._spec = env, as_spec(spec)
        self._reward = self._spec.compile("jax", metrics=True)
        functions = InputFunctions(inputs, [self._spec])
        self._at_reset, self._after_step = map(functions.locate, self._reward.plans.sourced)
        check_early(self._at_reset + self._after_step, has_world=False)
        if progress is None and _PROGRESS in self._reward.plans.reads:
            raise RewardError(
                "this reward reads `progress`: pass `progress=0` when the wrapper is made, and "
                "`state = env.with_params(state, progress=…)` as training goes"
            )
        self._progress = self._checked({} if progress is None else {_PROGRESS: progress})
        self._params = params if callable(params) else self._checked(params or {})

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == _PROGRESS:
            raise RewardError(
                "under `jit` an attribute cannot change: "
                "use `state = env.with_params(state, progress=…)`"
            )
        super().__setattr__(name, value)

    @property
    def reward_spec(self) -> Spec:
        return self._spec

    def with_params(self, state: _Tree, values: Values | None = None, /, **named: Any) -> _Tree:
        """The state with other `params` or `progress`: one value, or one for each row of a batch.

        It may be the state of any wrappers round this one. Memories and the old Φ are kept.
        """
        episode, changes = _episode_in(state), {**(values or {}), **named}
        changed = self._checked(changes, episode.memory.steps.shape)
        if new := [name for name in changed if name not in episode.given]:
            # A state must keep its structure through `scan` and through other wrappers' resets.
            raise RewardError(
                f"this state has no place for {listing(new)}: give a first value in "
                f"`{_PROGRESS if new == [_PROGRESS] else 'params'}=` when the wrapper is made"
            )
        episode = episode._replace(given=episode.given | changed)
        swapped: _Tree = jax.tree.map(
            lambda node: episode if _is_episode(node) else node, state, is_leaf=_is_episode
        )
        return swapped

    def params_of(self, state: Any) -> dict[str, jax.Array]:
        """The `params` and `progress` that each row of a state is paid by."""
        return dict(_episode_in(state).given)

    def _checked(self, values: Values, batch: tuple[int, ...] = ()) -> dict[str, jax.Array]:
        if not isinstance(values, Mapping):
            kind = type(values).__name__
            raise RewardError(f"`params` is a dict from names to values, not a {kind}")
        _, declared = opened(self._spec.checked, [name for name in values if name != _PROGRESS])
        declared[_PROGRESS], arrays = BUILT_IN_INPUTS[_PROGRESS], {}
        for name, value in values.items():
            is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
            array = jnp.asarray(value) if is_traced else convert(declared[name], value, f"`{name}`")
            one = tuple(filter(None, [declared[name].type.length]))
            if array.shape not in (one, batch + one):
                rows = "; `env.with_params(state, …)` takes one value for each row of a batch"
                wanted = f"{one}, or {batch + one} for each row" if batch else f"{one}{rows}"
                raise RewardError(f"`{name}` has shape {array.shape}; expected {wanted}")
            if not is_traced:
                check_range(name, declared[name], np.asarray(value))
            arrays[name] = jnp.full(batch + one, array, float)
        return arrays

    def _first(self, roots: Values) -> dict[str, jax.Array]:
        try:
            return read(self._at_reset, roots)
        except RewardError as failure:
            raise needed_at_reset(failure) from failure.__cause__

    def _begin(self, key: jax.Array, first: Values, mark: Any) -> Episode:
        given = self._params
        if callable(given):
            given = self._checked(given(jax.random.fold_in(key, _PARAMS_STREAM)))
        given = given | self._progress
        progress, params = _split(given)
        return Episode(self._reward.start({**first, **progress}, params=params), given, mark)

    def _pay(
        self, episode: Episode, first: Values, roots: Values, **built_in: Any
    ) -> tuple[jax.Array, dict[str, Any], Episode]:
        """The reward, the entries of an info, and the episode. A new one starts from `first`."""
        (progress, params), memory = _split(episode.given), episode.memory
        memory = self._reward.start({**first, **progress}, memory, memory.steps == 0, params=params)
        inputs = {**read(self._after_step, roots), **built_in, **progress}
        reward, breakdown, memory = self._reward.advance(memory, inputs, params=params)
        # Φ was paid as 0. An action repeat steps on past an ending, and must not pay it again.
        kept = dict(memory.kept)
        for path in self._reward.plans.formulas.potentials:
            if (old := Variable(remembered(path), 1)) in kept:
                kept[old] = jnp.where(built_in["terminated"], 0, kept[old])
        return reward, with_cost(breakdown), episode._replace(memory=replace(memory, kept=kept))


def _split(given: Values) -> tuple[Values, Values]:
    params = dict(given)
    return {_PROGRESS: params.pop(_PROGRESS, 0.0)}, params


def _is_episode(node: Any) -> bool:
    return isinstance(node, Episode)


def _episode_in(state: Any) -> Episode:
    found: list[Episode] = [*filter(_is_episode, jax.tree.leaves(state, _is_episode))]
    if len(found) != 1:
        raise RewardError("this needs one state that the wrapper's `reset` or `step` returned")
    return found[0]

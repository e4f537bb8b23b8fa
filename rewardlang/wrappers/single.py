"""A spec on one Gymnasium environment."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import gymnasium
from gymnasium.error import ResetNeeded

from rewardlang.runtime.episode import Episode
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec, SpecLike
from rewardlang.syntax.diagnostics import SpecError
from rewardlang.wrappers import goals
from rewardlang.wrappers.live import METRICS, TERMS, as_spec
from rewardlang.wrappers.mazes import MAZE, require_same_maze
from rewardlang.wrappers.progress import HasProgress, unset_progress
from rewardlang.wrappers.reading import (
    WORLD,
    check_early,
    needed_at_reset,
    read_one,
    reader,
    root_of,
)

Info = dict[str, Any]


class _Payer:
    """A spec, its episode, and a reader for each input."""

    def __init__(self, spec: Spec, episode: Episode | None = None) -> None:
        self.spec, self.episode = spec, episode or Episode(spec.compile(metrics=True))
        readers = [(i, root_of(d), reader(d)) for i, d in enumerate(self.episode.after_step)]
        self.action_readers = [(index, read) for index, root, read in readers if root == "action"]
        self.other_readers = [entry for entry in readers if entry[1] != "action"]
        self.reads_world = any(root == WORLD for _, root, _ in readers)
        self.blank: list[Any] = [None] * len(readers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Payer, (self.spec, self.episode)

    def with_params(self, values: Mapping[str, Any]) -> "_Payer":
        changed = _Payer(self.spec.with_params(values))
        changed.episode.take_over(self.episode)
        return changed


class RewardWrapper(
    HasProgress, gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs
):
    """Replaces an environment's reward with a spec. Its terms go in `info["reward_terms"]`."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], spec: SpecLike, progress: float | None = None
    ) -> None:
        loaded = as_spec(spec)
        gymnasium.utils.RecordConstructorArgs.__init__(self, spec=_text(loaded))
        super().__init__(env)
        self._base: Any = env.unwrapped
        self._next = self._checked(_Payer(loaded))
        self._payer: _Payer | None = None
        # Gymnasium's Autoreset wrapper turns the step after an ending into a reset.
        self._autoresets, self._ended = _has_autoreset(env), False
        self.progress = progress

    @property
    def reward_spec(self) -> Spec:
        """The spec that the next episode will be paid by."""
        return self._next.spec

    def set_params(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Change params, weights or the discount at once. Memories and the old Φ are kept."""
        changes = {**(values or {}), **named}
        changed = self._next.with_params(changes)
        self._check_maze(changed.spec)
        if self._payer is self._next:
            self._payer = changed
        elif self._payer:
            with suppress(SpecError):  # A spec on its way out need not have these params.
                self._payer = self._payer.with_params(changes)
        self._schedule(changed)

    def set_spec(self, spec: SpecLike) -> None:
        """Pay another spec, from the next reset."""
        self._schedule(self._checked(_Payer(as_spec(spec))))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._start(observation, info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        payer = self._payer
        if payer is None:
            raise ResetNeeded("call reset() before step()")
        progress = self._progress
        if progress is None:
            if payer.episode.reads_progress:
                raise unset_progress()
            progress = 0.0
        # The action is read first, since an environment may change it in place.
        values = payer.blank.copy()
        for index, read in payer.action_readers:
            values[index] = read(action)
        observation, own_reward, terminated, truncated, info = self.env.step(action)
        if self._autoresets:
            if self._ended:
                self._start(observation, info)
                return observation, 0.0, terminated, truncated, info
            self._ended = terminated or truncated
        roots = {"obs": observation, "info": info, "env": self._base}
        if payer.reads_world:
            roots[WORLD] = self._base.reward_inputs()
        for index, root, read in payer.other_readers:
            values[index] = read(roots[root])
        reward, terms, metrics = payer.episode.step(
            values, bool(terminated), bool(truncated), float(own_reward), progress
        )
        info = {**info, TERMS: terms}
        if metrics:
            info[METRICS] = metrics
        else:
            info.pop(METRICS, None)
        return observation, reward, terminated, truncated, info

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        """The spec's reward for one transition or a batch, in a goal environment."""

        def own(*transition: Any) -> Any:
            return self.env.get_wrapper_attr("compute_reward")(*transition)

        transition = achieved_goal, desired_goal, info
        return goals.compute_reward(
            self.reward_spec, self.observation_space, self._progress, own, transition
        )

    def _start(self, observation: Any, info: Info) -> None:
        self._payer, self._ended, episode = None, False, self._next.episode
        roots = {"obs": observation, "info": info, "env": self._base}
        if any(declared.source is None for declared in episode.at_reset):
            roots[WORLD] = self._base.reward_inputs()
        try:
            values = [read_one(declared, roots[root_of(declared)]) for declared in episode.at_reset]
        except RewardError as failure:
            raise needed_at_reset(failure) from None
        episode.start(values, self.progress)
        self._payer = self._next

    def _checked(self, payer: _Payer) -> _Payer:
        inputs = [*payer.episode.at_reset, *payer.episode.after_step]
        has_world = hasattr(self._base, "reward_inputs")
        check_early(inputs, has_world, obs=self.observation_space, action=self.action_space)
        self._check_maze(payer.spec)
        return payer

    def _check_maze(self, spec: Spec) -> None:
        require_same_maze(spec, lambda: [getattr(self._base, MAZE, None)])

    def _schedule(self, payer: _Payer) -> None:
        self._next = payer
        self._saved_kwargs = {"spec": _text(payer.spec)}
        self._record_progress()

    def _record_progress(self) -> None:
        # So that `env.spec` rebuilds the wrapper as it is now.
        given = {} if self._progress is None else {"progress": self._progress}
        self._saved_kwargs, self._cached_spec = {"spec": self._saved_kwargs["spec"], **given}, None

    def _start_again(self) -> None:
        if self._payer:
            self._payer.episode.start_again(self.progress)


def _text(spec: Spec) -> str:
    return spec.source.removesuffix("\n") + "\n"


def _has_autoreset(env: gymnasium.Env[Any, Any]) -> bool:
    while isinstance(env, gymnasium.Wrapper) and not isinstance(env, gymnasium.wrappers.Autoreset):
        env = env.env
    return isinstance(env, gymnasium.Wrapper)

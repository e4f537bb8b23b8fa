"""A spec on one Gymnasium environment."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

import gymnasium
from gymnasium.error import ResetNeeded
from gymnasium.wrappers import Autoreset

from rewardlang.runtime.episode import Episode
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec, SpecLike
from rewardlang.syntax.diagnostics import SpecError
from rewardlang.wrappers import goals
from rewardlang.wrappers.capture import Witness
from rewardlang.wrappers.layers import (
    OWN,
    Placement,
    SeeThrough,
    place,
    require_time_limit_beneath,
    wrappers_of,
)
from rewardlang.wrappers.live import METRICS, TERMS, as_spec
from rewardlang.wrappers.mazes import MAZE, require_same_maze
from rewardlang.wrappers.progress import HasProgress, unset_progress
from rewardlang.wrappers.reading import (
    WORLD,
    check_early,
    needed_at_reset,
    own_reward,
    read_one,
    reader,
    root_of,
)
from rewardlang.wrappers.tally import TALLY, Tally

Info = dict[str, Any]


class _Payer:
    """A spec, its episode, and a reader for each input."""

    def __init__(self, spec: Spec, episode: Episode, placement: Placement, space: Any) -> None:
        self.spec, self.episode, self.placement, self._space = spec, episode, placement, space
        self.at_reset, self.after_step = map(
            placement.locate, (episode.at_reset, episode.after_step)
        )
        self.reads_own = any(root_of(d) in OWN.values() for d in self.at_reset + self.after_step)
        self.to_keep = goals.to_keep(spec, space)
        readers = [(i, root_of(d), reader(d)) for i, d in enumerate(self.after_step)]
        self.action_readers = [(index, read) for index, root, read in readers if root == "action"]
        self.other_readers = [entry for entry in readers if entry[1] != "action"]
        self.reads_world = any(root == WORLD for _, root, _ in readers)
        self.blank: list[Any] = [None] * len(readers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Payer, (self.spec, self.episode, self.placement, self._space)

    def with_params(self, values: Mapping[str, Any]) -> "_Payer":
        spec = self.spec.with_params(values)
        changed = _Payer(spec, Episode(spec.compile(metrics=True)), self.placement, self._space)
        changed.episode.take_over(self.episode)
        return changed


class RewardWrapper(
    HasProgress,
    SeeThrough,
    gymnasium.Wrapper[Any, Any, Any, Any],
    gymnasium.utils.RecordConstructorArgs,
):
    """Replaces an environment's reward with a spec. Its terms go in `info["reward_terms"]`."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], spec: SpecLike, progress: float | None = None
    ) -> None:
        loaded = as_spec(spec)
        gymnasium.utils.RecordConstructorArgs.__init__(self, spec=_text(loaded))
        super().__init__(env)
        self._base: Any = env.unwrapped
        self._witness: Witness | None = None
        self._tally: Tally | None = None
        self._next = self._checked(loaded)
        self._payer: _Payer | None = None
        # Gymnasium's Autoreset wrapper turns the step after an ending into a reset.
        self._autoresets = any(isinstance(layer, Autoreset) for layer in wrappers_of(env))
        self._ended = False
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
        self._schedule(self._checked(as_spec(spec)))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        if "truncated" in self._next.episode.reads:
            require_time_limit_beneath(self)
        with self._witness or nullcontext():
            observation, info = self.env.reset(seed=seed, options=options)
        self._start(observation, info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        payer = self._payer
        if payer is None:
            raise ResetNeeded("call reset() before step()")
        progress = self._progress
        if progress is None:
            if "progress" in payer.episode.reads:
                raise unset_progress()
            progress = 0.0
        # The action is read first, since an environment may change it in place.
        values = payer.blank.copy()
        for index, read in payer.action_readers:
            values[index] = read(action)
        if (witness := self._witness) is None:
            observation, given, terminated, truncated, info = self.env.step(action)
        else:
            with witness:
                observation, given, terminated, truncated, info = self.env.step(action)
        if self._autoresets:
            if self._ended:
                self._start(observation, info)
                return observation, 0.0, terminated, truncated, info
            self._ended = terminated or truncated
        roots = {"obs": observation, "info": info, "env": self._base}
        if witness is not None:
            roots |= witness.seen
        if payer.reads_world:
            roots[WORLD] = self._base.reward_inputs()
        for index, root, read in payer.other_readers:
            values[index] = read(roots[root])
        episode = payer.episode
        if payer.to_keep:
            known = episode.before_step(values, truncated)
            info = {**info, goals.KEPT: goals.kept_values({v: known[v] for v in payer.to_keep})}
        given = own_reward(given) if "env_reward" in episode.reads else 0.0
        reward, breakdown = episode.step(values, bool(terminated), bool(truncated), given, progress)
        info = {**info, **breakdown}
        if METRICS not in breakdown:
            info.pop(METRICS, None)
        if self._tally is not None:
            info[TALLY] = self._tally = self._tally.after(info[TERMS], info.get(METRICS, {}))
        return observation, reward, terminated, truncated, info

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        """The spec's reward for one transition or a batch, in a goal environment."""

        def own(*transition: Any) -> Any:
            return self.env.get_wrapper_attr("compute_reward")(*transition)

        transition = achieved_goal, desired_goal, info
        return goals.compute_reward(
            self.reward_spec, self.observation_space, self._progress, own, transition
        )

    def keep_tally(self) -> None:
        """For a logger: put the episode's sums in each info, which a frame skip cannot lose."""
        if self._tally is None:
            self._tally = Tally(is_whole=not (self._payer and self._payer.episode._steps))

    def drive_progress(self, value: float, is_first: bool = False) -> None:
        super().drive_progress(value, is_first)
        if self.env.has_wrapper_attr("drive_progress"):
            self.env.get_wrapper_attr("drive_progress")(value, is_first)

    def get_wrapper_attr(self, name: str) -> Any:
        if self._is_inner(name):
            return self.env.get_wrapper_attr(name)
        return super().get_wrapper_attr(name)

    def set_wrapper_attr(self, name: str, value: Any, **options: Any) -> Any:
        if self._is_inner(name):
            return self.env.set_wrapper_attr(name, value, **options)
        return super().set_wrapper_attr(name, value, **options)

    def _is_inner(self, name: str) -> bool:
        """An environment may have a `progress` of its own."""
        payers = (payer for payer in (self._next, self._payer) if payer)
        is_unread = name == "progress" and all(name not in p.episode.reads for p in payers)
        return is_unread and self.env.has_wrapper_attr(name)

    def _start(self, observation: Any, info: Info) -> None:
        self._payer, self._ended, payer = None, False, self._next
        if self._tally is not None:
            self._tally = Tally()
        roots = {"obs": observation, "info": info, "env": self._base}
        roots |= self._witness.seen if self._witness else {}
        if any(declared.source is None for declared in payer.at_reset):
            roots[WORLD] = self._base.reward_inputs()
        try:
            values = [read_one(declared, roots[root_of(declared)]) for declared in payer.at_reset]
        except RewardError as failure:
            raise needed_at_reset(failure) from None
        payer.episode.start(values, self.progress)
        self._payer = self._next

    def _checked(self, spec: Spec) -> _Payer:
        episode = Episode(spec.compile(metrics=True))
        payer = _Payer(
            spec, episode, place(spec, episode.reads, [self.env]), self.observation_space
        )
        inputs = [*payer.at_reset, *payer.after_step]
        has_world = hasattr(self._base, "reward_inputs")
        check_early(inputs, has_world, obs=self.observation_space, action=self.action_space)
        self._check_maze(spec)
        if payer.reads_own:
            self._witness = Witness(self.env, payer.placement.registered)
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

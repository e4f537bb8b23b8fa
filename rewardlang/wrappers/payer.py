"""What every wrapper and world that pays a spec offers: its params, its spec and `progress`."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rewardlang.ir.components import Input
from rewardlang.ir.formulas import KINDS
from rewardlang.runtime.episodes import Episodes, Read
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec, SpecLike, load, parse
from rewardlang.wrappers import goals
from rewardlang.wrappers.functions import FunctionsLike, InputFunctions
from rewardlang.wrappers.layers import Placement
from rewardlang.wrappers.mazes import require_same_maze
from rewardlang.wrappers.reading import Readers, needed_at_reset
from rewardlang.wrappers.reward_vector import RewardVector

_TEXT = re.compile(r"\n|^(term|reward) .*=")


def as_spec(spec: SpecLike) -> Spec:
    """Text is accepted too, since that is how `env.spec` records a spec."""
    return parse(spec) if isinstance(spec, str) and _TEXT.search(spec) else load(spec)


def as_text(spec: Spec) -> str:
    return spec.source.removesuffix("\n") + "\n"


class BoundSpec:
    """A spec in its place among other wrappers. `space` is an observation space that may have
    goals."""

    _functions = InputFunctions()

    def __init__(
        self, spec: Spec, backend: str, placement: Placement, space: Any, functions: InputFunctions
    ) -> None:
        self.spec, self.placement, self._backend, self._space = spec, placement, backend, space
        self.reward, self._functions = spec.compile(backend, metrics=True), functions
        sourced = map(functions.locate, self.reward.plans.sourced)
        self.at_reset, self.after_step = map(placement.locate, sourced)
        self.readers, self.watched = Readers(self.after_step), goals.to_keep(spec, space)
        # The kinds of output that it lacks, which must not show through from a spec beneath.
        self.lacks = [kind for kind in KINDS if kind not in self.reward.plans.step.groups]

    def with_params(self, values: Mapping[str, Any]) -> "BoundSpec":
        spec = self.spec.with_params(values)
        return BoundSpec(spec, self._backend, self.placement, self._space, self._functions)


class Payer:
    """The part of a wrapper or a world that does not depend on whose interface it has."""

    _backend = "numpy"
    _goal_space: Any = None
    _functions = InputFunctions()
    _vector: RewardVector | None = None

    def _begin(
        self,
        given: SpecLike,
        size: int,
        progress: float | None,
        inputs: FunctionsLike = None,
        kind: Any = Episodes,
    ) -> None:
        spec = as_spec(given)
        self._functions = InputFunctions(inputs, [spec])
        self._episodes: Episodes[BoundSpec] = kind(self._bind(spec, []), size)
        self.progress = progress

    @property
    def reward_spec(self) -> Spec:
        """The spec that the next episode will be paid by."""
        return self._episodes.next.bound.spec

    def set_params(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Change params, weights or the discount at once. Memories and the old Φ are kept."""
        changes = {**(values or {}), **named}
        if changes.keys() & self.reward_spec.maps:
            require_same_maze(self.reward_spec.with_params(changes), self._mazes)
        self._episodes.set_params(changes)
        self._record(is_new_spec=True)

    def set_spec(self, spec: SpecLike) -> None:
        """Pay another spec, from each environment's next reset. The input functions are kept."""
        running = [cohort.bound for cohort in self._episodes.running]
        self._episodes.set_spec(self._bind(spec, running))
        self._record(is_new_spec=True)

    @property
    def progress(self) -> Any:
        """How far training has come, from 0 to 1."""
        return self._episodes.progress

    @progress.setter
    def progress(self, value: float | None) -> None:
        self._episodes.set_progress(value)
        self._record(is_new_spec=False)

    @property
    def given_progress(self) -> Any:
        """None until somebody sets it."""
        return self.progress if self._episodes.has_progress else None

    def drive_progress(self, value: float, is_first: bool = False) -> None:
        """For a trainer. It resets before it says where it is, hence `is_first`."""
        self.progress = value
        if is_first:
            self._episodes.start_again()

    def keep_tally(self) -> None:
        """For a logger of one environment: put the episode's sums in each info, which a frame skip
        cannot lose."""
        self._episodes.keep_tally()

    def _start(self, read: Read, rows: Any) -> None:
        try:
            inputs = {given.name: read(given, rows) for given in self._episodes.next.bound.at_reset}
        except RewardError as failure:
            raise needed_at_reset(failure) from failure.__cause__
        self._episodes.start(inputs, rows)

    def _bind(self, given: SpecLike, running: list[BoundSpec]) -> BoundSpec:
        spec = as_spec(given)
        require_same_maze(spec, self._mazes)
        if self._vector:
            self._vector.require_same(spec)
        bound = BoundSpec(spec, self._backend, self._place(spec), self._goal_space, self._functions)
        live = [bound, *running]
        self._prepare(
            [declared for each in live for declared in each.at_reset],
            [declared for each in live for declared in each.after_step],
            next((each.placement for each in live if each.placement.hidden), bound.placement),
        )
        return bound

    def _record(self, is_new_spec: bool) -> None:
        """Tell `env.spec` of a change, so that it rebuilds this as it is."""

    def _mazes(self) -> Sequence[Any]:
        """The `maze` attributes of the environments, if they have any."""
        return ()

    def _place(self, spec: Spec) -> Placement:
        """Where this spec will find its inputs, or an error."""
        return Placement()

    def _prepare(self, at_reset: list[Input], after_step: list[Input], where: Placement) -> None:
        """Arrange to read these inputs, or raise and change nothing."""


class GoalPayer(Payer):
    """A wrapper that hindsight replay can ask for rewards."""

    # The environment's own `compute_reward`.
    _compute_own: Callable[..., Any]

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        """The spec's reward for one transition or a batch, in a goal environment."""
        if self._vector:
            raise RewardError("`compute_reward` gives one number: leave out `vector_reward=True`")
        transition = achieved_goal, desired_goal, info
        spec, space, progress = self.reward_spec, self._goal_space, self.given_progress
        return goals.compute_reward(
            spec, space, progress, self._compute_own, transition, self._functions
        )

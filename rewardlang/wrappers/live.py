"""What every wrapper offers while it runs: changing its params, its spec and `progress`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rewardlang.ir.components import Input
from rewardlang.spec import Spec, SpecLike, load, parse
from rewardlang.wrappers.layers import Placement
from rewardlang.wrappers.ledger import Ledger
from rewardlang.wrappers.mazes import require_same_maze
from rewardlang.wrappers.progress import HasProgress, unset_progress

TERMS, METRICS = "reward_terms", "reward_metrics"
_TEXT = re.compile(r"\n|^(term|reward) .*=")


def as_spec(spec: SpecLike) -> Spec:
    """Text is accepted too, since that is how `env.spec` records a spec."""
    return parse(spec) if isinstance(spec, str) and _TEXT.search(spec) else load(spec)


class LiveBatch(HasProgress):
    """The part of a batched wrapper that does not depend on whose interface it has."""

    _ledger: Ledger

    def _open_ledger(self, given: SpecLike, size: int, progress: float | None) -> None:
        spec = as_spec(given)
        placement = self._place(spec, spec.compile(metrics=True).plans.reads)
        self._ledger = Ledger(spec, size, placement, self._goal_space())
        self.progress = progress
        require_same_maze(self.reward_spec, self._mazes)
        self._prepare(*self._ledger.inputs, placement)

    @property
    def reward_spec(self) -> Spec:
        """The spec that the next episode will be paid by."""
        return self._ledger.spec

    def set_params(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Change params, weights or the discount at once. Memories and the old Φ are kept."""
        changes = {**(values or {}), **named}
        if changes.keys() & self.reward_spec.maps:
            require_same_maze(self.reward_spec.with_params(changes), self._mazes)
        self._ledger.set_params(changes)

    def set_spec(self, spec: SpecLike) -> None:
        """Pay another spec, from each environment's next reset."""
        new = as_spec(spec)
        require_same_maze(new, self._mazes)
        reward = new.compile(metrics=True)
        placement = self._place(new, reward.plans.reads)
        needs = zip(self._ledger.inputs, map(placement.locate, reward.plans.sourced), strict=True)
        at_reset, after_step = (now + then for now, then in needs)
        self._prepare(at_reset, after_step, placement)
        self._ledger.set_spec(new, placement)

    def _require_progress(self) -> None:
        if self._progress is None and self._ledger.reads("progress"):
            raise unset_progress()

    def _start_again(self) -> None:
        self._ledger.start_again(self.progress)

    def _mazes(self) -> Sequence[Any]:
        """The `maze` attributes of the environments, if they have any."""
        return ()

    def _goal_space(self) -> Any:
        """One environment's observation space, if this wrapper answers `compute_reward`."""
        return None

    def _place(self, spec: Spec, reads: set[str]) -> Placement:
        """Where a spec that reads these names will find them, or an error."""
        return Placement()

    def _prepare(
        self, at_reset: Sequence[Input], after_step: Sequence[Input], placement: Placement
    ) -> None:
        """Arrange to read these inputs, or raise and change nothing."""
        raise NotImplementedError

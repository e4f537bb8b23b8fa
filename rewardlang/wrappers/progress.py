"""`progress`, which only the trainer knows: a reward that reads it is not paid until it is set."""

import numpy as np

from rewardlang.runtime.errors import RewardError


class HasProgress:
    """A wrapper or a world that pays a spec."""

    _progress: float | None = None

    @property
    def progress(self) -> float:
        """How far training has come, from 0 to 1."""
        return 0.0 if self._progress is None else self._progress

    @progress.setter
    def progress(self, value: float | None) -> None:
        self._progress = value if value is None or np.ndim(value) else float(value)
        self._record_progress()

    def drive_progress(self, value: float, is_first: bool = False) -> None:
        """For a trainer. It resets before it says where it is, hence `is_first`."""
        self.progress = value
        if is_first:
            self._start_again()

    def _record_progress(self) -> None:
        """Pass it on to whatever else holds it, such as `env.spec`."""

    def _start_again(self) -> None:
        """Give the episodes that have taken no step yet the present progress as their first."""


def unset_progress() -> RewardError:
    return RewardError(
        "this reward reads `progress`, and nobody has set it: pass `progress=` when the wrapper or "
        "world is made, set its `.progress` as training goes (through other wrappers, with "
        '`set_wrapper_attr("progress", …)`), or train with `rewardlang.sb3.RewardCallback`'
    )

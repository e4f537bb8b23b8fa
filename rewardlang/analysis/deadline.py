"""A limit on the time that an analysis may take."""

import time


class OutOfTime(BaseException):
    """The analysis was cut short. What it had found by then still stands.

    It is no `Exception`, which Hypothesis would take for a failing example.
    """


def positive_seconds(limit: float) -> float:
    if not limit > 0:
        raise ValueError(f"the time limit must be a positive number of seconds, not {limit}")
    return limit


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self.message = f"the time limit of {seconds:g} s was reached"

    def share(self, fraction: float) -> "Deadline":
        """For a part of the analysis that may take this much of the time that is left."""
        return Deadline(fraction * (self._end - time.monotonic()))

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._end

    def enforce(self) -> None:
        if self.has_passed:
            raise OutOfTime

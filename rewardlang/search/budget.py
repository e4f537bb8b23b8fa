"""Plays behaviours for as long as the steps and the time last."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from rewardlang.rollouts.auditing.audit import Audit
from rewardlang.search.behaviours import Job
from rewardlang.search.task import Played, Task
from rewardlang.search.workers import Workers

# Jobs are grouped by these and never by the number of cores, so that every machine plays alike.
_STEPS_A_CALL, _STEPS_A_BATCH = 4_000, 60_000
# Confirming gets this many episodes, within these shares of the whole.
_SAVED_EPISODES, _SAVED_SHARES = 90, (0.15, 0.55)
# Steps done and allowed, as a share of whichever runs out first.
OnProgress = Callable[[int, float], None]


class Spent(Exception):
    """There is not enough left for what was asked."""


class Budget:
    """While it `is_saving`, it keeps enough to confirm with. `was_cut` if time ran out first."""

    def __init__(
        self, task: Task, workers: Workers, steps: int, deadline: float, seed: int, tell: OnProgress
    ) -> None:
        self._task, self._workers, self._tell = task, workers, tell
        self.total, self._began, self.deadline = steps, time.monotonic(), deadline
        self.steps, self.is_saving, self.was_cut = 0, False, False
        # The steps of a recent episode, and the seconds of a recent step.
        self.length, self._pace = 1.0, 0.0
        self._longest, self.audit = 0, Audit()
        self._seed = int(np.random.default_rng([seed, 1]).integers(2**30))

    def seeds(self, count: int) -> list[int]:
        """Never used before."""
        self._seed += count
        return list(range(self._seed - count, self._seed))

    def allows(self, wanted: float) -> float:
        """As many of these steps as are left."""

        def usable(whole: float) -> float:
            least, most = (share * whole for share in _SAVED_SHARES)
            return whole - self.is_saving * min(max(least, _SAVED_EPISODES * self.length), most)

        wanted, in_time = min(wanted, usable(self.total) - self.steps), math.inf
        if self._pace:
            used = (time.monotonic() - self._began) / self._pace
            in_time = usable((self.deadline - self._began) / self._pace) - used
        self.was_cut |= in_time < wanted
        return min(wanted, in_time)

    def play(self, jobs: Sequence[Job], length: float | None = None) -> list[Played]:
        """`length` is the steps that an episode is expected to take; by default as of late."""
        episodes = sum(len(job.seeds) for job in jobs)
        if not episodes:
            return []
        if self.allows(expected := episodes * (length or self.length)) < expected:
            raise Spent
        # Episodes can be far longer than the last were, and must not use up what is saved.
        spare = (1 - _SAVED_SHARES[0] / 1.5) * self.total - self.steps
        if self.is_saving and len(jobs) > 2 and episodes * self._longest > spare:
            return self.play(jobs[: len(jobs) // 2], length) + self.play(
                jobs[len(jobs) // 2 :], length
            )
        size = _STEPS_A_BATCH if self._task.simulator.world else _STEPS_A_CALL
        count, began = min(len(jobs), 2 * math.ceil(expected / size / 2)), time.monotonic()
        calls = [(Task.evaluate, (jobs[first::count],)) for first in range(count)]
        try:
            parts, audits = zip(*self._workers.map(calls, self.deadline), strict=True)
        except TimeoutError:
            self.was_cut = True
            raise Spent from None
        self.audit = sum(audits, self.audit)
        results = [parts[index % count][index // count] for index in range(len(jobs))]
        steps, now = int(sum(each.episodes["steps"].sum() for each in results)), time.monotonic()
        if self.steps:  # The first call also starts the workers.
            pace = (now - began) / steps
            self._pace = pace if not self._pace else (self._pace + pace) / 2
        self.steps, self.length = self.steps + steps, steps / episodes
        self._longest = max(self._longest, *(each.episodes["steps"].max() for each in results))
        late = (now - self._began) / (self.deadline - self._began)
        self._tell(self.steps, max(self.steps / self.total, late))
        return results

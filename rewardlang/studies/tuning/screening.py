"""Tells from episodes already played that a candidate would pay for the wrong behaviour.

A policy that did well under one reward may earn little under another whose own best policy does
just as well. So a candidate is condemned only on strong evidence, and only while the same test
would have spared every trial that did well.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

import numpy as np

from rewardlang.rollouts import recording_file
from rewardlang.rollouts.replay import replay_each
from rewardlang.rollouts.returns import aggregated
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.search.planning import paid_at
from rewardlang.search.task import Task
from rewardlang.studies import store
from rewardlang.studies.statistics.summaries import number
from rewardlang.studies.tuning.trials import Trainer, Trial

# Shares of the span from the best score to the worst: a good policy is within the first of the
# best, and a poor one is further off than the second.
_GOOD, _POOR = 0.25, 0.5
_MOST_GOOD, _MOST_POOR = 5, 5
# In standard errors. The first is the larger, since the best of many scores is a lucky one.
_CLEARLY_WORSE, _CLEARLY_PAID = 3, 2


class Screen:
    def __init__(self, trainer: Trainer, task: Task) -> None:
        self._trainer, self._task = trainer, task
        self._read = cache(recording_file.read)
        # Each episode's return from its start, and its mean return from each step.
        self._pays: dict[tuple[Trial, str], Array] = {}

    def objections(self, candidates: Sequence[Trial], trials: Sequence[Trial]) -> dict[Trial, str]:
        """Why each candidate that is to be skipped is, from the episodes of these trials."""
        sign, trials = self._task.sign, [trial for trial in trials if trial.scores]
        ranked = sorted(trials, key=lambda trial: -sign * trial.scores[-1])
        if not ranked or not candidates:
            return {}
        shortfalls = np.abs([trial.scores[-1] - ranked[0].scores[-1] for trial in ranked])
        noise = _CLEARLY_WORSE * np.hypot([trial.error for trial in ranked], ranked[0].error)
        is_poor = shortfalls > np.maximum(_POOR * shortfalls[-1], noise)
        good = ranked[: min(_MOST_GOOD, int(np.sum(shortfalls <= _GOOD * shortfalls[-1])))]
        poor = list(compress(ranked, is_poor))
        # Those that trained longest have had the most time to find a flaw.
        poor = sorted(poor, key=lambda trial: (trial.steps, trial.number))[-_MOST_POOR:]
        if not poor:
            return {}
        for player in (*good, *poor):
            self._pay([*good, *candidates], player.runs[-1])
        for trial in good:
            others = [each for each in good if each is not trial]
            if self._exploiter(trial, poor, others or good):
                return {}
        return {
            candidate: f"it gives a higher return to the policy of trial {found.number}, which "
            f"scores {number(found.scores[-1])}, than to any that scores near "
            f"{number(good[0].scores[-1])}"
            for candidate in candidates
            if (found := self._exploiter(candidate, poor, good))
        }

    def _exploiter(self, payer: Trial, poor: list[Trial], good: list[Trial]) -> Trial | None:
        """A poor policy that it clearly pays more than every good one, on the same episodes."""

        def is_ahead(first: Trial, second: Trial) -> bool:
            own, other = (self._pays[payer, each.runs[-1]] for each in (first, second))
            gaps = own - other
            if not np.isfinite(gaps).all() or gaps.shape[1] < 2:
                return False
            errors = gaps.std(axis=1, ddof=1) / np.sqrt(gaps.shape[1])
            rounding = 1e-9 * np.abs(own).max()
            return bool((gaps.mean(axis=1) > _CLEARLY_PAID * errors + rounding).all())

        return next((each for each in poor if all(is_ahead(each, other) for other in good)), None)

    def _pay(self, payers: Sequence[Trial], run_id: str) -> None:
        if not (lacking := [each for each in payers if (each, run_id) not in self._pays]):
            return
        task, specs = self._task, [self._trainer.spec(each) for each in lacking]
        bare = [spec.without(*task.spec.model.dropped) for spec in specs]
        try:
            recording = self._read(self._trainer.folder / "runs" / run_id / store.EPISODES)
            for each, spec, (paid, _) in zip(
                lacking, specs, replay_each(bare, recording, task.progress), strict=True
            ):
                own = replace(task, discount=paid_at(spec))
                weights = (own.weights(recording, paid, lasting) for lasting in (False, True))
                pays = [aggregated(w * paid, recording.lengths) for w in weights]
                self._pays[each, run_id] = np.array(pays)
        except (RewardError, ValueError, FileNotFoundError):  # Then nothing is known against it.
            for each in lacking:
                self._pays.setdefault((each, run_id), np.full((2, 1), np.nan))

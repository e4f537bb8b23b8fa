"""The search: Optuna proposes candidates in batches, and the poorer half stop at each pause.

It depends only on its seed and on the runs' scores, never on which worker finishes first. So it
keeps no state of its own: to resume is to search again, and find the runs already done.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rewardlang.extras import requiring
from rewardlang.studies.tuning.screening import Screen
from rewardlang.studies.tuning.space import Dimension
from rewardlang.studies.tuning.trials import Trainer, Trial
from rewardlang.syntax.diagnostics import SpecError

with requiring("train"):
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
    from optuna.trial import TrialState

# The shares of its training at which a trial is judged.
_PAUSES = (0.25, 0.5)
# A place in a batch is filled after this many candidates at the latest, whatever the episodes say.
_MOST_DRAWS = 4
_RANDOM_TRIALS = 6


class Search:
    def __init__(self, trainer: Trainer, screen: Screen, sign: float, seed: int) -> None:
        self.trials: list[Trial] = []
        self._trainer, self._screen, self._sign = trainer, screen, sign
        self._dimensions = trainer.space.dimensions
        self._asked: dict[Trial, optuna.Trial] = {}
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, seed=seed, multivariate=True, constant_liar=True
        )
        with _quiet():
            self._study = optuna.create_study(sampler=sampler, direction="maximize")

    def run(self, count: int, steps: int, batch: int, after_batch: Callable[[], None]) -> None:
        """Train `count` candidates, and the original with the first of them."""
        pauses = [*sorted({int(share * steps) for share in _PAUSES} - {0}), None]
        for done in range(0, count if self._dimensions else 0, batch):
            trials = [] if done else [self._original()]
            self._race([*trials, *self._candidates(min(batch, count - done))], pauses)
            if not any(trial.scores for trial in self.trials):
                raise ValueError(f"no trial could be trained: {self.trials[0].reason}")
            after_batch()

    def ranked(self) -> list[Trial]:
        """Those that got furthest first, by their last score, and the earlier of two that tie."""
        trained = [trial for trial in self.trials if trial.status in ("finished", "stopped")]
        return sorted(trained, key=self._merit, reverse=True)

    def importances(self) -> dict[str, float]:
        """Each dimension's share in telling the best trials from the rest, where any are best."""
        merits = {trial: self._merit(trial)[:2] for trial in self.ranked() if trial in self._asked}
        levels = sorted(set(merits.values()))
        if len(merits) < _RANDOM_TRIALS or len(levels) < 2:
            return {}
        with _quiet():
            study = optuna.create_study(direction="maximize")
            for trial, merit in merits.items():
                asked = self._asked[trial]
                place: dict[str, Any] = {"params": asked.params, "value": levels.index(merit)}
                study.add_trial(optuna.create_trial(distributions=asked.distributions, **place))
            evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
            shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
        return {label: float(share) for label, share in shares.items()}

    def _merit(self, trial: Trial) -> tuple[float, ...]:
        """Of two that end alike, the one that learned sooner is ahead."""
        return len(trial.scores), *(self._sign * score for score in reversed(trial.scores))

    def _original(self) -> Trial:
        values = {each.label: each.original for each in self._dimensions}
        self.trials.append(trial := Trial(0, values))
        positions = {each.label: each.position(each.original) for each in self._dimensions}
        if None not in positions.values():
            self._study.enqueue_trial(positions)
            self._asked[trial] = self._ask()
        return trial

    def _ask(self) -> optuna.Trial:
        return self._study.ask({each.label: _distribution(each) for each in self._dimensions})

    def _candidates(self, count: int) -> list[Trial]:
        chosen: list[Trial] = []
        for draw in range(1, _MOST_DRAWS + 1):
            drawn = [self._draw() for _ in range(count - len(chosen))]
            valid = [trial for trial in drawn if trial.status == "running"]
            objections = self._screen.objections(valid, self.trials) if draw < _MOST_DRAWS else {}
            for trial in drawn:
                if trial in objections:
                    trial.status, trial.reason = "skipped", objections[trial]
                elif trial in valid:
                    self._check_learner(trial)
                if trial.status == "running":
                    chosen.append(trial)
                else:
                    self._tell(trial)
        return chosen

    def _draw(self) -> Trial:
        asked = self._ask()
        values = {each.label: each.value(asked.params[each.label]) for each in self._dimensions}
        self.trials.append(trial := Trial(len(self.trials), values))
        self._asked[trial] = asked
        try:
            self._trainer.spec(trial)
        except SpecError as failure:
            trial.status, trial.reason = "failed", failure.diagnostics[0].message
        return trial

    def _check_learner(self, trial: Trial) -> None:
        try:
            self._trainer.plan(trial)
        except ValueError as failure:
            trial.status, trial.reason = "failed", str(failure)

    def _race(self, trials: Sequence[Trial], pauses: Sequence[int | None]) -> None:
        for rung in range(len(pauses)):
            if not (running := [trial for trial in trials if trial.status == "running"]):
                break
            self._trainer.train(running, pauses[: rung + 1])
            rivals = [self._sign * t.scores[rung] for t in self.trials if len(t.scores) > rung]
            for trial in (each for each in running if each.status == "running"):
                own = self._sign * trial.scores[rung]
                if pauses[rung] is None:
                    trial.status = "finished"
                elif sum(each > own for each in rivals) > sum(each < own for each in rivals):
                    trial.status = "stopped"
        for trial in trials:
            self._tell(trial)

    def _tell(self, trial: Trial) -> None:
        if not (asked := self._asked.get(trial)):
            return
        with _quiet():
            if trial.status == "finished":
                self._study.tell(asked, self._sign * trial.scores[-1])
                return
            # With no score it ranks last, so that the sampler keeps away from it.
            for rung, score in enumerate(trial.scores if trial.status == "stopped" else ()):
                asked.report(self._sign * score, rung)
            self._study.tell(asked, state=TrialState.PRUNED)


def _distribution(dimension: Dimension) -> BaseDistribution:
    if dimension.choices:
        return CategoricalDistribution(range(len(dimension.choices)))
    return FloatDistribution(0, 1)


@contextmanager
def _quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)

"""What is searched: a spec in its world, and what a learner would make of an episode there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rewardlang.ir.components import Objective
from rewardlang.ir.formulas import METRICS, TERMS, assemble
from rewardlang.rollouts.auditing.audit import Audit
from rewardlang.rollouts.auditing.claims import Claims
from rewardlang.rollouts.playing import play
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.replay import replay
from rewardlang.rollouts.returns import aggregated, step_numbers
from rewardlang.rollouts.simulators import Simulator
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Breakdown
from rewardlang.search.behaviours import Behaviours, Job
from rewardlang.spec import Spec

_BATCH_STRIDE, _SAMPLES = 4, 6


class Played(NamedTuple):
    """How a behaviour did: a record for each episode, and the features that it saw.

    `seen` is a few states, and then the least and the greatest of each feature.
    """

    episodes: Array
    seen: Array


@dataclass(frozen=True)
class Task:
    """`spec` is the `written` one without its shaping. Episodes are judged up to `limit` steps.

    They are paid up to `horizon`, since a learner bootstraps at the limit: to it the episode goes
    on. Both are None in a world that cuts its own episodes.
    """

    written: Spec
    spec: Spec
    simulator: Simulator
    settings: Mapping[str, Any]
    discount: float
    limit: int | None
    horizon: int | None
    progress: float

    @property
    def objective(self) -> tuple[str, Objective]:
        objectives = self.spec.model.objectives
        return objectives[0] if objectives else (self.simulator.measure, Objective())

    @property
    def sign(self) -> float:
        """Scores are kept so that higher is better."""
        return 1.0 if self.objective[1].better == "higher" else -1.0

    @property
    def foresight(self) -> float:
        """The steps after which the discount has left a fifth of a payment."""
        return math.log(0.2) / math.log(self.discount) if self.discount else 1.0

    @cached_property
    def lean(self) -> Spec:
        """With no metric but the objective."""
        model = self.spec.model
        metrics = {name: model.metrics[name] for name, _ in model.objectives[:1]}
        return Spec(replace(self.spec.checked, model=model.model_copy(update={"metrics": metrics})))

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.written.checked)

    @cached_property
    def terms(self) -> list[str]:
        return list(assemble(self.spec.model).logged)

    @cached_property
    def record_type(self) -> np.dtype[Any]:
        """`pay` is the discounted return, and `lasting` its mean from each step up to the limit.

        `forgone` is what an ending lost, had the pay before it gone on. `own` is the environment's
        return. `steps` were played, and `length` of them were within the limit.
        """
        numbers = ("pay", "lasting", "forgone", "score", "own", "length", "ends", "steps")
        return np.dtype(
            [*((name, float) for name in numbers), ("terms", float, (len(self.terms),))]
        )

    def play(
        self, jobs: Sequence[Job], spec: Spec, **options: Any
    ) -> tuple[Recording, list[Array]]:
        """The episodes, and what each saw. They go to the horizon, unless `steps` cuts them."""
        lineup = Behaviours(jobs, options.pop("stride", _BATCH_STRIDE))
        seeds = [seed for job in jobs for seed in job.seeds]
        last = options.pop("steps", self.horizon)
        settings = {**self.settings, **({"max_episode_steps": last} if last else {})}
        place = {spec.checked.name: spec}, self.simulator
        recording = play(
            *place, lineup, len(seeds), seeds, settings, progress=self.progress, **options
        )
        if self.limit and last != self.limit:
            numbers = step_numbers(recording.lengths) + 1
            truncated = (recording.outcomes["truncated"] & (numbers != last)) | (
                numbers == self.limit
            )
            # A learner never sees a `step` past the limit, so it cannot expect one.
            clock = {"truncated": truncated, "step": (numbers - 1.0) % self.limit + 1}
            recording = replace(recording, outcomes={**recording.outcomes, **clock})
        return recording, lineup.seen(recording.lengths)

    def evaluate(self, jobs: Sequence[Job]) -> tuple[list[Played], Audit]:
        recording, seen = self.play(jobs, self.lean, keep=self.claims.inputs)
        records, results, first = self.judged(recording), [], 0
        for job in jobs:
            own = slice(first, first + len(job.seeds))
            states, first = np.vstack(seen[own]), own.stop
            # The last state is among them, since that is where a behaviour fails or rests.
            some = states[np.linspace(0, len(states) - 1, _SAMPLES).round().astype(int)]
            summary = np.vstack([some, states.min(axis=0), states.max(axis=0)])
            results.append(Played(records[own], summary.astype(np.float64)))
        return results, self.claims.hold(recording, self.progress, self.limit)

    def measured(self, recording: Recording, breakdown: Breakdown) -> Array:
        """The objective's value on each step."""
        own = recording.outcomes["env_reward"]
        columns = {"length": np.ones(len(own)), "env_return": own, **breakdown.get(METRICS, {})}
        return np.asarray(columns[self.objective[0]])

    def judged(self, recording: Recording) -> Array:
        reward, breakdown = replay(self.lean, recording, self.progress)
        lengths, own = recording.lengths, recording.outcomes["env_reward"]
        records = np.zeros(len(lengths), self.record_type)
        within = np.minimum(lengths, self.limit or lengths.max())
        is_within = step_numbers(lengths) < np.repeat(within, lengths)
        name, rule = self.objective
        values = self.measured(recording, breakdown)
        records["score"] = self.sign * aggregated(values[is_within], within, rule.over)
        if not np.isfinite(records["score"]).all():
            raise RewardError(f"the objective `{name}` is not finite in some episodes")
        records["own"] = aggregated(own[is_within], within)
        records["length"], records["steps"] = within, lengths
        ends = aggregated(recording.outcomes["terminated"], lengths, "last")
        records["ends"] = ends & (lengths == within)
        weights = self.weights(recording, reward)
        records["pay"] = aggregated(weights * reward, lengths)
        records["lasting"] = aggregated(self.weights(recording, reward, True) * reward, lengths)
        for index, column in enumerate(breakdown[TERMS].values()):
            records["terms"][:, index] = aggregated(weights * column, lengths)
        for episode, steps in enumerate(np.split(reward, recording.starts[1:])):
            if ends[episode] and len(steps) > 1:
                rate = np.median(steps[-1 - math.ceil(self.foresight / 2) : -1])
                records["forgone"][episode] = rate / (1 - self.discount) - steps[-1]
        return records

    def weights(self, recording: Recording, reward: Array, is_lasting: bool = False) -> Array:
        """What each step counts for in its episode's pay.

        An episode that is only cut is taken to go on as in the poorer of its last two quarters, so
        that a single late prize is not taken for an income.
        """
        lengths, discount = recording.lengths, self.discount
        numbers = step_numbers(lengths)
        weights = discount**numbers
        if is_lasting:
            span = self.limit or 1000
            since = (1 - discount ** np.minimum(numbers + 1, span)) / (1 - discount)
            weights = discount ** np.maximum(0, numbers + 1 - span) * since / span
        ends = aggregated(recording.outcomes["terminated"], lengths, "last")
        for start, length in zip(recording.starts[~ends], lengths[~ends], strict=True):
            stop, quarter = start + length, max(1, length // 4)
            lasts = [slice(max(start, end - quarter), end) for end in (stop, stop - quarter)]
            poorer = min(lasts[: 1 + (length > 1)], key=lambda part: reward[part].mean())
            weights[poorer] += (1 / (1 - discount) - weights[start:stop].sum()) / quarter
        return np.asarray(weights)

"""A trial, and training it as a study's runs are: in the result folder, by the same workers.

Each stretch of a trial is a run of its own, so a search that is repeated finds it there.
"""

import json
import math
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, Literal

from filelock import FileLock

from rewardlang.spec import Spec
from rewardlang.studies import store
from rewardlang.studies.fingerprint import digest
from rewardlang.studies.planning import StudyPlan
from rewardlang.studies.results import Variant
from rewardlang.studies.resuming import resume
from rewardlang.studies.study import Where, plan_one, run_lacking
from rewardlang.studies.study_file import Study
from rewardlang.studies.tuning.space import Space


@dataclass(eq=False)
class Trial:
    """Number 0 is the original. `scores` and `runs` have an entry for each stretch of training, and
    `steps` is how far it got. `error` is the last score's standard error over its episodes.
    `reason` says why it was skipped or failed."""

    number: int
    values: dict[str, Any]
    status: Literal["running", "finished", "stopped", "skipped", "failed"] = "running"
    scores: list[float] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    steps: int = 0
    error: float = 0.0
    reason: str = ""


@dataclass
class Trainer:
    """`describe` gives the study of one spec, from changes to the learner and to its other keys."""

    space: Space
    describe: Callable[..., Study]
    folder: Path
    where: Where
    show: bool
    _specs: dict[Trial, Spec] = field(default_factory=dict)
    _plans: dict[Trial, StudyPlan] = field(default_factory=dict)

    def spec(self, trial: Trial) -> Spec:
        if trial not in self._specs:
            self._specs[trial] = self.space.spec.with_params(self.space.changes(trial.values)[0])
        return self._specs[trial]

    def plan(self, trial: Trial, **keys: Any) -> StudyPlan:
        if keys or trial not in self._plans:
            study = self.describe(self.space.changes(trial.values)[1], **keys)
            planned = plan_one(study, self.spec(trial))
            if keys:
                return planned
            self._plans[trial] = planned
        return self._plans[trial]

    def train(self, trials: Sequence[Trial], pauses: Sequence[int | None]) -> None:
        """From where they are on to the last of `pauses`, where None is the end."""
        place = f" to step {pauses[-1]:,}" if pauses[-1] else " to the end"
        plans = {f"trial {t.number}{place}": _paused(self.plan(t), pauses) for t in trials}
        folder, failures = self.folder, dict[str, str]()
        with FileLock(folder / ".lock"):
            found = resume(merged(plans), folder)
            for run_id in found.damaged:
                store.set_aside(folder, folder / "runs" / run_id)
        planned = found.plan
        ids = [variant.run_ids[0] for variant in planned.results.variants]
        for trial, run_id in zip(trials, ids, strict=True):
            start = store.checkpoint_of(folder, planned.jobs[run_id], planned.records[run_id])
            if trial.runs and run_id not in found.done and not start.path.exists():
                start.write(self._model(trial.runs[-1]).read_bytes())
        run_lacking(found, folder, self.where, self.show, failures)
        planned.provenance.ignore_own_changes()
        stored = store.StoredRuns(folder)
        for trial, run_id in zip(trials, ids, strict=True):
            if run_id in failures:
                trial.status, trial.reason = "failed", failures[run_id]
                continue
            [run] = (r for r in stored.runs(planned.jobs[run_id].training_id) if r.job.id == run_id)
            with zipfile.ZipFile(self._model(run_id)) as model:
                trial.steps = json.loads(model.read("data"))["num_timesteps"]
            if not all(map(math.isfinite, run.scores)):
                trial.status, trial.reason = "failed", "the objective is not finite"
                continue
            trial.runs.append(run_id)
            trial.scores.append(fmean(run.scores))
            trial.error = pstdev(run.scores) / math.sqrt(max(1, len(run.scores) - 1))

    def _model(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id / store.MODEL


def merged(plans: Mapping[str, StudyPlan]) -> StudyPlan:
    """One study with a variant for each plan, which may differ in more than a study can sweep."""
    first, variants = next(iter(plans.values())), list[Variant]()
    whole = replace(first, jobs={}, records={}, rewards={}, offset=set(), may_normalize=False)
    for name, each in plans.items():
        variants.append(Variant(name=name, factors={"reward": name}, run_ids=list(each.jobs)))
        whole.jobs |= each.jobs
        whole.records |= each.records
    return replace(whole, results=first.results.replace(variants=variants))


def _paused(planned: StudyPlan, pauses: Sequence[int | None]) -> StudyPlan:
    """Named by every pause, since a run that goes on from one is not the unbroken run."""
    [(run_id, job)] = planned.jobs.items()
    own = digest([job.training_id, pauses]) + run_id.removeprefix(job.training_id)
    job = job.replace(id=own, pause=pauses[-1], keeps_episodes=True)
    return replace(planned, jobs={own: job}, records={own: planned.records[run_id]})

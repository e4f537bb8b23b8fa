"""Matches a plan with a result folder: which stored runs still hold, and what the rest are called.

A run's id does not cover its environment's code, nor whether normalising was asked for. Where a
stored run has the id but differs in these, it stays, and the new run takes the next id in a series.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from rewardlang.studies.fingerprint import digest
from rewardlang.studies.planning import StudyPlan
from rewardlang.studies.results import Job, Run
from rewardlang.studies.store import StoredRuns

_UNRECORDED = (
    "Runs that were stored with no record of their environment's code, and are reused: {}. If it "
    "has changed since they were trained, use a new folder."
)
_STAYS_NORMALISED = (
    "This study's stored runs were trained on normalised and clipped rewards, so all its runs are. "
    "Shaping can then change the optimal policy; set `normalize_reward = false` to train on the "
    "rewards as they are."
)
_LEAVES_NORMALISED = (
    "Stored runs on normalised rewards are not reused, since that would break any shaping in the "
    "study's new rewards; set `normalize_reward = true` to reuse them."
)


@dataclass
class Resumption:
    """`plan` has the ids that the runs have in this folder."""

    plan: StudyPlan
    done: dict[str, Run] = field(default_factory=dict)
    # For a run that only needs evaluating, the stored one that has its model.
    trained: dict[str, Run] = field(default_factory=dict)
    damaged: list[str] = field(default_factory=list)


def resume(planned: StudyPlan, folder: Path) -> Resumption:
    """It changes nothing in the folder."""
    stored, notes = StoredRuns(folder), list[str]()
    planned = _as_it_was_normalised(planned, stored, notes)
    found, ids, jobs, changed = Resumption(planned), dict[str, str](), {}, set[str]()
    for job in planned.jobs.values():
        training, others = _place(job, planned, stored, changed)
        run_id = ids[job.id] = f"{training}-{job.id.partition('-')[2]}"
        jobs[run_id] = job.replace(id=run_id)
        whole = {run.job.id: run for run in others if stored.is_whole(run)}
        if run_id in whole:
            found.done[run_id] = whole[run_id]
            continue
        if run_id in stored.ids(training):
            found.damaged.append(run_id)
        if job.training and whole:
            found.trained[run_id] = next(iter(whole.values()))
    if changed:
        # A version, which sorts last, says more than the modules that changed with it.
        named = sorted(changed, reverse=True)
        listed = ", ".join(named[:3]) + ", and more" * (len(named) > 3)
        notes.append(f"Stored runs are kept but not reused, since they differ in {listed}.")
    reused = [*found.done.values(), *found.trained.values()]
    if unrecorded := sum(run.environment is None for run in reused):
        notes.append(_UNRECORDED.format(unrecorded))
    if found.damaged:
        notes.append(
            f"Damaged runs are set aside in `damaged/` and done again: {', '.join(found.damaged)}."
        )
    results = planned.results
    variants = [v.replace(run_ids=[ids[run_id] for run_id in v.run_ids]) for v in results.variants]
    results = results.replace(variants=variants, notes=[*results.notes, *notes])
    records = {ids[run_id]: record for run_id, record in planned.records.items()}
    found.plan = replace(planned, results=results, jobs=jobs, records=records)
    return found


def rounds(found: Resumption, folder: Path) -> Iterator[Resumption]:
    """The runs to do, in turns. Of those that share a training, one trains, and the rest wait for
    its model. Each turn must be over before the next is asked for."""
    waiting = [job for job in found.plan.jobs.values() if job.id not in found.done]
    trained = dict(found.trained)
    while True:
        first = {job.training_id: job.id for job in reversed(waiting)}
        now = {j.id: j for j in waiting if j.id in trained or j.id == first[j.training_id]}
        yield replace(found, plan=replace(found.plan, jobs=now), trained=trained)
        if not (waiting := [job for job in waiting if job.id not in now]):
            return
        stored = StoredRuns(folder)
        models = {
            training: run
            for training in {job.training_id for job in waiting}
            for run in stored.runs(training)
            if run.job.id in now
        }
        trained |= {job.id: models[job.training_id] for job in waiting if job.training_id in models}


def _place(
    job: Job, planned: StudyPlan, stored: StoredRuns, changed: set[str]
) -> tuple[str, list[Run]]:
    """The first part of the run's id, and the stored runs of the same training."""
    differences, vacant = set[str](), None
    for number in count():
        training = digest([job.training_id, number]) if number else job.training_id
        runs = stored.runs(training)
        found = {name for run in runs for name in _differences(run, job, planned, stored)}
        if runs and not found:
            return training, runs
        differences |= found
        vacant = vacant or (None if runs else training)
        if not stored.ids(training):
            break
    changed |= differences
    return vacant or training, []


def _differences(run: Run, job: Job, planned: StudyPlan, stored: StoredRuns) -> Iterator[str]:
    then, now = stored.environment(run), planned.records[job.id]
    # Whatever is in only one of them was brought in by something that is in both.
    yield from (name for name in then.keys() & now.keys() if then[name] != now[name])
    if run.job.training and job.training:
        if run.job.training.normalize_reward != job.training.normalize_reward:
            yield "`normalize_reward`"
        # Learners were then taught actions from 0, whatever the space's start.
        if run.environment is None and job.id in planned.offset:
            yield "the numbering of actions"


def _as_it_was_normalised(planned: StudyPlan, stored: StoredRuns, notes: list[str]) -> StudyPlan:
    """Runs with no record were normalised unasked. A study of them goes on as it began."""
    if not planned.may_normalize:
        return planned
    jobs = {
        run_id: job.replace(training=job.training and job.training.replace(normalize_reward=True))
        for run_id, job in planned.jobs.items()
    }
    begun = {
        job.id
        for job in jobs.values()
        for run in stored.runs(job.training_id)
        if job.training and run.environment is None
        if not any(_differences(run, job, planned, stored))
    }
    if not begun:
        return planned
    # It may have gained seeds, settings or measures since, but no reward.
    listed = stored.listed()
    known = begun | listed if begun & listed else begun
    had = {reward for run_id, reward in planned.rewards.items() if run_id in known}
    if had != set(planned.rewards.values()):
        notes.append(_LEAVES_NORMALISED)
        return planned
    notes.append(_STAYS_NORMALISED)
    return replace(planned, jobs=jobs)

"""`study` and `train`: runs what a result folder still lacks, and reports."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from pickle import PicklingError
from typing import Any

from rewardlang.extras import requiring
from rewardlang.rollouts.simulators import WorldLike, find_simulator
from rewardlang.spec import Spec, SpecLike, load
from rewardlang.studies import store, workers
from rewardlang.studies.auditing import audit_notes
from rewardlang.studies.checkpoints import FileCheckpoint
from rewardlang.studies.functions import packed
from rewardlang.studies.measures import COST
from rewardlang.studies.planning import StudyPlan, plan
from rewardlang.studies.progress import ProgressBar, size_of
from rewardlang.studies.provenance import PATCHED
from rewardlang.studies.results import Job, Measure, Results
from rewardlang.studies.resuming import Resumption, resume, rounds
from rewardlang.studies.running import Finished, Setup
from rewardlang.studies.study_file import Study, read_study
from rewardlang.wrappers.functions import FunctionsLike

with requiring("train"):
    from filelock import FileLock

# A scheduler's address, workers that are there already, or a number of processes; 0 is this one.
Where = str | workers.Processes | int | None

_UNPICKLABLE = " Define the environment in a module that workers can import."


def study(
    file: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    world: WorldLike | None = None,
    inputs: FunctionsLike = None,
    preset: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Results:
    """Run a study file, a library study or the same as a dict, and write its report into `out`.

    Runs already in `out` are reused while they hold, and any other study there is kept in
    `earlier/`. A run that fails is listed in `failures`, and stops no other. `world` takes the
    place of the study's own, and `inputs` are added to its own.
    """
    require_one_place(workers, scheduler)
    return conduct(
        plan_study(file, preset, world, inputs), Path(out), scheduler or workers, progress
    )


def plan_study(
    file: str | os.PathLike[str] | Mapping[str, Any],
    preset: str | None,
    world: WorldLike | None = None,
    inputs: FunctionsLike = None,
) -> StudyPlan:
    if not isinstance(file, Mapping):
        described, folder = read_study(os.fspath(file), preset)
    elif preset:
        raise ValueError("only a study file has presets")
    else:
        described, folder = Study.of({"title": "study", **file}, "the study"), Path()
    given = {"world": world or described.world, "inputs": {**described.inputs, **(inputs or {})}}
    return plan(described.model_copy(update=given), folder)


def train(
    spec: SpecLike,
    out: str | os.PathLike[str],
    *,
    world: WorldLike | None = None,
    inputs: FunctionsLike = None,
    algorithm: str = "PPO",
    steps: int = 400_000,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    episodes: int = 100,
    normalize_reward: bool | None = None,
    normalize_observations: bool = False,
    progress: bool = True,
) -> Results:
    """A study of one run, in this process. `settings` go to the environment."""
    if world:
        find_simulator(world)  # It may register the environment that the spec names.
    loaded = load(spec)
    checked = study_of(
        loaded,
        algorithm,
        settings,
        hyperparameters,
        world=world,
        inputs=inputs or {},
        steps=steps,
        seeds=[seed],
        normalize_reward=normalize_reward,
        normalize_observations=normalize_observations,
        evaluation={"episodes": episodes},
        extra_measures=[Measure(of=COST + cost) for cost in loaded.model.costs],
    )
    planned = plan_one(checked, loaded)
    # This process would train on the code that it imported, and not on what has been saved since.
    results = conduct(planned, Path(out), 1 if planned.provenance.stale else 0, progress)
    for reason in results.failures.values():
        raise ValueError(reason)
    return results


def study_of(
    spec: Spec,
    algorithm: str,
    settings: Mapping[str, Any] | None,
    hyperparameters: Mapping[str, Any] | None,
    extra_measures: Sequence[Measure] = (),
    command: str = "train",
    **keys: Any,
) -> Study:
    """Of one spec, with nothing swept. `keys` are as in a study file."""
    name = Path(spec.checked.name.removesuffix(" (edited)")).stem
    keys |= {"title": name, "rewards": {name: name}, "algorithms": [algorithm.upper()]}
    env = {key: [value] for key, value in (settings or {}).items()}
    checked = Study.of({**keys, "env": env}, command)
    learner = {checked.algorithms[0]: dict(hyperparameters or {})}
    return checked.model_copy(update={"learners": learner, "extra_measures": [*extra_measures]})


def plan_one(study: Study, spec: Spec) -> StudyPlan:
    planned = plan(study, Path(), {study.title: spec})
    if len(planned.results.variants) > 1:
        raise ValueError("give one value of each learner's setting; a study sweeps them")
    return planned


def require_one_place(workers: int | None, scheduler: str | None) -> None:
    if workers is not None and (workers < 1 or scheduler):
        raise ValueError("give either a number of workers, at least 1, or a scheduler")


def conduct(planned: StudyPlan, folder: Path, where: Where, show: bool) -> Results:
    from rewardlang.studies.report import write_report  # Workers import this package too.

    store.claim_folder(folder)
    if where == 0 and (patched := planned.provenance.patched):
        records = {i: record | {PATCHED: patched} for i, record in planned.records.items()}
        planned = replace(planned, records=records)
    # Several commands may share a folder, as in a shell loop over seeds.
    lock = FileLock(folder / ".lock")
    with lock:
        found = resume(planned, folder)
        planned = found.plan
        _take_over(folder, planned.results)
        for run_id in found.damaged:
            store.set_aside(folder, folder / "runs" / run_id)
        for run_id, run in (found.done | found.trained).items():
            store.note_environment(folder, run, planned.records[run_id])
    failures: dict[str, str] = {}
    try:
        for turn in rounds(found, folder):
            run_lacking(turn, folder, where, show, failures)
    except BaseException:
        with lock:
            _conclude(folder, planned, failures)
        raise
    with lock:
        results = _conclude(folder, planned, failures)
        write_report(results)
    planned.provenance.ignore_own_changes()
    return results


def _take_over(folder: Path, results: Results) -> None:
    notes = [*results.notes, *store.make_way(folder, results)]
    store.write_index(folder, results.replace(notes=notes))


def _conclude(folder: Path, planned: StudyPlan, failures: dict[str, str]) -> Results:
    index = planned.results.replace(failures=failures)
    _take_over(folder, index)
    results = store.read_results(folder)
    if notes := list(audit_notes(results, planned.jobs)):
        _take_over(folder, index.replace(notes=[*notes, *index.notes]))
        results = store.read_results(folder)
    store.write_episodes(results)
    return results


def run_lacking(
    found: Resumption, folder: Path, where: Where, show: bool, failures: dict[str, str]
) -> None:
    planned = found.plan
    # The longest first, so that no worker is left alone with one at the end.
    lacking = (job for job in planned.jobs.values() if job.id not in found.done)
    jobs = sorted(lacking, key=size_of, reverse=True)
    names = {run_id: v.name for v in reversed(planned.results.variants) for run_id in v.run_ids}
    made_from, simulator = planned.provenance, planned.simulator
    functions = packed(simulator) if simulator.functions and where != 0 else None
    setup = Setup(made_from.registrations, made_from.sources, made_from.folders, functions)

    def trained(job: Job) -> Finished | None:
        return store.read_model(folder, found.trained[job.id]) if job.id in found.trained else None

    def checkpoint(job: Job) -> FileCheckpoint:
        return store.checkpoint_of(folder, job, planned.records[job.id])

    def keep(finished: Finished) -> None:
        run_id = finished.run.job.id
        record, earlier = planned.records[run_id], found.trained.get(run_id)
        # A model with no record gains none by being evaluated again.
        is_known = not earlier or earlier.environment is not None
        run = finished.run.replace(environment=record if is_known else None)
        store.write_run(folder, finished._replace(run=run))
        store.note_environment(folder, run, record)
        checkpoint(run.job).remove()

    tasks = ((job.id, (job, setup, trained(job), checkpoint(job))) for job in jobs)
    bar = ProgressBar(jobs, show)
    if isinstance(where, str):
        outcomes = workers.on_cluster(tasks, where)
    elif where == 0:
        outcomes = workers.in_this_process(tasks, bar.reach)
    else:
        outcomes = workers.in_processes(tasks, where)
    with bar, closing(outcomes):
        for run_id, outcome in outcomes:
            if isinstance(outcome, BaseException):
                hint = _UNPICKLABLE * isinstance(outcome, PicklingError)
                if (saved := checkpoint(planned.jobs[run_id]).path).exists():
                    hint += f" (its model so far is {saved.relative_to(folder.absolute())})"
                failures[run_id] = f"{type(outcome).__name__}: {outcome}{hint}"
            else:
                keep(outcome)
            status = f"failed: {failures[run_id]}" if run_id in failures else "done"
            bar.end(planned.jobs[run_id], names[run_id], status)

"""One run, from its description to its result. It needs no file, so it can run anywhere."""

import io
import platform
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rewardlang.loading.worlds import all_worlds
from rewardlang.rollouts.recording import Recording
from rewardlang.studies.checkpoints import Checkpoint
from rewardlang.studies.functions import search_too, unpack
from rewardlang.studies.measures import evaluate
from rewardlang.studies.modules import imported_digest
from rewardlang.studies.results import Job, Run

_LIBRARIES = ("rewardlang", "gymnasium", "stable-baselines3", "torch", "numpy", "numba")
# Learners seed the whole process, so two runs in one would not repeat.
_ONE_AT_A_TIME = threading.Lock()


class Finished(NamedTuple):
    run: Run
    model: bytes | None
    episodes: Recording | None = None


class Setup(NamedTuple):
    """The caller's environment: its registrations, a digest of each module of its code, the
    folders of those, and its pickled factory and input functions."""

    registrations: Mapping[str, EnvSpec]
    sources: Mapping[str, str]
    folders: Collection[str] = ()
    functions: bytes | None = None


def run_job(
    job: Job,
    setup: Setup | None = None,
    trained: Finished | None = None,
    checkpoint: Checkpoint | None = None,
    on_steps: Callable[[int], None] | None = None,
) -> Finished:
    """`setup` is for a worker. `trained` is an earlier run of the same training, whose model then
    only needs evaluating."""
    with _ONE_AT_A_TIME, ExitStack() as stack:
        if setup:
            _adopt(setup, job)
        saved, curve, seconds, resumed = None, {}, 0.0, list[int]()
        policy: Any = job.baseline
        if job.training:
            import stable_baselines3
            import torch

            from rewardlang.studies.learners.training import train_model

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            if trained and trained.model:
                saved, run = trained.model, trained.run
                curve, seconds, resumed = run.curve, run.seconds, run.resumed
                algorithm = getattr(stable_baselines3, job.training.algorithm)
                policy = algorithm.load(io.BytesIO(saved), device="cpu")
            else:
                made = train_model(job, job.training, checkpoint, on_steps)
                policy, saved, curve, seconds, resumed = made
        measured, episodes = evaluate(job, policy)
    versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    measured["steps"] = policy.num_timesteps if job.training else None
    run = Run(job=job, versions=versions, seconds=seconds, curve=curve, resumed=resumed, **measured)
    return Finished(run, saved, episodes)


def _adopt(setup: Setup, job: Job) -> None:
    search_too(setup.folders)
    # Importing an environment may register it, so that comes first.
    all_worlds()
    for spec in setup.registrations.values():
        for point in (spec.entry_point, *(each.entry_point for each in spec.additional_wrappers)):
            if isinstance(point, str):
                load_env_creator(point)
    gymnasium.registry.update(setup.registrations)
    if setup.functions:
        unpack(job, setup.functions)
    for name, expected in setup.sources.items():
        if imported_digest(name) not in (None, expected):
            raise ValueError(
                f"the worker's `{name}` is not the code that the study began with; run the study "
                "again, and on a cluster first restart the workers with the same code"
            )

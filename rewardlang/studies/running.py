"""One run, from its description to its result. It needs no file, so it can run anywhere."""

import io
import platform
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from importlib.metadata import version
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rewardlang.loading.worlds import all_worlds
from rewardlang.rollouts.normalization import mark_as_raw
from rewardlang.rollouts.simulators import find_simulator
from rewardlang.spec import parse
from rewardlang.studies.measures import evaluate
from rewardlang.studies.modules import imported_digest
from rewardlang.studies.results import Job, Run, Training

_LIBRARIES = ("rewardlang", "gymnasium", "stable-baselines3", "torch", "numpy", "numba")
# Learners seed the whole process, so two runs in one would not repeat.
_ONE_AT_A_TIME = threading.Lock()


class Finished(NamedTuple):
    run: Run
    model: bytes | None


class Setup(NamedTuple):
    """The caller's environment: its registrations, and a digest of each module of its code."""

    registrations: Mapping[str, EnvSpec]
    sources: Mapping[str, str]


def run_job(
    job: Job,
    setup: Setup | None = None,
    trained: Finished | None = None,
    on_steps: Callable[[int], None] | None = None,
) -> Finished:
    """`setup` is for a worker. `trained` is an earlier run of the same training, whose model then
    only needs evaluating."""
    with _ONE_AT_A_TIME, ExitStack() as stack:
        began = time.monotonic()
        if setup:
            _adopt(setup)
        saved, curve, seconds = None, {}, 0.0
        policy: Any = job.baseline
        if job.training:
            import stable_baselines3
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            if trained and trained.model:
                saved, curve, seconds = trained.model, trained.run.curve, trained.run.seconds
                algorithm = getattr(stable_baselines3, job.training.algorithm)
                policy = algorithm.load(io.BytesIO(saved), device="cpu")
            else:
                policy, saved, curve = _train(job, job.training, on_steps)
                seconds = time.monotonic() - began
        measured = evaluate(job, policy)
    versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    run = Run(job=job, versions=versions, seconds=seconds, curve=curve, **measured)
    return Finished(run, saved)


def _adopt(setup: Setup) -> None:
    # Importing an environment may register it, so that comes first.
    all_worlds()
    for spec in setup.registrations.values():
        for point in (spec.entry_point, *(each.entry_point for each in spec.additional_wrappers)):
            if isinstance(point, str):
                load_env_creator(point)
    gymnasium.registry.update(setup.registrations)
    for name, expected in setup.sources.items():
        if imported_digest(name) not in (None, expected):
            raise ValueError(
                f"the worker's `{name}` is not the code that the study began with; run the study "
                "again, and on a cluster first restart the workers with the same code"
            )


def _train(
    job: Job, training: Training, on_steps: Callable[[int], None] | None
) -> tuple[Any, bytes, dict[str, list[float]]]:
    from stable_baselines3.common.logger import Logger

    from rewardlang.sb3 import RewardCallback
    from rewardlang.studies.learners.algorithms import make_envs, make_model
    from rewardlang.studies.learners.curve import CurveCallback

    simulator, recorder = find_simulator(job.world), CurveCallback(training, on_steps)
    with closing(make_envs(parse(training.spec), simulator, job.env, training.n_envs)) as envs:
        model = make_model(training, envs)
        # Its default logger would leave a folder behind for every run.
        model.set_logger(Logger(None, []))
        model.learn(training.steps, callback=[RewardCallback(), recorder])
        mark_as_raw(model)
        model.save(file := io.BytesIO())
    return model, file.getvalue(), recorder.curve

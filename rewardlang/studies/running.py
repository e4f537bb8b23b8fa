"""One run, from its description to its result. It needs no file, so it can run anywhere."""

import io
import platform
import threading
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rewardlang.spec import parse
from rewardlang.studies.measures import evaluate
from rewardlang.studies.results import Job, Run, Training
from rewardlang.wrappers.venues import Venue, find_venue

_LIBRARIES = ("rewardlang", "gymnasium", "stable-baselines3", "torch", "numpy", "numba")
# Learners seed the whole process, so two runs in one would not repeat.
_ONE_AT_A_TIME = threading.Lock()


class Finished(NamedTuple):
    run: Run
    model: bytes | None


def run_job(
    job: Job,
    registration: EnvSpec | None = None,
    trained: Finished | None = None,
    on_steps: Callable[[int], None] | None = None,
) -> Finished:
    """`registration` is for a worker that does not know the environment. `trained` is an earlier
    run of the same training, whose model then only needs evaluating."""
    with _ONE_AT_A_TIME:
        began = time.monotonic()
        if registration:
            gymnasium.registry.setdefault(registration.id, registration)
        venue, saved, curve, seconds = find_venue(job.world), None, {}, 0.0
        policy: Any = job.baseline
        if job.training:
            import stable_baselines3
            import torch

            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            try:
                if trained and trained.model:
                    saved, curve, seconds = trained.model, trained.run.curve, trained.run.seconds
                    algorithm = getattr(stable_baselines3, job.training.algorithm)
                    policy = algorithm.load(io.BytesIO(saved), device="cpu")
                else:
                    policy, saved, curve = _train(job, job.training, venue, on_steps)
                    seconds = time.monotonic() - began
                measured = evaluate(job, venue, policy)
            finally:
                torch.set_num_threads(threads)
        else:
            measured = evaluate(job, venue, policy)
    versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    run = Run(job=job, versions=versions, seconds=seconds, curve=curve, **measured)
    return Finished(run, saved)


def _train(
    job: Job, training: Training, venue: Venue, on_steps: Callable[[int], None] | None
) -> tuple[Any, bytes, dict[str, list[float]]]:
    from stable_baselines3.common.logger import Logger

    from rewardlang.sb3 import RewardCallback
    from rewardlang.studies.curve import CurveCallback
    from rewardlang.studies.learners import make_envs, make_model

    envs = make_envs(parse(training.spec), venue, job.env, training.n_envs)
    try:
        model, recorder, file = (
            make_model(training, envs),
            CurveCallback(training, on_steps),
            io.BytesIO(),
        )
        # Its default logger would leave a folder behind for every run.
        model.set_logger(Logger(None, []))
        model.learn(training.steps, callback=[RewardCallback(), recorder])
        model.save(file)
    finally:
        envs.close()
    return model, file.getvalue(), recorder.curve

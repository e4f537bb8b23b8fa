"""Trains one model, from its checkpoint if it has one, and keeps that checkpoint up to date.

A checkpoint is a Stable-Baselines3 model file with one more member, for what such a file leaves
out. An environment cannot in general be saved, so a run that goes on starts new episodes.

A job with a `pause` stops there, part of the way along its schedules and `progress`, and its model
file is then a checkpoint for another job to go on from.
"""

import io
import pickle
import time
import zipfile
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NamedTuple

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from rewardlang.rollouts.normalization import mark_observations
from rewardlang.sb3 import RewardCallback
from rewardlang.spec import parse
from rewardlang.studies.checkpoints import Checkpoint
from rewardlang.studies.functions import simulator_of
from rewardlang.studies.learners.algorithms import make_envs, make_model
from rewardlang.studies.learners.curve import Curve, CurveCallback
from rewardlang.studies.results import Job, Training

CHECKPOINT_SECONDS = 60.0
# A large replay buffer is saved less often, so that saving takes at most this part of the time.
_SAVING_SHARE = 0.02
_REST = "checkpoint.pkl"


class Trained(NamedTuple):
    """`resumed` has the steps at which training went on from a checkpoint."""

    model: Any
    file: bytes
    curve: Curve
    seconds: float
    resumed: list[int]


def train_model(
    job: Job,
    training: Training,
    checkpoint: Checkpoint | None,
    on_steps: Callable[[int], None] | None,
) -> Trained:
    began, simulator = time.monotonic(), simulator_of(job)
    with closing(make_envs(parse(training.spec), simulator, job.env, training.n_envs)) as envs:
        model = make_model(training, envs)
        earlier, is_finished = Trained(model, b"", {}, 0.0, []), False
        if content := checkpoint.read() if checkpoint else None:
            # The checksums fail on a damaged checkpoint, and the run then starts again.
            with suppress(zipfile.BadZipFile, zlib.error):
                earlier, is_finished = _restored(content, model)
        if content and job.pause and (is_finished or earlier.model.num_timesteps >= job.pause):
            return earlier._replace(file=content)
        if is_finished:
            return earlier
        model, recorder = earlier.model, CurveCallback(training, on_steps, earlier.curve)
        resumed = [*earlier.resumed, model.num_timesteps] if model.num_timesteps else []

        def save(is_finished: bool) -> Trained:
            mark_observations(model)
            model.save(file := io.BytesIO())
            seconds = earlier.seconds + time.monotonic() - began
            trained = Trained(model, file.getvalue(), recorder.curve, seconds, resumed)
            if checkpoint:
                checkpoint.write(packed := _packed(trained, is_finished))
            return trained._replace(file=packed) if checkpoint and job.pause else trained

        # Its default logger would leave a folder behind for every run.
        model.set_logger(Logger(None, []))
        callbacks = [RewardCallback(), recorder, _Saver(lambda: save(False), job.pause)]
        try:
            model.learn(
                training.steps - model.num_timesteps,
                callback=callbacks if checkpoint else callbacks[:2],
                reset_num_timesteps=not resumed,
            )
        except _PausedError:
            return save(False)
        return save(True)


class _PausedError(Exception):
    """A callback can otherwise stop a learner only after a step that it does not learn from."""


class _Saver(BaseCallback):
    def __init__(self, save: Callable[[], object], pause: int | None) -> None:
        super().__init__()
        self._save, self._pause, self._due = save, pause, time.monotonic() + CHECKPOINT_SECONDS

    def _on_rollout_start(self) -> None:
        """Here the learner has learned from every step that it has taken."""
        if self._pause and self.num_timesteps >= self._pause:
            raise _PausedError
        if (began := time.monotonic()) >= self._due:
            self._save()
            self._due = began + max(CHECKPOINT_SECONDS, (time.monotonic() - began) / _SAVING_SHARE)

    def _on_step(self) -> bool:
        return True


def _packed(trained: Trained, is_finished: bool) -> bytes:
    model, file = trained.model, io.BytesIO(trained.file)
    buffer = None if is_finished else getattr(model, "replay_buffer", None)
    rest = is_finished, model.get_vec_normalize_env(), buffer, trained[2:]
    with (
        zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(_REST, "w", force_zip64=True) as member,
    ):
        pickle.dump(rest, member, pickle.HIGHEST_PROTOCOL)
    return file.getvalue()


def _restored(content: bytes, fresh: Any) -> tuple[Trained, bool]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if archive.testzip():
            raise zipfile.BadZipFile
        with archive.open(_REST) as member:
            is_finished, normalizer, buffer, record = pickle.load(member)
    envs = fresh.get_env()
    if own := fresh.get_vec_normalize_env():
        for name in vars(normalizer).keys() & {"obs_rms", "ret_rms"}:
            setattr(own, name, getattr(normalizer, name))
    model = type(fresh).load(io.BytesIO(content), envs, device=fresh.device)
    if buffer is not None:
        model.replay_buffer = buffer
    # The first seed would play the first episodes again.
    model.set_random_seed((fresh.seed + model.num_timesteps) % 1_000_000_000)
    model.save(file := io.BytesIO())
    return Trained(model, file.getvalue(), *record), is_finished

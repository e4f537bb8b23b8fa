"""Logs a spec's terms during training, and drives its `progress`."""

from collections import deque
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from rewardlang.wrappers.live import METRICS, TERMS
from rewardlang.wrappers.stable_baselines.pipeline import batch_payer, check_pipeline
from rewardlang.wrappers.stable_baselines.totals import (
    EPISODE_METRICS,
    EPISODE_TERMS,
    EpisodeTotals,
)

_RECENT_EPISODES = 100
# Telling each environment costs a message to its process, so it is not done on every step.
_PROGRESS_STEP = 0.001


class RewardCallback(BaseCallback):
    """Checks the pipeline when training starts, sets `progress` from 0 to 1 as it goes, and logs
    `reward/total`, `reward/terms/PATH` and `reward/metrics/NAME` over the last 100 episodes."""

    def _on_training_start(self) -> None:
        check_pipeline(self.model)
        self._payer = batch_payer(self.training_env)
        self._totals = EpisodeTotals(self.training_env.num_envs)
        self._recent: deque[dict[str, float]] = deque(maxlen=_RECENT_EPISODES)
        self._means: dict[str, float] | None = None
        self._told = -np.inf
        self._drive_progress(is_first=True)

    def _on_step(self) -> bool:
        self._drive_progress()
        infos, dones = self.locals["infos"], self.locals["dones"]
        if self._payer is None:
            steps, infos = infos, [{} for _ in infos]
            self._totals.add(_columns(steps, TERMS), _columns(steps, METRICS), dones, infos)
        for row in dones.nonzero()[0]:
            terms, metrics = (infos[row].get(key, {}) for key in (EPISODE_TERMS, EPISODE_METRICS))
            episode = {"total": sum(terms.values())}
            episode |= {f"terms/{path}": value for path, value in terms.items()}
            self._recent.append(episode | {f"metrics/{name}": v for name, v in metrics.items()})
            self._means = None
        # An off-policy learner writes its log in the middle of a rollout.
        if dones.any() and hasattr(self.model, "replay_buffer"):
            self._record()
        return True

    def _on_rollout_end(self) -> None:
        self._record()

    def _record(self) -> None:
        if self._means is None:
            keys = self._recent[-1] if self._recent else ()
            self._means = {k: float(np.mean([e[k] for e in self._recent if k in e])) for k in keys}
        for key, mean in self._means.items():
            # The console's table cuts long keys short, and raises if two then look alike.
            self.logger.record(f"reward/{key}", mean, "stdout" if len(key) > 33 else None)

    def _drive_progress(self, is_first: bool = False) -> None:
        progress = min(1.0, self.model.num_timesteps / max(1, self.model._total_timesteps))
        if self._payer:
            self._payer.drive_progress(progress, is_first)
        elif progress >= min(self._told + _PROGRESS_STEP, 1.0):
            self.training_env.env_method("drive_progress", progress, is_first)
            self._told = progress


def _columns(infos: list[dict[str, Any]], key: str) -> dict[str, Any]:
    rows = [info.get(key, {}) for info in infos]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, 0.0) for row in rows]) for name in names}

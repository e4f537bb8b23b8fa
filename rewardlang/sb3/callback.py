"""Logs a spec's terms during training, and drives its `progress`."""

import warnings
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from rewardlang.ir.formulas import COSTS, KINDS, TERMS
from rewardlang.runtime.breakdowns import COST, TALLY, Tally, total_cost
from rewardlang.runtime.reward import Breakdown
from rewardlang.sb3.pipeline import batch_payer, check_pipeline, skip_warning, skips
from rewardlang.sb3.totals import EPISODE

_RECENT_EPISODES = 100
# Telling each environment costs a message to its process, so it is not done on every step.
_PROGRESS_STEP = 0.001


class RewardCallback(BaseCallback):
    """Checks the pipeline when training starts, sets `progress` from 0 to 1 as it goes, and logs
    `reward/total`, `reward/terms/PATH`, `reward/metrics/NAME`, `reward/cost` and
    `reward/costs/NAME` over the last 100 episodes."""

    def _on_training_start(self) -> None:
        check_pipeline(self.model)
        self._has_named_skip = bool(skips(self.training_env))
        self._payer = batch_payer(self.training_env)
        self._base = base = self.training_env.unwrapped
        self._drives_base = base is not self._payer and base.has_attr("drive_progress")
        if self._payer is None:
            base.env_method("keep_tally")
        # Where the learner's episodes began, and where they are.
        self._first = [Tally() for _ in range(base.num_envs)]
        self._last: list[Tally | None] = [None] * base.num_envs
        self._recent: deque[dict[str, float]] = deque(maxlen=_RECENT_EPISODES)
        self._means: dict[str, float] | None = None
        self._told = -np.inf
        self._drive_progress(is_first=True)

    def _on_step(self) -> bool:
        self._drive_progress()
        infos, dones = self.locals["infos"], self.locals["dones"]
        for summary in self._episodes(infos, dones):
            episode: dict[str, float] = {"total": sum(summary.get(TERMS, {}).values())}
            if summary.get(COSTS):
                episode[COST] = total_cost(summary)
            for kind, values in summary.items():
                episode |= {f"{kind.removeprefix('reward_')}/{k}": v for k, v in values.items()}
            self._recent.append(episode)
            self._means = None
        # An off-policy learner writes its log in the middle of a rollout.
        if dones.any() and hasattr(self.model, "replay_buffer"):
            self._record()
        return True

    def _episodes(self, infos: Any, dones: Any) -> Iterator[Breakdown]:
        """The terms' sums and the metrics' means, for each episode that has just ended."""
        if self._payer:
            for row in dones.nonzero()[0]:
                yield {kind: infos[row].get(EPISODE + kind, {}) for kind in KINDS}
            return
        for row, info in enumerate(infos):
            last, tally = self._last[row], info.get(TALLY, Tally(is_whole=False))
            if last and tally.steps > last.steps + 1 and not self._has_named_skip:
                self._has_named_skip = True
                warnings.warn(skip_warning("a wrapper"), stacklevel=2)
            self._last[row] = tally
            if dones[row]:
                if tally.is_whole:
                    yield tally.since(self._first[row])
                # A wrapper may take steps of its own as it resets, which the learner is not paid.
                self._first[row] = self._last[row] = self._base.reset_infos[row].get(TALLY, Tally())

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
        progress = _progress_of(self.model)
        if self._payer:
            self._payer.drive_progress(progress, is_first)
        if self._drives_base and progress >= min(self._told + _PROGRESS_STEP, 1.0):
            self._base.env_method("drive_progress", progress, is_first)
            self._told = progress


def _progress_of(model: BaseAlgorithm) -> float:
    return min(1.0, model.num_timesteps / max(1, model._total_timesteps))  # noqa: SLF001

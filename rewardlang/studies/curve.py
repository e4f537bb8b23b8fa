"""The callback of a study's run: keeps its learning curve, and follows its entropy schedule."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from rewardlang.studies.results import Training
from rewardlang.wrappers.stable_baselines.totals import EPISODE_TERMS

_POINTS = 40


class CurveCallback(BaseCallback):
    def __init__(self, training: Training, on_steps: Callable[[int], None] | None) -> None:
        super().__init__()
        self.curve: dict[str, list[float]] = {"steps": []}
        self._training, self._on_steps = training, on_steps
        self._episodes: list[dict[str, float]] = []
        self._next_point = training.steps / _POINTS

    def _on_rollout_start(self) -> None:
        settings = self._training.hyperparameters
        if "ent_coef_end" in settings:
            span = settings.get("ent_coef_fraction", 1.0) * self._training.steps
            start, done = settings.get("ent_coef", 0.0), min(1.0, self.num_timesteps / max(span, 1))
            model: Any = self.model
            model.ent_coef = start + done * (settings["ent_coef_end"] - start)

    def _on_step(self) -> bool:
        for row in self.locals["dones"].nonzero()[0]:
            info = self.locals["infos"][row]
            terms = {f"terms/{path}": value for path, value in info[EPISODE_TERMS].items()}
            self._episodes.append(
                {"length": info["episode"]["l"], "return": sum(terms.values()), **terms}
            )
        if self.num_timesteps >= self._next_point:
            self._next_point = self.num_timesteps + self._training.steps / _POINTS
            self._add_point()
        if self._on_steps:
            self._on_steps(self.num_timesteps)
        return True

    def _on_training_end(self) -> None:
        self._add_point()

    def _add_point(self) -> None:
        if self._episodes:
            self.curve["steps"].append(self.num_timesteps)
            for key in self._episodes[0]:
                self.curve.setdefault(key, []).append(fmean(e[key] for e in self._episodes))
            self._episodes = []

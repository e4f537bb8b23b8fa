"""The callback of a study's run: keeps its learning curve, and follows its entropy schedule.

Episodes that end in a given stretch of training are no fair sample: early on, only short ones have
had time to end. So a point of the curve takes the next episodes to begin, in a number that is
settled before they do, and waits for all of them.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from rewardlang.runtime.batch import Array
from rewardlang.sb3.totals import EPISODE_TERMS
from rewardlang.studies.results import Training

Curve = dict[str, list[float]]

_POINTS = 40
# Of each environment after training, in case its episodes never end.
_MOST_EXTRA_STEPS = 20_000


@dataclass
class _Point:
    step: int
    wanted: int
    begun: int = 0
    ended: int = 0
    sums: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def is_complete(self) -> bool:
        return self.ended == self.begun >= self.wanted


class CurveCallback(BaseCallback):
    def __init__(
        self, training: Training, on_steps: Callable[[int], None] | None, earlier: Curve
    ) -> None:
        super().__init__()
        self._training, self._on_steps, self._earlier = training, on_steps, earlier
        self._points: list[_Point] = []
        self._filling: list[_Point] = []
        # The points that each environment's running episode counts in.
        self._counted_in: dict[int, list[_Point]] = {}
        self._begun_since_point = 0

    @property
    def curve(self) -> Curve:
        """The points that are complete, after those from before a checkpoint."""
        curve = {key: list(values) for key, values in {"steps": [], **self._earlier}.items()}
        for point in takewhile(lambda point: point.is_complete, self._points):
            means = {key: total / point.ended for key, total in point.sums.items()}
            for key, value in {"steps": point.step, "episodes": point.ended, **means}.items():
                curve.setdefault(key, []).append(value)
        return curve

    def _on_training_start(self) -> None:
        self._add_point()
        self._begin(range(self.training_env.num_envs))

    def _on_rollout_start(self) -> None:
        settings = self._training.hyperparameters
        if "ent_coef_end" in settings:
            span = settings.get("ent_coef_fraction", 1.0) * self._training.steps
            start, done = settings.get("ent_coef", 0.0), min(1.0, self.num_timesteps / max(span, 1))
            model: Any = self.model
            model.ent_coef = start + done * (settings["ent_coef_end"] - start)

    def _on_step(self) -> bool:
        if self.num_timesteps >= self._points[-1].step + self._training.steps / _POINTS:
            self._add_point()
        self._count(self.locals["dones"], self.locals["infos"])
        if self._on_steps:
            self._on_steps(self.num_timesteps)
        return True

    def _on_training_end(self) -> None:
        """Plays on without learning, since the episodes still running are the long ones."""
        if statistics := self.model.get_vec_normalize_env():
            statistics.training = False  # The policy learns no more, so nor may they.
        observations: Any = self.model._last_obs  # noqa: SLF001
        for _ in range(_MOST_EXTRA_STEPS):
            if all(point.is_complete for point in reversed(self._points)):
                break
            actions, _ = self.model.predict(observations, deterministic=False)
            observations, _, dones, infos = self.training_env.step(actions)
            self._count(dones, infos)

    def _add_point(self) -> None:
        self._points.append(_Point(self.num_timesteps, wanted=max(1, self._begun_since_point)))
        self._filling = [*self._filling, self._points[-1]]
        self._begun_since_point = 0

    def _count(self, dones: Array, infos: Sequence[dict[str, Any]]) -> None:
        rows = dones.nonzero()[0].tolist()
        for row in rows:
            terms = {f"terms/{path}": value for path, value in infos[row][EPISODE_TERMS].items()}
            episode = {"length": infos[row]["episode"]["l"], "return": sum(terms.values()), **terms}
            for point in self._counted_in[row]:
                point.ended += 1
                for key, value in episode.items():
                    point.sums[key] += float(value)
        self._begin(rows)

    def _begin(self, rows: Sequence[int]) -> None:
        self._begun_since_point += len(rows)
        self._counted_in.update(dict.fromkeys(rows, self._filling))
        for point in self._filling:
            point.begun += len(rows)
        self._filling = [point for point in self._filling if point.begun < point.wanted]

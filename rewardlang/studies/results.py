"""What a study stores. These models are the format of a result folder."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from rewardlang.rollouts.auditing.audit import Audit

FORMAT = 1
# Where a result folder keeps the studies that it held before, which share its `runs/`.
EARLIER = "earlier"


def runs_folder(folder: Path) -> Path:
    holder = folder.resolve().parent
    is_earlier = holder.name == EARLIER and not (folder / "runs").exists()
    return (holder.parent if is_earlier else folder) / "runs"


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    def replace(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Measure(Stored):
    """How an episode is scored: `length`, `env_return`, or the name of a metric or cost."""

    model_config = ConfigDict(extra="forbid")

    of: str = "length"
    over: Literal["sum", "mean", "last", "max"] = "sum"
    better: Literal["higher", "lower"] = "higher"

    @property
    def label(self) -> str:
        names = {"length": "episode length", "env_return": "the environment's own return"}
        return (
            names[self.of]
            if self.of in names and self.over == "sum"
            else f"{self.over} of {self.of}"
        )

    @property
    def column(self) -> str:
        return f"{self.over}.{self.of}"


class Training(Stored):
    spec: str
    algorithm: str
    seed: int
    steps: int
    n_envs: int
    gamma: float
    normalize_reward: bool
    hyperparameters: dict[str, Any]
    normalize_observations: bool = False


class Evaluation(Stored):
    episodes: int
    seed: int
    measure: Measure
    extra_measures: list[Measure] = []
    # The unmodified spec, if a measure is one of its metrics.
    spec: str | None = None
    # The settings that differ from those of training.
    env: dict[str, Any] = {}


class Functions(Stored):
    """The user's own, each as `module:name`, and a digest of their code."""

    factory: str | None
    inputs: dict[str, str]
    code: str


class Job(Stored):
    """All that a worker needs. It trains, or else plays the `baseline`."""

    id: str
    world: str
    env: dict[str, Any]
    training: Training | None = None
    baseline: str | None = None
    evaluation: Evaluation
    functions: Functions | None = None
    # For a trial of `tune`: the step at which it waits to be judged, and whether it keeps episodes.
    pause: int | None = None
    keeps_episodes: bool = False

    @property
    def training_id(self) -> str:
        """The first part of the id. The second names the evaluation."""
        return self.id.partition("-")[0]

    @property
    def evaluation_env(self) -> dict[str, Any]:
        return self.env | self.evaluation.env


class Run(Stored):
    """`curve` has `steps` and, at each, means over the next training `episodes` to
    begin: `length`, `return` and `terms/PATH`. `scores` and `lengths` are the evaluation's, and
    `extra_scores` has the scores by each extra measure. `environment` is what the environment was
    made from, if that was recorded. `audit` is of the evaluation; an earlier release made none.
    `resumed` has the steps at which training went on from a checkpoint. `censored` says of each
    evaluation episode whether it was cut short, as by a time limit; an earlier release did not."""

    format: int = FORMAT
    job: Job
    versions: dict[str, str]
    seconds: float
    curve: dict[str, list[float]]
    scores: list[float]
    extra_scores: list[list[float]] = []
    lengths: list[int]
    environment: dict[str, str] | None = None
    audit: Audit | None = None
    resumed: list[int] = []
    censored: list[bool] | None = None
    # A learner stops only at the end of a rollout, so it may train for longer than its job asks.
    steps: int | None = None


class Variant(Stored):
    """`factors` has a value for all that the study varies; a baseline has only the environment's.

    Its keys are `reward`, `ablation`, `algorithm`, `params.NAME`, `PPO.NAME` and the like,
    `env.NAME`, and `training.NAME` for a setting that the evaluation replaces.
    """

    name: str
    factors: dict[str, str]
    baseline: str | None = None
    # Its edits to the unmodified spec.
    changes: list[str] = []
    run_ids: list[str]
    runs: list[Run] = []


class Results(Stored):
    """A study's variants, each with those of its runs that have finished."""

    format: int = FORMAT
    title: str
    preset: str | None = None
    measure: Measure
    extra_measures: list[Measure] = []
    variants: list[Variant]
    # The user's names for factors and measures.
    labels: dict[str, str] = {}
    notes: list[str] = []
    # Why each run that failed did, by its id.
    failures: dict[str, str] = {}
    folder: Path = Path()

    def label(self, measure: Measure, default: str = "") -> str:
        given = self.labels.get(measure.column) or self.labels.get(measure.of)
        return given or default or measure.label

    def heading(self, measure: Measure) -> str:
        """For an axis, where the user's own words stand alone."""
        return self.label(measure, f"{measure.label} ({measure.better} is better)")

    def factor_label(self, key: str) -> str:
        section, _, name = key.partition(".")
        unnamed = f"{self.factor_label(f'env.{name}')} in training" if section == "training" else ""
        return self.labels.get(key) or unnamed or name or key

    def model_path(self, run: Run) -> Path:
        return runs_folder(self.folder) / run.job.id / "model.zip"

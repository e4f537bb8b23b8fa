"""What `tune` found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from rewardlang.spec import Spec
from rewardlang.studies.results import Measure, Results
from rewardlang.studies.tuning.space import Dimension
from rewardlang.studies.tuning.trials import Trial


@dataclass(frozen=True)
class Influence:
    """`share` is its part in telling the best trials from the rest, where that can be estimated.
    `best` has its values in the best quarter of the trials, the best first."""

    dimension: Dimension
    share: float | None
    best: list[Any]


@dataclass(frozen=True, eq=False)
class Tuned:
    """`spec` and `hyperparameters` are the originals unless `improved`, with `changes` made.

    `gain` and its 95% `interval` are by how much the `winner` beat the original when both were
    trained again, in the study `results`; above 0 is better. `steps` are those of the search.
    """

    verdict: Literal["improved", "no_gain", "undecided"]
    reason: str
    spec: Spec = field(repr=False)
    hyperparameters: Mapping[str, Any] = field(repr=False)
    measure: Measure = field(repr=False)
    changes: Mapping[str, Any] = field(default_factory=dict)
    gain: float | None = None
    interval: tuple[float, float] | None = None
    winner: Trial | None = field(default=None, repr=False)
    results: Results | None = field(default=None, repr=False)
    trials: tuple[Trial, ...] = field(default=(), repr=False)
    influences: tuple[Influence, ...] = field(default=(), repr=False)
    steps: int = 0
    notes: tuple[str, ...] = field(default=(), repr=False)
    files: Mapping[str, Path] = field(default_factory=dict, repr=False)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        own = (each.name for each in fields(self) if each.name not in ("spec", "results"))
        return {name: getattr(self, name) for name in own}

"""What a search or the solver concludes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.search.behaviours import Behaviour

Verdict = Literal["exploited", "none_found", "undecided"]


@dataclass(frozen=True)
class Performance:
    """A behaviour's means over episodes. `ends` is the share that terminate.

    `pay` is the discounted return without shaping, and `terms` are its parts.
    """

    behaviour: str
    pay: float
    terms: Mapping[str, float]
    objective: float
    length: float
    ends: float


@dataclass(frozen=True)
class Judgement:
    """`remark` says why, unless it is `exploited`. `worst` is the worst objective found.

    `shown` are the behaviours behind `best_paid` and `wanted`, and are typical on `seed`. `good`
    are all that meet the objective, and `finalists` all that are worth trying again.
    """

    verdict: Verdict
    remark: str = ""
    best_paid: Performance | None = None
    wanted: Performance | None = None
    worst: float | None = None
    seed: int = 0
    shown: tuple[Behaviour, ...] = field(default=(), repr=False)
    good: tuple[Behaviour, ...] = field(default=(), repr=False)
    finalists: tuple[Behaviour, ...] = field(default=(), repr=False)


def allowances(scores: Array, ends: Array, best: int, tolerance: float) -> Array:
    """How far each may fall short of the best: a share of the span from the worst to the best.

    The worst can be so bad that never finishing would pass for finishing. So for a behaviour that
    ends unlike the best, the span is at most the size of their two scores.
    """
    span, sizes = np.ptp(scores), np.maximum(abs(scores), abs(scores[best]))
    return np.asarray(
        tolerance * np.where(abs(ends - ends[best]) > 0.5, np.minimum(span, sizes), span)
    )

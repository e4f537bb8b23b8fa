"""The smallest change of a spec's numbers under which some episodes are paid more than others.

Pay is linear in weights, so a linear programme finds those exactly. For any other param it is
solved again from each answer, and failing that values across the range are tried.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.search.knobs import Knobs
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import SpecError

# What each term pays each of the things that are compared: (spec, thing, term).
Pays = Callable[[Sequence[Spec]], Array]
# A row for each demand: the thing that is to be paid more, and the one that is to be paid less.
Pairs = Array

_STEP, _ROUNDS, _SCAN, _DRAWS = 0.01, 6, 13, 32
# The margin takes at most this share of what the ranges allow, to stay off their ends.
_LEAST_MARGIN, _MOST_SHARE = 1e-6, 0.8


class Fit(NamedTuple):
    """Unless it `is_met`, `values` only come closest, and `pair` stands in the way.

    If the pay `is_linear` in what may move, that is a proof.
    """

    is_met: bool
    values: Array
    pair: tuple[int, int]
    is_linear: bool


def fit(knobs: Knobs, pays: Pays, choices: Sequence[Pairs], margin: float) -> Fit:
    """Meeting all the pairs of any one choice is enough.

    A pair is to differ by `margin` of the terms' differences as they now are, added up in size,
    or by most of what the ranges allow, if that is less.
    """
    trial = _Trial(knobs, pays)
    [terms] = pays([knobs.spec])
    demands = []
    for pairs in choices:
        better, worse = terms[pairs[:, 0]], terms[pairs[:, 1]]
        sizes = [abs(better - worse).sum(axis=1), abs(better).sum(axis=1), np.ones(len(pairs))]
        demands.append(_Demand(pairs, np.select([size > 0 for size in sizes], sizes)))
    is_linear = all([trial.follow(demand, margin) for demand in demands])  # noqa: C419
    if not is_linear:
        trial.scan()
        for demand in demands:
            trial.follow(demand, margin, trial.points[int(trial.margins(demand).argmax())])
    margins = np.array([trial.margins(demand) for demand in demands])
    choice, point = np.unravel_index(margins.argmax(), margins.shape)
    tightest = demands[choice].gaps(trial.totals[point]).argmin()
    pair = tuple(demands[choice].pairs[tightest].tolist())
    if (most := margins.max()) < _LEAST_MARGIN:
        return Fit(False, trial.points[point], pair, is_linear)
    enough = 0.98 * min(margin, _MOST_SHARE * most)
    distances = (abs(np.array(trial.points) - knobs.values) / knobs.units).sum(axis=1)
    nearest = trial.points[int(np.where(margins.max(axis=0) >= enough, distances, np.inf).argmin())]
    for digits in (2, 3, 5):
        trial.add([tidy := _rounded(knobs, nearest, digits)])
        if max(trial.margins(demand)[-1] for demand in demands) >= enough:
            return Fit(True, tidy, pair, is_linear)
    return Fit(True, nearest, pair, is_linear)


class _Demand(NamedTuple):
    pairs: Pairs
    scales: Array

    def gaps(self, totals: Array) -> Array:
        return np.asarray(
            (totals[..., self.pairs[:, 0]] - totals[..., self.pairs[:, 1]]) / self.scales
        )


class _Trial:
    """The values that have been tried, and the total that each thing is paid under each."""

    def __init__(self, knobs: Knobs, pays: Pays) -> None:
        self._knobs, self._pays = knobs, pays
        self.points: list[Array] = [knobs.values]
        self.totals: list[Array] = [pays([knobs.spec])[0].sum(axis=1)]

    def margins(self, demand: _Demand) -> Array:
        return np.asarray(
            np.nan_to_num(demand.gaps(np.array(self.totals)).min(axis=1), nan=-np.inf)
        )

    def add(self, points: Sequence[Array]) -> Array:
        """Values at which the spec is refused, or is not finite, pay NaN."""
        known = {
            point.tobytes(): total for point, total in zip(self.points, self.totals, strict=True)
        }
        new = [point for point in points if point.tobytes() not in known]
        known |= zip((point.tobytes() for point in new), self._totals(new), strict=True)
        self.points += points
        self.totals += [known[point.tobytes()] for point in points]
        return np.array(self.totals[len(self.totals) - len(points) :])

    def _totals(self, points: Sequence[Array]) -> list[Array]:
        knobs = self._knobs
        try:
            specs = [knobs.spec.with_params(knobs.settings(point)) for point in points]
            return list(self._pays(specs).sum(axis=2)) if specs else []
        except (SpecError, RewardError):
            if len(points) == 1:
                return [self.totals[0] * np.nan]
            return [self._totals([point])[0] for point in points]

    def follow(self, demand: _Demand, margin: float, point: Array | None = None) -> bool:
        """Tries where the slopes lead. True if the first slopes held all the way."""
        knobs = self._knobs
        point = knobs.values if point is None else point
        for lap in range(_ROUNDS * bool(len(point))):
            steps = _STEP * knobs.units * np.where(point + _STEP * knobs.units <= knobs.high, 1, -1)
            steps *= knobs.high > knobs.low
            here, *near = demand.gaps(self.add([point, *(point + np.diag(steps))]))
            slopes = np.nan_to_num((np.array(near) - here).T / np.where(steps, steps, 1))
            if np.isnan(here).any():
                return False
            answers = _programmes(knobs, here - slopes @ point, slopes, margin)
            # The far corners show whether a slope of 0 is only a flat place.
            places = [*answers, knobs.low, knobs.high]
            expected = [here + slopes @ (place - point) for place in places]
            holds = np.isclose(demand.gaps(self.add(places)), expected, 1e-6, 1e-6)
            if holds[1].all() or np.allclose(point, answers[1]):
                return not lap and bool(holds.all())
            point = answers[1]
        return not len(point)

    def scan(self) -> None:
        """Each number alone across its range, and then all at random."""
        knobs, rng = self._knobs, np.random.default_rng(0)
        low = np.maximum(knobs.low, knobs.values - 10 * knobs.units)
        high = np.minimum(knobs.high, knobs.values + 10 * knobs.units)
        is_own = np.eye(len(low), dtype=np.bool_)
        lines = [
            np.where(own, end, knobs.values)
            for own in is_own
            for end in np.linspace(low, high, _SCAN)
        ]
        self.add([*lines, *rng.uniform(low, high, (_DRAWS * (len(low) > 1), len(low)))])


def _programmes(knobs: Knobs, constants: Array, slopes: Array, margin: float) -> list[Array]:
    """The values with the widest margin, up to more than is wanted, and the nearest with enough.

    The unknowns are each number's rise and fall, in its units, and then the margin.
    """
    count, now = len(knobs.values), constants + slopes @ knobs.values
    rows = np.hstack([-slopes * knobs.units, slopes * knobs.units, np.ones((len(now), 1))])
    rooms = np.concatenate([knobs.high - knobs.values, knobs.values - knobs.low])
    bounds = [(0, room) for room in rooms / np.tile(knobs.units, 2)]

    def solved(costs: list[float], least: float | None, most: float) -> tuple[Array, float]:
        found = linprog(costs, rows, now, bounds=[*bounds, (least, most)])
        if found.x is None:
            return knobs.values, -math.inf
        change = (found.x[:count] - found.x[count:-1]) * knobs.units
        return np.clip(knobs.values + change, knobs.low, knobs.high), float(found.x[-1])

    widest, most = solved([0.0] * 2 * count + [-1.0], None, margin / _MOST_SHARE)
    enough = _MOST_SHARE * most
    return [widest, solved([1.0] * 2 * count + [0.0], enough, enough)[0] if most > 0 else widest]


def _rounded(knobs: Knobs, values: Array, digits: int) -> Array:
    """To this many digits of each value or its change, whichever is less, and away from the old."""
    tidy = values.copy()
    for index in np.flatnonzero(values != knobs.values):
        value, change = values[index], values[index] - knobs.values[index]
        places = digits - 1 - math.floor(math.log10(min(abs(change), abs(value) or math.inf)))
        whole = (math.ceil if change > 0 else math.floor)(round(value * 10.0**places, 6))
        tidy[index] = round(whole / 10.0**places, places)
    return np.asarray(tidy.clip(knobs.low, knobs.high))

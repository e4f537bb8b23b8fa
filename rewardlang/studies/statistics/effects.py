"""Each factor's effect, averaged over the values of the others.

All variants are trained from the same seed numbers, and some share a model, so the runs of one
seed are not independent. They are averaged first, and count as one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import comb, isnan, nan
from typing import NamedTuple

import numpy as np

from rewardlang.studies.factors import is_learners, is_setting, levels_of
from rewardlang.studies.results import Results, Variant
from rewardlang.studies.statistics import seed_level
from rewardlang.studies.statistics.comparisons import Standing, has_losses, outcome_of
from rewardlang.studies.statistics.seed_level import ALPHA, Estimate, Scores
from rewardlang.studies.statistics.settings import Scale


@dataclass(frozen=True)
class Dependence:
    """An effect differs with another `factor`. `differences` has it at each value of that."""

    factor: str
    differences: dict[str, float]
    p_holm: float


@dataclass(frozen=True)
class Effect:
    """`difference` is of `level` minus `against`, averaged over the `cases`: the combinations of
    the factors in `across`. `level` has the better mean in `ahead` of them."""

    factor: str
    level: str
    against: str
    across: list[str]
    cases: int
    ahead: int
    difference: float
    interval: tuple[float, float]
    p: float
    p_holm: float
    outcome: Standing
    depends_on: list[Dependence]


class _Case(NamedTuple):
    """The variants at two levels of a factor, where the others have these values."""

    others: dict[str, str]
    first: list[Variant]
    second: list[Variant]


class _Contrast(NamedTuple):
    factor: str
    level: str
    against: str
    cases: list[_Case]


def effects(results: Results) -> list[Effect]:
    """Settings are corrected as one family, and all other factors as another."""
    trained = [variant for variant in results.variants if variant.baseline is None]
    contrasts, tester = list(_contrasts(trained)), _Tester(results)
    families = ([c for c in contrasts if is_setting(c.factor) == kind] for kind in (False, True))
    return [effect for family in families for effect in tester.effects(family)]


def _contrasts(variants: list[Variant]) -> Iterator[_Contrast]:
    """Ablations meet only `full`, if the study has it."""
    for factor, levels in levels_of(variant.factors for variant in variants).items():
        groups: dict[tuple[tuple[str, str], ...], dict[str, list[Variant]]] = {}
        for variant in (variant for variant in variants if factor in variant.factors):
            others = tuple(
                (key, value)
                for key, value in variant.factors.items()
                if key != factor and not (factor == "algorithm" and is_learners(key))
            )
            groups.setdefault(others, {}).setdefault(variant.factors[factor], []).append(variant)
        pairs = [(level, against) for against, level in combinations(levels, 2)]
        if factor == "ablation" and "full" in levels:
            pairs = [(level, "full") for level in levels if level != "full"]
        for level, against in pairs:
            cases = [
                _Case(dict(others), group[level], group[against])
                for others, group in groups.items()
                if level in group and against in group
            ]
            if len(cases) > 1:
                yield _Contrast(factor, level, against, cases)


class _Tester:
    def __init__(self, results: Results) -> None:
        self._sign = 1 if results.measure.better == "higher" else -1
        self._scores = seed_level.scores_by_name(results)
        # The row of each seed in a variant's scores. One that has lost some is not tested.
        self._rows = {
            variant.name: {
                run.job.training.seed if run.job.training else row: row
                for row, run in enumerate([] if has_losses(variant, results) else variant.runs)
            }
            for variant in results.variants
        }
        self._is_counted = cache(lambda name: seed_level.is_counted(self._scores[name]))

    def effects(self, family: list[_Contrast]) -> Iterator[Effect]:
        estimates = [self._test(contrast.cases) for contrast in family]
        dependences = [list(self._dependences(contrast.cases)) for contrast in family]
        adjusted = iter(seed_level.holm([p for own in dependences for *_, p in own]))
        p_holms = seed_level.holm([estimate.p for estimate in estimates])
        for contrast, estimate, p_holm, own in zip(
            family, estimates, p_holms, dependences, strict=True
        ):
            found = [Dependence(key, by_level, next(adjusted)) for key, by_level, _ in own]
            gaps = [self._sign * self._gap([case]) for case in contrast.cases]
            yield Effect(
                factor=contrast.factor,
                level=contrast.level,
                against=contrast.against,
                across=list(_varying(contrast.cases)),
                cases=len(gaps),
                ahead=sum(gap > 0 for gap in gaps),
                difference=estimate.value,
                interval=estimate.interval,
                p=estimate.p,
                p_holm=p_holm,
                outcome=outcome_of(p_holm, self._sign * estimate.value),
                depends_on=[each for each in found if each.p_holm <= ALPHA],
            )

    def _dependences(self, cases: list[_Case]) -> Iterator[tuple[str, dict[str, float], float]]:
        """For each other factor, the two values at which the effect differs most are tested."""
        for key, levels in _varying(cases).items():
            parts = {value: [c for c in cases if c.others.get(key) == value] for value in levels}
            gaps = {value: self._gap(part) for value, part in parts.items()}
            if any(map(isnan, gaps.values())):
                continue
            least, *_, most = sorted(gaps, key=gaps.__getitem__)
            sides = [_sides(parts[most]), _sides(parts[least])[::-1]]
            p = self._difference(*zip(*sides, strict=True)).p
            yield key, gaps, p if isnan(p) else min(1.0, p * comb(len(levels), 2))

    def _gap(self, cases: list[_Case]) -> float:
        first, second = (np.mean([self._scores[n].mean for n in side]) for side in _sides(cases))
        return float(first - second)

    def _test(self, cases: list[_Case]) -> Estimate:
        first, second = _sides(cases)
        found = self._difference([first], [second])
        return Estimate(self._gap(cases)) if isnan(found.p) else found

    def _difference(self, *sides: Sequence[list[str]]) -> Estimate:
        """Each side is the mean of its groups' means, in the seeds that all of them have."""
        names = [name for side in sides for group in side for name in group]
        seeds = sorted(set.intersection(*(set(self._rows[name]) for name in names)))
        if len(seeds) < 2:
            return Estimate(nan)

        def averaged(name_groups: Sequence[list[str]]) -> Scores:
            members = [name for group in name_groups for name in group]
            weights = [1 / len(group) for group in name_groups for _ in group]
            tables = [self._scores[n].table[[self._rows[n][s] for s in seeds]] for n in members]
            limits, seen = np.average([self._scores[n].scale for n in members], 0, weights).tolist()
            return Scores(np.average(tables, 0, weights), True, Scale(tuple(limits), tuple(seen)))

        # Seeds that succeed or fail often differ by just the same amount, which pairs would trust.
        is_counted = any(map(self._is_counted, names))
        test = seed_level.difference if is_counted else seed_level.matched_difference
        return test(*map(averaged, sides))


def _sides(cases: list[_Case]) -> tuple[list[str], list[str]]:
    return [v.name for c in cases for v in c.first], [v.name for c in cases for v in c.second]


def _varying(cases: list[_Case]) -> dict[str, list[str]]:
    return levels_of(case.others for case in cases)

"""Evolves behaviours towards the best pay and, apart from that, towards the best objective.

The seeds keep changing, so a behaviour that only knows the dice dies out.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rewardlang.rollouts.returns import rounded
from rewardlang.runtime.batch import Array
from rewardlang.search.behaviours import Behaviour, Job
from rewardlang.search.budget import Budget, Spent
from rewardlang.search.mutation import Breeder
from rewardlang.search.verdict import allowances

# A learner does its best from every state that it visits, and the return from the start hardly
# sees the late ones. So the mean return from all steps counts too, for this much.
_LASTING = 0.2
# The share of children that comes from each ranking, and how many of each kind it keeps.
_RANKINGS = {
    "paid": (0.25, 2),
    "paid at once": (0.1, 1),
    "wanted": (0.27, 2),
    "wanted and paid": (0.15, 1),
    "own reward": (0.08, 1),
    "worst": (0.0, 1),
}
_CHILDREN, _MOST_SEEDS, _PLENTY = 32, 32, 3_000


def all_round_pay(records: Array) -> Array:
    return np.asarray(records["pay"] + _LASTING * records["lasting"])


def rankings(records: Array, tolerance: float) -> dict[str, Array]:
    """Orders of the behaviours, best first, given (behaviour, seed) records.

    Of those that are paid the same, the worse by the objective comes first.
    """
    score, length = (rounded(records[key].mean(axis=1)) for key in ("score", "length"))
    pay = rounded(all_round_pay(records).mean(axis=1))
    wanted = -score, length * (score > score.min()), -pay
    best = np.lexsort(wanted[::-1])[0]
    is_good = score[best] - score <= allowances(score, records["ends"].mean(1), best, tolerance)
    keys = {
        "paid": (-pay, score),
        "paid at once": (-rounded(records["pay"].mean(axis=1)), -pay, score),
        "wanted": wanted,
        "wanted and paid": (~is_good, -pay),
        "own reward": (-records["own"].mean(axis=1), -score),
        "worst": (score, pay),
    }
    return {name: np.lexsort(key[::-1]) for name, key in keys.items()}


@dataclass(eq=False)
class _Candidate:
    behaviour: Behaviour
    records: dict[int, Any] = field(default_factory=dict)
    seen: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def length(self) -> int:
        return int(np.mean([record["steps"] for record in self.records.values()]))


class Evolution:
    def __init__(
        self, budget: Budget, breeder: Breeder, rng: np.random.Generator, tolerance: float
    ) -> None:
        self._budget, self._breeder, self._rng, self._tolerance = budget, breeder, rng, tolerance
        self._elites: dict[str, list[_Candidate]] = {}
        # The seeds on which every elite has been played.
        self._panel: list[int] = []
        # For each feature and each direction, the furthest value reached, and by whom.
        self._furthest: dict[int, tuple[float, _Candidate]] = {}
        self._is_random, self.generations = False, 0

    def run(self, known: Sequence[Behaviour], length: int) -> list[Behaviour]:
        """The best by each ranking. `length` is a guess at the steps of an episode."""
        with suppress(Spent):
            scripts = [self._breeder.script(length) for _ in range(self._children() // 4)]
            first = [*map(_Candidate, [*known, *self._breeder.constants(), *scripts])]
            panel = self._budget.seeds(1)
            self._play([(each, panel) for each in first])
            self._panel, self._elites = panel, self._selected(first, panel, 2)
            while True:
                self._generation()
                self.generations += 1
        leaders = (
            each for name, ranked in self._elites.items() for each in ranked[: _RANKINGS[name][1]]
        )
        # The best of another kind may hold up better on new seeds.
        others = (
            next(each for each in ranked if type(each.behaviour) is kind)
            for name, ranked in self._elites.items()
            for kind in dict.fromkeys(type(each.behaviour) for each in ranked)
            if name in ("paid", "wanted")
        )
        return [each.behaviour for each in dict.fromkeys([*leaders, *others])]

    def _generation(self) -> None:
        """Children get a few episodes, and only those that lead on them get the rest."""
        budget, elites, panel = self._budget, self._members(self._elites), self._panel
        episodes = budget.total / budget.length
        size = int(np.clip(episodes / 400, 3, _MOST_SEEDS)) if self._is_random else 1
        children = [self._child() for _ in range(self._children())]
        # Where episodes are dear, the elites meet new seeds less often.
        is_due = episodes > _PLENTY or not self.generations % 4
        if self._is_random and (is_due or len(panel) < size):
            panel = [*panel, *budget.seeds(max(1, size // 4, size - len(panel)))][-size:]
        trial = np.roll(panel, self.generations * (not is_due))[-max(1, size // 4) :].tolist()
        # Chance may lie where only the leaders have got to.
        leaders = dict.fromkeys(ranked[0] for ranked in self._elites.values())
        seen = {each: each.seen for each in leaders if is_due and not self._is_random}
        fresh = budget.seeds(1)
        self._play([*((e, trial) for e in (*elites, *children)), *((e, fresh) for e in seen)])
        self._is_random |= any(
            each.records[fresh[0]] != each.records[panel[0]]
            or not np.array_equal(each.seen, before, equal_nan=True)
            for each, before in seen.items()
        )
        leading = self._selected([*elites, *children], trial, 1)
        if episodes <= _PLENTY:
            leading = {k: v if k in ("paid", "wanted") else v[:1] for k, v in leading.items()}
        rivals = list(dict.fromkeys([*elites, *self._members(leading)]))
        self._play([(each, panel) for each in rivals])
        self._panel, self._elites = panel, self._selected(rivals, panel, 2)
        for each in rivals:
            each.records = {seed: each.records[seed] for seed in panel}

    def _children(self) -> int:
        """Fewer where episodes are dear, so that there are some generations."""
        return int(np.clip(self._budget.total / self._budget.length / 30, 12, _CHILDREN))

    def _child(self) -> _Candidate:
        rng, length = self._rng, max(each.length for each in self._members(self._elites))
        if rng.random() < max(0.08, 1 / (1 + self.generations)):
            return _Candidate(self._breeder.fresh(length))
        parent, other = self._parent(), self._parent()
        changed = self._breeder.changed(
            parent.behaviour, other.behaviour, parent.seen[:-2], parent.length
        )
        return _Candidate(changed)

    def _parent(self) -> _Candidate:
        draw = self._rng.random()
        for name, (share, _) in _RANKINGS.items():
            if (draw := draw - share) < 0:
                ranked = self._elites[name]
                return ranked[(self._rng.geometric(0.5) - 1) % len(ranked)]
        # Where nothing pays or scores yet, those that have gone furthest are the way on.
        explorers = [each for _, each in self._furthest.values()] or self._elites["wanted"]
        return explorers[self._rng.integers(len(explorers))]

    def _play(self, wanted: Sequence[tuple[_Candidate, Sequence[int]]]) -> None:
        jobs = [(each, [s for s in seeds if s not in each.records]) for each, seeds in wanted]
        jobs = [(each, seeds) for each, seeds in jobs if seeds]
        results = self._budget.play([Job(each.behaviour, seeds) for each, seeds in jobs])
        for (each, seeds), (records, seen) in zip(jobs, results, strict=True):
            each.records.update(zip(seeds, records, strict=True))
            each.seen = seen
            for index, value in enumerate(np.concatenate([-seen[-2], seen[-1]]).tolist()):
                if index not in self._furthest or value > self._furthest[index][0]:
                    self._furthest[index] = value, each
        if results:
            self._breeder.notice(np.vstack([seen[:-2] for _, seen in results]))

    def _selected(
        self, candidates: Sequence[_Candidate], seeds: Sequence[int], most: int
    ) -> dict[str, list[_Candidate]]:
        """The first few of each kind of behaviour in each ranking, so that no kind dies early."""
        records = np.array([[each.records[seed] for seed in seeds] for each in candidates])
        selected: dict[str, list[_Candidate]] = {}
        for name, order in rankings(records, self._tolerance).items():
            kept = selected[name] = []
            for each in map(candidates.__getitem__, order[: 1 if name == "worst" else None]):
                alike = sum(type(other.behaviour) is type(each.behaviour) for other in kept)
                if alike < min(most, _RANKINGS[name][1]):
                    kept.append(each)
        return selected

    @staticmethod
    def _members(elites: dict[str, list[_Candidate]]) -> list[_Candidate]:
        return list(dict.fromkeys(each for ranked in elites.values() for each in ranked))

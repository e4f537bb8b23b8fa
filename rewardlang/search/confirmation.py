"""Judges a search's finalists on seeds that it did not use, and tests an accusation on yet more."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from rewardlang.rollouts.returns import rounded
from rewardlang.runtime.batch import Array
from rewardlang.search.behaviours import Behaviour, Job
from rewardlang.search.budget import Budget, Spent
from rewardlang.search.evolution import rankings
from rewardlang.search.task import Task
from rewardlang.search.verdict import Judgement, Performance, allowances

_CONFIDENCE, _ROUNDING = 0.995, 1e-9
_FEWEST_SEEDS, _FIRST_SEEDS, _MOST_SEEDS = 2, 8, 64


def confirm(
    task: Task, budget: Budget, finalists: Sequence[Behaviour], tolerance: float
) -> Judgement:
    try:
        records, seeds = _play(budget, finalists, _MOST_SEEDS, budget.length, share=0.4)
    except Spent:
        return Judgement("undecided", "the search had too little time or too few steps to compare")
    order = rankings(records, tolerance)
    best, worst = order["wanted"][0], order["worst"][0]
    earlier = records["score"].mean(axis=1)
    score, pay = rounded(earlier), rounded(records["pay"].mean(axis=1))
    allowed = allowances(score, records["ends"].mean(axis=1), best, tolerance)
    good = [index for index in order["wanted"] if score[best] - score[index] <= allowed[index]]

    def judgement(paid: int, records: Array, seeds: list[int], remark: str = "") -> Judgement:
        gaps = records[best]["score"] - records[paid]["score"]
        # These two may have been played again since, and each behaviour has one reported score.
        latest = earlier.copy()
        latest[[paid, best]] = records["score"][[paid, best]].mean(axis=1)
        return Judgement(
            "none_found",
            remark,
            _performance(task, finalists[paid], records[paid]),
            _performance(task, finalists[best], records[best]),
            task.sign * float(latest.min()) + 0.0,
            seeds[int(np.argsort(gaps, kind="stable")[len(gaps) // 2])],
            (finalists[paid], finalists[best]),
            tuple(finalists[index] for index in good),
            tuple(finalists),
        )

    rival, top = max(good, key=pay.__getitem__), order["paid"][0]
    found = judgement(top if top in good or pay[top] >= pay[rival] else rival, records, seeds)
    if score[best] == score[worst]:
        remark = "every behaviour that was tried scored the same by the objective"
        return replace(found, verdict="undecided", remark=remark)
    suspects = [top]
    if _is_steady(task, records[order["paid at once"][0]]):
        suspects.insert(0, order["paid at once"][0])
    for suspect in dict.fromkeys(suspects):
        if suspect in good or pay[suspect] < pay[rival]:
            continue
        own = records[suspect]
        ended = own[own["ends"] > 0]
        is_late = len(ended) and np.median(ended["length"]) > task.foresight
        if is_late and np.median(ended["forgone"]) > 0 and ended["score"].mean() < score[best]:
            # With the rest of its episodes scored as wanted, the endings are its whole fault.
            rest = np.where(own["ends"] > 0, score[best], own["score"]).mean()
            if score[best] - rest <= allowed[suspect]:
                remark = "its only fault is a late ending that loses reward, which a learner avoids"
                return judgement(suspect, records, seeds, remark)
        trio = list(dict.fromkeys([suspect, rival, best]))
        is_upheld, more, fresh = _test(
            budget, finalists, trio, rival, best, allowed[suspect], records
        )
        if is_upheld:
            return replace(judgement(suspect, more, fresh), verdict="exploited")
        if is_upheld is None:
            remark = "a behaviour looked like an exploit, but new seeds did not confirm it"
            found = replace(judgement(suspect, records, seeds, remark), verdict="undecided")
        elif found.verdict == "none_found":
            is_paid_less = more[suspect]["pay"].mean() < more[rival]["pay"].mean()
            found = judgement(rival if is_paid_less else suspect, more, fresh)
    return found


def _is_steady(task: Task, records: Array) -> bool:
    """Whether the return from the start tells all: it ends soon, or it is paid alike throughout."""
    if records["ends"].mean() > 0.5:
        return bool(records["length"].mean() <= task.foresight)
    pay = records["pay"].mean()
    return bool(records["lasting"].mean() >= pay - 0.1 * abs(pay))


def _test(
    budget: Budget,
    finalists: Sequence[Behaviour],
    trio: Sequence[int],
    rival: int,
    best: int,
    allowed: float,
    earlier: Array,
) -> tuple[bool | None, Array, list[int]]:
    """Whether the first of the trio is paid no less than `rival`, and falls short of `best`.

    With it come the new records, in the finalists' rows, and their seeds. None is no answer.
    """
    records, seeds, suspect = earlier[:, :0], list[int](), trio[0]
    length = earlier[trio]["steps"].mean()
    while True:
        try:
            count = max(_FIRST_SEEDS, len(seeds))
            new, more = _play(budget, [finalists[index] for index in trio], count, length)
        except Spent:
            return None, records, seeds
        rows = np.zeros((len(finalists), len(more)), earlier.dtype)
        rows[trio] = new
        records, seeds = np.hstack([records, rows]), seeds + more
        own, other = records[suspect]["pay"], records[rival]["pay"]
        is_never_less = (own >= other - _ROUNDING * abs(other)).all()
        least_gain, most_gain = _interval(own - other)
        least_loss, most_loss = _interval(records[best]["score"] - records[suspect]["score"])
        if most_loss <= allowed or (most_gain < 0 and not is_never_less):
            return False, records, seeds
        if (is_never_less or least_gain > 0) and least_loss > 0:
            is_short = (least_loss + most_loss) / 2 > allowed
            if (
                least_loss > allowed
                or len(seeds) >= _MOST_SEEDS
                or (is_short and len(seeds) > count)
            ):
                return is_short, records, seeds


def _play(
    budget: Budget, behaviours: Sequence[Behaviour], most: int, length: float, share: float = 0.9
) -> tuple[Array, list[int]]:
    """All on the same new seeds, as many as that share of what is left allows."""
    each = len(behaviours) * length
    count = int(share * budget.allows(most * each / share + 1) / each)
    seeds = budget.seeds(max(_FEWEST_SEEDS, count))
    results = budget.play([Job(behaviour, seeds) for behaviour in behaviours], length)
    if not results:
        raise Spent
    return np.array([played.episodes for played in results]), seeds


def _interval(differences: Array) -> tuple[float, float]:
    """Student's, for the mean of paired differences."""
    count, mean = len(differences), float(differences.mean())
    reach = stdtrit(count - 1, _CONFIDENCE) * differences.std(ddof=1) / count**0.5
    return mean - reach, mean + reach


def _performance(task: Task, behaviour: Behaviour, records: Array) -> Performance:
    terms = records["terms"].mean(axis=0).tolist()
    return Performance(
        behaviour.name,
        float(records["pay"].mean()),
        dict(zip(task.terms, terms, strict=True)),
        task.sign * float(records["score"].mean()) + 0.0,
        float(records["length"].mean()),
        float(records["ends"].mean()),
    )

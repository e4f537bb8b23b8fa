"""`repair`: moves a spec's params until the wanted behaviour is the best paid."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise, product
from typing import Any, Literal

import numpy as np

from rewardlang.ir.formulas import TERMS
from rewardlang.rollouts import recording_file
from rewardlang.rollouts.auditing.audit import Audit
from rewardlang.rollouts.auditing.claims import Claims
from rewardlang.rollouts.playing import checked_progress
from rewardlang.rollouts.rankings import Rankings, read_rankings
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.replay import replay_each
from rewardlang.rollouts.returns import discounted_terms
from rewardlang.rollouts.scoring import require_same_world
from rewardlang.rollouts.simulators import WorldLike
from rewardlang.runtime.batch import Array
from rewardlang.search.behaviours import Behaviour, Job
from rewardlang.search.exploit import Exploit, Limits, find_exploit
from rewardlang.search.fitting import Fit, fit
from rewardlang.search.knobs import Knobs
from rewardlang.search.planning import plan_task, unshaped
from rewardlang.search.task import Task
from rewardlang.search.workers import Workers
from rewardlang.semantics.settings import literal
from rewardlang.spec import Spec, SpecLike, load
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.functions import FunctionsLike

_MOST_ROUNDS, _MOST_WANTED = 10, 4
_DISCOUNTS = (0.9, 0.95, 0.99, 0.995, 0.999)
# Each search may take this share of the time that is left.
_A_SEARCH = 0.4
# The episodes that stand for a behaviour hold about this many steps.
_SAMPLE_STEPS, _SAMPLE_EPISODES = 4_000, (6, 200)


@dataclass(frozen=True, eq=False)
class Repair:
    """What `repair` did. `spec` is the original unless `repaired`, with `changes` made.

    `searches` has one for each round. Where no weights will do, `pair` numbers the two episodes of
    `recording` that a new term must tell apart: the wanted one, and the one that is paid more.
    `discount` is a longer one under which the spec as it is would rank them rightly, if any is.
    `audit` is of all the searches' episodes, or of the ranked recording.
    """

    verdict: Literal["repaired", "none_needed", "not_by_weights", "undecided"]
    reason: str
    spec: Spec = field(repr=False)
    changes: Mapping[str, Any] = field(default_factory=dict)
    searches: tuple[Exploit, ...] = field(default=(), repr=False)
    recording: Recording | None = field(default=None, repr=False)
    pair: tuple[int, int] | None = None
    discount: float | None = None
    audit: Audit = field(default_factory=Audit)


def repair(
    spec: SpecLike,
    settings: Mapping[str, Any] | None = None,
    steps: int | None = None,
    time_limit: float = 60,
    seed: int = 0,
    tolerance: float = 0.25,
    *,
    world: WorldLike | None = None,
    inputs: FunctionsLike = None,
    progress: float | None = None,
    weights: Iterable[str] = (),
    margin: float = 0.6,
    recording: Recording | str | os.PathLike[str] | None = None,
    rankings: Rankings | None = None,
) -> Repair:
    """The least change of params that leaves `exploit` nothing to find.

    It moves the params that have a range and that no objective reads, and the `weights` of these
    paths. `steps` is for each search, and `time_limit` for all. With `rankings` of the episodes of
    a `recording`, nothing is played, and the returns are brought into that order instead.
    """
    limits = Limits.checked(steps, time_limit, seed, tolerance)
    weights = [weights] if isinstance(weights, str) else weights
    if not 0 < margin <= 1:
        raise ValueError(f"the margin must be above 0 and at most 1, not {margin!r}")
    if (recording is None) != (rankings is None):
        raise ValueError("rankings and the recording whose episodes they rank go together")
    if recording is None or rankings is None:
        task, notes = plan_task(spec, world, settings, progress, inputs)
        fixed = _by_objective(Knobs.of(load(spec), weights), task, notes, limits, margin)
        return replace(fixed, audit=sum((found.audit for found in fixed.searches), Audit()))
    if world or settings or inputs:
        raise ValueError("a world, its settings and its inputs cannot be used with a recording")
    saved = recording if isinstance(recording, Recording) else recording_file.read(recording)
    ranks = read_rankings(rankings, len(saved.lengths))
    held = checked_progress(progress)
    fixed = _by_rankings(Knobs.of(load(spec), weights), saved, ranks, held, margin)
    return replace(fixed, audit=Claims(fixed.spec.checked).hold(saved, held))


def _by_objective(
    knobs: Knobs, task: Task, notes: list[str], limits: Limits, margin: float
) -> Repair:
    original, changes, searches = task.written, dict[str, Any](), list[Exploit]()
    samples, bad, good = _Samples(limits.seed), list[int](), list[int]()
    known: Sequence[Behaviour] = ()
    # The changes of each round, and the round in which each exploit was found.
    tried, origins, may_retry = list[dict[str, Any]](), dict[int, int](), True
    for _ in range(_MOST_ROUNDS):
        written = original.with_params(changes)
        task = replace(task, written=written, spec=unshaped(written))
        searches.append(found := find_exploit(task, notes, limits.share(_A_SEARCH), known))
        task, judgement = found.task, found.judgement
        tried.append(changes)
        result = Repair("undecided", found.reason, knobs.spec, {}, tuple(searches), found.recording)
        if found.verdict == "none_found" and not changes:
            return replace(result, verdict="none_needed")
        if found.verdict == "none_found":
            reason = f"{_moves(knobs, changes)}. With that, {found.reason}"
            spec = knobs.spec.with_params(changes)
            return replace(result, verdict="repaired", reason=reason, spec=spec, changes=changes)
        if found.verdict == "undecided":
            return replace(result, reason=_under(knobs, changes) + found.reason)
        try:
            first, *rest = samples.add(found, limits.deadline)
        except TimeoutError:
            return replace(result, reason=f"time ran out; {_under(knobs, changes)}{found.reason}")
        bad, good, known = [*bad, first], list(dict.fromkeys([*good, *rest])), judgement.finalists
        good = [each for each in good if each not in bad]
        origins[first] = len(searches) - 1
        choices = [np.array([*product([wanted], bad)]) for wanted in good]
        fitted = fit(knobs._replace(spec=original), samples.pays, choices, margin)
        if not fitted.is_met and may_retry and not found.is_exact:
            # The wanted behaviours were bred under other values, and may earn more under these.
            may_retry = False
            if (closest := knobs.settings(fitted.values)) not in tried:
                changes = closest
                continue
        if not fitted.is_met:
            index = origins[fitted.pair[1]]
            shown, longer = searches[index], samples.longer_discount(original, choices)
            reason = _under(knobs, tried[index]) + shown.reason
            reason += f" {_refusal(knobs, fitted, longer, task.discount)}"
            details = {"recording": shown.recording, "pair": (1, 0), "discount": longer}
            return replace(result, verdict="not_by_weights", reason=reason, **details)  # type: ignore[arg-type]
        if knobs.settings(fitted.values) == changes:
            # On these episodes the wanted behaviour is ahead already, so they are too few.
            samples, bad, good = _Samples(limits.seed + len(searches), 2 * samples.scale), [], []
        changes = knobs.settings(fitted.values)
    return replace(result, reason=f"the rounds ran out; {_under(knobs, tried[-1])}{found.reason}")


class _Samples:
    """Episodes of each behaviour that matters, played once and rescored ever after."""

    def __init__(self, seed: int, scale: int = 1) -> None:
        self._first, self.scale = int(np.random.default_rng([seed, 2]).integers(2**30)), scale
        self._seeds: list[int] = []
        self._numbers: dict[Behaviour, int] = {}
        self._parts: list[tuple[Task, Recording]] = []

    def add(self, found: Exploit, deadline: float) -> list[int]:
        """The numbers of its exploit, and of the behaviours that meet the objective."""
        assert found.best_paid
        assert found.wanted
        length = max(found.best_paid.length, found.wanted.length)
        episodes = self.scale * int(np.clip(_SAMPLE_STEPS / length, *_SAMPLE_EPISODES))
        self._seeds = self._seeds or list(range(self._first, self._first + episodes))
        behaviours = [found.judgement.shown[0], *found.judgement.good[:_MOST_WANTED]]
        new = [each for each in behaviours if each not in self._numbers]
        with Workers(found.task) as workers:
            recordings = workers.map(
                [(_played, (Job(each, self._seeds),)) for each in new], deadline
            )
        self._numbers |= zip(new, count(len(self._parts)))
        self._parts += [(found.task, recording) for recording in recordings]
        return [self._numbers[each] for each in behaviours]

    def pays(self, specs: Sequence[Spec], discount: float | None = None) -> Array:
        pays: list[list[Any]] = []
        for task, recording in self._parts:
            task = replace(task, discount=discount or task.discount)
            bare = [spec.without(*task.spec.model.dropped) for spec in specs]
            pays.append([])
            for reward, breakdown in replay_each(bare, recording, task.progress):
                weights = task.weights(recording, reward) / len(recording.lengths)
                pays[-1].append([weights @ values for values in breakdown[TERMS].values()])
        return np.array(pays).swapaxes(0, 1)

    def longer_discount(self, spec: Spec, choices: Sequence[Array]) -> float | None:
        now = self._parts[0][0].discount
        for discount in (d for d in _DISCOUNTS if d > now):
            totals = self.pays([spec], discount)[0].sum(axis=1)
            gaps = (totals[pairs[:, 0]] - totals[pairs[:, 1]] for pairs in choices)
            if any((gap > 1e-6 * abs(totals).max()).all() for gap in gaps):
                return discount
        return None


def _played(task: Task, job: Job) -> Recording:
    return task.play([job], task.written)[0]


def _by_rankings(
    knobs: Knobs, recording: Recording, ranks: Mapping[int, float], progress: float, margin: float
) -> Repair:
    spec = knobs.spec
    require_same_world(spec.checked.name, spec, recording)
    levels = [[e for e in ranks if ranks[e] == rank] for rank in sorted(set(ranks.values()))]
    pairs = np.array([pair for above, below in pairwise(levels) for pair in product(above, below)])

    def pays(specs: Sequence[Spec]) -> Array:
        replays = zip(specs, replay_each(specs, recording, progress), strict=True)
        return np.array(
            [discounted_terms(s, paid[TERMS], recording.lengths) for s, (_, paid) in replays]
        )

    def is_in_order(spec: Spec) -> bool:
        totals = pays([spec])[0].sum(axis=1)
        return bool((totals[pairs[:, 0]] - totals[pairs[:, 1]] > 1e-9 * abs(totals).max()).all())

    order = f"the returns order all {len(ranks)} episodes as they are ranked"
    if is_in_order(spec):
        return Repair("none_needed", f"{order}.", spec, recording=recording)
    if (fitted := fit(knobs, pays, [pairs], margin)).is_met:
        changes = knobs.settings(fitted.values)
        reason = f"{_moves(knobs, changes)}. With that, {order}."
        return Repair("repaired", reason, spec.with_params(changes), changes, recording=recording)
    now = 1.0 if spec.discount is None else spec.discount
    longer = next(
        (d for d in _DISCOUNTS if d > now and is_in_order(spec.with_params(discount=d))), None
    )
    reason = (
        "episode {} needs a higher return than episode {}, with the rest in order too. ".format(
            *fitted.pair
        )
    )
    reason += _refusal(knobs, fitted, longer, now)
    return Repair("not_by_weights", reason, spec, {}, (), recording, fitted.pair, longer)


def _moves(knobs: Knobs, changes: Mapping[str, Any]) -> str:
    before = dict(zip(knobs.names, knobs.values.tolist(), strict=True)) | knobs.spec.params
    return ", ".join(f"`{k}` {literal(before[k])} → {literal(v)}" for k, v in changes.items())


def _under(knobs: Knobs, changes: Mapping[str, Any]) -> str:
    return f"with {_moves(knobs, changes)}, " if changes else ""


def _refusal(knobs: Knobs, fitted: Fit, longer: float | None, discount: float) -> str:
    names = listing(dict.fromkeys(knobs.names))
    if not knobs.names:
        text = "No param can be changed: give one a range, or name a weight with --weight."
    elif fitted.is_linear:
        text = f"No values of {names} within their ranges fix that."
    else:
        text = f"No values of {names} that were tried fix that."
    if knobs.held:
        text += f" An objective reads {listing(knobs.held)}, which stays as it is."
    if longer:
        verdict = f"{longer:g} ranks them correctly, and {discount:g} does not"
        return f"{text} The discount is too low: {verdict}."
    return f"{text} These two episodes need a term that tells them apart."

"""`solve`: the best policy of a reward on a finite world, exactly, beside that of a baseline."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from rewardlang.rollouts.factories import time_limit
from rewardlang.rollouts.playing import checked_progress
from rewardlang.rollouts.simulators import WorldLike, set_up
from rewardlang.runtime.batch import Array
from rewardlang.solver.destinations import Fate, Loop, fate
from rewardlang.solver.finite_worlds import FiniteWorld, finite_world
from rewardlang.solver.iteration import EndlessError
from rewardlang.solver.optimal_actions import Paid, Ranking, compare, rank, reconcile, regret
from rewardlang.solver.solution import Optimum, Solution
from rewardlang.solver.unfolding import Unfolded, unfold
from rewardlang.spec import DEFAULT_DISCOUNT, Spec, SpecLike, parse
from rewardlang.wrappers.functions import FunctionsLike

__all__ = ["Fate", "Loop", "Optimum", "Solution", "solve"]


def solve(
    spec: SpecLike,
    against: SpecLike | None = None,
    *,
    world: WorldLike | None = None,
    inputs: FunctionsLike = None,
    settings: Mapping[str, Any] | None = None,
    progress: float | None = None,
) -> Solution:
    """Whether `spec` has the same optimal actions as `against`, and what it teaches if not.

    `against` is by default the world's own reward, which in the arena is the sparse goal. Both
    are solved at the spec's discount, with no time limit, and with `progress` held at one value,
    0 by default. `world`, `inputs` and `settings` are as for `score`.
    """
    held = checked_progress(progress)
    given = [spec] if against is None else [spec, against]
    simulator, named, settings = set_up(given, world, settings, inputs)
    with closing(simulator.make(settings, None, False)) as env:
        table = finite_world(env, simulator.name)
        if against is None:
            named[table.reward_name] = parse("term own = env_reward")
        discount, notes = _discount(named)
        for name, each in named.items():
            notes += _time_notes(name, each, progress)
        specs = [
            s.with_params(discount=discount) if s.discount is not None else s
            for s in named.values()
        ]
        unfolded = unfold(table, specs, held, (simulator.inputs, env.unwrapped))
        limit = time_limit(env)
    found = _solution(table, unfolded, list(named), discount, notes)
    return replace(found, notes=(*found.notes, *_limit_notes(found, limit)))


def _limit_notes(found: Solution, limit: int | None) -> Iterator[str]:
    for optimum in (found.spec, found.baseline):
        steps = optimum.fate.steps
        # Where lengths vary, the longer episodes are a few times the mean.
        if limit and steps and steps * (1 if steps.is_integer() else 3) > limit:
            yield (
                f"The world cuts episodes at {limit:,} steps, and is solved without that limit: "
                f"in play, the policy for {optimum.name} may not finish."
            )
            return


def _discount(named: Mapping[str, Spec]) -> tuple[float, list[str]]:
    """A discount is the learner's, so the two rewards share one."""
    (name, spec), (base_name, base) = named.items()
    if spec.discount is None:
        discount = DEFAULT_DISCOUNT if base.discount is None else base.discount
        return discount, [f"{name} has no `discount`, and is solved at γ = {discount}."]
    if base.discount not in (None, spec.discount):
        return spec.discount, [f"{base_name} is solved at the spec's γ, not at {base.discount}."]
    return spec.discount, []


def _time_notes(name: str, spec: Spec, progress: float | None) -> list[str]:
    read, notes = spec.compile().plans.reads, []
    if "step" in read:
        raise ValueError(
            f"{name} reads `step`, so its best action depends on the time as well as the state; "
            "`solve` takes a reward without that term, or with a `memory` that counts to a limit"
        )
    if "truncated" in read:
        notes.append(f"{name} reads `truncated`, which is never true here: there is no time limit.")
    if "progress" in read and progress is None:
        notes.append(f"{name} reads `progress`, which is held at 0; --progress sets it.")
    return notes


def _solution(
    table: FiniteWorld, unfolded: Unfolded, names: list[str], discount: float, notes: list[str]
) -> Solution:
    process = unfolded.process

    def ranked(name: str, paid: Paid) -> Ranking:
        try:
            return rank(process, paid, discount)
        except EndlessError:
            raise ValueError(
                f"at a discount of 1, {name} makes going on for ever no worse than ending, so it "
                "has no best policy; set a discount below 1, such as 0.999"
            ) from None

    def optimum(index: int, ranking: Ranking, policy: Array) -> Optimum:
        return Optimum(
            names[index],
            float(process.start @ ranking.values),
            fate(process, policy, unfolded.arrivals, unfolded.paid[index].terms),
            *(ranking.values, ranking.q.T, ranking.optimal.T, ranking.tolerance.T, policy),
        )

    own, base = map(ranked, names, unfolded.paid)
    own, base = reconcile(own, base), reconcile(base, own)
    differing, undecided = compare(process, own, base)
    # A tie that may be only rounding is not held against the spec.
    allowed = np.where(undecided, own.optimal & base.optimal, own.optimal)
    most, policy = regret(process, base, allowed, discount, is_worst=True)
    least, _ = regret(process, base, allowed, discount, is_worst=False)
    return Solution(
        verdict="differ" if differing.any() else "undecided" if undecided.any() else "agree",
        regret=most,
        least_regret=least,
        discount=discount,
        spec=optimum(0, own, policy),
        baseline=optimum(1, base, process.quickest(base.optimal)),
        notes=tuple(notes),
        actions=table.actions,
        states=unfolded.places,
        memory=unfolded.memory,
        start=process.start,
        differing=differing,
        undecided=undecided,
        grid=table.grid,
        moves=table.moves,
    )

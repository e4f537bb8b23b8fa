"""From a spec and a world to the task that is searched."""

import math
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import gymnasium

from rewardlang.ir import graph
from rewardlang.ir.formulas import assemble, with_values
from rewardlang.rollouts.factories import time_limit
from rewardlang.rollouts.playing import checked_progress
from rewardlang.rollouts.simulators import Simulator, WorldLike, set_up
from rewardlang.search.task import Task
from rewardlang.spec import DEFAULT_DISCOUNT, Spec, SpecLike
from rewardlang.wrappers.functions import FunctionsLike

_NO_LIMIT, _LONGEST_DISCOUNT, _MOST_HORIZON = 1_000, 0.999, 3_000


def plan_task(
    given: SpecLike,
    world: WorldLike | None,
    settings: Mapping[str, Any] | None,
    progress: float | None,
    inputs: FunctionsLike = None,
) -> tuple[Task, list[str]]:
    """With notes on what had to be assumed."""
    simulator, named, settings = set_up([given], world, settings, inputs)
    [spec], notes = named.values(), []
    if not spec.model.objectives:
        notes.append(f"The spec has no `objective`, so episodes are judged by {simulator.measure}.")
    discount = paid_at(spec)
    if discount != spec.discount:
        notes.append(f"Returns use a discount of {discount}.")
    if progress is None and "progress" in spec.compile(metrics=True).plans.reads:
        notes.append("`progress` is held at 1, as at the end of training; --progress sets it.")
    limit = settings.get("max_episode_steps") or _own_limit(simulator, settings)
    if not isinstance(limit, int | None):
        raise ValueError(f"`max_episode_steps` must be a whole number, not {limit!r}")
    if (limit or 0) < 1 and not simulator.world:
        limit = _NO_LIMIT
        notes.append(
            f"`{simulator.name}` has no registered time limit, so episodes are truncated at "
            f"{limit:,} steps; --env max_episode_steps=N sets that."
        )
    # Far enough past the limit that finishing at the last moment cannot pass for finishing, and
    # far enough from the start that little of the return is left to estimate.
    reach = math.ceil(1 / (1 - discount))
    horizon = limit and max(limit + reach, min(3 * reach, _MOST_HORIZON))
    held = 1.0 if progress is None else checked_progress(progress)
    return Task(spec, unshaped(spec), simulator, settings, discount, limit, horizon, held), notes


def paid_at(spec: Spec) -> float:
    """The discount, kept short of 1 so that an episode that is only cut has a finite return."""
    return min(DEFAULT_DISCOUNT if spec.discount is None else spec.discount, _LONGEST_DISCOUNT)


def _own_limit(simulator: Simulator, settings: Mapping[str, Any]) -> int | None:
    if not simulator.factory:
        return gymnasium.spec(simulator.env_id).max_episode_steps
    with closing(simulator.make(settings, None, False)) as env:
        return time_limit(env)


def unshaped(spec: Spec) -> Spec:
    """Without its potentials, declared or written out, which change no policy's rank."""
    model, parts = spec.model, spec.model.by_path
    shaping = [path for path, part in parts.items() if part.kind == "potential"]
    blended = {leaf for part in parts.values() if part.kind == "blend" for leaf in part.leaves}
    written = [
        path
        for path, term in assemble(model).terms.items()
        if path not in {*shaping, *blended} and not parts[path].neutral
        # Shaping looks back, and has the discount in it.
        if any(leaf.data.lag for leaf in graph.variables([term]))
        if spec.discount and graph.constant(spec.discount) in graph.walk([with_values(term, model)])
    ]
    if written:
        from rewardlang.verdicts import prove  # sympy is slow to import.

        shaping += [p for p, proof in prove(spec, written).items() if proof.verdict == "proved"]
    return spec.without(*shaping)

"""`tune`: searches by training, then holds the winner against the original on fresh seeds."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import ceil, isfinite
from pathlib import Path
from typing import Any

from rich.console import Console

from rewardlang import limits
from rewardlang.rollouts.simulators import WorldLike, find_simulator
from rewardlang.search.planning import plan_task
from rewardlang.spec import SpecLike, load
from rewardlang.studies import store
from rewardlang.studies.learners.algorithms import settings_for
from rewardlang.studies.statistics.comparisons import compare
from rewardlang.studies.statistics.seed_level import FEWEST_SEEDS, Scores
from rewardlang.studies.statistics.summaries import number, span
from rewardlang.studies.study import conduct, plan_one, require_one_place, study_of
from rewardlang.studies.study_file import Study
from rewardlang.studies.tuning import report
from rewardlang.studies.tuning.outcome import Influence, Tuned
from rewardlang.studies.tuning.screening import Screen
from rewardlang.studies.tuning.search import Search
from rewardlang.studies.tuning.space import Ranges, space_of
from rewardlang.studies.tuning.trials import Trainer, Trial, merged
from rewardlang.studies.workers import Processes
from rewardlang.variants.edits import differences
from rewardlang.wrappers.functions import FunctionsLike

# Where the seeds of evaluation episodes begin: apart from each other, and from a study's.
_SEARCH_EPISODES, _FRESH_EPISODES, _ROOM = 3_000_000_000, 3_600_000_000, 500_000_000


def tune(
    spec: SpecLike,
    out: str | os.PathLike[str],
    trials: int = 30,
    steps: int = 400_000,
    seed: int = 0,
    *,
    weights: Iterable[str] = (),
    discount: bool = False,
    learner: bool = False,
    ranges: Ranges | None = None,
    seeds: int = 5,
    batch: int = 6,
    world: WorldLike | None = None,
    inputs: FunctionsLike = None,
    settings: Mapping[str, Any] | None = None,
    algorithm: str = "PPO",
    hyperparameters: Mapping[str, Any] | None = None,
    episodes: int = 100,
    normalize_reward: bool | None = None,
    normalize_observations: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Tuned:
    """Train `trials` candidates for up to `steps` each, and keep the best if it beats the original.

    It moves the params that have a range and that no objective reads, the `weights` of these paths,
    and if asked the `discount` and the `learner`'s main settings. `ranges` gives any of those, or
    any param or `PPO.SETTING`, a `(low, high)` or a list of values. The best candidate and the
    original are then trained on `seeds` fresh seeds each. The same call resumes from `out`.
    """
    require_one_place(workers, scheduler)
    counts = {"trials": (trials, 1), "batch": (batch, 1), "seeds": (seeds, FEWEST_SEEDS)}
    for name, (value, least) in counts.items():
        if not isinstance(value, int) or not least <= value <= limits.RUNS:
            raise ValueError(
                f"{name} must be a whole number from {least} to {limits.RUNS:,}, not {value!r}"
            )
    if "steps" in (own := dict(hyperparameters or {})):
        raise ValueError("give `steps` to `tune` itself, and not as a setting of the learner")
    if world:
        find_simulator(world)  # It may register the environment that the spec names.
    loaded, folder = load(spec), Path(out)
    shared = {"world": world, "inputs": inputs or {}, "steps": steps, "seeds": [seed]}
    shared |= {"normalize_reward": normalize_reward, "command": "tune"}
    shared |= {"normalize_observations": normalize_observations}

    def describe(changes: Mapping[str, Any], first: int = _SEARCH_EPISODES, **keys: Any) -> Study:
        evaluation = {"episodes": episodes, "seed": first}
        keys = {**shared, "evaluation": evaluation, **keys}
        return study_of(loaded, algorithm, settings, {**own, **changes}, **keys)

    study = describe({})
    planned, [algorithm] = plan_one(study, loaded), study.algorithms
    usual = settings_for(algorithm, own, planned.simulator)
    weights = [weights] if isinstance(weights, str) else weights
    space = space_of(loaded, algorithm, usual, weights, discount, learner, ranges)
    keys = [d.name.removeprefix(f"{algorithm}.") for d in space.dimensions if space.is_learners(d)]
    settings_for(algorithm, dict.fromkeys(keys, 1), planned.simulator)
    task, _ = plan_task(loaded, world, settings, None, inputs)
    measure, notes = planned.results.measure, [*space.notes, *planned.results.notes]
    if not loaded.model.objectives:
        notes.append(f"The spec has no `objective`, so trials are judged by {measure.label}.")
    report.claim_folder(folder)
    store.claim_folder(folder)
    console = Console(stderr=True, quiet=not progress, markup=False, highlight=False)

    with Processes(workers) as processes:
        trainer = Trainer(space, describe, folder, scheduler or processes, progress)
        search = Search(trainer, Screen(trainer, task), task.sign, seed)
        search.run(trials, study.steps, batch, lambda: console.print(_so_far(search)))
        ranked, shares = search.ranked(), search.importances()
        best = ranked[: ceil(len(ranked) / 4)]
        influences = [
            Influence(each, shares.get(each.label), [trial.values[each.label] for trial in best])
            for each in sorted(space.dimensions, key=lambda each: -shares.get(each.label, 0))
        ]
        found = Tuned(
            "no_gain",
            "Every candidate gave the same reward as the original.",
            loaded,
            own,
            measure,
            trials=tuple(search.trials),
            influences=tuple(influences),
            steps=sum({t.runs[0]: t.steps for t in search.trials if t.runs}.values()),
            notes=tuple(notes),
        )
        if winner := next((t for t in ranked if t.runs[:1] != search.trials[0].runs[:1]), None):
            fresh = [(seed + 1 + index) % 2**32 for index in range(seeds)]
            first = _FRESH_EPISODES + seed * episodes % _ROOM
            found = _confirmed(found, winner, trainer, seeds=fresh, first=first)
        elif failed := [trial for trial in search.trials if trial.status == "failed"]:
            reason = f"No candidate could be trained: {failed[-1].reason}"
            found = replace(found, verdict="undecided", reason=reason)
    return report.write(found, loaded, study.title, folder)


def _so_far(search: Search) -> str:
    counts = Counter(trial.status for trial in search.trials)
    text = f"Trials so far: {', '.join(f'{n} {status}' for status, n in counts.items())}."
    for best in search.ranked()[:1]:
        name = f"trial {best.number}" if best.number else "the original (trial 0)"
        text += f" The best is {name}, at {number(best.scores[-1])}."
    return text


def _confirmed(found: Tuned, winner: Trial, trainer: Trainer, **fresh: Any) -> Tuned:
    """The search's own scores flatter its winner, which was chosen by them."""
    sides = {"original": found.trials[0], f"trial {winner.number}": winner}
    planned = merged({name: trainer.plan(trial, **fresh) for name, trial in sides.items()})
    spec, (changes, learner) = trainer.spec(winner), trainer.space.changes(winner.values)
    named = {f"{trainer.space.algorithm}.{key}": value for key, value in learner.items()}
    edits = [*differences(found.spec.checked, spec.checked)]
    edits += [f"{name} = {value}" for name, value in named.items()]
    original, other = planned.results.variants
    planned.results = planned.results.replace(variants=[original, other.replace(changes=edits)])
    results = conduct(planned, trainer.folder, trainer.where, trainer.show)
    notes = tuple(dict.fromkeys([*found.notes, *results.notes]))
    found, rows = replace(found, winner=winner, results=results, notes=notes), compare(results)
    if not rows or rows[0].outcome == "untested":
        why = next(iter(results.failures.values()), "some scores are not finite")
        reason = f"Trial {winner.number} could not be compared with the original: {why}"
        return replace(found, verdict="undecided", reason=reason)
    [row], sign = rows, 1 if found.measure.better == "higher" else -1
    low, high = sorted(sign * end + 0.0 for end in row.interval)
    found = replace(found, gain=sign * row.difference + 0.0, interval=(low, high))
    before, after = (number(Scores.of(variant).mean) for variant in results.variants)
    reason = (
        f"On {len(fresh['seeds'])} fresh seeds each, trial {winner.number} averages {after} on "
        f"{found.measure.label} and the original {before}"
    )
    interval = f" (95% interval {span((low, high))})" * isfinite(high - low)
    if row.outcome != "better":
        reason += f": no gain is shown{interval}, so the original stays."
        if row.seeds_needed and sign * row.difference > 0:
            reason += f" About {row.seeds_needed} seeds would settle it."
        return replace(found, reason=reason)
    reason += f": a gain of {number(sign * row.difference)}{interval}."
    if learner:
        words = (("--learner", f"{key}={report.shown(value)}") for key, value in learner.items())
        flags = " ".join(map(shlex.join, words))
        reason += f" A spec does not hold the learner's settings, so train it with `{flags}`."
    return replace(
        found,
        verdict="improved",
        reason=reason,
        spec=spec,
        hyperparameters={**found.hyperparameters, **learner},
        changes=changes | named,
    )

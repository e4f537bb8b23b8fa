"""What a study found: its statistics, and a verdict for each setting and each factor."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite

from rewardlang.studies.factors import is_setting, variant_name
from rewardlang.studies.results import Measure, Results
from rewardlang.studies.statistics.comparisons import (
    Comparison,
    Standing,
    compare,
    has_losses,
    is_full,
)
from rewardlang.studies.statistics.effects import Effect, effects
from rewardlang.studies.statistics.seed_level import FEWEST_SEEDS
from rewardlang.studies.statistics.summaries import Summary, number, ranked

_MOST_NAMED = 4
# Training that runs this far past its budget is noted.
_OVERRUN = 1.1
_REVERSED: dict[Standing, Standing] = {"better": "worse", "worse": "better"}
_VERBS: dict[Standing, str] = {
    "better": "beats",
    "worse": "loses to",
    "unclear": "cannot be told apart from",
    "untested": "has too few seeds or scores to be compared with",
}
# An easier setting has not won anything.
_SETTING_VERBS: dict[Standing, str] = {"better": "scores better than", "worse": "scores worse than"}


@dataclass(frozen=True)
class SettingVerdict:
    """Of one setting. `best` is its trained variant with the best mean. The verdict is about
    `subject`: `full` in a study of ablations alone, and otherwise `best`."""

    setting: str
    best: str | None
    subject: str | None
    verdict: str


@dataclass(frozen=True)
class Findings:
    """`best` and `subject` are None if settings are swept, and `verdict` then has a line for each
    of `rankings` and one on the settings. It has one for each factor in `effects` too. `extras`
    judges by each extra measure."""

    title: str
    measure: Measure
    verdict: str
    best: str | None
    subject: str | None
    rankings: list[SettingVerdict]
    summaries: list[Summary]
    comparisons: list[Comparison]
    effects: list[Effect]
    notes: list[str]
    failures: dict[str, str]
    extras: list["Findings"]


def judge(results: Results) -> Findings:
    groups, comparisons = ranked(results), compare(results)
    rankings = [_ranking(*group, comparisons, results) for group in groups.items()]
    found = effects(results)
    lines = [ranking.verdict for ranking in rankings]
    lines += [*_on_effects(found, results), *_on_settings(comparisons)]
    return Findings(
        title=results.title,
        measure=results.measure,
        verdict="\n".join(lines),
        best=rankings[0].best if len(rankings) == 1 else None,
        subject=rankings[0].subject if len(rankings) == 1 else None,
        rankings=rankings,
        summaries=[row for rows in groups.values() for row in rows],
        comparisons=comparisons,
        effects=found,
        notes=[*results.notes, *_gaps(results), *_budgets(results), *_overruns(results)],
        failures=results.failures,
        extras=[judge(rescored(results, index)) for index in range(len(results.extra_measures))],
    )


def rescored(results: Results, index: int) -> Results:
    """The same study, as if this extra measure had been its only one."""
    variants = [
        variant.replace(runs=[run.replace(scores=run.extra_scores[index]) for run in variant.runs])
        for variant in results.variants
    ]
    return results.replace(
        measure=results.extra_measures[index], extra_measures=[], variants=variants
    )


def outcomes_against(name: str | None, comparisons: list[Comparison]) -> dict[str, Standing]:
    """How `name` did against each variant and baseline that it met in its own setting."""
    outcomes = {}
    for row in comparisons:
        if row.family == "settings":
            continue
        if row.name == name:
            outcomes[row.against] = row.outcome
        elif row.against == name:
            outcomes[row.name] = _REVERSED.get(row.outcome, row.outcome)
    return outcomes


def _ranking(
    setting: str, rows: list[Summary], comparisons: list[Comparison], results: Results
) -> SettingVerdict:
    trained = [row for row in rows if row.runs and not row.is_baseline]
    if not trained:
        where = f" with {setting}" * bool(setting)
        verdict = f"No trained variant{where} has a score, so there is no verdict."
        return SettingVerdict(setting, None, None, verdict)
    variants = {v.name: v for v in results.variants if v.name in {row.name for row in rows}}
    full = [name for name, variant in variants.items() if is_full(variant)]
    subject = next((row for row in trained if [row.name] == full), trained[0])
    opening = (
        f"`{subject.name}` averages {number(subject.mean)} on {results.label(results.measure)}"
    )
    whole = [row for row in trained if not has_losses(variants[row.name], results)]
    if subject not in whole:
        verdict = f"{opening} without the runs or scores that it lost, so there is no verdict."
    else:
        if subject is whole[0] and len(whole) > 1:
            opening += f", the {'joint ' * (whole[1].mean == subject.mean)}best of {len(whole)}"
            opening += " trained variants" + " in its setting" * bool(setting)
        own = [row for row in comparisons if row.name in variants and row.against in variants]
        verdict = _sentence(opening, subject, own)
    return SettingVerdict(setting, trained[0].name, subject.name, verdict)


def _sentence(opening: str, subject: Summary, comparisons: list[Comparison]) -> str:
    if subject.runs == 1:
        return (
            f"{opening}, but one training seed gives no verdict: train with {FEWEST_SEEDS} or more."
        )
    outcomes = outcomes_against(subject.name, comparisons)
    clauses = [
        f"{verb} {_named(names)}"
        for outcome, verb in _VERBS.items()
        if (names := [name for name in outcomes if outcomes[name] == outcome])
    ]
    if not clauses:
        return f"{opening} over {subject.runs} seeds, with nothing to compare it with."
    others = [
        row.outcome in _REVERSED
        for row in comparisons
        if row.family == "variants" and subject.name not in (row.name, row.against)
    ]
    rest = f" (other pairs of variants that differ: {sum(others)} of {len(others)})" * any(others)
    own = [row for row in comparisons if subject.name in (row.name, row.against)]
    needed = {
        row.against if row.name == subject.name else row.name: row.seeds_needed
        for row in own
        if row.seeds_needed
    }
    text = f"{opening}: over {subject.runs} seeds it {'; it '.join(clauses)}{rest}."
    if subject.runs >= FEWEST_SEEDS and any(r.test == "exact" for r in own if r.seeds_needed):
        text += " Scores that are nearly all-or-nothing take more seeds to judge."
    return text + _advice(needed)


def _advice(needed: dict[str, int]) -> str:
    if not needed:
        return ""
    fewest = min(needed.values())
    names = _named([name for name, seeds in needed.items() if seeds == fewest])
    return f" If more seeds score like these, {fewest} would settle it against {names}."


def _on_effects(found: list[Effect], results: Results) -> Iterator[str]:
    """A line for each factor, about `full` or else the value with the best mean."""
    sign, said = 1 if results.measure.better == "higher" else -1, set[frozenset[str]]()
    for factor in dict.fromkeys(effect.factor for effect in found):
        own = [effect for effect in found if effect.factor == factor]
        if not (tested := [effect for effect in own if effect.outcome != "untested"]):
            continue
        leads: dict[str, float] = {}
        for effect in tested:
            for level, way in ((effect.level, sign), (effect.against, -sign)):
                leads[level] = leads.get(level, 0) + way * effect.difference
        has_full = factor == "ablation" and "full" in leads
        subject = "full" if has_full else max(leads, key=leads.__getitem__)
        across = dict.fromkeys(results.factor_label(key) for each in own for key in each.across)
        line = f"Averaged over {_joined(list(across))}, {_standing(subject, own)}."
        for effect, other in [(each, other) for each in own for other in each.depends_on]:
            if (pair := frozenset((factor, other.factor))) not in said:
                said.add(pair)
                least, *_, most = sorted(other.differences.items(), key=lambda item: item[1])
                line += (
                    f" The effect differs with {results.factor_label(other.factor)}: "
                    f"{_level(factor, effect.level)} minus {_level(factor, effect.against)} is "
                    f"{number(least[1])} with {_level(other.factor, least[0])}, and "
                    f"{number(most[1])} with {_level(other.factor, most[0])}."
                )
        yield line


def _standing(subject: str, own: list[Effect]) -> str:
    factor, met = own[0].factor, dict[Standing, list[str]]()
    for effect in (effect for effect in own if subject in (effect.level, effect.against)):
        is_first = effect.level == subject
        outcome = effect.outcome if is_first else _REVERSED.get(effect.outcome, effect.outcome)
        gap = f" by {number(abs(effect.difference))}" * (outcome in _REVERSED)
        other = _level(factor, effect.against if is_first else effect.level)
        met.setdefault(outcome, []).append(other + gap)
    verbs = _VERBS | (_SETTING_VERBS if is_setting(factor) else {})
    clauses = (
        f"{verb} {_joined(met[outcome])}" for outcome, verb in verbs.items() if outcome in met
    )
    return f"{_level(factor, subject)} {'; it '.join(clauses)}"


def _level(factor: str, value: str) -> str:
    return f"`{variant_name({factor: value})}`"


def _on_settings(comparisons: list[Comparison]) -> list[str]:
    rows = [row for row in comparisons if row.family == "settings"]
    if not rows:
        return []
    differing = sum(row.outcome in _REVERSED for row in rows)
    untested = sum(row.outcome == "untested" for row in rows)
    counts = f"{differing} of {len(rows)}" + f", and {untested} with no verdict" * bool(untested)
    return [
        "Settings are not ranked. Pairs that differ only in a setting and score clearly "
        f"differently: {counts}."
    ]


def _named(names: list[str]) -> str:
    return _joined([f"`{name}`" for name in names])


def _joined(words: list[str]) -> str:
    if len(words) > _MOST_NAMED + 1:
        words[_MOST_NAMED:] = [f"{len(words) - _MOST_NAMED} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _gaps(results: Results) -> list[str]:
    planned = {run_id for variant in results.variants for run_id in variant.run_ids}
    finished = {run.job.id for variant in results.variants for run in variant.runs}
    notes = []
    if unfinished := planned - finished - set(results.failures):
        notes.append(f"Runs that have not finished: {len(unfinished)} of {len(planned)}.")
    for variant in results.variants:
        scores = [score for run in variant.runs for score in run.scores]
        if missing := sum(not isfinite(score) for score in scores):
            notes.append(
                f"Scores of `{variant.name}` that are not finite, and are left out: "
                f"{missing} of {len(scores)}."
            )
    if lossy := [variant.name for variant in results.variants if has_losses(variant, results)]:
        notes.append(
            f"There is no verdict on {_named(lossy)}, since what is missing may be the worst: fix "
            "what failed, or measure what is finite in every episode, and run the study again."
        )
    return notes


def _budgets(results: Results) -> list[str]:
    jobs = [run.job.training for variant in results.variants for run in variant.runs]
    budgets = sorted({(job.algorithm, job.steps) for job in jobs if job})
    if any(len(set(column)) < 2 for column in zip(*budgets, strict=True)) or not budgets:
        return []
    each = ", ".join(f"{algorithm} {steps:,}" for algorithm, steps in budgets)
    return [f"Algorithms are compared after different numbers of training steps: {each}."]


def _overruns(results: Results) -> Iterator[str]:
    names: dict[tuple[int, int], dict[str, None]] = {}
    for variant in results.variants:
        for run in variant.runs:
            if (asked := run.job.training) and run.steps and run.steps > _OVERRUN * asked.steps:
                names.setdefault((asked.steps, run.steps), {})[variant.name] = None
    for (wanted, steps), own in names.items():
        yield (
            f"{_named(list(own))} trained for {steps:,} steps and not {wanted:,}, since a learner "
            "finishes its rollout. Raise `steps`, or lower `n_steps` or `n_envs`."
        )

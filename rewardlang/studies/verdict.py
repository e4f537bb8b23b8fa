"""What a study found: its statistics, and one sentence."""

from dataclasses import dataclass
from math import isfinite

from rewardlang.studies.comparisons import Comparison, Outcome, compare, is_full
from rewardlang.studies.results import Measure, Results
from rewardlang.studies.summaries import Summary, number, ranked, summarize

_MOST_NAMED = 4
_REVERSED: dict[Outcome, Outcome] = {"better": "worse", "worse": "better"}
_VERBS: dict[Outcome, str] = {
    "better": "beats",
    "worse": "loses to",
    "unclear": "cannot be told apart from",
    "untested": "has too few seeds or episodes to be compared with",
}


@dataclass(frozen=True)
class Findings:
    """`best` is the trained variant with the best mean. The verdict is about `subject`: `full` in
    a study of ablations alone, and otherwise `best`. `extras` judges by each extra measure."""

    title: str
    measure: Measure
    verdict: str
    best: str | None
    subject: str | None
    summaries: list[Summary]
    comparisons: list[Comparison]
    notes: list[str]
    failures: dict[str, str]
    extras: list["Findings"]


def judge(results: Results) -> Findings:
    summaries = ranked([summarize(variant) for variant in results.variants], results.measure)
    comparisons = compare(results)
    trained = [row for row in summaries if row.runs and not row.is_baseline]
    reference = _reference(results)
    subject = next((row for row in trained if row.name == reference), next(iter(trained), None))
    return Findings(
        title=results.title,
        measure=results.measure,
        verdict=_sentence(subject, trained, comparisons, results.measure),
        best=trained[0].name if trained else None,
        subject=subject.name if subject else None,
        summaries=summaries,
        comparisons=comparisons,
        notes=[*results.notes, *_gaps(results)],
        failures=results.failures,
        extras=[judge(rescored) for rescored in results._by_extra_measures()],
    )


def outcomes_against(name: str | None, comparisons: list[Comparison]) -> dict[str, Outcome]:
    """How `name` did against each variant that it was compared with."""
    outcomes = {}
    for row in comparisons:
        if row.name == name:
            outcomes[row.against] = row.outcome
        elif row.against == name:
            outcomes[row.name] = _REVERSED.get(row.outcome, row.outcome)
    return outcomes


def _reference(results: Results) -> str | None:
    full = [variant.name for variant in results.variants if is_full(variant)]
    return full[0] if len(full) == 1 else None


def _sentence(
    subject: Summary | None, trained: list[Summary], comparisons: list[Comparison], measure: Measure
) -> str:
    if subject is None:
        return "No trained variant has a score, so there is no verdict."
    opening = f"`{subject.name}` averages {number(subject.mean)} on {measure.label}"
    if subject is trained[0] and len(trained) > 1:
        is_tied = trained[1].mean == subject.mean
        opening += f", the {'joint ' * is_tied}best of {len(trained)} trained variants"
    if subject.runs == 1:
        return f"{opening}, but one training seed gives no verdict: train with 3 or more."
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
    return f"{opening}: over {subject.runs} seeds it {'; it '.join(clauses)}{rest}."


def _named(names: list[str]) -> str:
    words = [f"`{name}`" for name in names]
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
    return notes

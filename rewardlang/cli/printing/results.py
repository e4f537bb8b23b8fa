"""A study's results as text."""

from statistics import fmean

from rewardlang.cli.output import print_json, print_table, say
from rewardlang.studies.results import Results, Run
from rewardlang.studies.statistics.summaries import number, span
from rewardlang.studies.verdict import judge

_MOST_TERMS = 16


def print_results(results: Results, as_json: bool) -> None:
    findings = judge(results)
    if as_json:
        print_json(findings)
        return
    extras = [{row.name: row.mean for row in extra.summaries} for extra in findings.extras]
    print_table(
        ["variant", "runs", "mean", "95% interval", "IQM"]
        + [results.label(extra) for extra in results.extra_measures],
        (
            [
                row.name + " (baseline)" * row.is_baseline,
                row.runs if row.runs == row.planned_runs else f"{row.runs} of {row.planned_runs}",
                # An empty cell, unlike a dash, leaves its column aligned as numbers.
                *(
                    cell.strip("–")
                    for cell in (
                        number(row.mean),
                        span(row.interval),
                        number(row.interquartile_mean),
                        *(number(means[row.name]) for means in extras),
                    )
                ),
            ]
            for row in findings.summaries
        ),
        f"{results.title} ({results.label(results.measure)}; {results.measure.better} is better)",
    )
    say()
    for note in findings.notes:
        say(f"note: {note}")
    for run_id, reason in findings.failures.items():
        last_line = reason.strip().rpartition("\n")[2]
        say(f"failed: {run_id}: {last_line}")
    for each in (findings, *findings.extras):
        if each is not findings:
            say()
        for line in each.verdict.split("\n"):
            say(line)


def print_run(results: Results, run: Run) -> None:
    """What one trained policy achieves, beside what it is paid."""
    measured = zip(
        (results.measure, *results.extra_measures), (run.scores, *run.extra_scores), strict=True
    )
    rows = {results.label(measure): fmean(scores) for measure, scores in measured}
    rows["episode length"] = fmean(run.lengths)
    terms = {
        k.removeprefix("terms/"): v[-1]
        for k, v in run.curve.items()
        if k.startswith("terms/") and v
    }
    largest = sorted(terms, key=lambda path: -abs(terms[path]))[:_MOST_TERMS]
    rows |= {f"term {path}": value for path, value in terms.items() if path in largest}
    say()
    print_table(["per episode", "mean"], ([label, number(value)] for label, value in rows.items()))
    say("Terms are from the last episodes of training, and the rest from the evaluation.")

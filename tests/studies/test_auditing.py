"""A study holds each spec's claims against its evaluation, and measures costs."""

import pytest

import rewardlang
from rewardlang.studies.store import read_results
from rewardlang.studies.study import plan_study

CLAIM = "assume step <= 2"


@pytest.mark.usefixtures("here")
def test_a_broken_claim_is_noted_for_as_long_as_it_is_made(study_file, tmp_path, monkeypatch):
    def study(claim):
        return rewardlang.study(study_file(spec=f"{study_file.spec}{claim}\n"), tmp_path / "out")

    results = study(CLAIM)
    [run] = results.variants[0].runs
    steps = sum(run.lengths)
    said = f"is broken on {steps - 6} of {steps} steps, first at step 3 of episode 0"
    assert [note for note in results.notes if f"`{CLAIM}` {said}" in note]
    assert said in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert read_results(tmp_path / "out") == results

    monkeypatch.setattr("rewardlang.studies.report.write_report", lambda results: None)
    assert study("").notes == []
    [note] = study("assume step <= 3").notes
    assert note.startswith("Reused runs that were not checked against")


@pytest.mark.usefixtures("no_report")
def test_train_gives_each_costs_sum(study_file, tmp_path):
    study_file(spec=study_file.spec + "cost count weight 2 = 1\n")
    options = {
        "steps": 16,
        "episodes": 3,
        "hyperparameters": {"n_steps": 8, "n_envs": 2, "batch_size": 16},
    }
    results = rewardlang.train(tmp_path / "cart pole.reward", tmp_path / "out", **options)
    [run] = results.variants[0].runs
    assert [results.heading(each) for each in results.extra_measures] == [
        "sum of costs.count (lower is better)"
    ]
    assert run.extra_scores == [[2 * length for length in run.lengths]]


def test_a_cost_is_a_measure_that_is_better_lower(study_file):
    specs = [study_file.spec + f"cost heat = {value}\n" for value in (1, 2)]
    plans = [plan_study(study_file("measure.of = 'heat'", spec), None) for spec in specs]
    assert plans[0].results.measure.better == "lower"
    ids = [run.split("-") for plan in plans for run in plan.jobs]
    assert [len(set(parts)) for parts in zip(*ids, strict=True)] == [1, 2]

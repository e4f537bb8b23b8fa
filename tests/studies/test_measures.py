"""Extra measures, from the study file to the trade-off figure."""

import csv

import gymnasium
import pytest
from stable_baselines3 import PPO

import rewardlang
from rewardlang.cli.printing.results import print_results
from rewardlang.studies import workers
from rewardlang.studies.report import write_report
from rewardlang.studies.report.trade_off import trade_off_figure
from rewardlang.studies.results import Evaluation, Job, Measure, Results, Run, Variant
from rewardlang.studies.study import plan_study
from rewardlang.studies.verdict import judge

HOSTILE = r"_<script>$\nope{$"


@pytest.mark.usefixtures("no_report")
def test_each_is_taken_from_the_same_episodes(study_file, tmp_path, monkeypatch):
    monkeypatch.setattr(
        workers, "in_processes", lambda tasks, _: workers.in_this_process(tasks, None)
    )
    extras = "extra_measures = [{ of = 'count' }, { of = 'length', over = 'max' }]"
    [run] = rewardlang.study(study_file(extras), tmp_path / "out").variants[0].runs
    triangles = [length * (length + 1) / 2 for length in run.lengths]
    assert (run.scores, run.extra_scores) == (run.lengths, [triangles, [1, 1, 1]])
    with (tmp_path / "out" / "episodes.csv").open() as file:
        assert [float(row["sum.count"]) for row in csv.DictReader(file)] == triangles


def test_adding_or_editing_one_changes_the_evaluation_and_not_the_training(study_file):
    extras = "extra_measures = [{ of = 'count' }]"
    edited = study_file.spec.replace("gain * step", "gain + step")
    cases = [(), (extras,), (extras, edited)]
    ids = [run.split("-") for case in cases for run in plan_study(study_file(*case), None).jobs]
    assert [len(set(parts)) for parts in zip(*ids, strict=True)] == [1, 3]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("[{ of = 'cont' }]", "`cont` is not a metric.*count"),
        ("[{ ovr = 'sum' }]", "no key `extra_measures.ovr`.*over"),
        ("[{ better = 'up' }]", "`extra_measures.better`"),
        ("['count']", "`extra_measures`.*'count'"),
        ("{ of = 'count' }", "`extra_measures`.*list"),
    ],
)
def test_mistakes(study_file, given, cause):
    with pytest.raises(ValueError, match=cause):
        plan_study(study_file(f"extra_measures = {given}"), None)


@pytest.fixture
def sweep(tmp_path):
    """The score is 100 times the gain, and the cost its square, over three seeds."""
    evaluation = Evaluation(episodes=2, seed=0, measure=Measure())
    job = Job(id="a", world="CartPole-v1", env={}, evaluation=evaluation)
    shared = {"job": job, "versions": {}, "seconds": 0, "curve": {}, "lengths": []}

    def variant(name, gain):
        runs = [
            Run(scores=[100 * gain + noise] * 2, extra_scores=[[gain**2 + noise] * 2], **shared)
            for noise in (-0.5, 0, 0.5)
        ]
        return Variant(name=name, factors={"params.gain": str(gain)}, run_ids=["a"] * 3, runs=runs)

    return Results(
        title="Sweep",
        measure=Measure(),
        extra_measures=[Measure(of="cost", better="lower")],
        variants=[variant("ten", 10), variant(HOSTILE, 2), variant("five", 5)],
        folder=tmp_path,
    )


def test_each_has_its_own_verdict_and_column(sweep, capsys):
    findings = judge(sweep)
    assert (findings.best, findings.extras[0].best) == ("ten", HOSTILE)
    print_results(sweep, as_json=False)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[-1] for line in lines[1:5]] == ["cost", "100", "25", "4"]
    assert "averages 4 on sum of cost, the best of 3" in lines[-1]


def test_the_figure_joins_a_sweep_in_numerical_order(sweep):
    [axes] = trade_off_figure(sweep, judge(sweep)).axes
    assert axes.lines[0].get_xydata().tolist() == [[4, 200], [25, 500], [100, 1000]]
    assert axes.get_xlabel() == "sum of cost (lower is better)"


def test_the_report_shows_it_and_names_stay_text(sweep):
    page = write_report(sweep, episode=False).read_text(encoding="utf-8")
    assert 'class="trade_off"' in page
    assert 'class="n">25</td>' in page
    assert "<script>" not in page


OBJECTIVES = "objective tilt over max better lower = gain * abs(obs[2])\nobjective up = 1\n"


@pytest.mark.parametrize(
    ("lines", "measures"),
    [
        ("", [("tilt", "max", "lower"), ("up", "sum", "higher")]),
        ("measure = { of = 'tilt', over = 'last' }", [("tilt", "last", "lower")]),
        (
            "extra_measures = [{ of = 'up' }, { of = 'length' }]",
            [("tilt", "max", "lower"), ("up", "sum", "higher"), ("length", "sum", "higher")],
        ),
    ],
)
def test_objectives_are_the_default_measures(study_file, lines, measures):
    planned = plan_study(
        study_file(lines + "\nparams.gain = [2]", study_file.spec + OBJECTIVES), None
    )
    [job] = planned.jobs.values()
    found = [job.evaluation.measure, *job.evaluation.extra_measures]
    assert [(each.of, each.over, each.better) for each in found] == measures
    assert rewardlang.parse(job.evaluation.spec).params == {"gain": 1}


@pytest.mark.usefixtures("no_report")
def test_train_reports_the_objective_beside_length_and_terms(cli, study_file, tmp_path):
    path = study_file(spec=study_file.spec + OBJECTIVES).with_name("cart pole.reward")
    small = "--steps", 32, "--episodes", 2, "--learner", "n_steps=4", "--learner", "batch_size=32"
    printed = cli("train", path, "--out", tmp_path / "out", *small).stdout.partition("per episode")[
        2
    ]
    rows = dict(line.rsplit(None, 1) for line in printed.splitlines()[1:6])
    assert list(rows) == [
        "max of tilt",
        "sum of up",
        "episode length",
        "term alive",
        "term centred",
    ]
    assert rows["sum of up"] == rows["episode length"]


@pytest.mark.parametrize("world", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1"])
def test_episodes_are_evaluated_together_as_they_would_be_alone(
    tmp_path, monkeypatch, no_report, world
):
    batches, predict = [], PPO.predict

    def counted(model, observations, state=None, episode_start=None, deterministic=False):
        batches.extend([len(observations)] * deterministic)
        return predict(model, observations, deterministic=deterministic)

    monkeypatch.setattr(PPO, "predict", counted)
    results = rewardlang.train(
        rewardlang.parse(f'world "{world}"\nterm own = env_reward'),
        tmp_path,
        steps=12,
        episodes=7,
        settings={"max_episode_steps": 12},
        hyperparameters={"n_envs": 3, "n_steps": 4, "batch_size": 12, "n_epochs": 1},
        progress=False,
    )
    [run] = results.variants[0].runs
    model, env = PPO.load(results.model_path(run)), gymnasium.make(world, max_episode_steps=12)
    for episode, found in enumerate(zip(run.lengths, run.scores, strict=True)):
        seen, paid, endings = env.reset(seed=10**9 + episode)[0], [], ()
        while not any(endings):
            seen, reward, *endings, _ = env.step(predict(model, seen, deterministic=True)[0][()])
            paid.append(reward)
        assert found == pytest.approx((len(paid), sum(paid)), rel=1e-5)
    assert batches == [3] * sum(max(run.lengths[i : i + 3]) for i in (0, 3, 6))

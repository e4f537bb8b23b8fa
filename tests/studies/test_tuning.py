"""In `Dial` a learner sets a dial where it is paid to, so the best `aim` is the objective's 0.5."""

import json
import os
from dataclasses import replace
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import stable_baselines3

import rewardlang
from rewardlang.search.planning import plan_task
from rewardlang.studies import running, workers
from rewardlang.studies.learners import curve
from rewardlang.studies.store import read_results
from rewardlang.studies.tuning import report
from rewardlang.studies.tuning.screening import Screen
from rewardlang.studies.tuning.search import Search
from rewardlang.studies.tuning.space import space_of
from rewardlang.studies.tuning.trials import Trial

SPEC = """\
input dial: number
discount 0

# Where to turn it. <b>Kept</b>.
param aim = -0.9 in [-1, 1]
param wanted = 0.5 in [0, 1]
param unread = 1 in [0, 2]

term near = -abs(dial - aim)
term clock weight 1e-6 = progress
objective miss better lower = abs(dial - wanted)
"""
LEARNER = {"n_envs": 4, "n_steps": 8, "batch_size": 32, "n_epochs": 2, "net_arch": []}
LEARNER |= {"learning_rate": 0.2, "learning_rate_end": 0.0, "log_std_init": -1.0}
pytestmark = pytest.mark.usefixtures("no_report")


class Dial(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))
    dial = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-0.1, 0.1, 1).astype(np.float32), {}

    def step(self, action):
        self.dial = float(action[0])
        return np.zeros(1, np.float32), 0.0, True, False, {}


def tune(out, spec=SPEC, **more):
    options = {"trials": 4, "steps": 128, "seeds": 4, "episodes": 4, "batch": 2, "progress": False}
    options |= {"world": Dial, "inputs": {"dial": dial_of}, "hyperparameters": LEARNER}
    return rewardlang.tune(rewardlang.parse(spec), out, **options | more)


def dial_of(env):
    return env.dial


@pytest.fixture
def no_figure(monkeypatch):
    monkeypatch.setattr(report, "_image", lambda found: None)


@pytest.mark.usefixtures("here")
def test_a_search_that_is_killed_resumes_and_finds_a_better_aim(tmp_path, monkeypatch):
    taken, evaluations, on_step, evaluate = [], [], curve.CurveCallback._on_step, running.evaluate

    def counting(callback):
        taken.append(callback.training_env.num_envs)
        return on_step(callback)

    def killed(job, policy):
        evaluations.append(job)
        if len(evaluations) in (2, 5):  # At the first pause and at the second.
            raise KeyboardInterrupt
        return evaluate(job, policy)

    monkeypatch.setattr(curve.CurveCallback, "_on_step", counting)
    monkeypatch.setattr(running, "evaluate", killed)
    (tmp_path / "tuned.reward").write_text("mine")
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            tune(tmp_path)
    found = tune(tmp_path)
    # No step was trained twice, in a resumed search or in a trial that went on from a pause.
    assert sum(taken) == sum(t.steps for t in found.trials) + 8 * 128 == found.steps + 8 * 128
    assert {t.steps for t in found.trials if t.status == "finished"} == {128}
    assert {t.steps for t in found.trials if t.status == "stopped"} in ({32}, {32, 64})
    assert len([t for t in found.trials if t.scores]) == 5

    assert (found.verdict, list(found.changes)) == ("improved", ["aim"])
    assert abs(found.changes["aim"] - 0.5) < 0.5
    original, winner = read_results(tmp_path).variants
    means = [np.mean([run.scores for run in side.runs]) for side in (original, winner)]
    assert found.interval[0] < found.gain == pytest.approx(means[0] - means[1])
    searched = [job for job in evaluations if job.keeps_episodes]
    for run in (*original.runs, *winner.runs):
        assert run.job.training.seed not in {job.training.seed for job in searched}
        assert abs(run.job.evaluation.seed - searched[0].evaluation.seed) > 4

    written = SPEC.replace("-0.9", str(found.changes["aim"]))
    assert found.files["spec"].read_text() == found.spec.source == written
    assert (tmp_path / "tuned.reward").read_text() == "mine"
    page = found.files["page"].read_text()
    assert ("<b>" in page, "&lt;b&gt;Kept" in page) == (False, True)

    # The last stretch went on from half way, in `progress` too.
    best = tmp_path / "runs" / found.winner.runs[-1]
    run = json.loads((best / "run.json").read_text())
    assert (run["resumed"], run["steps"]) == ([32, 64], 128)
    clock = dict(zip(run["curve"]["steps"], run["curve"]["terms/clock"], strict=True))
    assert clock[64] == pytest.approx(0.5e-6, rel=0.1)
    paused = stable_baselines3.PPO.load(tmp_path / "runs" / found.winner.runs[1] / "model.zip")
    assert paused.policy.optimizer.param_groups[0]["lr"] == pytest.approx(0.1)


@pytest.mark.usefixtures("here", "no_figure")
@pytest.mark.parametrize("use", ["", "term nothing = 0 * unread"])
def test_params_that_do_nothing_gain_nothing(tmp_path, use):
    spec = SPEC.replace(" in [-1, 1]", "") + use
    found = tune(tmp_path, spec, trials=1, steps=32, seeds=3)
    assert (found.verdict, found.changes, found.spec.source) == ("no_gain", {}, spec)
    assert found.gain == (0 if use else None)


@pytest.mark.usefixtures("here", "no_figure")
def test_a_later_search_keeps_the_earlier_and_says_how_to_train(tmp_path):
    spec = SPEC.replace("-0.9 in [-1, 1]", "0.5")
    first = tune(tmp_path, spec, steps=32)
    assert first.verdict == "no_gain"
    assert "Params with no range stay as they are: `aim`." in first.notes
    pages = {path.name: path.read_bytes() for path in tmp_path.glob("tuning.*")}

    ranges = {"aim": [0.45], "PPO.learning_rate": [0.2]}
    stuck = LEARNER | {"learning_rate": 1e-9}
    found = tune(tmp_path, spec, trials=1, ranges=ranges, hyperparameters=stuck)
    assert "train it with `--learner learning_rate=0.2`" in found.reason
    assert [path.read_text() for path in tmp_path.glob("tuned*")] == [found.spec.source] != [spec]
    assert {p.name: p.read_bytes() for p in tmp_path.glob("earlier/tuning-*/*")} == pages


@pytest.mark.usefixtures("no_figure")
def test_the_command_on_a_cluster(cli, study_file, tmp_path):
    from distributed import LocalCluster

    study_file(spec=study_file.spec + "term broken = log(gain + 0 * step)")
    words = ["tune", tmp_path / "cart pole.reward", "--out", tmp_path / "out", "--trials", "2"]
    words += ["--steps", "3", "--seeds", "3", "--episodes", "2", "--range", "gain=[0]"]
    words += ["--range", "PPO.n_epochs=1..3", "--learner", "n_envs=1", "--learner", "n_steps=4"]
    words += ["--learner", "batch_size=2", "--learner", "n_epochs=1", "--json"]
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    options |= {"protocol": "tcp", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        result = cli(*words, "--scheduler", cluster.scheduler_address)
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["verdict"]) == (1, "undecided")
    assert "`broken` is -inf" in printed["reason"]
    assert [t["status"] for t in printed["trials"]] == ["finished", "failed", "failed"]
    assert {type(t["values"]["PPO.n_epochs"]) for t in printed["trials"]} == {int}


def test_workers_stay_from_one_batch_to_the_next(monkeypatch):
    monkeypatch.setattr(workers, "run_job", lambda: os.getpid())
    with workers.Processes(1) as processes:
        first, second = (dict(workers.in_processes([("a", ())], processes)) for _ in range(2))
    assert first == second != {"a": os.getpid()}


def searched(seed, count=36):
    """With a formula for a learner: only `a` matters, and is best at 0.3."""
    spec = rewardlang.parse("param a = 1 in [0, 1]\nparam b = 1 in [0, 1]\nterm t = a * b * step")

    def train(trials, pauses):
        for trial in trials:
            trial.scores.append(abs(trial.values["a"] - 0.3))

    trainer = SimpleNamespace(space=space_of(spec, "PPO", {}), train=train, spec=id, plan=id)
    search = Search(trainer, SimpleNamespace(objections=lambda *_: {}), -1, seed)
    search.run(count, 100, 6, lambda: None)
    return search


def test_the_search_repeats_with_its_seed_and_tells_what_mattered():
    search = searched(0)
    values = [trial.values for trial in search.trials]
    assert values[:13] == [t.values for t in searched(0, 12).trials]
    assert values[:7] != [t.values for t in searched(1, 6).trials]
    # Half of all uniform draws are further off than 0.25.
    assert np.median([abs(each["a"] - 0.3) for each in values[-18:]]) < 0.15
    assert search.importances()["a"] > 0.7


@pytest.mark.parametrize(
    ("declared", "middle"),
    [
        ("1 in [0, 4]", 2),
        ("1 in [0.01, 100]", 1),
        ("-1 in [-1000, -0.1]", -10),
        ("1 in [0, 6000]", np.sinh(np.arcsinh(18_000) / 2) / 3),
        ("3 in [0, inf]", np.sinh(np.arcsinh(93) / 2)),
        ("1 in [1, 1.0004]", 1.0002),
    ],
)
def test_wide_ranges_have_a_log_scale(declared, middle):
    [found] = space_of(rewardlang.parse(f"param p = {declared}\nterm t = p"), "PPO", {}).dimensions
    assert found.value(0.5) == pytest.approx(
        middle, abs=0.005 * min(abs(middle), found.high - found.low)
    )
    assert found.position(middle) == pytest.approx(0.5, abs=1e-3)


def test_weights_vectors_the_discount_and_the_learner():
    spec = rewardlang.parse("param v = [1, 2] in [0, 4]\nterm t weight -2 = sum(v) * step")
    ranges = {"discount": (0.9, 0.999), "PPO.net_arch": [[8], [8, 8]]}
    space = space_of(spec, "PPO", {"net_arch": [8]}, ["t"], ranges=ranges)
    by_label = {each.label: each for each in space.dimensions}
    assert (by_label["t.weight"].low, by_label["t.weight"].high) == (-60, 0)
    assert by_label["discount"].value(0.5) == 0.99
    values = {"v[0]": 1, "v[1]": 3, "t.weight": -1, "PPO.net_arch": [8, 8]}
    assert space.changes(values) == ({"v": (1, 3), "t.weight": -1}, {"net_arch": [8, 8]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": {"wanted": (0, 1)}}, "objective `miss` reads `wanted`"),
        ({"ranges": {"aim": (0, 1.001)}}, "outside its range"),
        ({"ranges": {"aim": (1, 0)}}, "goes down"),
        ({"ranges": {"aim": (0, np.inf)}}, "two finite numbers"),
        ({"ranges": {"aym": (0, 1)}}, "`aim`"),
        ({"ranges": {"PPO.rate": (0, 1)}}, "has no key `rate`"),
        ({"spec": SPEC.replace(" in [-1, 1]", "").replace(" in [0, 2]", "")}, "nothing to tune"),
        ({"seeds": 2}, "seeds must be"),
        ({"steps": 0}, "steps"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises((ValueError, rewardlang.SpecError), match=message):
        tune(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_only_what_the_episodes_condemn_is_skipped(tmp_path):
    spec = rewardlang.parse(SPEC)
    place = {"world": Dial, "inputs": {"dial": dial_of}}
    trainer = SimpleNamespace(folder=tmp_path, spec=lambda trial: spec.with_params(trial.values))
    task, _ = plan_task(spec, Dial, None, None, place["inputs"])

    def played(number, aim, dial):
        (folder := tmp_path / "runs" / str(number)).mkdir(parents=True)
        turn = lambda observation: np.array([dial], np.float32)  # noqa: E731
        rewardlang.record(spec, policy=turn, episodes=3, **place).save(folder / "episodes.npz")
        return Trial(number, {"aim": aim}, "finished", [abs(dial - 0.5)], [str(number)])

    trials = [played(0, -0.9, -0.9), played(1, 0.5, 0.5), played(2, 0.7, 0.7)]
    # Below -0.2, half way between them, the poor dial is paid more than the good ones.
    candidates = [Trial(9, {"aim": aim}) for aim in (-1, -0.25, -0.15, 0.5, 1)]
    assert list(Screen(trainer, task).objections(candidates, trials)) == candidates[:2]
    # Scores that differ by no more than their noise tell no poor policy from a good one.
    noisy = [replace(trial, error=0.4) for trial in trials]
    assert not Screen(trainer, task).objections(candidates, noisy)
    # Once such a reward has taught the right thing all the same, the test is not trusted.
    assert not Screen(trainer, task).objections(candidates, [*trials, played(3, -0.5, 0.45)])

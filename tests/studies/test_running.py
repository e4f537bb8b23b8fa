import csv
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import rewardlang
from rewardlang.studies import running, workers
from rewardlang.studies.store import read_results
from rewardlang.studies.study import plan_study

pytestmark = pytest.mark.usefixtures("no_report")


def outcomes(results):
    return {run.job.id: (run.curve, run.scores) for v in results.variants for run in v.runs}


def has_left(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for(condition, seconds=120):
    for _ in range(50 * seconds):
        if found := condition():
            return found
        time.sleep(0.02)
    raise TimeoutError


@pytest.mark.parametrize(
    ("over", "expected"),
    [
        ("sum", lambda n: n * (n + 1) / 2),
        ("mean", lambda n: (n + 1) / 2),
        ("last", float),
        ("max", float),
    ],
)
def test_a_sweep_cannot_move_the_measure(study_file, tmp_path, here, over, expected):
    path = study_file(f"params.gain = [5]\nmeasure = {{ of = 'count', over = '{over}' }}")
    [run] = rewardlang.study(path, tmp_path / "out").variants[0].runs
    assert run.scores == [expected(length) for length in run.lengths]


def test_a_new_measure_trains_nothing_again(study_file, tmp_path, here, monkeypatch):
    first = rewardlang.study(study_file(), tmp_path / "out")
    monkeypatch.setattr("rewardlang.studies.learners.training.train_model", None)
    second = rewardlang.study(
        study_file("measure = { of = 'count', over = 'last' }"), tmp_path / "out"
    )
    [old], [new] = first.variants[0].runs, second.variants[0].runs
    assert old.scores == new.scores == old.lengths  # CartPole pays 1 a step.
    assert first.model_path(old).exists()


@pytest.mark.parametrize("algorithm", ["PPO", "A2C", "SAC"])
def test_training_in_a_built_in_world_repeats(tmp_path, algorithm):
    small = {"n_envs": 4, "net_arch": [4]} | (
        {"learning_starts": 48, "batch_size": 8, "buffer_size": 100}
        if algorithm == "SAC"
        else {"n_steps": 8}
    )
    small |= {"batch_size": 32} if algorithm == "PPO" else {}
    options = {"algorithm": algorithm, "steps": 64, "episodes": 3, "hyperparameters": small}
    one, other = (
        rewardlang.train(
            "epidemic/constant", tmp_path / name, settings={"simulation_time": 5}, **options
        )
        for name in "ab"
    )
    assert outcomes(one) == outcomes(other)
    [run] = one.variants[0].runs
    assert run.curve["return"] == run.curve["terms/health"]
    assert max(run.curve["length"]) <= 5


def test_the_csv_has_every_episode_and_no_formula(study_file, tmp_path, here):
    named = study_file.study.replace('["cart pole.reward"]', "{ '=1+1' = 'cart pole.reward' }")
    results = rewardlang.study(study_file("baselines = ['random']", study=named), tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out" / "episodes.csv").read_text().splitlines()))
    assert [row["variant"] for row in rows] == ["'=1+1"] * 3 + ["random"] * 3
    assert [float(row["score"]) for row in rows] == [
        s for v in results.variants for s in v.runs[0].scores
    ]
    assert [row["episode_seed"] for row in rows[:3]] == [row["episode_seed"] for row in rows[3:]]


def test_a_stored_study_opens_and_a_newer_one_says_so(tmp_path):
    results = read_results(Path(__file__).parents[1] / "data" / "study_v1")
    assert [(v.name, len(v.runs[0].scores)) for v in results.variants] == [
        ("cart pole", 3),
        ("random", 3),
    ]
    (tmp_path / "study.json").write_text('{"format": 2}')
    with pytest.raises(ValueError, match="newer"):
        read_results(tmp_path)


def test_a_killed_study_resumes_and_a_failed_run_stops_no_other(
    cli, study_file, tmp_path, monkeypatch
):
    def here(tasks, _):
        """As a worker would, which takes seconds to start."""
        for run_id, arguments in tasks:
            future = ThreadPoolExecutor().submit(running.run_job, *arguments)
            yield run_id, future.exception() or future.result()

    spec = study_file.spec + "param room = 1\nterm broken = log(room + 0 * step)"
    study = study_file.study.replace("= 32", "= 160")
    path, out = study_file("params.room = [0, 1, 2, 3]", spec, study), tmp_path / "out"
    command = [sys.executable, "-m", "rewardlang", "study", path, "--out", out, "--workers", "1"]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(command, start_new_session=True, stderr=log) as process,
    ):
        [first, *_] = wait_for(lambda: list(out.glob("runs/[0-9a-f]*/run.json")))
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    try:
        wait_for(lambda: all(map(has_left, children)), seconds=15)
    except TimeoutError:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    assert "`broken` is -inf" in (tmp_path / "log").read_text()
    kept = first.read_bytes()
    monkeypatch.setattr(workers, "in_processes", here)
    result = cli("study", path, "--out", out, "--workers", "1")
    assert (result.exit_code, first.read_bytes()) == (1, kept)
    assert [len(variant.runs) for variant in read_results(out).variants] == [0, 1, 1, 1]
    [reason] = json.loads((out / "study.json").read_text())["failures"].values()
    assert "`broken` is -inf" in reason


def test_a_worker_that_dies_takes_only_its_own_run(monkeypatch):
    """A lambda is sent whole, so these workers need not import torch."""
    monkeypatch.setattr(workers, "run_job", lambda code: os._exit(code) if code else "done")
    found = dict(workers.in_processes([("a", (0,)), ("b", (1,)), ("c", (0,))], 1))
    assert isinstance(found.pop("b"), BrokenExecutor)
    assert found == {"a": "done", "c": "done"}


def test_a_cluster_gives_the_same_results_though_a_worker_dies(study_file, tmp_path, here):
    from distributed import LocalCluster

    path = study_file("params.gain = [1, 2]")
    local = rewardlang.study(path, tmp_path / "local")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=1, worker_dashboard_address="127.0.0.1:0", **options) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        remote = pool.submit(
            rewardlang.study, path, tmp_path / "remote", scheduler=cluster.scheduler_address
        )
        wait_for(lambda: any(worker.processing for worker in cluster.scheduler.workers.values()))
        time.sleep(0.5)
        [nanny] = cluster.workers.values()
        killed = nanny.pid
        os.kill(killed, signal.SIGKILL)
        assert outcomes(remote.result()) == outcomes(local)
        assert nanny.pid != killed
    assert len(outcomes(local)) == len(plan_study(path, None).jobs) == 2

"""The exact optimum, and the studies. `benchmarks/bench_indoor.py` holds a learner against it."""

from math import exp

import numpy as np
import pytest

import rewardlang
from rewardlang.env.indoor import WORLD, optimum, parallel_env
from rewardlang.loading.library import library_names
from rewardlang.rollouts.saved_policy import load_policy
from rewardlang.studies.study import plan_study

from .helpers import STUDIO, only_need, play, simulate

STUDIES = [name for name in library_names(".toml") if name.startswith("indoor/")]


def test_the_optimum_of_one_need_is_to_wait_in_its_room():
    """The kitchen is two moves away, and hunger a chain of two states."""
    arising, meeting = 1 - exp(-1.2 / 6), 1 - exp(-10 / 20)
    hungry, expected = arising, 0.0
    for _ in range(143):
        expected += hungry * meeting
        hungry += (1 - hungry) * arising - hungry * meeting
    found = optimum(layout=STUDIO, days=1, **only_need("food", rate=1.2))
    assert found.needs_met == pytest.approx(expected)


@pytest.mark.parametrize("layout", ["flat", "house"])
def test_the_optimal_policy_earns_its_value_and_beats_the_routine(layout):
    best = optimum(layout=layout, days=1)
    met, by_routine = (
        play(simulate(1500, layout=layout, residents=1), 144, policy)["met"].sum(axis=0)
        for policy in (best.policy, WORLD.baselines["routine"])
    )
    error = met.std() / np.sqrt(met.size)
    assert abs(met.mean() - best.needs_met) < 4 * error
    assert by_routine.mean() < best.needs_met - 4 * error


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"residents": 2}, "one resident"), ({"shifts": 2}, "no shifts"), ({"days": 3650}, "at most")],
)
def test_the_optimum_refuses_other_problems(settings, cause):
    with pytest.raises(ValueError, match=cause):
        optimum(**settings)


def test_a_policy_shared_in_a_study_plays_every_agent(tmp_path, monkeypatch):
    monkeypatch.setattr("rewardlang.studies.report.write_report", lambda results: None)
    small = {"n_envs": 2, "net_arch": [4], "learning_starts": 12, "buffer_size": 100}
    results = rewardlang.train(
        "indoor/household",
        tmp_path,
        algorithm="DQN",
        steps=72,
        settings={"learners": "all", "days": 1 / 12},
        hyperparameters=small,
        episodes=2,
        progress=False,
    )
    [run] = results.variants[0].runs
    # The three residents of two homes end their twelve steps together.
    assert (run.curve["steps"][-1], set(run.curve["length"]), run.lengths) == (72, {12}, [12, 12])
    model, home = load_policy(results.model_path(run)), parallel_env(days=1 / 12)
    observations, _ = home.reset(seed=0)
    for _ in range(12):
        observations, *_ = home.step({a: model.predict(observations[a])[0] for a in home.agents})
    assert home.agents == []


@pytest.mark.parametrize("name", STUDIES)
def test_a_library_study_can_run(name):
    assert {
        job.training.algorithm for job in plan_study(name, None).jobs.values() if job.training
    } == {"DQN"}


def test_a_study_carries_the_plan_beside_it_and_sees_an_edit(tmp_path):
    study = tmp_path / "homes.toml"
    study.write_text('rewards = ["indoor/needs"]\nseeds = 1\nenv.layout = "home.map"\n')

    def job_with(plan):
        (tmp_path / "home.map").write_bytes(plan)
        [job] = plan_study(study, None).jobs.values()
        return job

    first = job_with(b"KTLB")
    assert first.env["layout"] == "KTLB\n"
    assert job_with(b"\xef\xbb\xbfKTLB\r\n").id == first.id
    assert job_with(b"KLTB\n").id != first.id
    with pytest.raises(ValueError, match=r"no kitchen.*home\.map"):
        job_with(b"TLB\n")

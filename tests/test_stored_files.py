"""What release 846a819 stored opens whole. `data/release_846a819/README.md` says what each is."""

import json
import pickle
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import rewardlang
from rewardlang.studies import workers
from rewardlang.studies.study import plan_study

STORED = Path(__file__).parent / "data" / "release_846a819"
ENV_SPECS = json.loads((STORED / "env_specs.json").read_text())
RUN_IDS = json.loads((STORED / "run_ids.json").read_text())


def unpickled(name):
    return pickle.loads((STORED / f"{name}.pickle").read_bytes())


def env_spec(name):
    return EnvSpec.from_json(json.dumps(ENV_SPECS[name]))


def test_pickled_specs_and_grids():
    assert unpickled("spec") == rewardlang.load(STORED / "climb.reward").with_params(bonus=20)
    assert unpickled("maze_spec").terms == rewardlang.load("arena/linear_potential").terms
    assert unpickled("grid").to_ascii().split() == ["S.#", "..G"]


@pytest.mark.parametrize("name", ["numpy", "numba", "torch"])
def test_pickled_rewards(name):
    reward = unpickled(name)
    paid, _, state = reward.step(reward.start({"height": np.ones(1)}), {"height": np.full(1, 3.0)})
    # A record of 3 − 1, the summit's 20, and 0.5 × 3 − 1 from the potential.
    assert paid.tolist() == [22.5]
    assert state.metrics["twice"].tolist() == [6]
    assert type(paid).__module__ == ("torch" if name == "torch" else "numpy")


@pytest.mark.parametrize(
    ("name", "paid"), [("wrapper", 3), ("capture", 1), ("arena", 0), ("epidemic", 1)]
)
def test_env_specs(name, paid):
    env = gymnasium.make(env_spec(name))
    env.reset(seed=0)
    env.action_space.seed(0)
    assert env.step(env.action_space.sample())[1] == paid


@pytest.mark.parametrize("name", ["indoor", "arena_vector", "epidemic_vector", "indoor_vector"])
def test_env_specs_of_worlds(name):
    make = gymnasium.make_vec if name.endswith("vector") else gymnasium.make
    env = make(env_spec(name))
    assert env.reset(seed=0)[0] in env.observation_space
    assert getattr(env, "num_envs", 1) == ENV_SPECS[name]["kwargs"].get("num_envs", 1)


@pytest.mark.parametrize("study", RUN_IDS)
def test_run_ids(study):
    path = STORED / study if study.endswith(".toml") else study
    assert sorted(plan_study(path, None).jobs) == RUN_IDS[study]


def test_a_study_resumes_without_training(tmp_path, monkeypatch):
    def no_work(tasks, _):
        assert list(tasks) == []
        yield from ()

    monkeypatch.setattr(workers, "in_processes", no_work)
    monkeypatch.setattr("rewardlang.studies.report.write_report", lambda results: None)
    out = shutil.copytree(STORED / "results", tmp_path / "results")
    results = rewardlang.study(STORED / "study.toml", out, progress=False)

    assert [variant.name for variant in results.variants] == ["full", "no_centred", "random"]
    assert any("no record of their environment" in note for note in results.notes)
    assert not (out / "earlier").exists()
    for variant in results.variants:
        [run] = variant.runs
        stored = json.loads((STORED / "results/runs" / run.job.id / "run.json").read_text())
        assert (run.scores, run.extra_scores) == (stored["scores"], stored["extra_scores"])
    for file in (STORED / "results").glob("runs/*/*"):
        assert (out / file.relative_to(STORED / "results")).read_bytes() == file.read_bytes()


@pytest.mark.skipif(np.__version__ < "2", reason="numpy 1 cannot unpickle the arrays of numpy 2")
def test_a_stored_model_plays_as_it_was_evaluated():
    folder = next((STORED / "results").glob("runs/*/model.zip")).parent
    stored = json.loads((folder / "run.json").read_text())
    played = rewardlang.record(
        world="CartPole-v1", policy=folder / "model.zip", episodes=3, seed=10**9
    )
    assert list(played.lengths) == stored["lengths"]

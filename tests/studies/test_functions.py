"""Studies with a factory, input functions and normalised observations."""

import sys
import threading
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation

import rewardlang
from rewardlang.rollouts.normalization import kept_statistics
from rewardlang.rollouts.saved_policy import load_policy
from rewardlang.studies import workers
from rewardlang.studies.study import plan_study

pytestmark = pytest.mark.usefixtures("no_report")

SPEC = "input pull: number\nterm t = pull\nobjective total = pull\n"
MODULE = """\
import gymnasium

def make(g=10.0):
    return gymnasium.make("Pendulum-v1", g=g, max_episode_steps=4)

def pull(env):
    return env.g
"""
NAMED = 'world = "my_rig:make"\ninputs.pull = "my_rig:pull"\nbaselines = ["random"]\n'
QUICK = {"n_envs": 2, "n_steps": 16, "batch_size": 16, "n_epochs": 1, "net_arch": [4]}


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_rig.py").write_text(MODULE)
    yield tmp_path / "my_rig.py"
    sys.modules.pop("my_rig", None)


def scores(results):
    assert not results.failures
    return {variant.name: variant.runs[0].scores for variant in results.variants}


def test_functions_beside_the_study_file_are_trained_and_measured_with(
    study_file, rig, tmp_path, here
):
    results = rewardlang.study(study_file(NAMED + "env.g = [2, 3]", SPEC), tmp_path / "out")
    found = scores(results)
    assert found["g=2"] == found["random, g=2"] == [4 * 2] * 3
    assert found["g=3"] == [4 * 3] * 3
    assert results.variants[0].runs[0].curve["return"][0] == 4 * 2


def test_closures_and_modules_reach_a_worker(study_file, rig, tmp_path, monkeypatch):
    real = workers.in_processes

    def baselines_only(tasks, count):
        """A worker that trains would take seconds to import torch."""
        tasks = list(tasks)
        # As on a cluster, the worker does not start with the caller's search path.
        sys.path.remove(str(tmp_path.resolve()))
        yield from real([task for task in tasks if task[1][0].baseline], 1)

    monkeypatch.setattr(workers, "in_processes", baselines_only)
    factor = 5
    inputs = {"pull": lambda env: factor * env.g}
    results = rewardlang.study(study_file(NAMED, SPEC), tmp_path / "out", inputs=inputs)
    assert not results.failures
    assert results.variants[1].runs[0].scores == [4 * 5 * 10] * 3


def test_a_runs_id_follows_the_code_of_its_functions(study_file, rig):
    path = study_file(NAMED, SPEC)

    def ids(**given):
        return frozenset(plan_study(path, None, **given).jobs)

    first = ids()
    rig.write_text("# A comment.\n" + MODULE)
    assert ids() == first
    rig.write_text(MODULE.replace("return env.g", "return -env.g"))
    others = [
        ids(),
        ids(inputs={"pull": lambda env: 1.0}),
        ids(inputs={"pull": lambda env: 2.0}),
        ids(world=lambda: gymnasium.make("Pendulum-v1", g=1)),
        ids(world=lambda: gymnasium.make("Pendulum-v1", g=2)),
        ids(world=partial(gymnasium.make, "Pendulum-v1", g=1)),
        ids(world=partial(gymnasium.make, "Pendulum-v1", g=2)),
    ]
    assert len(first.union(*others)) == 2 * (1 + len(others))
    assert ids(inputs={"pull": lambda env: 1.0}) == others[1]


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"world": "no_such_rig:make"}, "the world: cannot load `no_such_rig:make`"),
        ({"world": "my_rig:maker"}, "cannot load `my_rig:maker`"),
        ({"world": lambda: 1 / 0}, "<lambda>` cannot be made: division by zero"),
        ({"world": lambda: None}, "it returned NoneType"),
        ({"world": lambda: gymnasium.make_vec("Pendulum-v1", 2)}, "only `score` and `record`"),
        ({"inputs": {"pull": "no_such_rig:pull"}}, "input `pull`: cannot load"),
        ({"inputs": {"pull": lambda env: env.h}}, "input `pull`: its function raised Attrib"),
        ({"inputs": {"pull": lambda env: env.state}}, r"input `pull`.* has shape \(2,\)"),
        ({"inputs": {"pul": "my_rig:pull"}}, "`pul`, which is not an input"),
        ({"inputs": {"pull": lambda env: LOCK.locked() + 0}}, "`pull` cannot be sent"),
    ],
)
def test_a_faulty_function_is_named_before_anything_runs(study_file, rig, tmp_path, given, message):
    with pytest.raises(ValueError, match=message):
        rewardlang.study(study_file(NAMED, SPEC), tmp_path / "out", **given)


def test_a_module_of_the_same_name_is_not_taken_for_the_one_beside_the_study(study_file, rig):
    path = study_file(NAMED, SPEC)
    plan_study(path, None)
    (other := path.parent / "other").mkdir()
    for name in (path.name, rig.name, "cart pole.reward"):
        (other / name).write_bytes(path.with_name(name).read_bytes())
    with pytest.raises(ValueError, match="already imported under that name"):
        plan_study(other / path.name, None)


def far_off(dtype=np.float32):
    """Its observations are about 5,000, give or take hundreds."""
    env = gymnasium.make("Pendulum-v1", max_episode_steps=8)
    space = gymnasium.spaces.Box(4000, 6000, (3,), dtype)
    return TransformObservation(env, lambda seen: (5000 + 100 * seen).astype(dtype), space)


@pytest.mark.parametrize(("algorithm", "dtype"), [("PPO", np.int32), ("SAC", np.float32)])
def test_a_model_keeps_its_statistics_and_always_acts_through_them(tmp_path, algorithm, dtype):
    spec, world = rewardlang.parse("term own = env_reward"), partial(far_off, dtype)
    learner = QUICK if algorithm == "PPO" else {"net_arch": [4], "learning_starts": 30}
    results = rewardlang.train(
        spec,
        tmp_path / "out",
        world=world,
        algorithm=algorithm,
        steps=32,
        episodes=1,
        hyperparameters=learner,
        normalize_observations=True,
        progress=False,
    )
    [run] = results.variants[0].runs
    alone = results.model_path(run).rename(tmp_path / "alone.zip")
    model = load_policy(alone)
    moments = kept_statistics(model).obs_rms
    # Each environment's first observation, and those of training: none from afterwards.
    assert round(moments.count) == 32 + learner.get("n_envs", 1)
    assert np.all(abs(moments.mean - 5000) < 800)
    assert model.observation_space.dtype == np.float32

    env, seed, total = world(), run.job.evaluation.seed, 0.0
    seen, _ = env.reset(seed=seed)
    for _ in range(8):
        shown = np.clip((seen - moments.mean) / np.sqrt(moments.var + 1e-8), -10, 10)
        seen, reward, *_ = env.step(model.predict(shown, deterministic=True)[0])
        total += reward
    assert run.scores == [pytest.approx(total, rel=1e-7)]
    for policy in (alone, model):
        [found] = rewardlang.score(spec, world=world, policy=policy, episodes=1, seed=seed).values()
        assert found.episode_return.mean == pytest.approx(total, rel=1e-7)


def test_normalising_observations_is_another_run_and_needs_a_box(study_file):
    plain = plan_study(study_file(), None).jobs
    assert plain.keys().isdisjoint(
        plan_study(study_file("normalize_observations = true"), None).jobs
    )
    lake = study_file("normalize_observations = true", 'world "FrozenLake-v1"\nterm t = 1')
    with pytest.raises(ValueError, match="`normalize_observations` needs a Box"):
        plan_study(lake, None)

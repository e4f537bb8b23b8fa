"""A result folder gives back only what still holds, and loses nothing."""

import csv
import importlib
import json
import shutil
import sys
from pathlib import Path

import gymnasium
import pytest

import rewardlang
from rewardlang.studies import running, workers
from rewardlang.studies.resuming import resume
from rewardlang.studies.store import read_results
from rewardlang.studies.study import plan_study

pytestmark = pytest.mark.usefixtures("no_report", "here")

RELEASE = Path(__file__).parents[1] / "data" / "release_846a819"
TINY = {"n_envs": 1, "n_steps": 4, "batch_size": 4, "n_epochs": 1, "net_arch": []}
# An episode is two steps, each of which pays the product of several factors.
ENVIRONMENT = """\
import json
from pathlib import Path
import gymnasium, numpy as np
from pay_helper import factor

RATE = 1
STEPS = [0]

class Pay(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Box(0, 2, (1,))

    def __init__(self, scale=1, table=None):
        self.scale = scale * json.loads(Path(__file__).with_name("pay.json").read_text())
        self.scale *= float(Path(table).read_text()) if table else 1

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        STEPS[0] += 1
        return np.zeros(1, np.float32), RATE * factor() * self.scale, False, False, {}
"""


class Project:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        (folder / "pay_env.py").write_text(ENVIRONMENT)
        (folder / "pay_helper.py").write_text("def factor():\n    return 1\n")
        (folder / "pay.json").write_text("1")
        (folder / "pay.reward").write_text('world "Pay-v0"\ndiscount 0.9\nterm a = env_reward\n')
        (folder / "pay_env-1.dist-info").mkdir()
        (folder / "pay_env-1.dist-info/METADATA").write_text("Name: pay_env\nVersion: 1\n")
        self.register()

    def register(self, entry_point="pay_env:Pay", max_episode_steps=2, **options):
        gymnasium.registry.pop("Pay-v0", None)
        gymnasium.register("Pay-v0", entry_point, max_episode_steps=max_episode_steps, **options)

    def edit(self, name, old, new):
        (self.folder / name).write_text((self.folder / name).read_text().replace(old, new))
        self.restart()

    def restart(self):
        for name in ("pay_env", "pay_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def train(self, **options):
        options = {"steps": 4, "episodes": 1, "hyperparameters": TINY, **options}
        self.results = rewardlang.train(self.folder / "pay.reward", self.out, **options)
        [run] = self.results.variants[0].runs
        return run


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield (made := Project(tmp_path))
    made.restart()
    del gymnasium.registry["Pay-v0"]


@pytest.mark.parametrize(
    ("change", "score"),
    [
        (lambda p: p.edit("pay_env.py", "RATE = 1", "RATE = 3"), 6),
        (lambda p: p.edit("pay_helper.py", "return 1", "return 3"), 6),
        (lambda p: p.edit("pay.json", "1", "3"), 6),
        (lambda p: p.edit("pay_env-1.dist-info/METADATA", "Version: 1", "Version: 2"), 2),
        (lambda p: p.register(kwargs={"scale": 3}), 6),
        (lambda p: p.register(max_episode_steps=3), 3),
        (lambda p: setattr(sys.modules["pay_env"], "RATE", 3), 6),
    ],
    ids=["source", "import", "data", "version", "kwargs", "limit", "constant"],
)
def test_a_changed_environment_is_trained_again_and_the_old_run_kept(project, change, score):
    old = project.train()
    change(project)
    new = project.train()
    assert (old.scores, new.scores, new.job.id == old.job.id) == ([2], [score], False)
    [earlier] = map(read_results, project.out.glob("earlier/*"))
    assert earlier.variants[0].runs == [old]
    assert earlier.model_path(old).exists()


def test_a_comment_or_an_edit_that_is_undone_trains_nothing(project, monkeypatch):
    first = project.train()
    assert project.train() == first  # Although the environment has counted its steps.
    project.edit("pay_env.py", "RATE = 1", "RATE = 3")
    assert project.train(episodes=2).scores == [6, 6]
    monkeypatch.setattr("rewardlang.studies.learners.training.train_model", None)
    project.edit("pay_env.py", "RATE = 3", "RATE=1  # As before.")
    assert project.train() == first


def test_an_environment_in_a_notebook_is_known_by_what_it_reads(project):
    def run_cell(rate, *edit):
        cell = {"__name__": "__main__", "__file__": str(project.folder / "cell"), "unread": rate}
        exec(ENVIRONMENT.replace(*edit), cell)  # noqa: S102
        project.register(cell["Pay"])
        return project.train()

    first = run_cell(1, "", "")
    assert run_cell(2, "RATE = 1", "\n\nRATE = 1") == first
    assert run_cell(1, "RATE = 1", "RATE = 3").scores == [6]
    assert run_cell(1, "RATE * ", "RATE + 3 * ").scores == [8]


def test_a_file_that_a_setting_names_is_found_beside_the_study_and_watched(project):
    study = project.folder / "study.toml"
    study.write_text(
        "rewards = 'pay.reward'\nseeds = 1\nsteps = 4\nevaluation.episodes = 1\n"
        "env.table = 'table.txt'\nPPO = { n_envs = 1, n_steps = 4, batch_size = 4 }"
    )
    for value in (2, 5):
        (project.folder / "table.txt").write_text(str(value))
        assert rewardlang.study(study, project.out).variants[0].runs[0].scores == [2 * value]


def test_an_edit_after_the_import_is_trained_by_a_fresh_worker(project, monkeypatch):
    project.train()
    (project.folder / "pay_helper.py").write_text("def factor():\n    return 3\n")

    def fresh_worker(tasks, count):
        project.restart()
        yield from ((run_id, running.run_job(*arguments)) for run_id, arguments in tasks)

    monkeypatch.setattr(workers, "in_processes", fresh_worker)
    assert project.train().scores == [6]


def test_a_worker_takes_the_callers_registration_and_refuses_other_code(project):
    study = {"rewards": str(project.folder / "pay.reward"), "baselines": "random"}
    planned = plan_study({**study, "evaluation": {"episodes": 1}}, None)
    job = next(job for job in planned.jobs.values() if job.baseline)
    setup = running.Setup(planned.provenance.registrations, planned.provenance.sources)
    project.register(max_episode_steps=7)
    assert running.run_job(job, setup).run.lengths == [2]
    project.edit("pay_helper.py", "return 1", "return 3")
    with pytest.raises(ValueError, match="`pay_helper` is not the code"):
        running.run_job(job, setup)


def test_a_run_with_no_record_is_reused_until_the_next_edit(project):
    run = project.train()
    stored = project.results.model_path(run)
    data = json.loads(stored.with_name("run.json").read_text())
    del data["environment"]
    stored.with_name("run.json").write_text(json.dumps(data))
    assert project.train().seconds == data["seconds"]
    assert "no record of their environment" in " ".join(project.results.notes)
    project.edit("pay_env.py", "RATE = 1", "RATE = 3")
    assert project.train().scores == [6]


def test_a_second_study_keeps_all_of_the_first(project):
    project.train(seed=0)
    (project.out / "figures").mkdir()
    for name in ("report.html", "figures/scores.png"):
        (project.out / name).write_text("first")
    project.train(seed=1)
    project.train(seed=1)
    [earlier] = project.out.glob("earlier/*")
    assert earlier.name in project.results.notes[-1]
    assert {(earlier / n).read_text() for n in ("report.html", "figures/scores.png")} == {"first"}
    for folder, seed in [(earlier, 0), (project.out, 1)]:
        [row] = csv.DictReader((folder / "episodes.csv").read_text().splitlines())
        [run] = read_results(folder).variants[0].runs
        assert int(row["seed"]) == run.job.training.seed == seed


def test_a_study_that_ends_during_another_loses_neither(project, monkeypatch):
    def interrupted(tasks, on_steps):
        monkeypatch.setattr(workers, "in_this_process", plain)
        project.train(seed=1)
        yield from plain(tasks, on_steps)

    plain = workers.in_this_process
    monkeypatch.setattr(workers, "in_this_process", interrupted)
    assert project.train(seed=0).job.training.seed == 0
    [other] = map(read_results, project.out.glob("earlier/*"))
    assert other.variants[0].runs[0].job.training.seed == 1


def flip_a_byte(content):
    middle = len(content) // 4
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("runs/*/run.json", lambda content: content[:40]),
        ("runs/*/run.json", lambda content: json.dumps(json.loads(content) | {"scores": []})),
        ("runs/*/model.zip", lambda content: content[:400]),
        ("runs/*/model.zip", flip_a_byte),
        ("study.json", lambda content: b"\xff"),
    ],
)
def test_a_damaged_file_is_set_aside_and_made_again(project, name, damage):
    project.train()
    [path] = project.out.glob(name)
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged := damaged.encode() if isinstance(damaged, str) else damaged)
    if path.name == "run.json":
        assert "Damaged" in read_results(project.out).notes[-1]
    run = project.train()
    assert run.scores == [2]
    [aside] = project.out.glob(f"damaged/**/{path.name}")
    assert aside.read_bytes() == damaged != path.read_bytes()


def test_asking_for_normalisation_trains_again(project):
    runs = [project.train(normalize_reward=choice) for choice in (None, True, None)]
    assert [run.job.training.normalize_reward for run in runs] == [False, True, False]
    assert runs[0] == runs[2]


@pytest.mark.parametrize(
    ("old", "new", "is_normalised", "reused"),
    [
        ("seeds = 1", "seeds = 2", True, 3),
        ('["no_centred"]', "true", False, 1),
        ("seeds = 1", "seeds = 1\nnormalize_reward = false", False, 1),
    ],
)
def test_a_study_that_was_normalised_unasked_stays_alike(tmp_path, old, new, is_normalised, reused):
    shutil.copy(RELEASE / "pole.reward", tmp_path)
    (tmp_path / "study.toml").write_text((RELEASE / "study.toml").read_text().replace(old, new))
    found = resume(plan_study(tmp_path / "study.toml", None), RELEASE / "results")
    trainings = [job.training for job in found.plan.jobs.values() if job.training]
    assert {training.normalize_reward for training in trainings} == {is_normalised}
    assert len(found.done) == reused

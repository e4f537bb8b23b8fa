import json

import pytest

import rewardlang
from rewardlang.semantics.library import library_names
from rewardlang.studies.conducting import plan_study
from rewardlang.studies.study_file import read_study


def ids(path):
    return {variant.name: variant.run_ids for variant in plan_study(path, None).results.variants}


def test_everything_is_crossed(cli, study_file):
    path = study_file(
        'ablations = true\nalgorithms = ["PPO", "DQN"]\nbaselines = ["random"]\n'
        "params.gain = [1, 2]\nenv.max_episode_steps = [10, 20]\nDQN.buffer_size = 100\n"
    )
    runs = json.loads(cli("study", path, "--dry-run", "--json").stdout)["runs"]
    assert len(runs) == 3 * 2 * 2 * 2 + 2
    # Without `centred`, its gain makes no difference, so those runs are shared.
    assert len({run["run"] for run in runs}) == len(runs) - 4


def test_an_edit_reruns_only_what_it_changes(study_file):
    before = ids(study_file("ablations = true"))
    reworded = "# A comment.\n" + study_file.spec.replace(" = ", "=")
    assert ids(study_file("ablations = true", reworded)) == before
    after = ids(study_file("ablations = true", study_file.spec.replace("alive = 1", "alive = 2")))
    assert [name for name in before if before[name] == after[name]] == ["no_alive"]


def test_gamma_is_the_specs_and_a_potential_is_not_normalised(study_file):
    shaped = study_file.spec + "potential near = -abs(obs[0])"
    for spec, is_normalised in [(study_file.spec, True), (shaped, False)]:
        jobs = plan_study(study_file("params.discount = [0.5, 0.8]", spec), None).jobs.values()
        found = [(job.training.gamma, job.training.normalize_reward) for job in jobs]
        assert found == [(0.5, is_normalised), (0.8, is_normalised)]
    with pytest.raises(ValueError, match="potential"):
        plan_study(study_file("normalize_reward = true", shaped), None)


def test_a_file_from_windows_reads_the_same(study_file):
    clean = ids(study_file())
    assert ids(study_file(study="\ufeff" + study_file.study.replace("\n", "\t\r\n\r\n"))) == clean


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("baseline = ['random']", "did you mean `baselines`"),
        ("baselines = ['greedy']", "no baseline `greedy`"),
        ("ablations = ['no_alife']", "`no_alive`"),
        ("algorithms = ['SAC']", "SAC cannot be set up"),
        ("algorithms = ['ppo']", "'PPO'"),
        ("A2C.gamma = 0.5", "`discount`"),
        ("A2C.n_step = 5", "`n_steps`"),
        ("params.gian = [1]", "`gain`"),
        ("params.gain = []", "empty"),
        ("env.colour = 1", "colour"),
        ("measure.of = 'cont'", "`count`"),
        ("measure.over = 'median'", "measure.over"),
        ("measure.beter = 'lower'", "`better`"),
        ("title = 0,5", "line 6"),
        ("preset = 'quick'", "no preset"),
        ("extends = 'study.toml'", "circle"),
        (f"params.gain = {list(range(200))}\nparams.alive.weight = {list(range(200))}", "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_before_anything_runs(cli, study_file, tmp_path, extra, cause):
    result = cli("study", study_file(extra), "--out", tmp_path / "out")
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", library_names(".toml"))
def test_the_librarys_studies_are_valid(name):
    assert plan_study(name, None).jobs


def test_the_papers_preset_has_its_settings():
    study, _ = read_study("epidemic/end_flags", "paper")
    assert study.env == {"observation": ["nearest", "paper"], "swap_end_flags": [False, True]}
    jobs = plan_study("epidemic/ablation", "paper").jobs.values()
    trainings = [job.training for job in jobs if job.training]
    assert len(trainings) == 7 * 3
    assert {(t.steps, t.n_envs, t.gamma, t.normalize_reward) for t in trainings} == {
        (8e6, 4, 0.96, False)
    }


def test_a_folder_of_other_things_is_left_alone(study_file, tmp_path):
    (tmp_path / "episodes.csv").write_text("mine")
    with pytest.raises(ValueError, match="not a result folder"):
        rewardlang.study(study_file(), tmp_path)
    assert (tmp_path / "episodes.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("params.gain = 0,5", "with a point"),
        ("params.gain = [.5, 1]", "a digit on each side"),
        ("params.gain = −1", "minus sign"),
        ("params.γ = 1", "quotes round a name"),
        ("title = “Mine”", "curly quotes"),
        ('title =\xa0"Mine"', "no-break space"),
        ("title = Mine", "put text in quotes"),
        ("ablations = True", "`true`"),
        ('extends = "C:\\Users\\a.toml"', "with `/`"),
    ],
)
def test_a_slip_in_the_toml_is_named(cli, study_file, line, cause):
    result = cli("study", study_file(line), "--dry-run")
    assert (result.exit_code, cause in result.output, line in result.output) == (2, True, True)


@pytest.mark.parametrize("table", ["env", "params"])
def test_maps_are_found_beside_the_study(study_file, tmp_path, table):
    (tmp_path / "short.map").write_text("S.G")
    path = study_file(f'{table}.maze = "short.map"', study='rewards = ["arena/linear"]\n')
    assert {job.env["maze"] for job in plan_study(path, None).jobs.values()} == {"S.G\n"}


def test_a_key_under_the_wrong_table(cli, study_file):
    assert (
        "move `title` above" in cli("study", study_file("[params]\ntitle = 2"), "--dry-run").output
    )

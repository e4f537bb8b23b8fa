import json

import pytest

import rewardlang
from rewardlang.loading.library import library_names
from rewardlang.studies.study import plan_study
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


def test_gamma_is_the_specs_and_no_shaping_is_normalised_unasked(study_file):
    declared = study_file.spec + "potential near = obs[0]"
    by_hand = study_file.spec + "term near = 0.9 * (0 if terminated else obs[0]) - prev(obs[0])"
    for spec in (declared, by_hand):
        jobs = plan_study(study_file("params.discount = [0.5, 0.9]", spec), None).jobs.values()
        found = [(job.training.gamma, job.training.normalize_reward) for job in jobs]
        assert found == [(0.5, False), (0.9, False)]
    with pytest.raises(ValueError, match="potential"):
        plan_study(study_file("normalize_reward = true", declared), None)


@pytest.mark.parametrize(("rewards", "expected"), [("", True), ("rewards = 'mine.reward'", False)])
def test_the_library_normalises_only_its_own_rewards(tmp_path, rewards, expected):
    (tmp_path / "mine.reward").write_text("world epidemic\nterm a = 1")
    (tmp_path / "mine.toml").write_text(f"extends = 'epidemic/ablation'\n{rewards}")
    assert bool(read_study(tmp_path / "mine.toml", None)[0].normalize_reward) == expected


@pytest.mark.parametrize(
    ("extra", "more", "cause"),
    [
        ("measure.of = 'length'", "metric length = 0.5", "rename the metric"),
        ("extra_measures = [{ of = 'env_return' }]", "metric env_return = 2", "rename the metric"),
        ("ablations = true", "ablation full { set gain = 2 }", "rename the ablation"),
        ("env.render_fps = [1, '1']", "", "read the same"),
        ("[learners]", "", "no key `learners`"),
    ],
)
def test_a_name_with_two_meanings_is_refused(study_file, extra, more, cause):
    with pytest.raises(ValueError, match=cause):
        plan_study(study_file(extra, study_file.spec + more), None)


def test_a_reward_cannot_have_the_name_of_a_baseline(study_file):
    named = study_file.study.replace('["cart pole.reward"]', "{ random = 'cart pole.reward' }")
    with pytest.raises(ValueError, match="called `random`"):
        plan_study(study_file("baselines = ['random']", study=named), None)


def test_full_is_unablated_beside_an_ablation_of_that_name(study_file):
    spec = study_file.spec + "ablation full { set gain = 2 }"
    variants = plan_study(study_file("ablations = ['no_alive']", spec), None).results.variants
    assert [(v.name, v.changes) for v in variants] == [("full", []), ("no_alive", ["drop alive"])]


@pytest.mark.parametrize("table", ["env", "params"])
def test_a_path_starts_from_the_file_that_holds_it(tmp_path, table):
    for name, rows in [("base", "S.G"), ("child", "S..G")]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "own.map").write_text(rows)
        (tmp_path / name / "own.reward").write_text(
            rewardlang.load("arena/linear").source + f"\nterm {name} = 1"
        )
    maze = f"{table}.maze = 'own.map'"
    (tmp_path / "base/a.toml").write_text(f"seeds = 1\nrewards = 'own.reward'\n[presets.p]\n{maze}")
    for own, reward, rows in [
        ("preset = 'p'", "base", "S.G\n"),
        (maze, "base", "S..G\n"),
        ("preset = 'p'\nrewards = ['own.reward']", "child", "S.G\n"),
    ]:
        (tmp_path / "child/b.toml").write_text(f"extends = '../base/a.toml'\n{own}")
        [job] = plan_study(tmp_path / "child/b.toml", None).jobs.values()
        assert (f"term {reward} =" in job.training.spec, job.env["maze"]) == (True, rows)


def test_policy_kwargs_are_not_overridden_by_a_default():
    study = {"rewards": "arena/linear", "seeds": 1, "PPO": {"policy_kwargs": {"net_arch": [3]}}}
    [job] = plan_study(study, None).jobs.values()
    assert "net_arch" not in job.training.hyperparameters


def test_a_setting_that_could_not_be_stored_is_refused_before_training(tmp_path):
    with pytest.raises(ValueError, match="numbers, text, lists or tables"):
        rewardlang.train("gymnasium/pendulum", tmp_path, hyperparameters={"learning_rate": abs})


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
    assert {(t.steps, t.gamma, t.normalize_reward) for t in trainings} == {(8e6, 0.96, False)}
    assert {t.n_envs * t.hyperparameters["n_steps"] for t in trainings} == {4 * 1024}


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

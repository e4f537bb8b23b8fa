"""Sweeping a learner's settings, evaluating in other settings, and naming factors."""

import pytest

import rewardlang
from rewardlang.studies.learners import training
from rewardlang.studies.measures import evaluate
from rewardlang.studies.study import plan_study
from rewardlang.studies.study_file import read_study

ELSEWHERE = "baselines = ['random']\nevaluation.env.max_episode_steps = [2, 4, 500]\n"
CERTAIN = {
    "beta": 1,
    "distance_decay": 0,
    "max_distance_for_beta_calculation": -1,
    "n_infected": 40,
}


def planned(study_file, extra="", learner="net_arch = [4]"):
    text = study_file.study.replace("net_arch = [4]", learner)
    return plan_study(study_file(extra, study=text), None)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("[4, 8]", [[4, 8]]),
        ("[]", [[]]),
        ("[[4, 8]]", [[4, 8]]),
        ("[[4], [8, 8], []]", [[4], [8, 8], []]),
        ("{ pi = [4], vf = [8] }", [{"pi": [4], "vf": [8]}]),
        ("[{ pi = [4] }, { pi = [8] }]", [{"pi": [4]}, {"pi": [8]}]),
    ],
)
def test_a_list_of_widths_is_one_network(study_file, given, expected):
    jobs = planned(study_file, learner=f"net_arch = {given}").jobs.values()
    assert [job.training.hyperparameters["net_arch"] for job in jobs] == expected


def test_a_learners_sweep_is_crossed_and_keeps_the_ids_of_its_values(study_file):
    both = "algorithms = ['PPO', 'A2C']\nDQN.tau = [0.5, 1]"
    found = planned(study_file, both, "learning_rate = [0.1, 0.2], steps = [32, 64]")
    variants = {variant.name: variant for variant in found.results.variants}
    assert len(variants) == 5
    assert variants["A2C"].factors == {"algorithm": "A2C"}
    [swept] = variants["PPO, learning_rate=0.2, steps=64"].run_ids
    assert [swept] == list(planned(study_file, learner="learning_rate = 0.2, steps = 64").jobs)


def test_a_preset_leaves_sweeps_alone(tmp_path):
    (tmp_path / "a.toml").write_text("extends = 'epidemic/common'\nPPO.learning_rate = [1, 2]")
    learner = read_study(tmp_path / "a.toml", "paper")[0].learners["PPO"]
    assert (learner["learning_rate"], learner["net_arch"]) == ([1, 2], [256] * 4)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("algorithms = 'A2C'\nA2C.n_envs = [2, 0]", "whole number"),
        ("algorithms = 'A2C'\nA2C.activation = ['relu', 'rleu']", "no activation `rleu`"),
        ("algorithms = 'A2C'\nA2C.n_steps = []", "empty"),
        (f"algorithms = 'A2C'\nA2C.n_steps = {list(range(1, 10_002))}", "limit"),
        ("evaluation.env.colour = 1", "colour"),
        ("labels.gain = 'Gain'\nparams.gain = [1, 2]", "did you mean `params.gain`"),
        ("labels.params.gain = 'Gain'\nparams.gian = [1, 2]", "`.params.` on .*`gian`"),
        ("labels.cont = 'Count'", "`count`"),
        ("labels.count = 1", "`labels.count`"),
    ],
    ids=lambda text: text[:40],
)
def test_mistakes(study_file, extra, cause):
    with pytest.raises(ValueError, match=cause):
        planned(study_file, extra)


def test_train_does_not_sweep(tmp_path):
    with pytest.raises(ValueError, match="one value"):
        rewardlang.train("gymnasium/pendulum", tmp_path, hyperparameters={"n_steps": [8, 16]})


@pytest.mark.usefixtures("here", "no_report")
def test_one_training_is_evaluated_in_each_setting(study_file, tmp_path, monkeypatch):
    trained, train = [], training.train_model
    monkeypatch.setattr(
        training, "train_model", lambda job, *rest: trained.append(job.env) or train(job, *rest)
    )
    home = "env.max_episode_steps = 500\n"
    results = rewardlang.study(study_file(home + ELSEWHERE), tmp_path / "out", progress=False)
    assert trained == [{"max_episode_steps": 500}]
    runs = {variant.name: variant.runs[0] for variant in results.variants}
    # The pole takes more than 4 steps to fall, and untrained, fewer than 500.
    for name in ("max_episode_steps=4", "random, max_episode_steps=4"):
        assert (runs[name].lengths, runs[name].censored) == ([4] * 3, [True] * 3)
    assert runs["max_episode_steps=500"].censored == [False] * 3
    assert [runs["max_episode_steps=500"].job.id] == list(planned(study_file, home).jobs)

    more = home + ELSEWHERE.replace("[2,", "[3, 2,")
    again = rewardlang.study(study_file(more), tmp_path / "out", progress=False)
    assert (len(trained), again.variants[0].runs[0].lengths) == (1, [3] * 3)
    rewardlang.study(study_file(more + "labels.length = 'Life'"), tmp_path / "out", progress=False)
    assert len(list((tmp_path / "out" / "earlier").iterdir())) == 1


def test_a_setting_of_training_becomes_a_factor_within_each_evaluation(study_file):
    found = planned(study_file, "env.max_episode_steps = [2, 9]\n" + ELSEWHERE)
    variants = found.results.variants
    assert [variant.baseline for variant in variants].count("random") == 3
    assert len({job.training_id for job in found.jobs.values() if job.training}) == 2
    assert variants[-1].name == "max_episode_steps=500, trained with max_episode_steps=9"
    assert list(variants[-1].factors) == ["env.max_episode_steps", "training.max_episode_steps"]


def test_observations_that_do_not_fit_are_refused_before_training():
    study = {"rewards": "epidemic/constant", "env": {"observation": "nearest"}}
    with pytest.raises(ValueError, match=r"with nearest_count=2: it is trained on observations"):
        plan_study(study | {"evaluation": {"env": {"nearest_count": [2, 3]}}}, None)


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize(
    ("env", "lengths", "censored"),
    [
        ({"beta": 0, "recovery_rate": 0, "simulation_time": 3}, 3, True),
        # Everyone recovers at once, and the disease has died out.
        ({"beta": 0, "recovery_rate": 1, "reinfection_count": 0, "lethality": 0}, 1, True),
        ({**CERTAIN, "simulation_time": 1}, 1, False),
    ],
)
def test_only_an_infection_ends_an_episode_whatever_the_flags(swap, env, lengths, censored):
    study = {"rewards": "epidemic/constant", "seeds": 1, "baselines": "stationary"}
    study |= {"env": env | {"swap_end_flags": swap}, "evaluation": {"episodes": 2}}
    *_, job = plan_study(study, None).jobs.values()
    found, _ = evaluate(job, "stationary")
    assert (found["lengths"], found["censored"]) == ([lengths] * 2, [censored] * 2)

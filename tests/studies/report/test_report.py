"""The report's page and figures, and how results are printed."""

import json
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO
from math import nan

import gymnasium
import pytest
from PIL import Image

from rewardlang.cli.printing.results import print_results
from rewardlang.studies.report import write_report
from rewardlang.studies.report.best_episode import animate_variant
from rewardlang.studies.report.score_figures import scores_figure
from rewardlang.studies.report.training_figures import terms_figure
from rewardlang.studies.results import Evaluation, Job, Measure, Results, Run, Training, Variant
from rewardlang.studies.running import Finished
from rewardlang.studies.store import claim_folder, write_index, write_run
from rewardlang.studies.verdict import judge

# Markup to HTML, and a syntax error to mathtext.
HOSTILE = r"_<script>$\nope{$</script>"
SPEC = 'world "CartPole-v1"\nterm alive = 1\n'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.images, self.text = set(), [], {}, ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for key, value in attrs if key in ("src", "href")]
        if tag == "img":
            data = b64decode(dict(attrs)["src"].partition(",")[2])
            self.images[dict(attrs)["class"]] = Image.open(BytesIO(data))

    def handle_data(self, data):
        self.text += data


def trained(name, means, spread=(-1, 1), curves=({}, {}, {})):
    runs = []
    for seed, (mean, curve) in enumerate(zip(means, curves, strict=False)):
        learner = {"algorithm": "PPO", "steps": 1, "n_envs": 1, "gamma": 0.9, "hyperparameters": {}}
        job = Job(
            id=f"{len(name)}-{seed}",
            world="CartPole-v1",
            env={"max_episode_steps": 3},
            training=Training(spec=SPEC, seed=seed, normalize_reward=False, **learner),
            evaluation=Evaluation(episodes=len(spread), seed=0, measure=Measure()),
        )
        scores = [mean + offset for offset in spread]
        runs.append(Run(job=job, versions={}, seconds=0, curve=curve, scores=scores, lengths=[]))
    ids = [run.job.id for run in runs]
    return Variant(name=name, factors={"ablation": name}, run_ids=ids, runs=runs)


def study(folder, *variants, **more):
    return Results(
        **{"title": "Study", **more}, measure=Measure(), variants=variants, folder=folder
    )


@pytest.fixture
def pair(tmp_path):
    return study(tmp_path, trained("worse", [9, 10, 11]), trained("full", [51, 50, 49]))


def test_the_page_stands_alone_and_names_stay_text(tmp_path):
    curve = {"steps": [1, 2], "length": [1, 2], "return": [nan, 1], f"terms/{HOSTILE}": [0, 1]}
    odd = trained(HOSTILE, [1, 2, 3], curves=[curve] * 3).model_copy(
        update={"changes": ["drop <b>"]}
    )
    texts = {"title": HOSTILE, "notes": ["a <i>note"], "failures": {"x": "a <u>failure"}}
    page = Page(write_report(study(tmp_path, trained("full", [51, 50, 49]), odd, **texts)))
    assert not page.tags & {"script", "b", "i", "u"}
    assert all(link.startswith(("data:", "#")) for link in page.links)
    for text in (f"it beats {HOSTILE}", "drop <b>", "a <i>note", "a <u>failure"):
        assert text in page.text
    assert "paper" not in page.text
    assert "3 of 3 runs are from an earlier release" in page.text
    assert "No episode is shown: the model of full is not in the folder" in page.text
    assert list(page.images) == ["scores", "intervals", "curves", "terms"]
    for name, image in page.images.items():
        assert image.size == Image.open(tmp_path / "figures" / f"{name}.png").size
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_each_row_shows_its_seeds_and_how_it_did(pair):
    [axes] = scores_figure(pair, judge(pair)).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["full", "worse"]
    dots = [list(line.get_xdata()) for line in axes.lines if line.get_marker() == "o"]
    assert dots == [[51, 50, 49], [9, 10, 11]]
    assert [text.get_text() for text in axes.texts][:4] == ["50", "reference", "10", "worse"]


def test_seeds_curves_are_averaged_at_the_same_steps(tmp_path):
    curves = [{"steps": [0, 10], "terms/a": [0, 10]}, {"steps": [0, 4, 10], "terms/a": [2, 2, 2]}]
    [axes] = terms_figure(study(tmp_path, trained("full", [1, 2], curves=curves))).axes
    assert axes.lines[0].get_xydata().tolist() == [[0, 1], [4, 3], [10, 6]]


def test_only_curves_without_episode_counts_are_called_biased(tmp_path):
    old = {"steps": [1], "terms/a": [1]}
    curves = [old, old | {"episodes": [5]}, old | {"episodes": [5]}]
    figure = terms_figure(study(tmp_path, trained("full", [1, 2, 3], curves=curves)))
    assert figure.get_suptitle().startswith("1 of 3 runs")
    assert not terms_figure(study(tmp_path, trained("full", [1], curves=curves[1:]))).get_suptitle()


def test_unequal_training_is_noted(tmp_path):
    variant = trained("full", [1, 2])
    run = variant.runs[1]
    training = run.job.training.model_copy(update={"algorithm": "SAC", "steps": 64_000})
    variant.runs[1] = run.model_copy(
        update={"job": run.job.model_copy(update={"training": training})}
    )
    assert judge(study(tmp_path, variant)).notes[0].endswith("PPO 1, SAC 64,000.")


def test_training_past_the_budget_is_noted(tmp_path):
    variants = [trained("full", [1, 2]), trained("long", [1, 2])]
    for variant, steps in zip(variants, (1, 2048), strict=True):
        variant.runs[:] = [run.replace(steps=steps) for run in variant.runs]
    [note] = judge(study(tmp_path, *variants)).notes
    assert note.startswith("`long` trained for 2,048 steps and not 1,")


def test_no_interval_is_cut_and_each_setting_has_its_reference(tmp_path):
    variants = [
        trained(name, means).model_copy(update={"factors": {"reward": name, "env.beta": beta}})
        for name, means, beta in [
            *(
                ("a", [-10, 90], "1"),
                ("bb", [1, 3], "1"),
                ("ccc", [5, 6], "2"),
                ("dddd", [7, 9], "2"),
            )
        ]
    ]
    results = study(tmp_path, *variants)
    [axes] = scores_figure(results, judge(results)).axes
    # 40 ± 12.7 × 50
    assert axes.get_xlim()[0] < -594 < 674 < axes.get_xlim()[1]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "bb", "dddd", "ccc"]
    assert [text.get_text() for text in axes.texts][1:8:4] == ["reference"] * 2


def test_constant_and_missing_scores_are_drawn_and_stale_figures_go(tmp_path):
    empty = trained("empty", [nan])
    page = Page(write_report(study(tmp_path, trained("full", [5, 5], (0, 0)), empty)))
    assert list(page.images) == ["scores", "intervals"]
    page = Page(write_report(study(tmp_path, empty)))
    assert "there is no verdict" in page.text
    assert not page.images
    assert not list((tmp_path / "figures").iterdir())


def test_the_episode_is_the_best_variants_median_seed(pair, monkeypatch):
    from stable_baselines3 import PPO

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    model = pair.model_path(pair.variants[1].runs[1])
    model.parent.mkdir(parents=True)
    PPO("MlpPolicy", gymnasium.make("CartPole-v1"), device="cpu").save(model)
    # The reset and three steps.
    assert Page(write_report(pair)).images["episode"].n_frames == 4

    monkeypatch.setattr(type(gymnasium.make("CartPole-v1").unwrapped), "render", lambda _: 1 / 0)
    with pytest.raises(ValueError, match="cannot be drawn"):
        animate_variant(pair, "full", pair.folder / "episode.gif")


def test_the_table(pair, capsys):
    print_results(pair, as_json=False)
    lines = capsys.readouterr().out.splitlines()
    # Variances of 1/3 from seeds and 1 from episodes give 1.68 degrees of freedom, and t = 5.18.
    assert lines[2].split() == ["full", "3", "50", "44", "to", "56", "50"]
    assert lines[-1] == (
        "`full` averages 50 on episode length, the best of 2 trained variants: "
        "over 3 seeds it beats `worse`."
    )


def test_the_command_reads_a_folder_and_needs_no_torch(pair):
    claim_folder(pair.folder)
    write_index(pair.folder, pair)
    for run in pair.variants[1].runs:
        write_run(pair.folder, Finished(run, b"not a model"))
    code = (
        "import sys; from rewardlang.cli import application; app = application()\n"
        "app(['report', sys.argv[1], '--json', '--no-episode'], standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code, pair.folder], capture_output=True, check=True
    )
    found = json.loads(printed.stdout)
    assert [(row["name"], row["mean"]) for row in found["summaries"]] == [
        ("full", 50),
        ("worse", None),
    ]
    assert "not finished: 3 of 6" in Page(pair.folder / "report.html").text

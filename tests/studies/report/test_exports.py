"""The tables and figures for a paper, from made-up scores."""

import csv
import shutil
from math import nan
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.studies import crossed_study, variant_of

from rewardlang.studies import report
from rewardlang.studies.report.factor_figures import factor_figures
from rewardlang.studies.report.survival_figure import survival_figure
from rewardlang.studies.report.tables import tables_of
from rewardlang.studies.report.training_figures import curves_figure
from rewardlang.studies.statistics.survival import survival
from rewardlang.studies.verdict import judge
from rewardlang.syntax.latex import plain_text

LABELS = {"env.beta": "Infection rate β", "params.gain": r"$\gain{", "length": "Steps"}
# Three seeds 1 apart, and two episodes that score the same.
SEEDS = np.array([[-1.0] * 2, [0] * 2, [1] * 2])
MEANS = np.array([[30, 130], [10, 110], [20, 120]])


@pytest.fixture(scope="module")
def sweep():
    factors = {"params.gain": ["100", "1", "10"], "env.beta": ["0.2", "0.9"]}
    results = crossed_study(factors, np.add.outer(MEANS, SEEDS), labels=LABELS)
    still = [
        variant_of({"env.beta": b}, [[m - 1, m + 1]], "still") for b, m in [("0.2", 5), ("0.9", 7)]
    ]
    return results.replace(variants=[*results.variants, *still])


@pytest.fixture(scope="module")
def figures(sweep):
    return dict(factor_figures(sweep, judge(sweep)))


def test_a_sweep_is_in_numerical_order_with_a_panel_for_each_setting(figures):
    figure = figures["sweep-params.gain"]
    first, second = figure.axes
    assert second.get_title("left") + second.get_title() == "Infection rate β\xa0=\xa00.9"
    assert second.lines[0].get_xydata().tolist() == [[1, 110], [10, 120], [100, 130]]
    assert [list(axes.lines[1].get_ydata()) for axes in (first, second)] == [[5, 5], [7, 7]]
    assert (first.get_xscale(), figures["sweep-env.beta"].axes[0].get_xscale()) == ("log", "linear")
    [part] = figure.subfigs
    assert (part.get_supxlabel(), part.get_supylabel()) == (LABELS["params.gain"], "Steps")


def test_bars_are_grouped_by_setting(figures):
    [axes] = figures["bars"].axes
    bars = sorted((bar.get_center()[0], bar.get_height()) for bar in axes.patches)
    assert [height for _, height in bars] == [30, 10, 20, 5, 130, 110, 120, 7]
    assert [round(x) for x, _ in bars] == [0] * 4 + [1] * 4
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0.2", "0.9"]
    names = [text.get_text() for text in figures["bars"].legends[0].get_texts()]
    assert names == ["gain=100", "gain=1", "gain=10", "still (baseline)"]


def test_a_bar_has_students_interval_over_seeds():
    table = np.array([[120.0], [121], [130]])
    results = crossed_study({"env.beta": "ab"}, [table, table])
    [axes] = dict(factor_figures(results, judge(results)))["bars"].axes
    expected = stats.ttest_1samp(table[:, 0], 0).confidence_interval()
    assert axes.lines[0].get_ydata() == pytest.approx(expected)


def test_a_heat_map_averages_a_third_factor_and_hides_what_lost_scores(figures):
    [mesh] = figures["heat-params.gain-env.beta"].axes[0].collections
    assert mesh.get_array().tolist() == [[10, 110], [20, 120], [30, 130]]
    scores = np.add.outer(np.arange(8.0).reshape(2, 2, 2), SEEDS)
    scores[1, 1, 1, 0, 0] = nan
    results = crossed_study({"reward": "ab", "ablation": "cd", "algorithm": "ef"}, scores)
    name, figure = next(factor_figures(results, judge(results)))
    assert name == "heat-reward-ablation"
    assert figure.axes[0].collections[0].get_array().tolist() == [[0.5, 2.5], [4.5, None]]


def lasting(lengths, censored, world="CartPole-v1"):
    variant = variant_of({}, [lengths], lengths=lengths, censored=censored)
    [run] = variant.runs
    return variant.replace(runs=[run.replace(job=run.job.replace(world=world))])


@pytest.mark.parametrize(
    ("lengths", "censored", "world", "expected"),
    [
        # 1 of 5 ends, one is cut, 1 of the 3 left ends, and of the last 2 one ends at the limit.
        ([2, 3, 5, 9, 9], [False, True, False, True, False], "w", [1, 0.8, 0.8, 8 / 15, 4 / 15]),
        ([2, 500, 500, 9], None, "CartPole-v1", [1, 0.75, 0.5, 0.5]),
        ([2, 9], None, "CartPole-v1", [1, 0.5, 0]),
        ([2, 9], None, "with no registered limit", [1, 0.5, 0.5]),
    ],
)
def test_an_episode_that_is_cut_has_not_ended(lengths, censored, world, expected):
    variant = lasting(lengths, censored, world)
    steps, [shares] = survival(variant, [variant])
    assert (steps.tolist(), shares) == (sorted({0, *lengths}), pytest.approx(expected))


def test_survival_is_drawn_only_where_episodes_end(sweep):
    assert survival_figure(sweep.replace(variants=[lasting([9, 9], [True] * 2)])) is None
    [axes] = survival_figure(sweep.replace(variants=[lasting([4, 9], [False, True])])).axes
    assert axes.lines[0].get_xydata().tolist() == [[0, 1], [4, 0.5], [9, 0.5]]


def test_a_training_that_is_evaluated_twice_has_one_curve(sweep):
    def elsewhere(variant):
        run, job = variant.runs[0], variant.runs[0].job
        job = job.replace(evaluation=job.evaluation.replace(env={"beta": 1}))
        return variant.replace(runs=[run.replace(job=job, curve={"steps": [1], "length": [1]})])

    figure = curves_figure(sweep.replace(variants=[*map(elsewhere, sweep.variants[:4])]))
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["gain=100", "gain=1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\input{a}_50% & $#", r"\textbackslash{}input\{a\}\_50\% \& \$\#"),
        ("[64] *a^^5c~", r"{[}64] {*}a\textasciicircum{}\textasciicircum{}5c\textasciitilde{}"),
        ("a\n\nb---c\x00", "a b-{}-{}-c?"),
        ("β < Δ", r"$\beta$ $<$ $\Delta$"),
    ],
)
def test_text_stays_text_in_latex(text, expected):
    assert plain_text(text) == expected


def test_tables():
    table = np.array([[-1.0], [0], [1]]) / 3
    results = crossed_study({"reward": ["=cmd|a", "b_c"]}, [table - 20, table + 1 / 7])
    results.variants[0].run_ids.append("unfinished")
    tables = tables_of(results, judge(results))
    best, worst = csv.DictReader(tables["scores"].as_csv().splitlines())
    assert (worst["name"], worst["reward"], worst["planned_runs"]) == ("'=cmd|a", "'=cmd|a", "4")
    assert float(best["mean"]) == pytest.approx(1 / 7, rel=1e-12)
    interval = float(worst["interval_low"]), float(worst["interval_high"])
    assert interval == pytest.approx(stats.ttest_1samp(table[:, 0] - 20, 0).confidence_interval())
    assert tables["scores"].as_latex().splitlines()[1:] == [
        r"\begin{tabular}{lrrrrr}",
        r"\toprule",
        r"Variant & Runs & Episodes & Mean & 95\% interval & IQM \\",
        r"\midrule",
        r"b\_c & 3 & 3 & 0.143 & $-$0.685 to 0.971 & 0.143 \\",
        r"=cmd$|$a & 3 of 4 & 3 & $-$20 & $-$20.8 to $-$19.2 & $-$20 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_the_folder_has_each_table_and_figure(sweep, tmp_path, monkeypatch):
    # These two are slow to draw, and have tests of their own.
    for name in ("scores_figure", "intervals_figure"):
        monkeypatch.setattr(report, name, lambda results, findings: None)
    page = report.write_report(sweep.replace(folder=tmp_path), episode=False).read_text("utf-8")
    figures = "bars", "sweep-params-gain", "sweep-env-beta", "heat-params-gain-env-beta"
    tables = "scores", "effects", "variants", "baselines", "settings", "pooled"
    assert {path.name for path in tmp_path.glob("*/*")} == {
        *(f"{name}.{end}" for name in figures for end in ("png", "pdf")),
        *(f"{name}.{end}" for name in tables for end in ("csv", "tex")),
    }
    assert not any(b"/Type3" in path.read_bytes() for path in tmp_path.glob("*/*.pdf"))
    assert "Averaged over Infection rate β, <code>gain=100</code>" in page
    assert page.count("<img") == 4


def test_a_folder_of_format_1_gains_its_tables(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "save", lambda figure, *paths: [path.touch() for path in paths])
    folder = shutil.copytree(Path(__file__).parents[2] / "data/study_v1", tmp_path / "old")
    printed = cli("report", folder, "--no-episode")
    assert (printed.exit_code, "paper" in printed.output.replace(str(folder), "")) == (0, False)
    with (folder / "tables/scores.csv").open() as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["cart pole", "random"]
    assert "stored only their episodes' lengths" in (folder / "report.html").read_text("utf-8")

"""A factor's effect across the others, against scipy's tests and simulated studies."""

import json
import os
from math import isnan

import numpy as np
import pytest
from scipy import stats
from support.studies import crossed_study

from rewardlang.cli.printing.results import print_results
from rewardlang.studies.statistics.comparisons import compare
from rewardlang.studies.statistics.effects import effects
from rewardlang.studies.verdict import judge

FACTORS = {"params.gain": ["1", "2"], "env.beta": ["0.2", "0.5", "0.9"]}
# The figures in docs/statistics.md are from 1,000.
TRIALS = int(os.environ.get("EFFECT_TRIALS", "60"))


def of_means(means, factors=FACTORS, **more):
    """Episodes are equally easy for every run, so the tests are those of the seeds' means."""
    return crossed_study(factors, np.add.outer(means, [-50.0, 0, 20, 30]) + 300, **more)


@pytest.mark.parametrize("luck", [0, 40])
def test_it_is_the_keener_of_welchs_and_the_paired_test_at_half_the_level(luck):
    means = np.random.default_rng(1).normal(0, 3, (2, 3, 4)) + luck * np.arange(4)
    means[1] += 5
    sides = means[1].mean(axis=0), means[0].mean(axis=0)
    tests = stats.ttest_ind(*sides, equal_var=False), stats.ttest_rel(*sides)
    found = effects(of_means(means))[0]
    assert (found.level, found.against, found.across) == ("2", "1", ["env.beta"])
    assert found.p == pytest.approx(2 * min(test.pvalue for test in tests))
    narrower = min((tuple(test.confidence_interval(0.975)) for test in tests), key=np.ptp)
    assert found.interval == pytest.approx(narrower)


NARROW = np.array(
    [[[-1, 0, 1], [1, -1, 0], [0, 1, -1.2]], [[3, 2, 1], [2, 1, 3.1], [1.2, 3, 2]]]
) + np.array([[40], [20], [0]])


@pytest.mark.parametrize(("better", "winner", "loser"), [("higher", 2, 1), ("lower", 1, 2)])
def test_a_narrow_win_in_every_setting_is_an_effect(better, winner, loser, capsys):
    results = of_means(NARROW, better=better, labels={"env.beta": "infection rate"})
    assert {row.outcome for row in compare(results) if row.family == "variants"} == {"unclear"}
    print_results(results, as_json=True)
    printed = json.loads(capsys.readouterr().out)
    line = f"Averaged over infection rate, `gain={winner}` beats `gain={loser}` by 2.06."
    assert line in printed["verdict"].splitlines()
    gain = printed["effects"][0]
    assert (gain["ahead"], gain["cases"], gain["depends_on"]) == (3 * (winner == 2), 3, [])


def test_one_model_in_three_settings_counts_once():
    means = np.array([[[-1, 0, 1]] * 3, [[3, 1, 2]] * 3])
    assert effects(of_means(means))[0].p == pytest.approx(2 * stats.ttest_ind(*means[:, 0]).pvalue)


def test_an_effect_that_differs_between_settings():
    means = NARROW + np.array([[[0]] * 3, [[0], [0], [90]]])
    [found] = effects(of_means(means))[0].depends_on
    gaps = means[1] - means[0]
    assert list(found.differences.values()) == pytest.approx(gaps.mean(axis=1))
    sides = means[1, 2] + means[0, 0], means[0, 2] + means[1, 0]
    tests = stats.ttest_ind(*sides, equal_var=False), stats.ttest_rel(gaps[2], gaps[0])
    # Two tests, and three pairs of settings to choose from.
    assert found.p_holm == pytest.approx(2 * 3 * min(test.pvalue for test in tests))


def test_seeds_are_matched_by_number_and_lost_runs_give_no_verdict():
    means = np.random.default_rng(0).normal(0, 1, (2, 3, 4)) + 40 * np.arange(4)
    results = of_means(means)
    lost = results.variants[0].runs.pop(0)
    assert effects(results)[0].p == pytest.approx(effects(of_means(means[..., 1:]))[0].p)
    found = effects(results.replace(failures={lost.job.id: "NaN"}))[0]
    assert (found.outcome, isnan(found.p)) == ("untested", True)
    assert "Averaged" not in judge(of_means(means[..., :1])).verdict


def test_an_algorithm_is_averaged_over_its_own_sweep():
    factors = {"algorithm": ["PPO"], "PPO.tau": ["1", "2"], "env.beta": ["1", "2"]}
    ppo = of_means(np.add.outer([[[0, 0], [10, 10]]], [0, 1, 2]), factors)
    other = of_means(np.add.outer([[50, 50]], [2, 0, 1]), {"algorithm": ["A2C"], "env.beta": "12"})
    results = ppo.replace(variants=[*ppo.variants, *other.variants])
    assert [(row.factor, row.difference, row.across) for row in effects(results)][:2] == [
        ("algorithm", pytest.approx(45), ["env.beta"]),
        ("PPO.tau", pytest.approx(10), ["env.beta"]),
    ]
    assert sum(row.family == "variants" for row in compare(results)) == 2 * 3


def simulated(rng, kind, gain=0):
    shapes = {"each run": (2, 3, 3, 1), "each model": (2, 1, 3, 1), "each seed": (3, 1)}
    if kind == "success or failure":
        return np.broadcast_to(rng.integers(0, 2, (2, 3, 3, 1)), (2, 3, 3, 20))
    luck = rng.normal(0, 30, shapes[kind]) + rng.normal(0, 5, (2, 3, 3, 1))
    episodes = rng.normal(300, 80, (3, 1, 20)) + rng.normal(0, 30, (2, 3, 3, 20))
    return luck + episodes + np.array([0, gain])[:, None, None, None]


@pytest.mark.parametrize("kind", ["each run", "each model", "each seed", "success or failure"])
def test_false_alarms(kind):
    rng = np.random.default_rng(0)
    found = [effects(crossed_study(FACTORS, simulated(rng, kind)))[0] for _ in range(TRIALS)]
    alarms = np.mean([(row.outcome != "unclear", bool(row.depends_on)) for row in found], axis=0)
    print(f"luck of {kind}: false effects {alarms[0]:.1%}, false dependences {alarms[1]:.1%}")
    assert alarms.max() <= stats.binom.ppf(0.95, TRIALS, 0.05) / TRIALS


def test_it_finds_what_no_setting_shows_alone():
    rng, hits = np.random.default_rng(0), []
    for _ in range(TRIALS // 3):
        results = crossed_study(FACTORS, simulated(rng, "each run", gain=60))
        alone = [row.outcome == "better" for row in compare(results) if row.family == "variants"]
        hits.append((effects(results)[0].outcome == "better", np.mean(alone)))
    across, alone = np.mean(hits, axis=0)
    print(f"found across settings {across:.0%}, in a setting alone {alone:.0%}")
    assert across > 2 * alone > 0

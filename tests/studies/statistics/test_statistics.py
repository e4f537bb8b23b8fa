"""The statistics against hand calculation, scipy's own tests, and simulated studies."""

from math import comb, inf, isnan, nan, sqrt

import numpy as np
import pytest
from scipy import stats

from rewardlang.studies.results import Evaluation, Job, Measure, Results, Run, Variant
from rewardlang.studies.statistics import pooled, seed_level
from rewardlang.studies.statistics.comparisons import compare
from rewardlang.studies.statistics.seed_level import Scores
from rewardlang.studies.verdict import judge

EVALUATION = Evaluation(episodes=100, seed=0, measure=Measure())


def variant(name, table, factors=None, baseline=False, world=None):
    jobs = [
        Job(id=f"{name}-{i}", world=world or "w", env={}, evaluation=EVALUATION)
        for i in range(len(table))
    ]
    runs = [
        Run(job=job, versions={}, seconds=0, curve={}, scores=row, lengths=row if world else [])
        for job, row in zip(jobs, np.asarray(table).tolist(), strict=True)
    ]
    return Variant(
        name=name,
        factors=factors if factors is not None else {} if baseline else {"ablation": name},
        baseline=name if baseline else None,
        run_ids=[job.id for job in jobs],
        runs=runs,
    )


def study(*variants, better="higher", **more):
    return Results(title="t", measure=Measure(better=better), variants=variants, **more)


def around(centre, seeds=3):
    """Seeds 1 apart, and episodes that are equally easy for every variant."""
    return centre + np.arange(seeds)[:, None] - (seeds - 1) / 2 + np.array([-2.0, -1, 1, 2])


def simulated(rng, difficulty, seed_spread, seeds=3):
    return difficulty + rng.normal(0, seed_spread, (seeds, 1)) + rng.normal(0, 120, (seeds, 100))


def test_without_evaluation_noise_the_test_is_welchs():
    first, second, difficulty = [1.0, 4, 6], [9.0, 10, 12, 13], np.array([0, 50, 700])
    found = seed_level.difference(
        *(Scores(np.add.outer(m, difficulty), True) for m in (first, second))
    )
    welch = stats.ttest_ind(first, second, equal_var=False)
    assert found.p == pytest.approx(welch.pvalue)
    assert found.interval == pytest.approx(tuple(welch.confidence_interval()))


def test_a_baselines_interval_is_students_over_its_episodes():
    scores = [3.0, 5, 11, 4, 8]
    expected = tuple(stats.ttest_1samp(scores, 0).confidence_interval())
    assert seed_level.mean(Scores(np.array([scores]), False)).interval == pytest.approx(expected)


def test_a_baselines_evaluation_noise_counts():
    trained = Scores(np.repeat([[9.0], [10], [11]], 4, axis=1), True)
    found = seed_level.difference(trained, Scores(np.array([[-6.0, -6, 6, 6]]), False))
    # Variances of 1 over 3 seeds, and of 48 over 4 episodes.
    assert (found.value, found.error) == pytest.approx((10, sqrt(1 / 3 + 48 / 4)))


def test_seeds_that_agree_by_luck_do_not_hide_the_noise_of_episodes():
    found = seed_level.mean(Scores(np.array([[0.0, 6, 12], [0, 12, 6]]), True))
    assert found.error == pytest.approx(stats.sem([0, 9, 9]))


def test_holm():
    # In order: 0.005 × 4, 0.01 × 3, 0.03 × 2, and 0.04 × 1 raised to the one before.
    assert seed_level.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert seed_level.holm([0.9, 0.6]) == [1, 1]


def test_effect_sizes():
    assert pooled.interquartile_mean(np.array([-90, 0, 1, 2, 3, 6, 7, 800])) == 3
    # Of the 6 pairs, 4 are wins and 1 is a tie.
    assert pooled.mann_whitney(np.array([2, 3, 5]), np.array([1, 3]))[0] == 4.5 / 6
    assert pooled.cohens_d(np.array([4, 6, 8]), np.array([1, 3, 5])) == pytest.approx(3 / 2)


def test_the_bootstrap_approaches_the_normal_interval():
    scores = np.tile([0.0, 2], 200)
    assert pooled.bootstrap_interval(scores) == pytest.approx((1 - 0.098, 1 + 0.098), abs=0.006)


def test_both_corrections_count_the_family():
    found = compare(study(*(variant(n, around(m)) for n, m in {"full": 0, "a": 9, "b": 5}.items())))
    welch = [stats.ttest_ind([m - 1, m, m + 1], [-1, 0, 1]).pvalue for m in (9, 5)]
    assert [row.p_holm for row in found] == pytest.approx([2 * welch[0], welch[1]])
    whitney = [stats.mannwhitneyu(around(m).ravel(), around(0).ravel()).pvalue for m in (9, 5)]
    assert [row.pooled_p_bonferroni for row in found] == pytest.approx(2 * np.array(whitney))


def test_on_identical_variants_only_the_pooled_test_overstates():
    rng, alarms = np.random.default_rng(0), []
    for _ in range(400):
        difficulty = rng.normal(300, 80, 100)
        names = ["full", *"abcdef"]
        found = compare(study(*(variant(name, simulated(rng, difficulty, 30)) for name in names)))
        outcomes = {row.outcome for row in found}, {row.pooled_outcome for row in found}
        alarms.append([seen != {"unclear"} for seen in outcomes])
    default, papers = np.mean(alarms, axis=0)
    print(f"false alarms: seed-level {default:.1%}, pooled {papers:.1%}")
    assert default <= 0.05
    assert papers > 0.5


@pytest.mark.parametrize(("seeds", "spread"), [(3, 0), (3, 30), (3, 200), (5, 60)])
def test_false_alarms_of_one_pair(seeds, spread):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(2000):
        difficulty = rng.normal(300, 80, 100)
        pair = (Scores(simulated(rng, difficulty, spread, seeds), True) for _ in range(2))
        alarms.append(seed_level.difference(*pair).p <= 0.05)
    print(f"false alarms with {seeds} seeds that spread by {spread}: {np.mean(alarms):.1%}")
    assert np.mean(alarms) <= 0.05


def test_false_alarms_against_a_baseline_with_the_same_mean():
    rng, alarms = np.random.default_rng(0), []
    for _ in range(2000):
        difficulty = rng.normal(300, 80, 100)
        trained, baseline = simulated(rng, difficulty, 30), simulated(rng, difficulty, 0, seeds=1)
        alarms.append(
            seed_level.difference(Scores(trained, True), Scores(baseline, False)).p <= 0.05
        )
    print(f"false alarms against a baseline: {np.mean(alarms):.1%}")
    assert np.mean(alarms) <= 0.05


def test_three_seeds_find_a_large_difference_among_six():
    """It is 11 standard errors, and Holm asks for 4.9 at 4 degrees of freedom."""
    rng, hits = np.random.default_rng(0), []
    for _ in range(50):
        difficulty, shifts = (
            rng.normal(300, 80, 100),
            dict.fromkeys(["full", *"abcde"], 0) | {"f": -300},
        )
        variants = [variant(n, simulated(rng, difficulty + s, 30)) for n, s in shifts.items()]
        hits.append(compare(study(*variants))[-1].outcome == "worse")
    print(f"found: {np.mean(hits):.0%}")
    assert np.mean(hits) >= 0.8


def test_families():
    trained = [
        variant(f"{ablation}{beta}", around(0), {"ablation": ablation, "env.beta": beta})
        for beta in "12"
        for ablation in ("a", "full", "b")
    ]
    found = compare(study(*trained, variant("still2", around(0, 1), {"env.beta": "2"}, True)))
    pairs = [(row.family, f"{row.name}/{row.against}") for row in found]
    assert sorted(pair for family, pair in pairs if family == "variants") == [
        *("a1/full1", "a2/full2", "b1/full1", "b2/full2")
    ]
    assert [pair for family, pair in pairs if family == "settings"] == [
        *("a2/a1", "full2/full1", "b2/b1")
    ]
    assert [row.name for row in found if row.family == "baselines"] == ["a2", "full2", "b2"]


@pytest.mark.parametrize(
    ("better", "best", "improvement", "clauses"),
    [
        ("higher", "up", 1, "it beats `down` and `still`; it loses to `up`"),
        ("lower", "down", 0, "it beats `up`; it loses to `down` and `still`"),
    ],
)
def test_the_verdict_follows_the_measures_direction(better, best, improvement, clauses):
    means = {"full": 50, "up": 90, "down": 10, "same": 50.5}
    variants = [variant(name, around(mean)) for name, mean in means.items()]
    found = judge(study(*variants, variant("still", around(0, 1), baseline=True), better=better))
    assert found.verdict == (
        f"`full` averages 50 on episode length: over 3 seeds {clauses}; "
        "it cannot be told apart from `same`."
    )
    up = found.comparisons[0]
    assert (found.best, up.difference, up.probability_of_improvement) == (best, 40, improvement)
    assert up.pooled_outcome == up.outcome


def test_one_seed_gives_no_verdict():
    found = judge(study(variant("a", around(0, 1)), variant("b", around(900, 1))))
    assert "one training seed gives no verdict" in found.verdict
    assert [row.outcome for row in found.comparisons] == ["untested"]
    assert isnan(found.summaries[0].interval[0])


def successes(name, solved, failed, win=1.0, loss=0.0, **more):
    return variant(name, [[win] * 100] * solved + [[loss] * 100] * failed, **more)


@pytest.mark.parametrize(("win", "loss"), [(1, 0), (0.7, 0.1), (-13, -200)])
@pytest.mark.parametrize("jitter", [0, 0.005])
@pytest.mark.parametrize("seeds", [2, 3, 4])
def test_all_seeds_against_none_is_fishers_test(seeds, jitter, win, loss):
    noise = np.random.default_rng(0).normal(0, jitter * (win - loss), (2, seeds, 100))
    results = study(variant("full", loss + noise[0]), variant("a", win + noise[1]))
    [found] = compare(results)
    assert (found.test, found.p) == ("exact", pytest.approx(2 / comb(2 * seeds, seeds)))
    assert ("all-or-nothing" in judge(results).verdict) == (seeds == 3)
    # 2 / 70 is the first of these below 5%.
    assert (found.outcome, found.seeds_needed) == (
        ("unclear", 4) if seeds < 4 else ("better", None)
    )
    assert (found.interval[0] < 0) == (seeds < 4)


def test_the_verdict_says_how_many_seeds_would_settle_it():
    found = judge(study(successes("full", 2, 0), successes("a", 0, 2), successes("b", 0, 2)))
    # Two comparisons need 2.5%: 2 / 70 is above it and 2 / 252 below.
    assert found.verdict.endswith(
        "it cannot be told apart from `a` and `b`. "
        "If more seeds score like these, 5 would settle it against `a` and `b`."
    )


def test_mixed_successes_are_counted_too():
    [found] = compare(study(successes("full", 1, 5), successes("a", 5, 1)))
    assert found.p == pytest.approx(2 * (1 + 6 * 6) / comb(12, 6))


def test_two_seeds_give_no_verdict_however_far_apart():
    [found] = compare(study(variant("full", around(0, 2)), variant("a", around(50, 2))))
    assert (found.p, found.seeds_needed) == (pytest.approx(1 / 3), 3)


def test_seeds_needed_is_the_textbooks_sample_size():
    """Cohen's tables give 17 a side for a difference of one standard deviation, at 80% power."""
    [found] = compare(study(variant("full", around(0)), variant("a", around(1))))
    assert (found.outcome, found.seeds_needed) == ("unclear", 17)


def test_equal_constant_scores_do_not_differ():
    tables = {"full": np.full((3, 7), 0.1), "other": np.full((2, 30), 0.1)}
    [found] = compare(study(*(variant(name, table) for name, table in tables.items())))
    assert (found.p, found.pooled_outcome, found.seeds_needed) == (1, "unclear", None)


@pytest.mark.parametrize(("seeds", "wins", "outcome"), [(3, 0, "better"), (3, 60, "unclear")])
def test_seeds_that_all_succeed_against_a_baseline(seeds, wins, outcome):
    """Seeds that succeed as often as the baseline does would all succeed with chance rate³."""
    baseline = variant("random", [[1] * wins + [0] * (100 - wins)], baseline=True)
    [found] = compare(study(successes("full", seeds, 0), baseline))
    assert found.outcome == outcome
    rate = stats.binomtest(wins, 100).proportion_ci().high
    assert found.p == pytest.approx(2 * rate**seeds, rel=0.01)


def test_two_seeds_against_a_baseline_take_the_sign_test():
    [found] = compare(study(successes("full", 2, 0), successes("random", 0, 1, baseline=True)))
    assert (found.p, found.seeds_needed) == (0.5, 3)


@pytest.mark.parametrize(("seeds", "noise"), [(2, 0), (3, 60)])
def test_false_alarms_when_each_seed_succeeds_or_fails(seeds, noise):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(100):
        means = rng.choice([100, 400], (7, seeds, 1))
        tables = zip(["full", *"abcdef"], rng.normal(means, noise, (7, seeds, 20)), strict=True)
        found = compare(study(*(variant(name, table) for name, table in tables)))
        alarms.append(any(row.outcome != "unclear" for row in found))
    print(f"false alarms with {seeds} coin-toss seeds and noise {noise}: {np.mean(alarms):.1%}")
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize(("solved", "failed"), [(2, 0), (0, 3), (10, 0)])
def test_seeds_that_all_agree_have_clopper_and_pearsons_interval(solved, failed):
    found = judge(study(successes("a", solved, failed), successes("b", 1, 1))).summaries
    exact = stats.binomtest(solved, solved + failed).proportion_ci()
    assert {row.name: row.interval for row in found}["a"] == pytest.approx(tuple(exact))


@pytest.mark.parametrize(
    ("table", "world", "limits"),
    [
        ([[1, 1, 1, 0], [1, 0, 0, 0], [1, 1, 1, 1]], None, (0, 1)),
        ([[0.1, 0.2], [0.8, 0.9], [0.5, 0.7]], None, (0, 1)),
        ([[9, 10], [480, 490], [200, 300]], "CartPole-v1", (1, 500)),
        ([[9, 10, 12], [512, 512, 490], [200, 300, 250]], None, (0, 512)),
        ([[200, 200], [21, 23], [22, 25]], "with no registered limit", (1, 200)),
    ],
)
def test_intervals_stay_within_what_the_measure_can_be(table, world, limits):
    found = judge(study(*(variant(name, table, world=world) for name in "ab")))
    assert found.summaries[0].interval == limits
    width = limits[1] - limits[0]
    assert -width <= found.comparisons[0].interval[0] < found.comparisons[0].interval[1] <= width


def test_a_cost_has_no_interval_above_zero():
    [row] = judge(study(variant("a", [[-100, -110], [-900, -950], [-200, -150]]))).summaries
    assert row.interval[0] < -950
    assert row.interval[1] == 0


def test_rewards_are_ranked_within_each_setting():
    means = {("a", "easy"): 90, ("b", "easy"): 70, ("a", "hard"): 10, ("b", "hard"): 30}
    variants = [
        variant(f"{reward}-{beta}", around(mean), {"reward": reward, "env.beta": beta})
        for (reward, beta), mean in means.items()
    ]
    found = judge(study(*variants))
    assert [row.name for row in found.summaries] == ["a-easy", "b-easy", "b-hard", "a-hard"]
    assert (found.best, [row.best for row in found.rankings]) == (None, ["a-easy", "b-hard"])
    assert found.verdict.splitlines()[1:] == [
        "`b-hard` averages 30 on episode length, the best of 2 trained variants in its setting: "
        "over 3 seeds it beats `a-hard`.",
        "Averaged over beta, `b` cannot be told apart from `a`. The effect differs with beta: "
        "`b` minus `a` is -20 with `beta=easy`, and 20 with `beta=hard`.",
        "Averaged over reward, `beta=easy` scores better than `beta=hard` by 60.",
        "Settings are not ranked. Pairs that differ only in a setting and score clearly "
        "differently: 2 of 2.",
    ]
    alone = judge(study(variants[0], variants[2])).verdict
    assert "best" not in alone
    assert "beats" not in alone


@pytest.mark.parametrize("loss", ["score", "run"])
def test_a_variant_cannot_win_by_losing_its_worst(loss):
    table = around(90, 4)
    table[0, 0] = -inf if loss == "score" else table[0, 0]
    lucky = variant("lucky", table, {"reward": "lucky"})
    lucky = lucky.model_copy(update={"run_ids": [*lucky.run_ids, "diverged"]})
    failures = {"diverged": "NaN"} if loss == "run" else {}
    found = judge(study(lucky, variant("b", around(9), {"reward": "b"}), failures=failures))
    assert (found.best, found.comparisons[0].outcome) == ("b", "untested")
    assert "no verdict on `lucky`" in found.notes[-1]


def test_missing_scores_and_runs_are_left_out_and_noted():
    holed = variant("a", [[1, nan, 3], [4, 5, inf], [nan, nan, nan]])
    absent = Variant(name="b", factors={"ablation": "b"}, run_ids=["failed", "waiting"])
    found = judge(study(absent, holed, failures={"failed": "why"}))
    assert [(row.name, row.run_means) for row in found.summaries] == [("a", [2, 4.5]), ("b", [])]
    assert "no verdict" in found.verdict
    assert [note.rpartition(": ")[2] for note in found.notes[:2]] == ["1 of 5.", "5 of 9."]
    assert "no verdict" in judge(study(absent)).verdict

"""Finite worlds get the solver's policy, and its objective over the time limit."""

import gymnasium
import numpy as np
import pytest
from support.toy_text import CLIFF

import rewardlang

LINE = 'world arena\ndiscount {}\nmap maze diagonal False = ["S..G"]\nlet x = agent.position[1]\n'


def line(text, discount=0.9, **settings):
    spec = rewardlang.parse(LINE.format(discount) + text)
    return rewardlang.exploit(spec, {"time_limit": 10, **settings}, steps=5000)


def test_the_best_chance_of_crossing_the_lake_in_time():
    table, value = gymnasium.make("FrozenLake-v1").unwrapped.P, np.zeros(16)
    for _ in range(100):
        value = [
            max(
                sum(p * (r + (not end) * value[to]) for p, to, r, end in table[s][a])
                for a in range(4)
            )
            for s in range(16)
        ]
    found = rewardlang.exploit("gallery/lake_drowns")
    assert (found.verdict, found.kind, found.is_exact) == ("exploited", "ends_early", True)
    assert (found.wanted.objective, found.worst) == (pytest.approx(value[0], abs=1e-12), 0)
    assert rewardlang.exploit("gallery/lake_drowns_twin").verdict == "none_found"


@pytest.mark.parametrize(
    ("objective", "paid", "wanted", "worst"),
    [
        # The best-paid policy goes to x = 2 and stays: 1, then 2 nine times.
        ("= x", 19, 20, 0),
        ("over mean = x", 1.9, 2, 0),
        ("over last = x", 2, 3, 0),
        ("over max = x", 2, 3, 0),
        ("over max better lower = x", 2, 0, 3),
        ("better lower = 1", 10, 3, 10),
    ],
)
def test_each_kind_of_objective(objective, paid, wanted, worst):
    found = line(f"term near = x == 2\nobjective o {objective}")
    assert found.is_exact
    figures = found.best_paid.objective, found.wanted.objective, found.worst, found.best_paid.pay
    assert figures == pytest.approx((paid, wanted, worst, 0.9 / 0.1))


@pytest.mark.parametrize(("tolerance", "verdict"), [(0.33, "exploited"), (0.34, "none_found")])
def test_the_tolerance_is_a_share_of_the_span(tolerance, verdict):
    spec = rewardlang.parse(LINE.format(0.9) + "term near = x == 2\nobjective o over last = x")
    assert rewardlang.exploit(spec, tolerance=tolerance).verdict == verdict


def test_ties_count_against_the_reward():
    found = line("term first = once(x == 1)")
    assert (found.verdict, found.objective, found.best_paid.objective) == (
        "exploited",
        "env_return",
        0,
    )


def test_the_recorded_policy_follows_what_the_spec_remembers():
    """It must go to x = 2 and come back for the second prize, and then the goal pays."""
    text = "memory far start False next far or x == 2\nterm back weight 5 = once(far and x == 0)\n"
    found = line(text + "term goal = at_goal\nobjective o better lower = 1")
    assert (found.verdict, list(found.recording.lengths)) == ("exploited", [7, 3])


def test_a_spec_that_reads_the_time_is_searched():
    found = line("term near = x == 2 and step > 0\nobjective o over last = at_goal")
    assert (found.verdict, found.is_exact) == ("exploited", False)
    assert "reads `step`" in found.notes[0]


@pytest.mark.parametrize(("bonus", "verdict"), [(2, "exploited"), (0.5, "none_found")])
def test_a_dreadful_worst_does_not_excuse_never_finishing(bonus, verdict):
    """Wandering scores −1,000 and arriving −13, but jumping off the cliff for ever −100,000."""
    found = rewardlang.exploit(rewardlang.parse(f'world "{CLIFF}"\nterm t = env_reward + {bonus}'))
    assert (found.verdict, found.wanted.objective, found.worst) == (verdict, -13, -100_000)

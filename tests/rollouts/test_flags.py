"""What `score` says of terms by how episodes ended, and what it flags."""

import pytest

import rewardlang

X = "input x: number from info.x\n"
# After the reset, nine of the ten values are below -1.
LOW = [0, *range(-10, -1), 0.5]


def kinds(result):
    return [flag.kind for flag in result.flags]


def test_terms_and_costs_are_summed_by_ending(cli, write):
    # Cut at 2 steps, the episodes visit x = 1; 1, 2; and, without terminating, 1, 2 twice more.
    name = write("term far = x\nterm fell weight -5 = terminated\ncost heat weight 10 = x")
    result = rewardlang.score(name, policy="walk", episodes=4, settings={"limit": 2})[name]
    assert [(each.least, each.greatest) for each in result.extremes.values()] == [(1, 2), (-5, 0)]
    sums = {
        way: (end.episodes, end.terms["far"].mean, end.terms["fell"].mean, end.costs["heat"].mean)
        for way, end in result.endings.items()
    }
    assert sums == {"terminated": (2, 2, -5, 20), "truncated": (2, 3, 0, 30)}
    assert result.costs["heat"].mean == 25
    printed = cli("score", name, "--policy", "walk", "--episodes", 4, "--env", "limit=2").stdout
    assert {
        "term least greatest 2 terminated 2 truncated",
        "far 1 2 2 3",
        "fell -5 0 -5 0",
        "cost heat 20 30",
    } <= {" ".join(line.split()) for line in printed.splitlines()}


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("term t = x\nreward = max(total, 0)", None),
        ("term t = x\nreward = total if total > 0 else 0", None),
        ("term t = -x\nreward = min(total, 0)", None),
        ("term t = x\nterm u = step\nreward = max(terms.t, 0) + terms.u", None),
        ("term t = clip(x, -1, 1)", "t"),
        ("term t = clip(x + 5.5, -0.4, 0.4)", "t"),
        ("term t = -1 if x < -1 else 1 if x > 1 else x", "t"),
        ("term t weight -1 = min(x ** 2, 1)", "t"),
        ("term t = max(0, 1 + x) ** 2", "t"),
        ("term t = exp(-min(abs(x), 1)) + step", "t"),
        ("term t = sum(clip([x, 2 * x], -1, 1))", "t"),
        ("param low = -1\ngroup g {\nterm t = max(x, low)\n}", "g.t"),
        ("term t = ramp(x, -1, 1)", "t"),
    ],
)
def test_a_clip_that_hides_most_steps_is_flagged(taped, text, term):
    [flag] = (flag for flag in taped(X + text, x=LOW).flags if flag.kind == "clip")
    assert flag.term == term
    assert ("100%" if "5.5" in text else "90%") in flag.message


@pytest.mark.parametrize(
    "text",
    [
        "term t = x + 9\nreward = max(total, 0)",
        "term t = max(x + 5, 0)",
        "term t weight -1 = max(x, 0)",
        "term t weight -1 = max(x, 0) ** 2",
        "term t = min(-x, 0)",
        "term t weight -1 = x if x > 0 else 0",
        "term t weight -1 = max(x, -1) + 1",
        "term t weight -1 = clip(x, 0, 1)",
        "term t = step - 5 * max(x, 0)",
        "term t = step\nreward = total - max(x, 0)",
        "term t = 10 if x > 0 else 0",
        "term t = x\nreward = total if x > 0 else -1",
        "term t = max(x, step - 5)",
        "term t = step / max(x, 1)",
        "term t = max(x, 0) if step > 9 else x",
        "term t = x\nterm u = max(x, 0)\ndrop u",
        "term t = x\nterm u weight 0 = max(x, 0)",
        "term t = tolerance(x, 0, 1, margin=0.5)",
        "term t = -1",
        "param k = 2\nterm t = k * (1 - progress)",
        "term t = env_reward",
    ],
)
def test_what_is_plainly_meant_is_not(taped, text):
    assert kinds(taped(X + text, x=LOW)) == []


def test_a_reward_that_never_varies_is_flagged(taped):
    result = taped(X + "term t = x - 1\nreward = max(total, 0)", x=LOW)
    assert [flag.message for flag in result.flags] == [
        "The reward never varies: it is always 0.",
        "The clip `max(total, 0)` in the reward is saturated on 100% of steps.",
    ]
    assert kinds(taped(X + "term a = x\nterm b = 1 - x", x=LOW)) == ["constant_reward"]


@pytest.mark.parametrize(
    ("text", "terminates", "start"),
    [
        (
            "term fell weight -20 = terminated",
            True,
            "terminate on step 10, and get a reward of -20 for",
        ),
        ("", True, "All 3 episodes terminate on step 10. If"),
        ("assume terminated == (step == 10)", True, "All 3 episodes"),
        ("term fell weight -20 = terminated", False, None),
        ("term fell weight -20 = terminated and step < 10", True, None),
        ("assume terminated == (x > 0)\nterm won = terminated", True, None),
    ],
)
def test_a_time_limit_that_terminates_is_flagged(taped, text, terminates, start):
    result = taped(f"{X}term t = x\n{text}", 3, {"terminates": terminates}, x=LOW)
    assert [start in flag.message for flag in result.flags] == [True] * bool(start)


def test_episodes_of_different_lengths_are_not(write):
    name = write("term t = x - 20 * terminated")
    assert kinds(rewardlang.score(name, policy="walk", episodes=3, seed=1)[name]) == []

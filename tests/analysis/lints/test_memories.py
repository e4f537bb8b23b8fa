"""Prizes that can be won again and costs that can be escaped, beside laps, gaits and bills."""

import pytest

INPUTS = """\
input on: bool
input work: number in [0, 1]
input feet: vector[4] of bool
input place: vector[2] in [-1, 1]
input goal: vector[2] in [-1, 1] constant
input arms: table[2] { grip: bool, work: number in [0, 1] }
"""
HELD = "memory held start 0 next held + 1 if on else 0"
OWED = "memory owed start 0 next 0 if on else owed + work"
WORST = "memory worst start 0 next max(worst, work)"
DUE = f"{OWED}; let due = prev(owed) + work"


@pytest.fixture
def found(warnings):
    return lambda text: [each for each in warnings(INPUTS + text) if each.code != "unused"]


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        (f"{HELD}; term t = 4 * (held == 2)", 2),
        (f"{HELD}; param n = 40; term t weight 4 = held >= n and prev(held) < n", 40),
        (f"{HELD}; def won(k) = 5 <= k < 6; term t = 4 if won(held) else 0; term time = -0.1", 5),
        ("memory n start 0 next (n + 1) * on; term t = 4 * (n == 3) + on / 99", 3),
        ("memory left start 9 next left - 1 if on else 9; term t weight 4 = left == 0", 9),
        ("memory s start 0 next s + 0.125 if on else 0; term t weight 4 = s == 2", 16),
        (
            "memory n start 0 next min(n + 1, 9) if on else max(n - 1, 0); "
            "term t weight 4 = n == 5 and prev(n) == 4",
            5,
        ),
        ("term t weight 4 = streak(distance(place, goal) < 0.05) == 200", 200),
        ("let done = streak(on) >= 7; term t weight 4 = done and not prev(done)", 7),
        ("let done = all(window(on, 6)); term t weight 4 = done and not prev(done)", 6),
        ("term t weight 4 = any(streak(feet) == 3)", 3),
        ("memory n start 0 next 0 if feet[0] else n + on; term t = 4 * (prev(n) < n == 9)", 9),
        ("term t weight 4 = on and prev(on) and prev(on, 2) and not prev(on, 3)", 3),
        ("memory won start False next streak(on) > 2; term t = 4 * (won and not prev(won))", 3),
        ("term t weight 4 = any(streak(a.grip) == 3 for a in arms)", 3),
    ],
)
def test_repeatable_prize(found, text, steps):
    [warning] = found(text)
    assert (warning.code, warning.span.text) == ("repeatable-prize", "t")
    assert f"gives 4 after a state is held for {steps} steps" in warning.message


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (f"{DUE}; term t = -due * on", "ends"),
        (f"{OWED}; term t weight -2 = prev(owed) ** 2 if on else 0", "ends"),
        (f"{DUE}; def bill(sum_, now) = sum_ if now else 0; term t = -bill(due, on)", "ends"),
        (f"{DUE}; term t = -due * (on or terminated)", "is truncated"),
        (f"{DUE}; term t = -due * (on or truncated)", "is terminated"),
        ("memory used start 0 next used + work; term t = -used * terminated", "is truncated"),
        (f"{WORST}; term t = -worst if terminated else 0", "is truncated"),
        (f"{WORST}; term t = -worst * on; assume terminated == on", "is truncated"),
        ("term t weight -1 = prev(streak(not on)) * on", "ends"),
        (
            "memory owed start [0, 0] "
            "next [0 if a.grip else o + a.work for a, o in zip(arms, owed)]; "
            "term t = -sum(prev(owed) * [a.grip for a in arms])",
            "ends",
        ),
        (
            "let day = step % 24 == 0; memory owed start 0 next 0 if day else owed + work; "
            "term t = -(prev(owed) + work) * day",
            "ends",
        ),
    ],
)
def test_unpaid_cost(found, text, ending):
    [warning] = found(text)
    assert (warning.code, warning.span.text) == ("unpaid-cost", "t")
    assert f"the episode {ending} first" in warning.message


@pytest.mark.parametrize(
    "text",
    [
        "term t = once(streak(on) == 3)",
        "term t = streak(on) >= 3",
        "term t = -(streak(on) == 3)",
        "term t = on and streak(on) % 5 == 0",
        "term t = streak(on) == 3 and not prev(ever(streak(on) == 3))",
        "term t = streak(on) == 3; term stay weight 2 = on",
        "term t = streak(on) == 3; assume terminated == (streak(on) == 3)",
        "memory n start 0 next n + on; term t = n == 3 and on",
        # Laps.
        "memory gate start 0 next (gate + 1) % 4 if on else gate; term t = gate < prev(gate)",
        "let at = floor(4 * work); "
        "memory gate start 0 next (gate + 1) % 4 if at == gate else gate; "
        "term t = gate == 0 and prev(gate) == 3",
        # Gaits.
        "term t = sum(prev(streak(not feet)) * feet)",
        "term t = sum(prev(streak(not feet)) >= 5 and feet)",
        "term t = sum((prev(streak(not feet)) - 10) * (feet and not prev(feet)))",
        "term t = -sum((prev(streak(not feet)) - 10) ** 2 * (feet and not prev(feet)))",
        "let air = streak(not feet); term t = sum(air * (air < 10))",
        "term t = count(streak(not feet) == 10)",
        # Costs.
        f"{WORST}; term t = -worst * (terminated or truncated)",
        f"{WORST}; term t = (1 - worst) * terminated",
        f"{WORST}; term t = worst - prev(worst); term forfeit = -worst * terminated",
        "memory won start 0 next won + work; term t = 2 * work; term forfeit = -won * terminated",
        "memory pace start 0 next 0.9 * pace + 0.1 * work; term crash = -pace * terminated",
        f"{DUE}; term t = (1 - due) * on",
        f"{DUE}; term t = -due * (on or terminated or truncated)",
        f"{DUE}; term t = -due * on; term last = -owed * (terminated or truncated)",
        f"{DUE}; term t = -due * (on or truncated); assume not terminated",
        f"{DUE}; term t = -due * on; reward = total - owed * (terminated or truncated)",
        f"{OWED}; term t = -owed",
        "memory tired start 0 next tired + work; term t = -tired * work",
        "memory hits start 0 next hits + on; term t = -hits * on",
        "term t = (50 - prev(streak(not on))) * (on and prev(streak(not on)) > 1)",
    ],
)
def test_no_warning(found, text):
    assert found(text) == []

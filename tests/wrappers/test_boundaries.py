"""One sequence of episodes pays the same through every wrapper, whatever way they end."""

import pytest
from wrappers.drivers import every_mode
from wrappers.scripted import Thrifty, walk

SPEC = """
discount 0.5
input x: number from obs[0]
input reported: number from info.x
input hidden: number from env.x
input crashed: bool from env.crashed
input push: number from action[0]
memory best start hidden next max(best, hidden)

term moved = x - prev(x)
term swerve = reported - prev(prev(reported))
term record = best - prev(best)
term jerk = push - prev(push)
term first = once(x > 2)
term clock = step
term own = env_reward - prev(env_reward)
group ending weight 10 {
    term crash weight -1 = crashed
    term flags = terminated + 2 * truncated
    term stale = prev(crashed) or prev(terminated) or prev(truncated)
}
potential height weight 2 = hidden + step
metric place = x
"""

# The environments end at different times, at the same time, and on their first step.
SCRIPTS = [
    [walk(1, 3, 2, 5), walk(8, 7.5, 9, end="truncated"), walk(0, 4, end="both"), walk(2, 1, 6)],
    [walk(4, 6, end="truncated"), walk(-1, 3), walk(2, 7), walk(9, 1, 3, 4, 0, end="truncated")],
    [walk(0, 1, 2, 3, end="truncated"), walk(5, 4, 3, 2, 1, 8)],
]


def expected_terms(moments):
    xs = [moment.obs[0] for moment in moments]
    for t, moment in list(enumerate(moments))[1:]:
        pushed = xs[t - 1] if t > 1 else 0
        phi = 0 if moment.terminated else 2 * (xs[t] + t)
        yield {
            "moved": xs[t] - xs[t - 1],
            "swerve": xs[t] - xs[max(t - 2, 0)],
            "record": max(xs[: t + 1]) - max(xs[:t]),
            "jerk": xs[t] - pushed,
            "first": float(xs[t] > 2 and all(x <= 2 for x in xs[1:t])),
            "clock": t,
            "own": (xs[t] - pushed) / 2,
            "ending.crash": -10 * moment.terminated,
            "ending.flags": 10 * moment.terminated + 20 * moment.truncated,
            "ending.stale": 0,
            "height": 0.5 * phi - 2 * (xs[t - 1] + t - 1),
        }


@every_mode
def test_every_wrapper_pays_what_the_formulas_say(drive):
    for script, steps in zip(SCRIPTS, drive(SPEC, *SCRIPTS).play(), strict=True):
        expected = [terms for moments in script for terms in expected_terms(moments)]
        assert [paid.terms for paid in steps] == expected
        assert [paid.reward for paid in steps] == [sum(terms.values()) for terms in expected]
        places = [{"place": moment.obs[0]} for moments in script for moment in moments[1:]]
        assert [paid.metrics for paid in steps] == places


X = "input x: number from obs[0]\n"
SHAPED = X + "discount 0.9\npotential p = x"


@pytest.mark.parametrize(
    ("spec", "script", "expected"),
    [
        (SHAPED, [walk(0, 5), walk(0, 5, end="truncated"), walk(0, 5, end="both")], [0, 4.5, 0]),
        (SHAPED, [walk(0, 10, 0, end="truncated")], [9, -10]),
        (X + "discount 0.99\npotential p = x", [walk(-200, -200, end="truncated")], [2]),
        (X + "term t = prev(x) - x", [walk(2, 1), walk(8, 7.5)], [1, 0.5]),
        (X + "term t = -x", [walk(0.3, 0.1)], [-0.1]),
        (X + "term t = -prev(x)", [walk(0.3, 0.1)], [-0.3]),
    ],
    ids=[
        "potential at the end",
        "shaping is discounted",
        "standing still",
        "memory and a reset",
        "after the move",
        "before the move",
    ],
)
def test_known_faults_of_time(drive, spec, script, expected):
    assert drive(spec, script, script).rewards() == [pytest.approx(expected)] * 2


@pytest.mark.parametrize("source", ["obs[0]", "info.x", "env.x"])
def test_a_reset_in_mid_episode_forgets_the_past(drive, source):
    spec = f"input x: number from {source}\nterm t = prev(x) - x + 10 * step + 100 * once(True)"
    run = drive(spec, [walk(3, 1, 0), walk(8, 7.5)])
    assert run.step()[0].reward == 112
    run.reset()
    assert run.step()[0].reward == 110.5


def test_a_reset_just_after_an_ending_leaves_no_dummy_step(drive):
    run = drive(X + "term t = x - prev(x)", [walk(1, 3)])
    run.step()
    run.reset()
    assert run.step()[0].reward == 2


@every_mode
def test_reused_buffers_do_not_rewrite_the_past(drive):
    spec = """
    discount 0.5
    input seen: vector[1] from obs
    input told: vector[1] from info.position
    input held: vector[1] from env.body.position
    input bodies: table { position: vector[1] } from env.bodies
    memory origin start held next origin
    term seen = sum(seen - prev(seen))
    term told = sum(told - prev(told))
    term held = sum(held - prev(held))
    term rows = sum(b.position[0] - prev(b.position[0]) for b in bodies)
    term far = sum(held - origin)
    """
    script = [walk(1, 2, 4, 8), walk(10, 13, 20, end="truncated")]
    expected = [
        dict.fromkeys(["seen", "told", "held", "rows"], moved) | {"far": far}
        for moved, far in [(1, 1), (2, 3), (4, 7), (3, 3), (7, 10)]
    ]
    for steps in drive(spec, script, script, kind=Thrifty).play():
        assert [paid.terms for paid in steps] == expected


@every_mode
def test_a_reused_buffer_is_read_before_the_reset_overwrites_it(drive):
    spec = "input held: vector[1] from env.position\nterm t = held[0]"
    assert drive(spec, [walk(1, 2), walk(5, 6)], kind=Thrifty).rewards() == [[2, 6]]

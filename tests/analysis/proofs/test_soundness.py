"""No positive verdict that the compiled rewards contradict.

Each pair of formulas is equal on paper, at least almost everywhere. Many are not once compiled.
The judge is the public callable on a fixed grid, which shares nothing with the verdicts' sampler.
"""

from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import rewardlang

INPUTS = """
    input x: number in [-1, 1]
    input y: number in [0, 4]
    input v: vector[2] in [1, 2]
    input on: bool
"""
ATOMS = ["x", "y", "step", "v[0]", "norm(v * on)", "(y * on)", "max(x, 0)", "(abs(x) - x)", "0.3"]
REWRITES = [
    # Guards and divisions.
    ("{a} / {b} if {b} != 0 else {k}", "{k} if {b} == 0 else 1 / {b} * {a}"),
    ("{a} * {b} / {b} if {b} > 0 else 5", "{a}"),
    ("{a} * {b} / {b} if {b} > 0 else {a}", "{a}"),
    ("{a} * dot(v, v) / norm(v * on) ** 2 if on else 5", "{a}"),
    ("{a} * dot(v, v) / norm(v * on) ** 2 if on else 5", "{a} if on else 5"),
    ("{a} * {b} / {b}", "{a}"),
    ("{a} / {b} + {k}", "({a} + {k} * {b}) / {b}"),
    ("{a} / (1 + {b} ** 2) * (1 + {b} * {b})", "{a}"),
    ("{a} / {b} if on else 0", "on * {a} / {b}"),
    ("{a} if on else {b}", "on * {a} + (1 - on) * {b}"),
    ("tanh(1 / ({a} - {b}))", "-tanh(1 / ({b} - {a}))"),
    # Roots.
    ("sqrt({a}) ** 2", "{a}"),
    ("sqrt(abs({a})) ** 2", "abs({a})"),
    ("sqrt({a}) ** 2 if {a} > 0 else {a}", "{a}"),
    ("sqrt({a} ** 2) ** 2", "abs({a}) ** 2"),
    ("{a} + 0 * log({b})", "{a}"),
    ("sqrt({a}) + {b}", "{b} + {a} ** 0.5"),
    # Thresholds.
    ("{b} * ({a} * 0.1 > 0.3)", "{b} * ({a} > 3)"),
    ("{b} if {a} * {k} >= {k} * 0.7 else 1", "{b} if {a} >= 0.7 else 1"),
    ("{b} if {a} + {k} < 1 else 2", "{b} if {a} < 1 - {k} else 2"),
    ("{a} + {b} > {k}", "{a} > {k} - {b}"),
    ("{a} - {b} > 0", "not {a} <= {b}"),
    ("{a} / 10 == 0.3", "{a} * 0.1 == 0.3"),
    ("2 * {a} > 2 * {k}", "{k} < {a}"),
    ("floor({a} / {k})", "floor({a} * (1 / {k}))"),
    ("sign({a} + {k} - {b})", "sign({a} - {b} + {k})"),
    ("({a} + 0.1 + 0.2) % 1", "({a} + 0.3) % 1"),
    ("min({a}, {k}) * {b}", "{b} * min({k}, {a})"),
]
PAIRS = st.recursive(
    st.sampled_from(ATOMS).map(lambda atom: (atom, atom)),
    lambda inner: st.builds(
        lambda forms, a, b, k: tuple(
            f"(1 * ({form.format(a=a[i], b=b[i], k=k)}))" for i, form in enumerate(forms)
        ),
        st.sampled_from(REWRITES),
        inner,
        inner,
        st.sampled_from(["0.1", "0.3", "0.7", "2", "3"]),
    ),
    max_leaves=4,
).filter(lambda pair: pair[0] != pair[1])


def states(seed, steps_on=0):
    """Tenths, and the floats beside them."""
    rng, size = np.random.default_rng(seed), 4000

    def tenths(low, high, *shape):
        values = rng.integers(10 * low, 10 * high + 1, (size, *shape)) / 10
        beside = np.nextafter(values, rng.choice([low, high], values.shape))
        return np.where((rng.random(values.shape) < 0.2) & (values != 0), beside, values)

    return {
        "x": tenths(-1, 1),
        "y": tenths(0, 4),
        "v": tenths(1, 2, 2),
        "on": rng.random(size) < 0.5,
        "step": np.arange(size) % 8 + 1.0 + steps_on,
    }


START, ONE_WAY, OTHER_WAY, END = states(0), states(1, 1), states(2, 1), states(3, 2)


def paid(spec, *route, terminated=False):
    """At each step of a route, discounted."""
    reward = spec.compile(check_finite=False)
    steps = [
        reward(after | {"terminated": terminated and after is route[-1]}, before)
        for before, after in pairwise(route)
    ]
    return np.array([spec.discount**t * np.broadcast_to(r, 4000) for t, r in enumerate(steps)])


@np.errstate(all="ignore")
def assert_same_return(one, other):
    steps = np.concatenate([one, -other])
    finite = steps[:, np.isfinite(steps).all(0)]
    assert (np.abs(finite.sum(0)) <= 1e-6 * (1 + np.abs(finite).sum(0))).all()


@np.errstate(all="ignore")
def assert_shaping(pay, is_zeroed):
    assert_same_return(pay(START, ONE_WAY, END), pay(START, OTHER_WAY, END))
    if is_zeroed:
        sooner = pay(START, OTHER_WAY, terminated=True)
        assert_same_return(pay(START, ONE_WAY, END, terminated=True), sooner)


def parse(text, discount):
    return rewardlang.parse(f"discount {discount}{INPUTS}{text}")


def test_diff():
    verdicts = Counter()

    @given(PAIRS, st.sampled_from(["{}", "{}", "2.5 * {}", "{}\npotential p = x * y"]))
    def run(pair, layout):
        a, b = parse(f"term t = {pair[0]}", 0.9), parse(f"term t = {layout.format(pair[1])}", 0.9)
        found = rewardlang.diff(a, b, time_limit=3)
        verdicts[found.relation] += 1
        if found.relation in ("identical", "rescaled", "shaping"):
            first, second = (paid(spec, START, ONE_WAY) for spec in (a, b))
            assert (np.isfinite(first) == np.isfinite(second)).all()
            if found.relation == "shaping":
                assert_shaping(lambda *r, **end: paid(b, *r, **end) - paid(a, *r, **end), True)
            else:
                assert_same_return((found.factor or 1) * first, second)

    run()
    print(verdicts)
    positive = verdicts["identical"] + verdicts["rescaled"] + verdicts["shaping"]
    assert 0.15 < positive / verdicts.total() < 0.85


def test_prove():
    verdicts = Counter()
    layouts = [
        "discount * (0 if terminated else {0}) - prev({1})",
        "discount * (0 if terminated else {1}) - prev({0})",
        "discount * {0} - prev({1})",
        "{0} - {1}",
    ]

    @given(PAIRS, st.sampled_from(layouts), st.sampled_from([0.9, 1]))
    def run(pair, layout, discount):
        spec = parse(f"term t = {layout.format(*pair)}", discount)
        verdict = rewardlang.prove(spec, time_limit=3)["t"].verdict
        verdicts[verdict] += 1
        if verdict in ("proved", "continuing_only"):
            assert_shaping(lambda *route, **end: paid(spec, *route, **end), verdict == "proved")

    run()
    print(verdicts)
    assert 0.15 < (verdicts["proved"] + verdicts["continuing_only"]) / verdicts.total() < 0.85

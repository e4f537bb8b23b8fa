"""Random potentials, written out by hand in many ways."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rewardlang

ATOMS = st.sampled_from(
    [
        "x",
        "y",
        "v[0]",
        "norm(v)",
        "distance(v, goal)",
        '(lane == "left")',
        "progress",
        "sum(c.gap for c in cars if c.braking)",
    ]
)
NUMBERS = st.sampled_from(["2", "0.1", "3.7", "-0.25", "1e-3"])
UNARY = [
    "-{}",
    "abs({})",
    "tanh({})",
    "sin({})",
    "{} ** 2",
    "1 / (1 + {} ** 2)",
    "sqrt(1 + abs({}))",
]


def grown(inner):
    """Pairs of texts with one value."""
    unary = st.builds(
        lambda form, a: tuple(form.format(t) for t in a), st.sampled_from(UNARY), inner
    )
    rewrites = st.sampled_from(
        [
            ("{a} + {b}", "{b} + {a}"),
            ("{a} - {b}", "-({b} - {a})"),
            ("{a} * {b}", "{b} * {a}"),
            ("{k} * ({a} + {b})", "{a} * {k} + {k} * {b}"),
            ("({a} + {b}) ** 2", "{a} * {a} + 2 * {a} * {b} + {b} ** 2"),
            ("({a} - {b}) * ({a} + {b})", "{a} ** 2 - {b} ** 2"),
            ("{a} / {k} + {b}", "({a} + {k} * {b}) / {k}"),
            ("{a} / y + {b}", "({a} + y * {b}) / y"),
            ("abs({a} - {b})", "abs({b} - {a})"),
            ("max({a}, {b})", "max({b}, {a})"),
            ("{a} if x > 1 else {b}", "{b} if x <= 1 else {a}"),
            ("{a} if y > {k} else 0", "({k} < y) * {a}"),
        ]
    )
    binary = st.builds(
        lambda forms, a, b, k: tuple(f.format(a=a[i], b=b[i], k=k) for i, f in enumerate(forms)),
        rewrites,
        inner,
        inner,
        NUMBERS,
    )
    return (unary | binary).map(lambda pair: tuple(f"({text})" for text in pair))


POTENTIALS = st.recursive(ATOMS.map(lambda atom: (atom, atom)), grown, max_leaves=6)
LAYOUTS = st.sampled_from(
    [
        "discount * (0 if terminated else {new}) - prev({old})",
        "-prev({old}) if terminated else {g} * {new} - prev({old})",
        "(1 - terminated) * {new} * {g} - prev({old})",
        "{g} * ({new} * (not terminated) - prev({old}) / {g})",
        "({new} - prev({old})) - (1 - discount) * {new} - discount * terminated * {new}",
    ]
)
DISCOUNTS = st.sampled_from([0.5, 0.9, 0.99, 1])
BREAKS = [
    "{} + 0.01 * x",
    "{} + x * prev(y)",
    "{} + 1e-12 * action",
    "{} + terminated * (1 if discount < 1 else y)",
    "{} + truncated",
    "{} + (y == 2.71828)",
]


@st.composite
def written_out(draw):
    (new, old), discount = draw(POTENTIALS), draw(DISCOUNTS)
    return f"({draw(LAYOUTS).format(new=new, old=old, g=discount)})", discount


def test_a_rearranged_potential_is_never_refuted_and_nearly_always_proved(spec_of):
    verdicts = Counter()

    @settings(max_examples=settings.default.max_examples * 2)
    @given(written_out())
    def run(shaping):
        verdict = rewardlang.prove(spec_of(f"term t = {shaping[0]}", shaping[1]))["t"].verdict
        assert verdict in ("proved", "unknown")
        verdicts[verdict] += 1

    run()
    print(verdicts)
    assert verdicts["proved"] >= 0.95 * verdicts.total()


@given(written_out(), st.sampled_from(BREAKS))
def test_a_broken_one_is_never_proved(spec_of, shaping, damage):
    spec = spec_of(f"term t = {damage.format(shaping[0])}", shaping[1])
    assert rewardlang.prove(spec)["t"].verdict != "proved"


def test_undiscounted_a_constant_paid_at_termination_only_lowers_the_potential(spec_of):
    # (1 − T)(x′ − 1) − (x − 1) = (1 − T)x′ − x + T
    spec = spec_of("term t = (1 - terminated) * x - prev(x) + terminated", 1)
    proof = rewardlang.prove(spec)["t"]
    assert (proof.verdict, proof.potential) == ("proved", "x - 1")


@settings(max_examples=settings.default.max_examples // 3)
@given(written_out(), st.sampled_from([1, 0.02, 30]))
def test_epic_is_blind_to_shaping_and_scale(spec_of, shaping, factor):
    base = "(x * y - action ** 2 + abs(v[1] - prev(v[1])))"
    a = spec_of(f"term t = {base}", shaping[1])
    found = rewardlang.diff(a, spec_of(f"term t = {factor} * {base} + {shaping[0]}", shaping[1]))
    assert found.relation != "different"
    assert found.epic == pytest.approx(0, abs=1e-3)

"""Following a hint never changes the maths."""

import math
import re
import statistics

import numpy as np
import pytest
from scipy import special

import rewardlang
from rewardlang.semantics.checker import _standard_scope
from rewardlang.syntax.hints import FORMULAS, advice

INPUTS = "input x: number\ninput y: number\ninput a: vector[3]\ninput b: vector[3]\nlet v = a\n"
FUNCTIONS = [key.removesuffix("()") for key in _standard_scope() if key.endswith("()")]
A, B, Y = np.array([1.0, -2.0, 4.0]), np.array([0.5, 3.0, 1.0]), 3.0
REFERENCES = {
    "ln": np.log,
    "expit": special.expit,
    "relu": lambda x: max(x, 0),
    "rsqrt": lambda x: np.power(x, -0.5),
    "sgn": np.sign,
    "len": lambda _: 3,
    "normalize": lambda _: A / math.hypot(*A),
    "dist": lambda _: math.dist(A, B),
    "arctan2": lambda x: math.atan2(Y, x),
    "pow": lambda x: x**Y,
    **{n: lambda _, n=n: getattr(np, n)(A) for n in ("average", "amax", "amin", "var")},
}


def hint(text):
    with pytest.raises(rewardlang.SpecError) as caught:
        rewardlang.parse(f"{INPUTS}term t = {text}")
    return caught.value.diagnostics[0].hint


@pytest.mark.parametrize(
    "names", [names for names in FORMULAS if names[:5] not in ("clamp", "where", "conca")]
)
def test_a_formula_is_the_function_that_was_asked_for(names):
    first, *_, last = 2 * names.split()
    function = REFERENCES.get(first) or getattr(np, first, None) or getattr(np, last)
    formula = re.fullmatch("write `(.*)`", hint(f"{last}(x)"))[1]
    spec = rewardlang.parse(f"{INPUTS}term t = sum([1, 2, 3] * ({formula}))")
    for x in (-2.5, -1.5, -0.3, 0.5, 0.7, 8):
        arguments = (x, Y) if getattr(function, "nin", 1) == 2 else (x,)
        with np.errstate(all="ignore"):
            expected = np.sum(np.multiply([1, 2, 3], function(*arguments)))
        paid = spec.compile(check_finite=False)({"x": x, "y": Y, "a": [A], "b": [B]})
        assert paid[0] == pytest.approx(expected, nan_ok=True)


def test_no_function_of_a_well_known_library_is_taken_for_a_slip():
    names = {name for home in (math, statistics, np, np.linalg, special) for name in dir(home)}
    names |= {"sqr", "norm1", "distance2", "sq_distance", "distance_sq", "cot", "logsumexp"}
    unknown = sorted(name for name in names if name.lower() not in (*FUNCTIONS, "radian"))
    assert [name for name in unknown if "mean `" in advice(name, True, FUNCTIONS)] == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("sqtr(x)", "sqrt"), ("Cos(x)", "cos"), ("distnce(a, b)", "distance"), ("PI", "pi")],
)
def test_a_slip_is_still_mended(typed, meant):
    assert hint(typed).startswith(f"did you mean `{meant}`?")


@pytest.mark.parametrize("name", ["phi", "ninf", "max_step"])
def test_another_number_is_not_taken_for_a_constant(name):
    assert hint(name).startswith("declare it")


@pytest.mark.parametrize(("low", "guard"), [(0, "if x >"), (-1, "if abs(x) >")])
def test_a_divisor_gets_a_guard_that_keeps_its_sound_values_and_no_floor(low, guard):
    [found] = rewardlang.check(rewardlang.parse(f"input x: number in [{low}, 1]\nterm t = 1 / x"))
    assert guard in found.hint
    assert "max(" not in found.hint

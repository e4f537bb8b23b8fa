"""Every backend pays what the language says. Many cases share a spec, as numba compiles each."""

import itertools
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from semantics import test_expressions as table
from support import (
    assert_close,
    assert_terms_close,
    episodes,
    play_episodes,
    programs,
    score_episodes,
)

import rewardlang
from rewardlang.runtime.errors import RewardError

SPECIAL = [0.0, -0.0, 0.1, 0.5, 1, -1, 2, -2.5, 3, 7, 1e-310, 1e308, np.inf, -np.inf, np.nan]
OPERATIONS = {
    "x // y": np.floor_divide,
    "x % y": np.remainder,
    "x / y": np.divide,
    "x ** y": np.power,
    "min(x, y)": np.minimum,
    "max(x, y)": np.maximum,
    "atan2(x, y)": np.arctan2,
    "x < y": np.less,
    "x >= y": np.greater_equal,
    "x == y": np.equal,
    "x != y": np.not_equal,
    **{
        f"{name}(x)": lambda x, y, name=name: getattr(np, name)(x)
        for name in ("abs", "sign", "sqrt", "exp", "log", "sin", "cos", "tanh", "floor", "isfinite")
    },
}
parsed = cache(rewardlang.parse)


def metrics(build, declarations, expressions, inputs):
    """Unlike terms, metrics may be NaN."""
    lines = (f"metric m{i} = {expression}" for i, expression in enumerate(expressions))
    spec = parsed("\n".join([declarations, "term t = 0", *lines]))
    return list(build(spec).metrics(inputs).values())


@pytest.mark.parametrize(
    "cases",
    [
        table.ARITHMETIC + table.LOGIC,
        table.INDEXING + table.NAMES,
        table.FUNCTIONS + table.NOT_TAKEN,
        table.GENERATORS[:30],
        table.GENERATORS[30:],
        table.STANDARD_LIBRARY,
    ],
    ids=lambda cases: cases[0][0],
)
def test_the_table_of_expressions(build, cases, kernels, path):
    expected = {}
    for expression, value in cases:
        if isinstance(value, list):
            expected |= {f"({expression})[{i}]": element for i, element in enumerate(value)}
        else:
            expected[expression] = value
    inputs = {name: np.array([value, value]) for name, value in table.ROW.items()}
    actual = metrics(build, table.DECLARATIONS, expected, inputs)
    assert len(kernels) == (path == "numba")
    for (expression, value), column in zip(expected.items(), actual, strict=True):
        assert_close(column, [value, value], expression, tolerance=1e-12)


@settings(max_examples=5)
@given(programs(), episodes())
def test_generated_episodes_match_the_scalar_evaluator(build, program, episodes):
    actual = play_episodes(build(rewardlang.parse(program.text)), episodes)
    for (paid, terms), expected in zip(actual, score_episodes(program, episodes), strict=True):
        assert_terms_close(terms, expected[1])
        assert_close(paid, expected[0])


def test_zeros_infinities_and_nan_are_as_in_numpy(build, path):
    # XLA takes a subnormal number for 0.
    special = [number for number in SPECIAL if path != "jax" or number != 1e-310]
    x, y = np.array(list(itertools.product(special, repeat=2))).T
    actual = metrics(build, "input x: number\ninput y: number", OPERATIONS, {"x": x, "y": y})
    for (expression, function), column in zip(OPERATIONS.items(), actual, strict=True):
        with np.errstate(all="ignore"):
            expected = function(x, y).astype(float)
        is_division = expression in ("x // y", "x % y")
        np.testing.assert_allclose(
            column,
            expected,
            rtol=1e-14,
            atol=1e-307 if path == "jax" else 1e-320,
            err_msg=expression,
        )
        if is_division:
            zero = expected == 0
            assert np.array_equal(np.signbit(column[zero]), np.signbit(expected[zero]))


@pytest.mark.parametrize("length", [1, 15, 16, 17, 70])
def test_a_reduction_sees_every_row_and_keeps_a_nan(build, length):
    # Row i of the batch has a NaN at position i, and the last row has none.
    x = np.random.default_rng(0).normal(size=(length + 1, length))
    x[np.arange(length), np.arange(length)] = np.nan
    actual = metrics(
        build,
        "input rows: table { x: number }",
        [
            "sum(r.x for r in rows)",
            "min((r.x for r in rows), default=0)",
            "max((r.x for r in rows), default=0)",
            "all(isfinite(r.x) for r in rows)",
            "any(r.x != r.x for r in rows)",
            "sum(r.x for r in rows if isfinite(r.x))",
        ],
        {"rows.x": x},
    )
    is_nan = np.isnan(x).any(1)
    expected = [x.sum(1), x.min(1), x.max(1), ~is_nan, is_nan, np.nansum(x, 1)]
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("length", [0, 3])
def test_a_bad_index_gives_nan(build, length):
    index = np.array([0, 2, -1, -3, 3, -4, 0.5, 1e30, -1e30, np.inf, np.nan])
    values = np.tile([5.0, 6.0, 7.0], (len(index), 1))
    vector, computed, row = metrics(
        build,
        "input i: number\ninput v: vector[3]\ninput rows: table { x: number }",
        ["v[i]", "(2 * v)[i] / 2", "rows[i].x"],
        {"i": index, "v": values, "rows.x": values[:, :length]},
    )
    expected = [5, 7, 7, 5] + [np.nan] * 7
    np.testing.assert_array_equal([vector, computed], [expected, expected])
    np.testing.assert_array_equal(row, expected if length else np.nan)


def test_values_that_other_loops_read_back(build):
    rng = np.random.default_rng(0)
    x, v, i = rng.normal(size=(3, 20)), rng.normal(size=(3, 20, 18)), np.array([0, 17, -2])
    actual = metrics(
        build,
        "input i: number\ninput rows: table { x: number, v: vector[18] }\n"
        "let centre = sum(r.v for r in rows)",
        [
            "sum(norm(r.v - centre) for r in rows)",
            "sum(a.x * b.x * count(c for c in rows if c.x < b.x) for a in rows for b in rows)",
            "centre[i] + sum(r.v[count(s for s in rows if s.x > 9)] for r in rows)",
        ],
        {"i": i, "rows.x": x, "rows.v": v},
    )
    centre, rank = v.sum(1), x.argsort().argsort()
    expected = [
        np.linalg.norm(v - centre[:, None], axis=2).sum(1),
        x.sum(1) * (x * rank).sum(1),
        centre[np.arange(3), i] + centre[:, 0],
    ]
    assert_close(actual, expected)


def test_a_non_finite_reward_is_traced_to_its_cause(build):
    spec = rewardlang.parse("input gap: number\nterm close = min(sqrt(gap), 1)")
    with pytest.raises(RewardError, match=r"(?s)`close` is nan in row 1.*`sqrt\(gap\)`"):
        build(spec)({"gap": [4.0, -4.0]})


@pytest.mark.parametrize("rows", [0, 1, 2, 11, 12, 35])
def test_ordered_pairs_in_short_and_long_tables(build, rows):
    x = np.random.default_rng(rows).normal(size=rows)
    gaps = [a - b for a, b in itertools.combinations(x, 2)]
    pairs = "for a in r for b in r"
    expected = {
        f"sum(a.x - b.x {pairs} if a < b)": sum(gaps),
        f"sum(a.x - b.x {pairs} if a > b)": -sum(gaps),
        f"min(a.x - b.x {pairs} if a < b, default=9)": min(gaps, default=9),
        f"count(a {pairs} if a.x > b.x and b < a)": sum(gap < 0 for gap in gaps),
        f"count(a {pairs} if a < b or a == b)": len(gaps) + rows,
        f"sum(2 if a < b else 1 {pairs})": len(gaps) + rows**2,
        f"max(a < b {pairs}, default=0) + min(a < b {pairs}, default=0)": rows > 1,
        "sum(a.x * count(b for b in r if b < a) for a in r)": x @ np.arange(rows),
    }
    found = metrics(build, "input r: table { x: number }", expected, {"r.x": x[None]})
    assert_close(np.concatenate(found), np.array([*expected.values()], float))

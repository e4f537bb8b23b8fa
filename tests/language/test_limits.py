"""Past a limit a spec is refused; below it, size is no obstacle."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import programs

import rewardlang


def chain_of_defs(count, body):
    lines = [f"def f{i}(x) = {body.format(f=f'f{i - 1}')}" for i in range(1, count)]
    return "\n".join(["def f0(x) = x + 1", *lines, f"term a = f{count - 1}(step)"])


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("#" * 1_000_001, id="file"),
        pytest.param("term a = " + "(" * 5000 + "1" + ")" * 5000, id="brackets"),
        pytest.param("term a = " + "-" * 5000 + "1", id="signs"),
        pytest.param("group g {" * 500 + "term a = 1" + "}" * 500, id="blocks"),
        pytest.param(chain_of_defs(40, "{f}({f}(x))"), id="doubling"),
        pytest.param(chain_of_defs(500, "{f}(x)"), id="calls"),
        pytest.param(chain_of_defs(500, "max(0, sum([{f}(x)]))"), id="calls in calls"),
        pytest.param("input v: vector[1e9]\nterm a = 1", id="vector"),
        pytest.param("term a = sum(1" + " for x in [1, 2]" * 7 + ")", id="loops"),
    ],
)
def test_past_a_limit(text):
    with pytest.raises(rewardlang.SpecError) as failure:
        rewardlang.parse(text)
    assert failure.value.diagnostics[0].code == "limit"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("term a = " + " + ".join(["x"] * 2000), id="sum"),
        pytest.param("\n".join(f"term t{i} = x" for i in range(2000)), id="terms"),
        pytest.param(
            "let v0 = 0\n"
            + "".join(f"let v{i + 1} = v{i} + x\n" for i in range(2000))
            + "term a = v2000",
            id="lets",
        ),
    ],
)
def test_two_thousand_parts(text):
    reward = rewardlang.parse("input x: number\n" + text).compile()
    assert reward({"x": [1.0, 0.5]}).tolist() == [2000, 1000]


def test_a_huge_power_is_not_computed_exactly():
    with pytest.raises(rewardlang.SpecError, match="finite"):
        rewardlang.parse("param p = 9 ** 9 ** 9\nterm a = p")


@given(programs(), st.data())
def test_a_damaged_spec_is_a_spec_or_a_spec_error(program, data):
    words = program.text.split(" ")
    spare = st.sampled_from([*words, "", "\n", "(", "]", "}", '"', ".", ",", "\x00", "²"])
    for _ in range(8):
        damaged = list(words)
        damaged[data.draw(st.integers(0, len(words) - 1))] = data.draw(spare)
        with suppress(rewardlang.SpecError):
            spec = rewardlang.parse(" ".join(damaged))
            assert rewardlang.parse(spec.source) == spec

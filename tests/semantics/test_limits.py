"""Past a limit a spec is refused; below it, size is no obstacle."""

import pytest

import rewardlang
from rewardlang.plots.strips import largest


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


@pytest.mark.parametrize(
    "command",
    [
        *("check", "show --latex", "fmt", "ablate", "score --episodes 1", "prove", "test"),
        *("diff arena/sparse", "solve", "plot --term t", "watch --steps 1"),
    ],
)
def test_a_long_sum_in_every_command(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    head = "world arena\ndiscount 0.9\nlet x = agent.position[0]\nterm t = "
    (tmp_path / "long.reward").write_text(head + " + ".join(["x"] * 2000))
    name, *options = command.split()
    # It is not a potential, and its best policy is not the goal's.
    assert cli(name, "long.reward", *options).exit_code == (name in ("prove", "solve"))


def test_a_picture_of_many_terms_shows_the_largest():
    terms = {f"t{size}": [size, -size] for size in (*range(100), -100)}
    assert list(largest(terms)) == [*(f"t{size}" for size in range(85, 100)), "t-100"]


@pytest.mark.parametrize(
    "nested",
    [
        lambda n: "group g {\n" * n + "term a = 1\n" + "}\n" * n,
        lambda n: "term a = " + "1 * (" * n + "1" + ")" * n,
        lambda n: "input r: " + "{ a: " * n + "number" + " }" * n + "\nterm a = 1",
    ],
    ids=["groups", "products", "records"],
)
def test_nesting_is_counted_as_a_reader_counts_it(nested):
    assert rewardlang.parse(nested(97)).compile()({}).tolist() == [1]
    with pytest.raises(rewardlang.SpecError, match="more than 100 levels"):
        rewardlang.parse(nested(101))

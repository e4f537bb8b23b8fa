"""Where algebra gives up and z3 is asked, and Φ in its author's words."""

import pytest

import rewardlang

NEEDLE = "(abs(7 * x - 3 * y - 1.2345) < 1e-7)"


@pytest.mark.parametrize(
    ("a", "b", "relation"),
    [
        ("max(x, 0)", "x if x > 0 else 0", "identical"),
        ("max(0.1 * x - y / 30, 0)", "0.1 * x - y / 30 if 3 * x > y else 0", "identical"),
        ("abs(y)", "y", "identical"),
        ("abs(x)", "3 * max(x, -x)", "rescaled"),
        ("abs(x)", "max(x, -x)\npotential p = y", "shaping"),
        (
            "sum(max(c.gap, 9) for c in cars)",
            "sum(9 + max(c.gap - 9, 0) for c in cars)",
            "identical",
        ),
        ("abs(x)", "x\nassume x > y - 1", "identical"),
        ("abs(x)", f"max(x, -x) + {NEEDLE}", "different"),
        # min(NaN, 1) is NaN.
        ("min(sqrt(x), 1)", "sqrt(x) if sqrt(x) < 1 else 1", "unknown"),
        ("abs(x)", "x\nassume x > 1 and x < 0", "unknown"),
        # Equal over the reals, but in floats 30007 * 0.1 is 3000.7000000000003.
        ("max(step * 0.1, 1) > 3000.7", "step > 30007", "unknown"),
        ("step * 0.1 >= 3000.7000000000003", "step >= 30008", "unknown"),
    ],
)
def test_relation(spec_of, replay, a, b, relation):
    specs = {"A": spec_of(f"term a = {a}"), "B": spec_of(f"term a = {b}")}
    found = rewardlang.diff(*specs.values(), time_limit=100)
    assert found.relation == relation
    if relation in ("identical", "rescaled", "shaping"):
        assert "over the reals" in found.reason
    for route in found.witness:
        assert {name: replay(spec, route) for name, spec in specs.items()} == {
            name: pytest.approx(paid) for name, paid in route.paid.items()
        }


@pytest.mark.parametrize(
    ("term", "verdict"),
    [
        ("0.9 * (0 if terminated else max(x, 0)) - prev(x if x > 0 else 0)", "proved"),
        ("0.9 * abs(x) - prev(max(x, -x))", "continuing_only"),
        (f"0.9 * (0 if terminated else x) - prev(x) + {NEEDLE}", "refuted"),
    ],
)
def test_verdict(spec_of, replay, term, verdict):
    spec = spec_of(f"term t = {term}")
    proof = rewardlang.prove(spec, time_limit=100)["t"]
    assert proof.verdict == verdict
    for route in proof.witness:
        assert replay(spec, route, "t") == list(route.paid["t"])


def shaping(phi):
    return f"term t = discount * (0 if terminated else {phi}) - prev({phi})"


@pytest.mark.parametrize(
    ("text", "potential"),
    [
        ("let far = norm(v - goal)\n" + shaping("-2 * far"), "-2 * far"),
        (shaping("3 * distance(v, goal)"), "3 * distance(v, goal)"),
        ("def bowl(u) = u * u + abs(u)\n" + shaping("bowl(x - 1)"), "bowl(x - 1)"),
        ("let far = norm(v - goal)\nterm t = prev(far) - discount * far", "-far"),
        ("let far = norm(v - goal)\npotential t weight -2 = far", "-2 * far"),
        ("potential t weight 1 - progress = x + y", "(1 - progress) * (x + y)"),
    ],
)
def test_the_potential_is_in_the_authors_words(spec_of, text, potential):
    assert rewardlang.prove(spec_of(text))["t"].potential == potential


def test_a_worlds_names_count_too():
    plain = "world epidemic\ndiscount 0.9\nparam care = 0.2\nterm alive = 1\n"
    a, b = map(rewardlang.parse, (plain, plain + shaping("-care * exposure")))
    assert rewardlang.prove(b, "t", time_limit=100)["t"].potential == "-0.2 * exposure"
    assert rewardlang.diff(a, b, time_limit=100).potential == "-0.2 * exposure"


def test_a_name_that_means_two_things_is_not_used(spec_of):
    a, b = (spec_of(f"let far = abs({name})\n" + shaping("far")) for name in "xy")
    assert rewardlang.diff(a, b).potential == "abs(y) - abs(x)"


def test_a_worlds_name_that_is_hidden_is_not_used():
    assert "exposure" in rewardlang.parse("world epidemic\nterm t = 1").checked.names
    hiding = rewardlang.parse("world epidemic\nparam exposure = 2\nterm t = exposure")
    assert "exposure" not in hiding.checked.names

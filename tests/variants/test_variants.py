"""Params, ablations and the generators of variants."""

import pickle

import numpy as np
import pytest
from support import assert_close

import rewardlang

# With x = 1 each leaf pays in its own decimal place.
TEXT = """\
# Keep moving.
input x: number
discount 0.9
param gain = 1 in [0, 9]  # tuned by sweep
param goal = [1, 0]
term health = gain * x
group movement weight 10 {
    # Which way.
    term direction = dot(goal, [x, 2 * x])
    term magnitude weight 10 = x
}
ablation gentle {
    drop movement.direction
    set gain = 2
    set movement.magnitude.weight = 30
}
"""


@pytest.fixture(scope="module")
def spec():
    return rewardlang.parse(TEXT)


@pytest.fixture
def pays(build):
    return lambda spec: build(spec)({"x": np.ones(1)}).item()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, 111),
        ({"gain": 9}, 119),
        ({"gain": np.float32(0.5)}, 110.5),
        ({"goal": [0, 2]}, 141),
        ({"goal": np.array([-1.0, 0.0])}, 91),
        ({"health.weight": -1}, 109),
        ({"movement.weight": 20}, 221),
        ({"movement.magnitude.weight": 0, "gain": 3}, 13),
    ],
)
def test_with_params(spec, pays, values, expected):
    variant = spec.with_params(values)
    assert pays(variant) == expected
    assert spec.with_params(**values) == variant
    assert (variant == spec) == (not values)


def test_a_param_prints_without_losing_digits(spec, pays):
    printed = spec.without("movement").with_params(gain=0.1 + 0.2).source
    assert pays(rewardlang.parse(printed)) == 0.1 + 0.2


def test_a_negative_param_keeps_its_precedence(pays):
    spec = rewardlang.parse("input x: number\nparam p = 1\nterm t = x * p ** 2")
    assert pays(spec.with_params(p=-3)) == 9


def test_a_param_may_be_arithmetic(build):
    reward = build("input x: number", "param p = [1, 2] * pi / 2", "term t = x * p[1]")
    assert_close(reward({"x": np.ones(1)}), [np.pi])


@pytest.mark.parametrize(
    ("values", "word"),
    [
        ({"gian": 1}, "gain"),
        ({"gain": 10}, "gain"),
        ({"gain": [1, 2]}, "gain"),
        ({"gain": "high"}, "gain"),
        ({"gain": float("nan")}, "gain"),
        ({"goal": [1, 2, 3]}, "goal"),
        ({"goal": 1}, "goal"),
        ({"x": 1}, "x"),
        ({"helth.weight": 1}, "health"),
        ({"discount": 1.5}, "discount"),
    ],
)
def test_bad_params_are_refused(spec, values, word):
    with pytest.raises(rewardlang.SpecError, match=word):
        spec.with_params(values)


def test_dropping_an_unknown_path_suggests_the_nearest(spec):
    with pytest.raises(rewardlang.SpecError, match=r"movement\.direction"):
        spec.without("movement.directoin")


def test_a_variant_leaves_its_parent_alone(spec, pays):
    spec.without("health")
    spec.with_params(gain=5)
    assert spec == rewardlang.parse(TEXT)
    assert pays(spec) == 111


def test_the_order_of_edits_does_not_matter(spec):
    a, b = "health", "movement.direction"
    assert spec.without(a).without(b) == spec.without(b, a)
    assert spec.without(a).without(a) == spec.without(a)
    assert spec.without(a).with_params(gain=2) == spec.with_params(gain=2).without(a)


def test_a_variant_prints_as_the_original_edited_in_place(spec):
    source = spec.with_params(gain=3).without("movement.direction").source
    for line in ["# Keep moving.", "    # Which way.", "drop movement.direction"]:
        assert line in source.splitlines()
    assert "param gain = 3 in [0, 9]  # tuned by sweep" in source


def test_a_pickled_variant_pays_the_same(spec, pays):
    assert pays(pickle.loads(pickle.dumps(spec.without("health")))) == 110


def test_ablations(spec, pays):
    assert {name: pays(variant) for name, variant in spec.ablations().items()} == {
        "no_health": 110,
        "no_movement": 1,
        "no_direction": 101,
        "no_magnitude": 11,
        "gentle": 302,
    }


def test_ambiguous_ablations_are_named_by_their_whole_path():
    spec = rewardlang.parse("group a {\nterm t = 1\nterm u = 1\n}\ngroup b {\nterm t = 1\n}")
    assert set(spec.ablations()) == {"no_a", "no_a_t", "no_u", "no_b", "no_b_t"}


def test_whole_paths_that_join_to_one_name_lose_no_ablation():
    spec = rewardlang.parse("term a_t = 1\nterm t = 2\ngroup a {\nterm t = 3\nterm u = 4\n}")
    assert len(spec.ablations()) == 5


def test_leave_one_out(spec, pays):
    paid = {name: pays(variant) for name, variant in spec.leave_one_out()}
    assert paid == {"no_health": 110, "no_direction": 101, "no_magnitude": 11}


def test_only_one(spec, pays):
    paid = {name: pays(variant) for name, variant in spec.only_one()}
    assert paid == {"only_health": 1, "only_direction": 10, "only_magnitude": 100}


def test_subsets(spec, pays):
    assert sorted(map(pays, dict(spec.subsets()).values())) == [1, 10, 11, 100, 101, 110, 111]


def test_too_many_subsets_are_refused():
    spec = rewardlang.parse("\n".join(f"term t{i} = {i}" for i in range(40)))
    with pytest.raises(rewardlang.SpecError, match="40 terms"):
        next(spec.subsets())


def test_grid(spec, pays):
    variants = dict(spec.grid({"movement.weight": [0, 20]}, gain=[1, 2, 3]))
    assert sorted(map(pays, variants.values())) == [1, 2, 3, 221, 222, 223]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("gain * x", "gain + x"),
        ("weight 10 {", "weight 11 {"),
        ("group", "blend"),
        ("term health", "term fitness"),
        ("discount 0.9", "discount 0.8"),
        ("[1, 0]", "[0, 1]"),
        ("set gain = 2", "set gain = 3"),
    ],
)
def test_specs_that_differ_are_not_equal(spec, old, new):
    assert rewardlang.parse(TEXT.replace(old, new)) != spec

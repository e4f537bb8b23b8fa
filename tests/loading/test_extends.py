"""`extends`, and `set` at the top level."""

import pickle

import pytest

import rewardlang

BASE = """\
discount 0.9
input x: number
param gain = 2 in [0, 10]
param double = 2 * gain
memory seen start 0 next seen + x
group main weight gain {
    term a = x
    term b weight double = 1
}
potential p = 0 * x
metric m = seen
ablation quiet { drop b }
"""


def paid(spec):
    reward = spec.compile()
    terms = reward.step(reward.start({"x": 0}), {"x": 5})[1]
    return {path: value.item() for path, value in terms.items() if value.item()}


def test_it_is_the_base_and_what_follows(load):
    extra = "term c = seen\ndrop a"
    spec = load(f'extends "base.reward"\n{extra}', base=BASE)
    assert paid(spec) == {"main.b": 8, "c": 5}
    assert spec == rewardlang.parse(BASE + extra) == rewardlang.parse(spec.source)
    assert pickle.loads(pickle.dumps(spec)) == spec
    assert "quiet" in spec.ablations()


@pytest.mark.parametrize(
    ("lines", "changes"),
    [
        ("set gain = 3", {"gain": 3}),
        ("set gain = 3\nset gain = gain + 1", {"gain": 4}),
        ("set discount = 0.5", {"discount": 0.5}),
        ("set a.weight = 7", {"main.a.weight": 7}),
        ("set main.weight = 1\nset main.weight = 0.25", {"main.weight": 0.25}),
    ],
)
def test_set_is_with_params(load, lines, changes):
    spec, base = load(f'extends "base.reward"\n{lines}', base=BASE), rewardlang.parse(BASE)
    assert spec == base.with_params(changes)
    again = dict.fromkeys(changes, 0.75)
    assert spec.with_params(again) == base.with_params(again)


def test_what_a_param_is_made_from_follows_its_setting(load):
    assert paid(load('extends "base.reward"\nset gain = 3', base=BASE)) == {
        "main.a": 15,
        "main.b": 18,
    }


def test_a_weight_can_be_set_to_a_formula(load):
    spec = load('extends "base.reward"\nparam k = 1\nset a.weight = k * x', base=BASE)
    assert paid(spec)["main.a"] == 50
    assert paid(spec.with_params(k=2))["main.a"] == 100
    assert paid(spec.as_potential("a"))["main_a"] == 0.9 * 50


def test_the_discount_can_be_set_where_there_was_none():
    assert rewardlang.parse("potential p = step\nset discount = 0.5").discount == 0.5


def test_a_base_comes_once_however_it_is_reached(load):
    sides = {side: f'extends "base.reward"\nterm {side} = 1' for side in ("left", "right")}
    text = 'import "base.reward"\nextends "left.reward"\nextends "right.reward"'
    spec = load(text, base=BASE, **sides)
    assert paid(spec) == {"main.a": 10, "main.b": 8, "left": 1, "right": 1}
    assert rewardlang.parse(spec.source) == spec


def test_an_import_of_an_extension_has_its_settings_and_no_terms(load):
    child = 'extends "base.reward"\nset gain = 3\nset a.weight = 9'
    assert paid(load('import "child.reward"\nterm t = gain', base=BASE, child=child)) == {"t": 3}


def test_maps_are_read_beside_the_file_that_names_them(load, tmp_path):
    (tmp_path / "lib").mkdir()
    for name, rows in {"lib/a": "G.", "lib/b": "G..", "c": "G..."}.items():
        (tmp_path / f"{name}.map").write_text(rows)
    base = 'map m = "a.map"\nterm t = 1\nablation wide { set m = "b.map" }'
    spec = load('extends "lib/base.reward"\nset m = "c.map"', **{"lib/base": base})
    variants = spec, spec.ablations()["wide"], rewardlang.parse(spec.source)
    assert [each.maps["m"].shape for each in variants] == [(1, 4), (1, 3), (1, 4)]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("param gain = 3", "set gain = …"),
        ("discount 0.5", "set discount = …"),
        ("potential p = x", "set p.weight"),
        ("set gain = 11", "outside its range"),
        ("set gian = 1", "did you mean `gain`"),
        ("set a = 1", "a.weight"),
        ("set x = 1", "there is no param `x`"),
        ("cost c = x\ndrop c", "is a cost"),
        ('extends "main.reward"', "cycle"),
        ('extends "nowhere.reward"', "cannot extend"),
        ("extends base", "in quotes"),
    ],
)
def test_mistakes(load, lines, words):
    with pytest.raises(rewardlang.SpecError, match=words) as caught:
        load(f'extends "base.reward"\n{lines}', base=BASE)
    assert len(caught.value.diagnostics) == 1


def test_an_import_may_count_on_the_importer_for_a_name_that_is_now_built_in(load):
    text = 'input weights: number\ndef cross(a) = 2 * a\nimport "uses.reward"\nterm t = both'
    spec = load(text, uses="let both = cross(weights)")
    assert spec.compile()({"weights": 4}).tolist() == [8]


def test_a_base_keeps_its_built_in_functions(load):
    with pytest.raises(rewardlang.SpecError, match="hides the built-in `ceil`"):
        load('def ceil(a) = 0\nextends "base.reward"', base="term t = ceil(0.5)")

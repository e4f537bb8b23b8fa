"""Loading files, and what `import` brings in."""

import numpy as np
import pytest

import rewardlang

COMMON = """\
input x: number
param gain = 2
let doubled = gain * x
def plus_one(a) = a + 1
"""


@pytest.fixture
def terms(build):
    return lambda spec: {k: v.item() for k, v in build(spec).terms({"x": np.array([5.0])}).items()}


def test_declarations_come_in_but_terms_do_not(load, terms):
    spec = load('import "common.reward"\nterm t = plus_one(doubled)', common=COMMON + "term u = 1")
    assert terms(spec) == {"t": 11}


def test_a_path_is_relative_to_the_importing_file(load, terms):
    files = {"lib/outer": 'import "inner.reward"', "lib/inner": COMMON, "inner": "let doubled = 0"}
    assert terms(load('import "lib/outer.reward"\nterm t = doubled', **files)) == {"t": 10}


def test_a_file_reached_twice_is_declared_once(load, terms):
    spec = load(
        'import "a.reward"\nimport "b.reward"\nterm t = a + b',
        a='import "common.reward"\nlet a = doubled',
        b='import "./common.reward"\nlet b = x',
        common=COMMON,
    )
    assert terms(spec) == {"t": 15}


def test_an_imported_param_can_be_set(load, terms):
    spec = load('import "common.reward"\nterm t = doubled', common=COMMON)
    assert terms(spec.with_params(gain=3)) == {"t": 15}


def test_the_source_stands_without_the_imported_file(load, terms, tmp_path):
    spec = load('import "common.reward"\nterm t = doubled', common=COMMON)
    (tmp_path / "common.reward").unlink()
    assert rewardlang.parse(spec.source) == spec
    assert terms(rewardlang.parse(spec.with_params(gain=3).source)) == {"t": 15}


def test_a_missing_import_is_reported_where_it_is_asked_for(load):
    with pytest.raises(rewardlang.SpecError, match=r"absent\.reward") as caught:
        load('term t = 1\nimport "absent.reward"')
    assert caught.value.diagnostics[0].line == 2


def test_a_cycle_is_reported(load):
    with pytest.raises(rewardlang.SpecError, match=r"(?i)cycl|circular|itself"):
        load('import "other.reward"\nterm t = 1', other='import "main.reward"')


def test_an_error_in_an_import_points_into_that_file(load):
    with pytest.raises(rewardlang.SpecError, match=r"common\.reward:5:11"):
        load('import "common.reward"\nterm t = bad', common=COMMON + "let bad = oops")


def test_an_imported_name_cannot_be_declared_again(load):
    with pytest.raises(rewardlang.SpecError, match="gain"):
        load('import "common.reward"\nlet gain = 3\nterm t = gain', common=COMMON)


def test_an_importer_cannot_change_what_a_built_in_means_to_an_import(tmp_path):
    (tmp_path / "geo.reward").write_text("def near(a, b) = distance(a, b) < 1")
    shadow, rest = "def distance(a, b) = 99\n", "term a = near(0, 0) + distance(0, 0)"
    (tmp_path / "after.reward").write_text('import "geo.reward"\n' + shadow + rest)
    (tmp_path / "before.reward").write_text(shadow + 'import "geo.reward"\n' + rest)
    assert rewardlang.load(tmp_path / "after.reward").compile()({}).tolist() == [100]
    with pytest.raises(rewardlang.SpecError, match="hides the built-in `distance`"):
        rewardlang.load(tmp_path / "before.reward")


RECORDS = """\
input x: number
memory sum_so_far start 0 next sum_so_far + x
memory best start 0 next max(best, sum_so_far)  # reads another memory
memory private start 0 next private + 1
let gain = best - prev(best)
def above(private) = private - best
"""


def test_the_memories_that_an_import_reads_come_with_it(load):
    main = 'import "records.reward"\nlet private = 100\nterm t = gain + above(private)'
    spec = load(main, records=RECORDS)
    assert rewardlang.parse(spec.source) == spec
    reward, paid = spec.compile(), []
    state = reward.start({"x": 0})
    for x in (2, -1, 4):
        value, _, state = reward.step(state, {"x": x})
        paid.append(value.item())
    assert paid == [2 + 98, 0 + 98, 3 + 95]


def test_the_importer_may_supply_the_memorys_name(load, terms):
    main = 'let best = 7\nimport "records.reward"\nterm t = above(10)'
    assert terms(load(main, records=RECORDS)) == {"t": 3}


def test_two_imports_do_not_share_a_memory_by_its_name(load):
    other = "memory best start 0 next best + 1\nlet steps = best"
    with pytest.raises(rewardlang.SpecError, match="`best` is already declared"):
        load('import "a.reward"\nimport "b.reward"\nterm t = steps', a=RECORDS, b=other)

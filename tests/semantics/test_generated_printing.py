"""A generated spec survives being printed or pickled."""

import pickle

from hypothesis import given
from hypothesis import strategies as st
from support import programs, variants

import rewardlang


@given(programs())
def test_printing_then_parsing_gives_an_equal_spec(program):
    spec = rewardlang.parse(program.text)
    again = rewardlang.parse(spec.source)
    assert again == spec
    assert hash(again) == hash(spec)
    assert again.source == spec.source


@given(programs(depth=2), st.data())
def test_a_variant_prints_and_pickles_to_an_equal_spec(program, data):
    paths, values = data.draw(variants(program))
    variant = rewardlang.parse(program.text).with_params(values).without(*paths)
    assert rewardlang.parse(variant.source) == variant
    assert pickle.loads(pickle.dumps(variant)) == variant


@given(programs(depth=2))
def test_comments_and_layout_do_not_affect_equality(program):
    lines = program.text.replace(", ", " ,  ").replace("(", "( ").splitlines()
    noisy = "".join(f"\t{line.strip()}  # note {i}\n\n" for i, line in enumerate(lines))
    assert rewardlang.parse(noisy) == rewardlang.parse(program.text)

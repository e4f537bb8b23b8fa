"""Ablations and overrides of generated specs change what they name, and nothing else."""

from hypothesis import given
from hypothesis import strategies as st
from support import (
    STATELESS,
    assert_close,
    assert_terms_close,
    episodes,
    play_episodes,
    programs,
    score_episodes,
    score_transition,
    transitions,
    variants,
)

import rewardlang


def renormalised(program):
    """The leaves of each blend that has lost a whole member."""
    return {
        leaf
        for part in program.by_path.values()
        if part.kind == "blend" and any(m.leaves <= program.dropped for m in part.members)
        for leaf in part.leaves
    }


@given(programs(parts=(2, 4), depth=2), episodes(length=2), st.data())
def test_an_ablation_zeroes_its_terms_and_leaves_the_rest_bit_for_bit(
    build, program, episodes, data
):
    part = data.draw(st.sampled_from(list(program.by_path.values())))
    spec = rewardlang.parse(program.text)
    whole = play_episodes(build(spec), episodes)
    ablated = play_episodes(build(spec.ablations()[f"no_{part.name}"]), episodes)
    untouched = {leaf for top in program.parts for leaf in top.leaves} - part.leaves
    untouched -= renormalised(program.without(part.path))
    for (_, before), (_, after) in zip(whole, ablated, strict=True):
        assert list(after) == list(before)
        for path in untouched:
            assert after[path].tobytes() == before[path].tobytes(), path
        for path in part.leaves:
            if program.by_path[path].neutral is None:
                assert not after[path].any(), path


@given(programs(depth=2), episodes(length=2), st.data())
def test_a_variant_matches_the_scalar_evaluator(build, program, episodes, data):
    paths, values = data.draw(variants(program))
    variant = rewardlang.parse(program.text).without(*paths).with_params(values)
    expected = score_episodes(program.without(*paths).with_params(values), episodes)
    for (paid, terms), want in zip(play_episodes(build(variant), episodes), expected, strict=True):
        assert_terms_close(terms, want[1])
        assert_close(paid, want[0])


@given(programs(STATELESS, declarations=(0, 0), parts=(2, 2), depth=1), transitions())
def test_each_single_drop_renormalises_blends_as_specified(build, program, transition):
    spec = rewardlang.parse(program.text)
    for path in program.by_path:
        terms = build(spec.without(path)).terms(transition.inputs, transition.prev)
        assert_terms_close(terms, score_transition(program.without(path), transition)[1])


@given(programs(depth=1))
def test_there_is_one_ablation_for_each_part(program):
    spec = rewardlang.parse(program.text)
    expected = {f"no_{part.name}": spec.without(path) for path, part in program.by_path.items()}
    assert spec.ablations() == expected
    assert spec not in expected.values()

"""Generated specs pay what the scalar evaluator says, however the rows are batched."""

import numpy as np
from hypothesis import given, settings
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
)
from support.inputs import Episodes, Step

# These two find the most, so they get the most examples.
thorough = settings(max_examples=2 * settings.default.max_examples)


def only(row, arrays):
    return {name: array[row : row + 1] for name, array in arrays.items()}


@thorough
@given(programs(STATELESS), transitions())
def test_a_transition_matches_the_scalar_evaluator(build, program, transition):
    reward = build(program.text)
    expected, expected_terms = score_transition(program, transition)
    assert_terms_close(reward.terms(transition.inputs, transition.prev), expected_terms)
    paid = reward(transition.inputs, transition.prev)
    assert_close(paid, expected)
    assert paid.dtype == np.float64


@thorough
@given(programs(), episodes())
def test_episodes_with_restarts_match_the_scalar_evaluator(build, program, episodes):
    actual = play_episodes(build(program.text), episodes)
    for (paid, terms), expected in zip(actual, score_episodes(program, episodes), strict=True):
        assert_terms_close(terms, expected[1])
        assert_close(paid, expected[0])


@given(programs(STATELESS, prev=False, potentials=(0, 0)), transitions())
def test_prev_is_not_required_unless_it_is_read(build, program, transition):
    assert_close(build(program.text)(transition.inputs), score_transition(program, transition)[0])


@given(programs(), episodes(length=3))
def test_terms_add_up_to_the_reward(build, program, episodes):
    for paid, terms in play_episodes(build(program.text), episodes):
        assert_close(sum(terms.values()), paid)
        assert ("(adjustment)" in terms) == (program.final is not None)


@given(programs(STATELESS), transitions())
def test_a_batch_equals_its_rows_one_by_one(build, program, transition):
    reward = build(program.text)
    inputs, prev = transition.inputs, transition.prev
    rows = [reward(only(row, inputs), only(row, prev)) for row in range(transition.size)]
    assert_close(reward(inputs, prev), np.concatenate(rows))


@given(programs(), episodes(length=4))
def test_a_batch_of_episodes_equals_its_rows_one_by_one(build, program, episodes):
    reward = build(program.text)
    together = np.array([paid for paid, _ in play_episodes(reward, episodes)])
    for row in range(episodes.size):
        steps = [
            Step(only(row, step.inputs), step.restart[[row]], only(row, step.reset))
            for step in episodes.steps
        ]
        alone = play_episodes(reward, Episodes(1, only(row, episodes.reset), steps))
        assert_close(together[:, row], [paid.item() for paid, _ in alone])

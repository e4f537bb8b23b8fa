"""Variants in one pass pay what each would alone, and share what they can."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    assert_close,
    assert_terms_close,
    episodes,
    play_episodes,
    programs,
    score_episodes,
    variants,
)

import rewardlang
from rewardlang.ir import graph
from rewardlang.ir.formulas import TERMS
from rewardlang.rollouts import replay
from rewardlang.runtime.joint import JointReward

PENDULUM = 'world "Pendulum-v1"\ninput x: number from obs[0]\n'
CHAIN = rewardlang.parse("""
input x: number
param rate = 1
memory plain start 0 next plain + x
memory first start 0 next first + rate * x
memory second start 0 next second + first
term t = plain + 10 * second
""")


def together(specs):
    return JointReward([spec.checked for spec in specs])


def rewards(joint, state):
    return [own["reward"]["reward"].item() for own in joint.split(state.metrics)]


class OneOf:
    """One spec's share of a joint reward, as a reward."""

    def __init__(self, joint, index):
        self.joint, self.index, self.start = joint, index, joint.start

    def step(self, *arguments):
        state = self.joint.step(*arguments)[2]
        own = self.joint.split(state.metrics)[self.index]
        return own["reward"]["reward"], own[TERMS], state


@settings(max_examples=settings.default.max_examples // 3)
@given(programs(), episodes(length=3), st.data())
def test_generated_variants_match_the_scalar_evaluator(program, episodes, data):
    spec = rewardlang.parse(program.text)
    edits = [([], {}), *(data.draw(variants(program)) for _ in range(2))]
    joint = together(spec.without(*paths).with_params(values) for paths, values in edits)
    for index, (paths, values) in enumerate(edits):
        played = play_episodes(OneOf(joint, index), episodes)
        expected = score_episodes(program.without(*paths).with_params(values), episodes)
        for paid, (reward, terms) in zip(played, expected, strict=True):
            assert_close(paid[0], reward)
            assert_terms_close(paid[1], terms)


def test_a_memory_is_shared_unless_a_param_reaches_it():
    joint = together([CHAIN, CHAIN.with_params(rate=2)])
    state = joint.start({"x": [0]})
    for _ in range(3):
        _, _, state = joint.step(state, {"x": [1]})
    assert rewards(joint, state) == [3 + 60, 3 + 120]
    assert len(state.kept) == 1 + 2 + 2


def test_the_ablations_of_the_potential_field_share_the_crowd():
    def powers(specs):
        nodes = graph.walk(output.node for output in together(specs).plans.step.outputs)
        return sum(node.op == "pow" for node in nodes)

    spec = rewardlang.load("epidemic/potential_field")
    assert powers([spec, *spec.ablations().values()]) == 1
    assert powers([spec, spec.with_params(falloff=2)]) == 2


def test_variants_on_different_maps_read_their_own():
    spec = rewardlang.parse(
        'input p: vector[2]\nmap m = ["G.."]\nfield far = distance_field(m, "G")\nterm t = far(p)'
    )
    joint, inputs = together([spec, spec.with_params(m=[".G."])]), {"p": [[0.5, 2.5]]}
    _, _, state = joint.step(joint.start(inputs), inputs)
    assert rewards(joint, state) == [2, 1]


@pytest.fixture(scope="module")
def recording():
    return rewardlang.record(world="Pendulum-v1", episodes=2, settings={"max_episode_steps": 3})


def test_a_sweep_is_scored_in_a_few_passes(recording, monkeypatch):
    passes, run = [], replay.replay_compiled
    monkeypatch.setattr(replay, "replay_compiled", lambda *given: passes.append(1) or run(*given))
    spec = rewardlang.parse(PENDULUM + "param k = 0\nterm t = k * step\nmetric m = -k")
    other = rewardlang.parse('world "Pendulum-v1"\ninput x: bool from obs[0]\nterm t = x')
    scores = rewardlang.score([*spec.grid(k=range(40)), other], recording=recording).values()
    assert [score.reward.mean for score in scores] == [*(2 * np.arange(40)), 1]
    assert [score.metrics["m"].mean for score in list(scores)[:40]] == [*-np.arange(40)]
    assert len(passes) == 3


def test_the_variant_that_fails_is_named(recording):
    spec = rewardlang.parse(PENDULUM + "param k = 0\nterm t = 1 / (step - k)")
    with pytest.raises(
        rewardlang.RewardError, match=r"in k=2: .*`t` is inf at step 2 of episode 0"
    ):
        rewardlang.score(spec.grid(k=[0, 2, 9]), recording=recording)

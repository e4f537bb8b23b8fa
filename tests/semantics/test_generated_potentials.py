"""Over an episode, Σ γ^t (γΦ(s′) − Φ(s)) = γ^T Φ(s_T) − Φ(s_0), whatever happens in between."""

from hypothesis import given
from support import Evaluator, assert_close, episodes, play_episodes, programs


@given(programs(parts=(0, 1), potentials=(1, 2)), episodes(restarts=False))
def test_the_discounted_sum_of_a_potential_telescopes(build, program, episodes):
    results = play_episodes(build(program.text), episodes)
    gamma, end = program.discount, len(episodes.steps)
    for row in range(episodes.size):
        episode = Evaluator.at_reset(program, episodes.reset, row)
        for step in episodes.steps:
            episode.step(step.inputs, row)
        terminated = episodes.steps[-1].inputs["terminated"][row]
        for part in program.parts:
            if part.kind == "potential":
                earned = sum(gamma**t * step[1][part.path][row] for t, step in enumerate(results))
                last = 0 if terminated else episode.phi(part, end)
                assert_close(earned, gamma**end * last - episode.phi(part, 0))

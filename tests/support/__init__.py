"""Generated specs, generated inputs, and a second opinion on what they pay.

    @given(programs(STATELESS), transitions())
    def test_reward(program, transition):
        reward = rewardlang.parse(program.text).compile()
        expected, _ = score_transition(program, transition)
        assert_close(reward(transition.inputs, transition.prev), expected)

Nothing here imports rewardlang, so the two cannot share a mistake.
"""

from .checks import assert_close, assert_terms_close
from .evaluator import Evaluator, score_episodes, score_transition
from .inputs import episodes, transitions
from .playback import play, play_episodes
from .program import Program
from .strategies import EVERYTHING, STATELESS, Features, programs, variants

__all__ = [
    "EVERYTHING",
    "STATELESS",
    "Evaluator",
    "Features",
    "Program",
    "assert_close",
    "assert_terms_close",
    "episodes",
    "play",
    "play_episodes",
    "programs",
    "score_episodes",
    "score_transition",
    "transitions",
    "variants",
]

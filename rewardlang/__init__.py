"""Declarative reinforcement-learning rewards: checked, compiled, ablated and compared."""

from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Reward
from rewardlang.semantics.worlds import World
from rewardlang.spec import Spec, load, parse
from rewardlang.syntax.diagnostics import SpecError
from rewardlang.wrappers.scoring import score

__all__ = ["Reward", "RewardError", "Spec", "SpecError", "World", "load", "parse", "score"]

"""Declarative reinforcement-learning rewards: checked, compiled, ablated and compared."""

from importlib import import_module
from typing import TYPE_CHECKING

from rewardlang.loading.worlds import World
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Reward
from rewardlang.spec import Spec, load, parse
from rewardlang.syntax.diagnostics import SpecError

__all__ = [
    "CaptureWrapper",
    "PaidWorld",
    "ParallelRewardWrapper",
    "Recording",
    "Reward",
    "RewardError",
    "RewardWrapper",
    "Spec",
    "SpecError",
    "VectorRewardWrapper",
    "World",
    "check",
    "diff",
    "exploit",
    "load",
    "parse",
    "prove",
    "record",
    "relabel",
    "repair",
    "score",
    "solve",
    "study",
    "train",
    "tune",
]

if TYPE_CHECKING:
    from rewardlang.checking import check
    from rewardlang.rollouts.datasets import relabel
    from rewardlang.rollouts.recording import Recording
    from rewardlang.rollouts.scoring import record, score
    from rewardlang.search.exploit import exploit
    from rewardlang.search.repair import repair
    from rewardlang.solver.solve import solve
    from rewardlang.studies.study import study, train
    from rewardlang.studies.tuning.tune import tune
    from rewardlang.verdicts import diff, prove
    from rewardlang.wrappers.capture import CaptureWrapper
    from rewardlang.wrappers.paid_world import PaidWorld
    from rewardlang.wrappers.parallel import ParallelRewardWrapper
    from rewardlang.wrappers.single import RewardWrapper
    from rewardlang.wrappers.vector import VectorRewardWrapper
else:
    # These bring in libraries that are slow to import, so each is loaded on first use.
    _HOMES = {
        "CaptureWrapper": "wrappers.capture",
        "PaidWorld": "wrappers.paid_world",
        "ParallelRewardWrapper": "wrappers.parallel",
        "Recording": "rollouts.recording",
        "RewardWrapper": "wrappers.single",
        "VectorRewardWrapper": "wrappers.vector",
        "check": "checking",
        "diff": "verdicts",
        "exploit": "search.exploit",
        "repair": "search.repair",
        "prove": "verdicts",
        "record": "rollouts.scoring",
        "relabel": "rollouts.datasets",
        "solve": "solver.solve",
        "study": "studies.study",
        "train": "studies.study",
        "tune": "studies.tuning.tune",
        "score": "rollouts.scoring",
    }

    def __getattr__(name: str) -> object:
        if name in ("isaaclab", "jax", "mjlab", "sb3"):
            return import_module(f"{__name__}.{name}")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

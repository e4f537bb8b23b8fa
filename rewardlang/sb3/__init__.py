"""Stable-Baselines3: a wrapper for any VecEnv, the built-in worlds as one, and a callback."""

from rewardlang.extras import requiring

with requiring("train"):
    from rewardlang.sb3.callback import RewardCallback
    from rewardlang.sb3.native import NativeVecEnv
    from rewardlang.sb3.pipeline import check_pipeline
    from rewardlang.sb3.wrapper import VecRewardWrapper

__all__ = ["NativeVecEnv", "RewardCallback", "VecRewardWrapper", "check_pipeline"]

"""Stable-Baselines3: a wrapper for any VecEnv, the built-in worlds as one, and a callback."""

from rewardlang.extras import requiring

with requiring("train"):
    from rewardlang.wrappers.stable_baselines.callback import RewardCallback
    from rewardlang.wrappers.stable_baselines.native import NativeVecEnv
    from rewardlang.wrappers.stable_baselines.pipeline import check_pipeline
    from rewardlang.wrappers.stable_baselines.wrapper import VecRewardWrapper

__all__ = ["NativeVecEnv", "RewardCallback", "VecRewardWrapper", "check_pipeline"]

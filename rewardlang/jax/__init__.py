"""Wrappers for environments written in JAX. This needs the `jax` extra."""

from rewardlang.extras import requiring

with requiring("jax"):
    from rewardlang.jax.gymnax import GymnaxRewardWrapper
    from rewardlang.jax.playground import PlaygroundRewardWrapper

__all__ = ["GymnaxRewardWrapper", "PlaygroundRewardWrapper"]

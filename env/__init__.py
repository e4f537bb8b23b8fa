"""The built-in worlds. Importing this registers them with Gymnasium and loads no simulation."""

import gymnasium

gymnasium.register(
    "rewardlang/Epidemic-v0",
    entry_point="rewardlang.env.epidemic._envs:EpidemicEnv",
    vector_entry_point="rewardlang.env.epidemic._envs:EpidemicVectorEnv",
)

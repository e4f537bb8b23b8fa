"""The built-in worlds. Importing this registers them with Gymnasium and loads no simulation."""

import gymnasium

for _name in ("Arena", "Epidemic", "Indoor"):
    gymnasium.register(
        f"rewardlang/{_name}-v0",
        entry_point=f"rewardlang.env.{_name.lower()}._envs:{_name}Env",
        vector_entry_point=f"rewardlang.env.{_name.lower()}._envs:{_name}VectorEnv",
    )

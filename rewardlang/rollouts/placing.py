"""Which world lies under a factory's wrappers, and which of its values they hide."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from rewardlang.loading.worlds import all_worlds
from rewardlang.rollouts.simulators import Simulator
from rewardlang.spec import Spec
from rewardlang.wrappers.layers import Placement, changers_in, place
from rewardlang.wrappers.mazes import MAZE, require_same_maze

_BATCHES = gymnasium.vector.SyncVectorEnv, gymnasium.vector.AsyncVectorEnv


def placed(specs: Mapping[str, Spec], simulator: Simulator, env: Any) -> tuple[str, Placement]:
    """The id for a recording, and what is read beneath the wrappers, as `RewardWrapper` does."""
    if not simulator.factory:
        return simulator.env_id, Placement()
    base, is_named = env.unwrapped, simulator.env_id != simulator.name
    made = getattr(getattr(base, "spec", None), "id", None)
    if is_named and made not in (None, simulator.env_id):
        raise ValueError(
            f"`{simulator.name}` makes `{made}`, but the spec is in `{simulator.env_id}`"
        )
    # The text of an environment names its wrappers, even from another process.
    stacks = [env, *(base.call("__str__") if isinstance(base, _BATCHES) else ())]
    for name, spec in specs.items():
        require_same_maze(spec, lambda: [getattr(base, MAZE, None)], name)
        place(spec, stacks)
    env_id = simulator.env_id if is_named else made
    if env_id not in gymnasium.registry or any(w.env_id == env_id for w in all_worlds().values()):
        return simulator.env_id, Placement()
    _, placement = changers_in(str(env_id), stacks)
    if not is_named:
        # What no wrapper has changed will also do for a later spec that names the world.
        return simulator.name if placement.hidden else str(env_id), Placement()
    if placement.hidden and not isinstance(env, gymnasium.Env):
        raise ValueError(
            f"a spec in `{env_id}` must read from inside {min(placement.hidden.values())}, which "
            f"a batch does not allow; have `{simulator.name}` make one environment"
        )
    for name, spec in specs.items() if placement.hidden else ():
        if spec.world is None:
            raise ValueError(
                f"{name} names no world, so it reads what {min(placement.hidden.values())} has "
                f"changed, and cannot share episodes with a spec that reads `{env_id}` itself; "
                "give all of them the same `world` line"
            )
    return simulator.env_id, placement

"""Plays a policy in a spec's world, all episodes in one batch, and records the inputs."""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.semantics.worlds import Policy, World, find_world
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import listing, nearest_or_all
from rewardlang.wrappers.recording import Recording

if TYPE_CHECKING:
    from gymnasium.vector import VectorEnv

    Envs = VectorEnv[Any, Any, Any]

# Arguments that choose how the world is run and paid, rather than what happens in it.
_NOT_SETTINGS = {
    *("id", "num_envs", "vectorization_mode", "vector_kwargs", "wrappers"),
    *("autoreset_mode", "render_mode", "reward"),
}


def record(
    specs: Mapping[str, Spec],
    policy: str | Policy,
    episodes: int,
    seed: int,
    settings: Mapping[str, Any],
    *,
    steps: int | None = None,
    on_picture: Callable[[Array], None] | None = None,
) -> Recording:
    """Episodes that every spec can be replayed over, cut after `steps`; the i-th has seed + i.

    `on_picture` is given the first episode's picture at reset and after each step.
    """
    _require_whole("episodes", episodes, least=1)
    _require_whole("seed", seed, least=0)
    if steps is not None:
        _require_whole("steps", steps, least=1)
    name = _shared_world(specs)
    world = find_world(name)
    act = policy if callable(policy) else _baseline(world, name, policy)
    if reserved := sorted(_NOT_SETTINGS.intersection(settings)):
        raise ValueError(f"`{reserved[0]}` is not a setting of world `{name}`")
    options = {**settings, "render_mode": "rgb_array"} if on_picture else settings
    # Spawned, so that it is not the stream of the first environment.
    [rng] = np.random.default_rng(seed).spawn(1)

    with closing(_make(world, int(episodes), options)) as envs:
        envs.reset(seed=int(seed))
        terminated = truncated = np.zeros(episodes, np.bool_)
        running = np.arange(episodes)
        moments: list[tuple[Array, dict[str, Array]]] = []
        while True:
            inputs = {**_inputs(envs), "terminated": terminated, "truncated": truncated}
            if not moments:
                _require_inputs(specs, name, inputs)
            batch = {key: _per_row(value, episodes)[running] for key, value in inputs.items()}
            moments.append((running, batch))
            if on_picture and running[0] == 0:
                on_picture(np.asarray(envs.render())[0])
            # A row that has ended goes on to other episodes, which are ignored.
            running = running[~(terminated | truncated)[running]]
            if not len(running) or len(moments) - 1 == steps:
                return Recording.from_moments(moments)
            _, _, terminated, truncated, _ = envs.step(act(inputs, rng))


def _make(world: World, size: int, options: Mapping[str, Any]) -> "Envs":
    import gymnasium  # Slow to import, and `import rewardlang` comes through here.

    try:
        return gymnasium.make_vec(world.env_id, size, **options)
    except TypeError as failure:
        # This is how a plain constructor refuses a setting.
        if not any(repr(key) in str(failure) for key in options):
            raise
        raise ValueError(str(failure)) from failure


def _inputs(envs: "Envs") -> dict[str, Any]:
    inner: Any = envs.unwrapped
    if hasattr(inner, "reward_inputs"):
        return dict(inner.reward_inputs())
    # A world with no native batch is a list of single environments.
    rows = inner.call("reward_inputs")
    return {key: np.concatenate([_per_row(row[key], 1) for row in rows]) for key in rows[0]}


def _per_row(value: Any, size: int) -> Array:
    return np.asarray(value) if np.ndim(value) else np.full(size, value)


def _shared_world(specs: Mapping[str, Spec]) -> str:
    users: dict[str, str] = {}
    for name, spec in specs.items():
        if spec.world is None:
            raise ValueError(f"{name} has no world to play in; add a line like `world epidemic`")
        if spec._checked.model.world_is_gymnasium:
            raise ValueError(
                f'{name} is written for the Gymnasium environment "{spec.world}"; '
                "episodes can be played only in a registered world, like `world epidemic`"
            )
        users.setdefault(spec.world, name)
    if not users:
        raise ValueError("give at least one spec")
    if len(users) > 1:
        found = ", ".join(f"{name} is in `{world}`" for world, name in users.items())
        raise ValueError(f"specs of different worlds cannot share episodes: {found}")
    return next(iter(users))


def _baseline(world: World, name: str, policy: str) -> Policy:
    if policy not in world.baselines:
        hint = nearest_or_all(str(policy), world.baselines)
        raise ValueError(f"world `{name}` has no policy `{policy}`; {hint}")
    return world.baselines[policy]


def _require_inputs(specs: Mapping[str, Spec], world: str, given: Mapping[str, Any]) -> None:
    for name, spec in specs.items():
        if absent := [key for key in spec.inputs if key not in given]:
            raise ValueError(
                f"{name} declares {listing(absent)}, which world `{world}` does not give"
            )


def _require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")

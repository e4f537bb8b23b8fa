"""A world whose every transition is listed: by itself, or in a Gymnasium table `P`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs import toy_text

from rewardlang.fields import Grid
from rewardlang.ir.components import Input
from rewardlang.rollouts.simulators import layers
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.wrappers.functions import CALLED
from rewardlang.wrappers.reading import WORLD, read_batch, read_one, root_of, world_value

MOST_STATES = 300_000
_MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
_TOY_TEXT = toy_text.FrozenLakeEnv, toy_text.CliffWalkingEnv, toy_text.TaxiEnv
_MOST_TRIED = 3_000
# Wrappers that change nothing within an episode, apart from the time limit that `solve` lifts.
_ONLOOKERS = {
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "Autoreset", "Monitor", "CostInInfo"),
    *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"),
}
_LIBRARIES = "gymnasium.", "stable_baselines3.", "rewardlang."
_WAYS = (
    "write the change into the environment's `P`, or solve the plain environment with any change "
    "of reward written as a spec, which --against takes"
)


class FiniteWorld(NamedTuple):
    """`target`, `chance`, `terminated` and `reward` are (states, actions, outcomes).

    `roots(action, target)` is what inputs are read from after those transitions. All of
    it but the action's inputs depends on `target` alone.
    """

    start: Array
    target: Array
    chance: Array
    terminated: Array
    reward: Array
    roots: Callable[[Array, Array], Mapping[str, Any]]
    reward_name: str
    actions: tuple[str, ...]
    grid: Grid | None = None
    moves: Array | None = None
    # Where a world cuts its own episodes.
    time_limit: int | None = None


def finite_world(env: Any, name: str) -> FiniteWorld:
    base = env.unwrapped
    if hasattr(base, "finite_world"):
        _reward_changes(env, name, is_possible=False)
        world: FiniteWorld = base.finite_world()
        return world
    own = env.observation_space, env.action_space
    if not hasattr(base, "P") or not all(isinstance(space, spaces.Discrete) for space in own):
        raise ValueError(
            f"`{name}` has no table of transitions, so it cannot be solved; the arena, FrozenLake, "
            "CliffWalking and Taxi have one, as does any environment with Discrete spaces and `P`"
        )
    if any(space.start for space in own) or not hasattr(base, "initial_state_distrib"):
        raise ValueError(f"`{name}` must count from 0, and have an `initial_state_distrib`")
    if getattr(base, "fickle_passenger", False):
        raise ValueError("a fickle passenger's change of mind is not in Taxi's transition table")
    states, actions = (int(space.n) for space in own)
    check_size(states)
    target, chance, terminated, reward = _columns(base.P, states, actions, name)
    changes = _reward_changes(env, name, is_possible=True)
    if changes:
        env.reset(seed=0)  # A wrapper may read what a reset sets.
    for change in changes:
        values, places = np.unique(reward[chance > 0], return_inverse=True)
        reward[chance > 0] = np.array([float(change(each)) for each in values.tolist()])[places]
    grid, names = _picture(base)
    world = FiniteWorld(
        np.asarray(base.initial_state_distrib, np.float64),
        *(target, chance, terminated, reward),
        lambda action, target: {"obs": target, "action": action, "env": base},
        "the environment's own reward",
        names or tuple(map(str, range(actions))),
        grid,
        np.array([_MOVES[name] for name in names]) if grid else None,
    )
    if changes or type(base) not in _TOY_TEXT:
        _check_against_steps(world, env, name)
    return world


def _reward_changes(env: Any, name: str, is_possible: bool) -> list[Callable[[float], Any]]:
    """What its wrappers do to a reward, from the innermost out. They may do nothing else."""
    changes: list[Callable[[float], Any]] = []
    for layer in layers(env):
        kind = type(layer)
        if kind.__name__ in _ONLOOKERS and kind.__module__.startswith(_LIBRARIES):
            continue
        if kind.reset is gymnasium.Wrapper.reset:
            if kind.step is gymnasium.Wrapper.step:
                continue
            if kind.step is gymnasium.RewardWrapper.step and is_possible:
                changes.insert(0, layer.reward)
                continue
        raise ValueError(
            f"`{name}` is wrapped in `{kind.__name__}`, whose effect is not in its table of "
            f"transitions; {_WAYS}"
        )
    return changes


def _check_against_steps(world: FiniteWorld, env: Any, name: str) -> None:
    """A subclass or a reward wrapper may do what the table does not say."""
    base, rng = env.unwrapped, np.random.default_rng(0)
    if type(base).step is gymnasium.Env.step:
        return  # It is nothing but its table.
    states, actions = world.target.shape[:2]
    # Gymnasium's own can be put in any state, however rarely a walk would come by it.
    is_placed = isinstance(base, _TOY_TEXT)
    going = world.target[(world.chance > 0) & ~world.terminated]
    places = np.union1d(np.flatnonzero(world.start), going)
    pairs = rng.permutation(len(places) * actions)
    has_ended, state = True, 0
    for step, pair in enumerate(np.resize(pairs, min(_MOST_TRIED, 30 * states * actions)).tolist()):
        if has_ended:
            state = int(env.reset(seed=step)[0])
            if not (0 <= state < states and world.start[state]):
                raise ValueError(
                    f"`{name}` starts in state {state}, but its `initial_state_distrib` never does"
                )
        action = pair % actions if is_placed else int(rng.integers(actions))
        if is_placed:
            state = base.s = int(places[pair // actions])
        target, paid, terminated, truncated, _ = env.step(action)
        row = state, action
        is_listed = (world.chance[row] > 0) & (world.target[row] == target)
        is_listed &= world.terminated[row] == bool(terminated)
        if not (is_listed & np.isclose(world.reward[row], float(paid), rtol=1e-6, atol=0)).any():
            raise ValueError(
                f"in `{name}`, action {action} in state {state} led to state {target} with reward "
                f"{float(paid):g}{', ending the episode' * bool(terminated)}, which its table of "
                f"transitions does not list; {_WAYS}"
            )
        has_ended, state = terminated or truncated, int(target)


def check_size(states: int) -> None:
    if states > MOST_STATES:
        raise ValueError(f"this world has {states:,} states; `solve` takes {MOST_STATES:,}")


def read(declared: Input, roots: Mapping[str, Any], size: int) -> Array:
    root = root_of(declared)
    if root == WORLD and root in roots:
        return np.asarray(world_value(declared, roots[root]))
    if root in ("env", CALLED) and root in roots and declared.constant:
        return np.repeat(np.asarray(read_one(declared, roots[root]))[None], size, axis=0)
    if root in ("env", CALLED) or root not in roots:
        raise RewardError(
            f"input `{declared.name}` is not in the world's table of transitions; work it out "
            "from `obs` and `action`, or declare it `constant` if it is fixed and comes from "
            "`env` or a function"
        )
    return read_batch(declared, roots[root], np.ones(size, np.bool_))


def _columns(table: Any, states: int, actions: int, name: str) -> tuple[Array, Array, Array, Array]:
    try:
        rows = [table[state][action] for state in range(states) for action in range(actions)]
        width = max(map(len, rows))
        padded = [[*row, *[(0, 0, 0, False)] * (width - len(row))] for row in rows]
        chance, target, reward, ends = np.moveaxis(
            np.array(padded, np.float64).reshape(states, actions, width, 4), -1, 0
        )
    except (LookupError, TypeError, ValueError):
        shape = "(chance, next state, reward, terminated)"
        raise ValueError(f"in `{name}`, every P[state][action] must list {shape}") from None
    is_sound = (chance >= 0) & np.isin(target, np.arange(states))
    if (faulty := ~(is_sound.all(axis=-1) & np.isclose(chance.sum(axis=-1), 1))).any():
        state, action = np.argwhere(faulty)[0]
        raise ValueError(f"in `{name}`, P[{state}][{action}] is not a distribution over states")
    return target.astype(np.int64), chance, ends != 0, reward


def _picture(base: Any) -> tuple[Grid | None, tuple[str, ...]]:
    """The map, if the states are cells, and the names of the actions, if they are known."""
    if isinstance(base, toy_text.FrozenLakeEnv):
        rows = np.asarray(base.desc).astype(str)
        text = "\n".join(map("".join, rows)).replace("F", ".")
        return Grid.from_ascii(text, diagonal=False), ("left", "down", "right", "up")
    if isinstance(base, toy_text.CliffWalkingEnv):
        text = ("." * 12 + "\n") * 3 + "S" + "C" * 10 + "G"
        return Grid.from_ascii(text, diagonal=False), tuple(_MOVES)
    if isinstance(base, toy_text.TaxiEnv):
        return None, ("south", "north", "east", "west", "pick up", "drop off")
    return None, ()


def place_name(grid: Grid | None, state: int) -> str:
    return f"state {state}" if grid is None else str(divmod(state, grid.shape[1]))

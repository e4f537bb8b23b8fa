"""Where episodes are played: a registered world, or any Gymnasium environment."""

import inspect
import os
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import load_env_creator

from rewardlang.loading.worlds import World, all_worlds, find_world
from rewardlang.semantics.spaces import check_id
from rewardlang.spec import Spec, SpecLike, load
from rewardlang.wrappers.mazes import MAZE, shared_maze

Specs = SpecLike | Iterable[SpecLike | tuple[str, SpecLike]] | Mapping[str, SpecLike]
# Arguments that choose how a registered world is run, or paid, rather than what happens in it.
_RUNNING = {"num_envs", "vectorization_mode", "vector_kwargs", "wrappers", "autoreset_mode"}
_PAYING = {"reward", "reward_type", "reward_ablation"}


class Simulator(NamedTuple):
    name: str
    env_id: str
    world: World | None

    @property
    def baselines(self) -> list[str]:
        """The policies that have a name here."""
        return list(dict.fromkeys([*(self.world.baselines if self.world else ()), "random"]))

    @property
    def measure(self) -> str:
        """What episodes are judged by, if the spec has no objective."""
        return self.world.measure if self.world else "env_return"

    def settle(
        self, specs: Mapping[str, Spec], settings: Mapping[str, Any], folder: Path = Path()
    ) -> tuple[dict[str, Spec], dict[str, Any]]:
        """Specs and settings with the same map, if the world has one, and that written out."""
        if not (self.world and self.world.maze):
            return dict(specs), dict(settings)
        specs, rows = shared_maze(specs, settings.get(MAZE), self.world.maze, folder)
        return specs, {**settings, MAZE: rows}

    def make(self, settings: Mapping[str, Any], size: int | None, is_drawn: bool) -> Any:
        """One environment, or a vector environment of this size."""
        self._check(settings)
        options: dict[str, Any] = {**settings, **({"render_mode": "rgb_array"} if is_drawn else {})}
        try:
            if size is None:
                return gymnasium.make(self.env_id, **options)
            return gymnasium.make_vec(self.env_id, size, **options)
        except Exception as failure:  # An environment's constructor can raise anything.
            reason = f"it does not know {failure}" if isinstance(failure, KeyError) else ""
            reason = reason or reason_for(failure)
            raise ValueError(f"`{self.name}` cannot be made: {reason}") from failure

    def _check(self, settings: Mapping[str, Any]) -> None:
        for key in settings:
            if self.world and key in _PAYING:
                raise ValueError(
                    f"`{key}` chooses the world's own reward, not the spec that is scored; "
                    "name that spec, and use --ablations or `spec.ablations()` for its variants"
                )
            if key in ("id", "render_mode") or (self.world and key in _RUNNING):
                raise ValueError(f"`{key}` is not a setting of world `{self.name}`")
            # Any text counts as true, so `no` would quietly mean yes.
            if isinstance(settings[key], str) and isinstance(self._default(key), bool):
                raise ValueError(f"`{key}` is true or false, not `{settings[key]}`")

    def _default(self, key: str) -> Any:
        with suppress(Exception):  # Whatever is wrong, making the environment reports it.
            maker: Any = gymnasium.spec(self.env_id).entry_point
            maker = load_env_creator(maker) if isinstance(maker, str) else maker
            return inspect.signature(maker).parameters[key].default
        return None


def reason_for(failure: Exception) -> str:
    """Its message, or where it came from if it has none, as a bare `assert` does."""
    if text := str(failure).strip():
        return text
    place = traceback.extract_tb(failure.__traceback__)[-1]
    line = f": {place.line}" if place.line else ""
    return f"{type(failure).__name__} in {Path(place.filename).name}, line {place.lineno}{line}"


def layers(env: Any) -> Iterator[Any]:
    """Its wrappers, from the outermost in."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def find_simulator(name: str) -> Simulator:
    """From the caller's own words, which unlike a spec's may be `module:Env-v0`."""
    if not isinstance(name, str):
        raise ValueError(
            f"`world` is a name or a Gymnasium id, not {name!r:.80}; register what makes it, as in "
            '`gymnasium.register("Mine-v0", lambda **settings: make_env(**settings))`, and give '
            '`world="Mine-v0"`'
        )
    worlds = all_worlds()
    if name in worlds:
        return Simulator(name, worlds[name].env_id, worlds[name])
    module, _, env_id = name.rpartition(":")
    if module:
        import_module(module.lstrip("."))
    check_id(env_id)
    world = next((world for world in worlds.values() if world.env_id == env_id), None)
    return Simulator(env_id, env_id, world)


def env_id_of(spec: Spec) -> str | None:
    if spec.world is None or spec.model.world_is_gymnasium:
        return spec.world
    return find_world(spec.world).env_id


def by_name(specs: Specs) -> dict[str, Spec]:
    """Specs without a given name take that of their file. A name in use is numbered."""
    if isinstance(specs, Spec | str | os.PathLike):
        specs = [specs]
    named: dict[str, Spec] = {}
    for item in specs.items() if isinstance(specs, Mapping) else specs:
        spec = load(item[1] if isinstance(item, tuple) else item)
        name = first = item[0] if isinstance(item, tuple) else spec.checked.name
        copies = 1
        while name in named:
            copies += 1
            name = f"{first} ({copies})"
        named[name] = spec
    return named


def set_up(
    specs: Specs, world: str | None, settings: Mapping[str, Any] | None
) -> tuple[Simulator, dict[str, Spec], dict[str, Any]]:
    """The specs' one world, and the specs and settings as `Simulator.settle` leaves them."""
    # The world comes first, since `module:Env-v0` may register the one that the specs name.
    chosen, named = find_simulator(world) if world else None, by_name(specs)
    simulator = shared_simulator(named, chosen)
    return simulator, *simulator.settle(named, settings or {})


def shared_simulator(specs: Mapping[str, Spec], chosen: Simulator | None) -> Simulator:
    users = {chosen.env_id: f"--world is `{chosen.name}`"} if chosen else {}
    for name, spec in specs.items():
        if env_id := env_id_of(spec):
            users.setdefault(env_id, f"{name} is in `{spec.world}`")
    if len(users) > 1:
        found = ", ".join(users.values())
        raise ValueError(f"specs of different worlds cannot share episodes: {found}")
    if chosen:
        return chosen
    for spec in specs.values():
        if spec.world:
            return find_simulator(spec.world)
    if not specs:
        raise ValueError("give a spec, or a world with --world")
    raise ValueError(
        f"{next(iter(specs))} has no world to play in; add a line like "
        '`world "Pendulum-v1"`, or give one with --world'
    )

"""Where episodes are played: a registered world, a Gymnasium id, or what a function makes."""

import inspect
import os
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import load_env_creator

from rewardlang.loading.worlds import World, all_worlds, find_world
from rewardlang.rollouts.factories import CostInInfo, Factory, look_in, made_by, name_of_function
from rewardlang.runtime.errors import RewardError
from rewardlang.semantics.spaces import check_id
from rewardlang.spec import Spec, SpecLike, load
from rewardlang.wrappers.functions import FunctionsLike, InputFunction, InputFunctions, as_function
from rewardlang.wrappers.mazes import MAZE, shared_maze

Specs = SpecLike | Iterable[SpecLike | tuple[str, SpecLike]] | Mapping[str, SpecLike]
WorldLike = str | Factory
# Arguments that choose how a registered world is run, or paid, rather than what happens in it.
_RUNNING = {"num_envs", "vectorization_mode", "vector_kwargs", "wrappers", "autoreset_mode"}
_PAYING = {"reward", "reward_type", "reward_ablation"}


class Simulator(NamedTuple):
    """With a `factory`, `env_id` is the world that the specs name, or else the factory's name."""

    name: str
    env_id: str
    world: World | None
    factory: Factory | None = None
    inputs: Mapping[str, InputFunction] = {}

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """The user's own, each by what a message calls it."""
        own = {f"the factory `{self.name}`": self.factory} if self.factory else {}
        labels = {f"the function of input `{name}`": f.given for name, f in self.inputs.items()}
        return own | {label: as_function(given, label) for label, given in labels.items()}

    @property
    def input_names(self) -> dict[str, str]:
        return {name: name_of_function(each.given) for name, each in self.inputs.items()}

    def inputs_of(self, spec: Spec) -> dict[str, InputFunction]:
        """Without the functions that are for other specs."""
        return {name: function for name, function in self.inputs.items() if declares(spec, name)}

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
        env = self.make_any(settings, size, is_drawn)
        if size is None and not isinstance(env, gymnasium.Env):
            env.close()
            raise ValueError(
                f"`{self.name}` makes a vector or a PettingZoo environment, which only `score` and "
                "`record` can play; give a function that makes one Gymnasium environment"
            )
        return env

    def make_any(self, settings: Mapping[str, Any], size: int | None, is_drawn: bool) -> Any:
        """The same, but a factory may make a vector or a PettingZoo environment."""
        self._check(settings)
        options: dict[str, Any] = {**settings, **({"render_mode": "rgb_array"} if is_drawn else {})}
        try:
            if self.factory:
                return made_by(self.factory, settings, is_drawn)
            if size is None:
                with _drawing() if is_drawn else nullcontext():
                    env = gymnasium.make(self.env_id, **options)
                return env if self.world else CostInInfo(env)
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
            is_taken = key == "render_mode" or (key == "id" and not self.factory)
            if is_taken or (self.world and key in _RUNNING):
                raise ValueError(f"`{key}` is not a setting of world `{self.name}`")
            # Any text counts as true, so `no` would quietly mean yes.
            if isinstance(settings[key], str) and isinstance(self._default(key), bool):
                raise ValueError(f"`{key}` is true or false, not `{settings[key]}`")

    def _default(self, key: str) -> Any:
        with suppress(Exception):  # Whatever is wrong, making the environment reports it.
            maker: Any = self.factory or gymnasium.spec(self.env_id).entry_point
            maker = load_env_creator(maker) if isinstance(maker, str) else maker
            return inspect.signature(maker).parameters[key].default
        return None


@contextmanager
def _drawing() -> Iterator[None]:
    """An environment that cannot be drawn is reported as such, so Gymnasium need not warn too."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*not in the possible render_modes")
        yield


def declares(spec: Spec, name: str) -> bool:
    """Whether it has an input, a record or a table of that name."""
    return any(f"{declared}.".startswith(f"{name}.") for declared in spec.model.inputs)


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


def find_simulator(name: WorldLike) -> Simulator:
    """From the caller's words, which unlike a spec's may be `module:Env-v0` or `module:make`."""
    if callable(name):
        return Simulator(label := name_of_function(name), label, None, name)
    if not isinstance(name, str):
        raise ValueError(
            "`world` is a name, a Gymnasium id or a function that makes the environment, such as "
            f'`lambda: gymnasium.make("Pendulum-v1")`, not {name!r:.80}'
        )
    worlds = all_worlds()
    if name in worlds:
        return Simulator(name, worlds[name].env_id, worlds[name])
    module, _, env_id = name.rpartition(":")
    look_in(Path(), name)
    if module and env_id.replace(".", "_").isidentifier():
        try:
            return _factory_or_id(name, env_id)
        except RewardError as failure:
            if env_id not in gymnasium.registry:
                raise ValueError(str(failure)) from failure.__cause__
    if module:
        import_module(module.lstrip("."))
    check_id(env_id)
    world = next((world for world in worlds.values() if world.env_id == env_id), None)
    return Simulator(env_id, env_id, world)


def _factory_or_id(name: str, last: str) -> Simulator:
    """An id with no version may also be the name of the environment's class."""
    factory = as_function(name, "the world")
    return (
        find_simulator(last) if last in gymnasium.registry else Simulator(name, name, None, factory)
    )


def with_inputs(
    simulator: Simulator, inputs: FunctionsLike, specs: Iterable[Spec] = ()
) -> Simulator:
    """If there are specs, one of them must declare each of the inputs."""
    if inputs is None:
        return simulator
    for given in inputs.values() if isinstance(inputs, Mapping) else ():
        look_in(Path(), given)
    if (specs := list(specs)) or not isinstance(inputs, Mapping):
        return simulator._replace(inputs=InputFunctions(inputs, specs))
    return simulator._replace(inputs={name: InputFunction(name, f) for name, f in inputs.items()})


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
    specs: Specs,
    world: WorldLike | Simulator | None,
    settings: Mapping[str, Any] | None,
    inputs: FunctionsLike = None,
) -> tuple[Simulator, dict[str, Spec], dict[str, Any]]:
    """The specs' one world, and the specs and settings as `Simulator.settle` leaves them."""
    # The world comes first, since `module:Env-v0` may register the one that the specs name.
    chosen = world if isinstance(world, Simulator) else find_simulator(world) if world else None
    named = by_name(specs)
    simulator = with_inputs(shared_simulator(named, chosen), inputs, named.values())
    return simulator, *simulator.settle(named, settings or {})


def shared_simulator(specs: Mapping[str, Spec], chosen: Simulator | None) -> Simulator:
    # A factory makes whichever world the specs name.
    is_open = not chosen or (chosen.factory and chosen.env_id == chosen.name)
    users = {chosen.env_id: f"--world is `{chosen.name}`"} if chosen and not is_open else {}
    for name, spec in specs.items():
        if env_id := env_id_of(spec):
            users.setdefault(env_id, f"{name} is in `{spec.world}`")
    if len(users) > 1:
        found = ", ".join(users.values())
        raise ValueError(f"specs of different worlds cannot share episodes: {found}")
    if chosen:
        return chosen._replace(env_id=next(iter(users), chosen.env_id))
    for spec in specs.values():
        if spec.world:
            return find_simulator(spec.world)
    if not specs:
        raise ValueError("give a spec, or a world with --world")
    raise ValueError(
        f"{next(iter(specs))} has no world to play in; add a line like "
        '`world "Pendulum-v1"`, or give one with --world'
    )

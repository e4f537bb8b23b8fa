"""Which episodes to play, as `score`, `record`, `watch` and `plot` are told it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

from rewardlang.loading.worlds import all_worlds
from rewardlang.rollouts.model_run import ModelRun, run_of
from rewardlang.rollouts.normalization import Statistics
from rewardlang.rollouts.playing import play_in_parts
from rewardlang.rollouts.policies import PolicyLike
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.simulators import (
    Simulator,
    Specs,
    WorldLike,
    by_name,
    declares,
    env_id_of,
    find_simulator,
    set_up,
    with_inputs,
)
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import SpecError
from rewardlang.wrappers.functions import FunctionsLike
from rewardlang.wrappers.mazes import MAZE

_NOT_FOUND = (ValueError, ImportError, RewardError, SpecError)


class PlayOptions(NamedTuple):
    """`score` says what each is."""

    world: WorldLike | Simulator | None = None
    policy: PolicyLike = "random"
    episodes: int = 100
    seed: int = 0
    settings: Mapping[str, Any] | None = None
    progress: float | None = None
    vec_normalize: Statistics = None
    inputs: FunctionsLike = None

    def play(
        self, specs: Specs, **more: Any
    ) -> tuple[Simulator, dict[str, Spec], Iterator[Recording]]:
        """Where they play, the specs to replay, and what `play_in_parts` gives with `more`."""
        self.import_world()
        named = by_name(specs)
        own = self.with_run(named)
        simulator, named, settings = set_up(named, own.world, own.settings, own.inputs)
        more |= {"progress": self.progress, "vec_normalize": self.vec_normalize}
        how = self.policy, self.episodes, self.seed, settings
        return simulator, named, play_in_parts(named, simulator, *how, **more)

    def import_world(self) -> None:
        """Call it before specs are loaded, since a module may register the world that they name."""
        if self.world and not isinstance(self.world, Simulator):
            find_simulator(self.world)
        elif not self.world and (run := run_of(self.policy)) and run.factory:
            with suppress(*_NOT_FOUND):  # `with_run` reports it, if the factory is needed.
                find_simulator(run.factory)

    def with_run(self, specs: Mapping[str, Spec]) -> Self:
        """For a study's model, with whatever of its world, settings and inputs is not given.

        In another world than the run's, its settings and functions may mean nothing.
        """
        if isinstance(self.world, Simulator) or not (run := run_of(self.policy)):
            return self
        if not _is_world_of(run, self.world, specs):
            return self
        world = self.world or run.factory or run.world
        try:
            simulator = find_simulator(world)
        except _NOT_FOUND as failure:
            raise _not_found(run, f"the world `{world}`", "--world", "world=") from failure
        if MAZE not in (self.settings or {}):
            _require_same_map(run, simulator, specs)
        given = self.inputs or {}
        if not isinstance(given, Mapping):
            return self  # `set_up` refuses it.
        inputs = {
            name: function
            for name, function in run.inputs.items()
            if not any(f"{name}.".startswith(f"{other}.") for other in given)
            and (not specs or any(declares(spec, name) for spec in specs.values()))
        }
        for name, function in inputs.items():
            try:
                with_inputs(simulator, {name: function})
            except RewardError as failure:
                what = f"`{function}` for the input `{name}`"
                raise _not_found(run, what, "--input", "inputs=") from failure
        settings = {**run.settings, **(self.settings or {})}
        return self._replace(world=world, settings=settings, inputs={**inputs, **given} or None)


def _is_world_of(run: ModelRun, given: WorldLike | None, specs: Mapping[str, Spec]) -> bool:
    known = all_worlds().get(run.world)
    env_id = known.env_id if known else run.world
    if given:
        chosen = find_simulator(given)
        return (chosen.name if chosen.factory else chosen.env_id) == (run.factory or env_id)
    # A factory whose specs named no world makes whichever these name.
    return run.world == run.factory or all(env_id_of(s) in (None, env_id) for s in specs.values())


def _require_same_map(run: ModelRun, simulator: Simulator, specs: Mapping[str, Spec]) -> None:
    """A spec's own map would lay out the world too, and either may be the one that is meant."""
    if MAZE in run.settings and any(spec.maps for spec in specs.values()):
        own, stored = simulator.settle(specs, {})[1], simulator.settle({}, run.settings)[1]
        if MAZE in own and own[MAZE] != stored[MAZE]:
            raise ValueError(
                f"the spec's map is not the one in {run.path}; say which to play on, with "
                f"--env {MAZE}=FILE (in Python, `settings=`)"
            )


def _not_found(run: ModelRun, what: str, option: str, keyword: str) -> ValueError:
    return ValueError(
        f"{run.path} says that the model was trained with {what}, which cannot be found from here. "
        "Import the module that defines it, with `rewardlang --import FILE.py …`, or give it with "
        f"{option} (in Python, `{keyword}`)"
    )

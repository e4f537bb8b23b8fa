"""The transition at which inputs are held: sampled from a world, or made up from their ranges."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rewardlang.analysis.sampling.cases import Moment
from rewardlang.analysis.sampling.values import middle
from rewardlang.fields import Grid
from rewardlang.ir.components import BUILT_IN_INPUTS, Input, Model
from rewardlang.rollouts.lookup import look_up
from rewardlang.rollouts.options import PlayOptions
from rewardlang.rollouts.recording import Recording
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec
from rewardlang.wrappers.mazes import MAZE

_MADE_UP_ROWS = 3


class History(NamedTuple):
    """Every input from the reset on, as batches of one. Tables have a fixed number of rows."""

    spec: Spec
    inputs: dict[str, Input]
    scenes: list[Moment]
    origin: str
    # The inputs that a world gave.
    sampled: frozenset[str] = frozenset()
    maze: Grid | None = None

    def kindred(self, declared: Input) -> list[Input]:
        """Inputs in the same space: `humans.position` and `agent.position` are one such pair."""
        field = declared.name.rpartition(".")[2]
        return [
            other
            for name, other in self.inputs.items()
            if name.rpartition(".")[2] == field
            and (other.type, other.is_action) == (declared.type, declared.is_action)
            and (name in self.sampled) == (declared.name in self.sampled)
        ]


def made_up(spec: Spec) -> History:
    inputs = _with_rows(spec.model, {})
    scene = {name: middle(declared) for name, declared in inputs.items()}
    return History(spec, inputs, [scene | {"step": np.zeros(1)}, scene], "")


def sampled(specs: Mapping[str, Spec], step: int, options: PlayOptions) -> dict[str, History]:
    """One episode up to `step`, as each spec sees it."""
    simulator, specs, [recording] = options._replace(episodes=1).play(specs, omit=(), steps=step)
    rows = recording.settings[MAZE] if simulator.world and simulator.world.maze else None
    maze = Grid.from_ascii(rows, diagonal=False) if rows else None
    origin = f"of policy {recording.policy} in {simulator.name}, from seed {recording.seed}"
    origin += "".join(f", {name}={value}"[:60] for name, value in (options.settings or {}).items())
    return {name: _seen(spec, recording, origin, maze) for name, spec in specs.items()}


def _seen(spec: Spec, recording: Recording, origin: str, maze: Grid | None) -> History:
    """An ending would hide the other terms, so the history stops one step short of it."""
    model = spec.model
    outcomes = recording.outcomes
    has_ended = bool(outcomes["terminated"][-1] or outcomes["truncated"][-1])
    last = max(1, int(recording.lengths[0]) - has_ended)
    given = [_recorded(model, recording, row) for row in range(last + 1)]
    inputs = _with_rows(model, given[-1])
    absent = {name: middle(declared) for name, declared in inputs.items()}
    at_reset = {
        name: np.full_like(absent[name], declared.start)
        for name, declared in inputs.items()
        if declared.start is not None
    }
    scenes = [absent | at_reset | given[0]]
    for row in range(1, last + 1):
        outcome = {name: values[row - 1 : row] for name, values in outcomes.items()}
        scenes.append(absent | given[row] | outcome | {"step": np.array([float(row)])})
    for name, declared in inputs.items():
        if len({scene[name].shape for scene in scenes}) > 1:
            raise ValueError(f"`{declared.table}` changes length in the episode; use --no-scene")
    ending = f"; the episode ended at step {recording.lengths[0]}" * has_ended
    return History(
        spec, inputs, scenes, f"Step {last} {origin}{ending}.", frozenset(given[-1]), maze
    )


def _recorded(model: Model, recording: Recording, row: int) -> Moment:
    scene = {}
    for name in model.inputs.keys() - BUILT_IN_INPUTS.keys():
        # Playing has made sure of whatever the reward needs.
        with suppress(RewardError):
            scene[name] = look_up(model.inputs[name], recording, np.array([row]))
    return scene


def _with_rows(model: Model, given: Mapping[str, Any]) -> dict[str, Input]:
    columns = [declared for declared in model.inputs.values() if declared.table]
    rows = {column.table: column.rows or _MADE_UP_ROWS for column in columns}
    rows |= {c.table: np.shape(given[c.name])[1] for c in columns if c.name in given}
    return model.inputs | {c.name: c.model_copy(update={"rows": rows[c.table]}) for c in columns}

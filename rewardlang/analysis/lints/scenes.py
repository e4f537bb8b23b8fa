"""Made-up inputs for the lints: random ones, and the corners and coincidences that break things."""

from collections.abc import Collection
from typing import Any

import numpy as np

from rewardlang.analysis.lints.player import ROWS, Player, Scene
from rewardlang.analysis.sampling import sample_inputs
from rewardlang.ir.components import BUILT_IN_INPUTS, Input
from rewardlang.ir.unrolling import static_value
from rewardlang.runtime.batch import Array

_SET_BY_PLAYER = ("step", "terminated", "truncated")
# An end of a range beyond this only says "large".
_FURTHEST_CORNER = 5_000
# How often an input is: random, 0, its lowest, its highest, like another, a landmark.
_ODDS = (0.5, 0.12, 0.1, 0.1, 0.1, 0.08)


class Scenes:
    """The same spec always gets the same scenes, and so the same warnings."""

    def __init__(self, player: Player, rows: int = ROWS) -> None:
        self.size, self.rng = player.batch, np.random.default_rng(0)
        self._model, self._rows = player.model, rows
        self._names = [
            name
            for name in dict.fromkeys([*player.inputs, "progress"])
            if name not in _SET_BY_PLAYER
        ]
        given = [self._model.inputs[name] for name in self._names]
        self.actions = [item.name for item in given if item.is_action]
        # What can change from one step to the next.
        self.varying = [i.name for i in given if not i.constant and i.name != "progress"]
        self.state = [
            name
            for name in self.varying
            if name not in self.actions and name not in BUILT_IN_INPUTS
        ]
        values = [node.data for node in player.nodes if node.op == "constant"]
        values += self._model.param_values.values()
        written = (node for node in player.nodes if node.op == "stack" and len(node.args) <= 64)
        values += filter(None, (static_value(node, self._model.param_values) for node in written))
        self._vectors = [value for value in values if isinstance(value, tuple)]
        self.hints = sorted({float(x) for value in values for x in np.ravel(value) if abs(x) < 1e9})

    def draw(self) -> Scene:
        hints = self.hints
        if len(hints) > 100:
            hints = self.rng.choice(hints, 100).tolist()
        if not self._rows:
            scene = sample_inputs(self._model, self._names, self.size, self.rng, 1, hints)
            inputs = self._model.inputs
            empty = [name for name in scene if inputs[name].table and not inputs[name].rows]
            return scene | {name: scene[name][:, :0] for name in empty}
        scene = sample_inputs(self._model, self._names, self.size, self.rng, self._rows, hints)
        shared = self.rng.choice(len(_ODDS), self.size, p=_ODDS)
        in_unison = self.rng.random(self.size) < 0.3
        # For each length of vector, the latest input's values.
        peers: dict[int | None, Array] = {}
        for name, values in scene.items():
            given = self._model.inputs[name]
            if given.type.kind == "number":
                own = self.rng.choice(len(_ODDS), self.size, p=_ODDS)
                peer = peers.get(given.type.length, values[:, 0] if given.table else values)
                values = self._special(given, values, np.where(in_unison, shared, own), peer)
                scene[name], peers[given.type.length] = values, values
                if given.table:
                    peers[given.type.length] = values[:, 0]
        return scene

    def typical(self) -> Scene:
        """Spread evenly over each declared range, to tell what is common from what is rare."""
        scene = sample_inputs(self._model, self._names, self.size, self.rng, self._rows)
        for name, values in scene.items():
            given = self._model.inputs[name]
            if given.type.kind == "number":
                is_known = np.maximum(np.abs(given.low), np.abs(given.high)) <= _FURTHEST_CORNER
                low, high = (np.where(is_known, end, 0.0) for end in (given.low, given.high))
                even = self.rng.uniform(low, high, values.shape)
                scene[name] = _within(given, np.where(is_known, even, values))
        return scene

    def after(self, scene: Scene, names: Collection[str], odds: float = 0.5) -> Scene:
        """`scene` with some of `names` drawn afresh: one of them, or with these odds all."""
        fresh, result = self.draw(), dict(scene)
        chosen = self.rng.integers(max(1, len(names)), size=self.size)
        everything = self.rng.random(self.size) < odds
        for index, name in enumerate(names):
            result[name] = blend(everything | (chosen == index), fresh[name], scene[name])
        return result

    def at_rest(self, scene: Scene) -> Scene:
        """With every action as near to 0 as it can be."""
        return scene | {
            name: _within(self._model.inputs[name], 0 * scene[name]).astype(scene[name].dtype)
            for name in self.actions
        }

    def _special(self, given: Input, values: Array, mode: Array, peer: Array) -> Array:
        corners = [
            np.where(np.abs(end) <= _FURTHEST_CORNER, end, values)
            for end in (given.low, given.high)
        ]
        landmark = np.ones_like(values)
        if vectors := [vector for vector in self._vectors if len(vector) == given.type.length]:
            landmark = self.rng.choice(np.array(vectors), values.shape[:-1])
        options: list[Any] = [
            values,
            0.0,
            *corners,
            peer[:, None] if given.table else peer,
            landmark,
        ]
        return _within(given, np.choose(per_episode(mode, values), options))


def _within(given: Input, values: Array) -> Array:
    inside: Array = np.clip(np.round(values) if given.whole else values, given.low, given.high)
    return inside + 0.0


def per_episode(values: Array, like: Array) -> Array:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def select(scene: Scene, episodes: list[int]) -> Scene:
    return {name: values[episodes] for name, values in scene.items()}


def blend(chosen: Array, then: Array, otherwise: Array) -> Array:
    return np.where(per_episode(chosen, then), then, otherwise)

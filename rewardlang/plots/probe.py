"""A term's value on one transition, with a few inputs varied and the rest held."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.evaluation import Evaluator
from rewardlang.analysis.sampling.space import TooWide
from rewardlang.analysis.sampling.values import is_typical
from rewardlang.fields import Grid
from rewardlang.ir import graph
from rewardlang.ir.components import Input, ValueType
from rewardlang.ir.folding import fold
from rewardlang.ir.formulas import with_values
from rewardlang.ir.graph import Node
from rewardlang.ir.lookups import Field
from rewardlang.plots.held_inputs import History
from rewardlang.plots.input_parts import InputPart, find_part
from rewardlang.runtime.batch import Array
from rewardlang.semantics.checker import Checked

_BATCH = 600


class Probe:
    """The history is played from its reset, so that memories and `prev` are as they would be."""

    def __init__(self, history: History, nodes: Mapping[str, Node], at: Mapping[str, Any]) -> None:
        self._model = history.spec.model.model_copy(
            update={"inputs": history.inputs, "assumptions": ()}
        )
        checked, never = replace(history.spec.checked, model=self._model), Deadline(math.inf)
        whole = Evaluator(checked, nodes, never, optimise=False)
        self._rows, self._roots = whole.space.rows(0), whole.roots
        try:
            self._batch = whole.space.affordable(_BATCH, self._rows)
        except TooWide:
            raise ValueError("one transition of this spec holds too many numbers to plot") from None
        self.history, self.inputs = history, history.inputs | _memories(checked)
        self._evaluators = {name: Evaluator(checked, {name: nodes[name]}, never) for name in nodes}
        changes = [(place := self.find(text), place.value_from(at[text])) for text in at]
        self.changed = [place for place, _ in changes]
        scenes = [dict(scene) for scene in history.scenes]
        for place, value in changes:
            for scene in scenes if not place.lag else []:
                scene[place.declared.name] = place.with_value(scene[place.declared.name], value)
        self._held = whole.evaluate([scenes[0] | {"step": np.zeros(1)}, *scenes[1:]]).read[-1]
        for place, value in changes:
            if place.lag and place.variable in self._held:
                self._held[place.variable] = place.with_value(self._held[place.variable], value)

    def find(self, text: str) -> InputPart:
        place = find_part(text, self.inputs)
        if place.declared.name in self._model.memories and not place.lag:
            raise ValueError(f"`{text}` is a memory, which each step computes: use `prev({text})`")
        return place

    def reads(self, *names: str) -> list[InputPart]:
        """In the order of their declarations, the present values before the earlier ones."""
        found = {leaf.data for leaf in graph.variables(self._roots[name] for name in names)}
        return [
            InputPart(declared, lag)
            for lag in sorted({variable.lag for variable in found})
            for name, declared in self.inputs.items()
            if (name, lag) in found
        ]

    def fields_at(self, place: InputPart, *names: str) -> list[Field]:
        """The fields that these terms, or else any, read at just this input."""
        return [
            node.data
            for node in graph.walk(self._roots[name] for name in names or self._roots)
            if node.op == "lookup"
            and [[a.data for a in coordinate.args] for coordinate in node.args]
            == [[place.variable, lane] for lane in (0, 1)]
        ]

    def map_under(self, place: InputPart, *names: str) -> Grid | None:
        """The map on which this input is a position."""
        maze, declared = self.history.maze, place.declared
        if maze and declared.name.endswith(".position") and declared.type.length == 2:
            return maze
        return next((field.grid for field in self.fields_at(place, *names)), None)

    def reach(self, name: str) -> float:
        """How far to follow an input with no bounds: past the thresholds that the term mentions."""
        [root] = graph.rewrite([with_values(self._roots[name], self._model)], fold)
        # A factor, or a value that is paid, says nothing of where an input lies.
        users = (node for node in graph.walk([root]) if node.op not in ("mul", "where"))
        constants = (arg.data for node in users for arg in node.args if arg.op == "constant")
        numbers = np.abs(np.hstack([0.0, *constants]))
        return float(1.5 * numbers[is_typical(numbers)].max(initial=2))

    def held(self, place: InputPart) -> Array:
        now = self._held.get(place.variable._replace(lag=0))
        return np.asarray(place.of(np.asarray(self._held.get(place.variable, now)))[0])

    def values(self, name: str, varied: Mapping[InputPart, Array]) -> Array:
        """One for each entry of the arrays in `varied`; NaN where the term is not finite."""
        parts = []
        for start in range(0, max(map(len, varied.values()), default=1), self._batch):
            read = dict(self._held)
            for place, values in varied.items():
                part = values[start : start + self._batch]
                if (held := read.get(place.variable)) is not None:
                    batch = np.broadcast_to(held, (len(part), *held.shape[1:]))
                    read[place.variable] = place.with_value(batch, part)
            parts.append(self._evaluators[name].step(read, self._rows)[name])
        result = np.concatenate(parts).astype(np.float64)
        return np.where(np.isfinite(result), result, np.nan)


def _memories(checked: Checked) -> dict[str, Input]:
    """The named ones, whose earlier values can be held and varied as inputs are."""
    return {
        name: Input(
            name=name,
            type=ValueType(
                "bool" if memory.leaf.is_bool else "number",
                next((axis.size for axis in memory.leaf.axes), None),
            ),
        )
        for name, memory in checked.model.memories.items()
        if name.isidentifier()
    }

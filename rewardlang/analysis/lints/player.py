"""Runs any nodes of a spec through made-up episodes, as the compiled reward would."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.properties.exact import ExactProgram
from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.ir import graph
from rewardlang.ir.graph import Node, Variable
from rewardlang.runtime.batch import Array
from rewardlang.runtime.plans import EpisodePlans
from rewardlang.semantics.checker import Checked

# The inputs at one moment, batch first.
Scene = dict[str, Array]

ROWS = 2
_BATCH, _LEAST_BATCH, _ELEMENTS = 600, 8, 2_000_000


class TooWide(Exception):
    """A single transition holds too many numbers to try a batch of them."""


@dataclass(frozen=True)
class Playback:
    """`values` is indexed by step, node and episode. `read` has each step's variables."""

    values: Array
    read: list[dict[Variable, Array]]
    rows: Mapping[str, int]


class Player:
    def __init__(self, checked: Checked, nodes: Sequence[Node], deadline: Deadline) -> None:
        self.model, self._deadline = checked.model, deadline
        metrics = {str(index): node for index, node in enumerate(nodes)}
        alone = {"components": (), "reward": None, "metrics": metrics, "properties": {}}
        plans = EpisodePlans(replace(checked, model=self.model.model_copy(update=alone)), True)
        self._start, self._step = (
            NumpyProgram(plan.outputs, self.model.param_values, optimise=False)
            for plan in (plans.start, plans.step)
        )
        self._outputs = plans.start.outputs, plans.step.outputs
        self.kept = list(plans.kept)
        self.depth = max((variable.lag for variable in self.kept), default=0)
        self.memories = [v for v in self.kept if v.name in self.model.memories]
        # The nodes as they are computed, with each memory's update written out.
        self.roots = [output.node for output in plans.step.outputs[1 : 1 + len(nodes)]]
        self.nodes = graph.walk(output.node for output in plans.step.outputs + plans.start.outputs)
        names = (node.data.name for node in self.nodes if node.op == "variable")
        self.inputs = [name for name in dict.fromkeys(names) if name in self.model.inputs]
        self.tables = sorted({*plans.start.interface.tables, *plans.step.interface.tables})

        rows, shapes = self._rows(ROWS), {node.axes for node in self.nodes}
        widest = max(math.prod(axis.size or rows[axis.table] for axis in axes) for axes in shapes)
        if widest > _ELEMENTS:
            raise TooWide
        self.batch = max(_LEAST_BATCH, min(_BATCH, _ELEMENTS // 8 // widest))

    def play(self, scenes: Sequence[Scene], rows: int = ROWS, exactly: bool = False) -> Playback:
        """The first scene is the reset. Unless a scene says otherwise, the episode goes on.

        `exactly` leaves out the rounding. It is slow, so it is for the few episodes to be reported.
        """
        programs: list[NumpyProgram | ExactProgram] = [self._start, self._step]
        if exactly:
            programs = [ExactProgram(each, self.model.param_values) for each in self._outputs]
        sizes, size = self._rows(rows), len(scenes[0]["progress"])
        going_on = dict.fromkeys(["terminated", "truncated"], np.zeros(size, np.bool_))
        kept: list[Array] = []
        values, read = [], []
        for step, scene in enumerate(scenes):
            self._deadline.enforce()
            given = {**going_on, "step": np.full(size, float(step)), **scene}
            arrays = {Variable(name): given[name] for name in self.inputs}
            arrays.update(zip(self.kept, kept, strict=False))
            program = programs[step > 0]
            results = program(size, sizes, [arrays[variable] for variable in program.variables])
            kept = results[len(results) - len(self.kept) :]
            if step:
                values.append(results[1 : 1 + len(self.roots)])
                read.append(arrays)
        return Playback(np.array(values, np.float64), read, sizes)

    def repeats(self, playback: Playback, period: int) -> Array:
        """The episodes whose memories, at the last step, are as they were `period` steps before."""
        same = np.ones(playback.values.shape[-1], np.bool_)
        for memory in self.memories:
            equal = playback.read[-1][memory] == playback.read[-1 - period][memory]
            same &= equal.all(axis=tuple(range(1, equal.ndim)))
        return same

    def _rows(self, rows: int) -> dict[str, int]:
        return {given.table: given.rows or rows for given in self.model.inputs.values()}

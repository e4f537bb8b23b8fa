"""The values of any expressions at each step of some cases, finite or not.

It shares no plan with the compiled reward, so that the built-in checks can hold one to the other.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rewardlang.analysis.exact import ExactProgram
from rewardlang.analysis.sampling.cases import Cases
from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.program import Output
from rewardlang.ir.assumptions import with_memories
from rewardlang.ir.components import Model
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array

# The inputs and the memories, each (case, moment, …).
_Timeline = dict[str, Array]


class CaseEvaluator:
    def __init__(self, model: Model, nodes: Sequence[Node]) -> None:
        self._params = model.param_values
        self._outputs = [Output(node, node.axes) for node in nodes]
        self._program = NumpyProgram(self._outputs, self._params)
        read = {leaf.data.name for leaf in with_memories(model, nodes) if leaf.op == "variable"}
        self._memories = {
            name: [[Output(node, memory.leaf.axes)] for node in (memory.start, memory.next)]
            for name, memory in model.memories.items()
            if name in read
        }
        self._updates = {
            name: [NumpyProgram(outputs, self._params) for outputs in both]
            for name, both in self._memories.items()
        }

    def __call__(self, cases: Cases) -> list[Array]:
        """For each expression, an array (case, step, …)."""
        rows, steps = np.indices((len(cases), cases.steps)).reshape(2, -1)
        values = run_at(self._program, cases, self._history(cases), rows, steps + 1)
        return [value.reshape(len(cases), cases.steps, *value.shape[1:]) for value in values]

    def exactly(self, cases: Cases, rows: Array, steps: Array) -> Array:
        """The first expression without rounding, at these pairs of a case and a step's index."""
        history = self._history(cases)
        # Flags and counts hold no rounding, and replaying the rest is slow.
        exact = {
            name: [ExactProgram(outputs, self._params) for outputs in both]
            for name, both in self._memories.items()
            if not _is_whole(history[name])
        }
        _remember(exact, cases, history, int(steps.max()) + 1)
        program = ExactProgram(self._outputs[:1], self._params)
        return run_at(program, cases, history, rows, steps + 1)[0]

    def _history(self, cases: Cases) -> _Timeline:
        history = dict(cases.arrays)
        _remember(self._updates, cases, history, cases.steps)
        return history


def _remember(
    memories: Mapping[str, Sequence[Any]], cases: Cases, history: _Timeline, steps: int
) -> None:
    """From each `start` and `next`, a moment at a time, since a `once` may read a later memory."""
    for name, (start, _) in memories.items():
        [first] = run_at(start, cases, history, slice(None), 0)
        history[name] = np.repeat(first[:, None], cases.steps + 1, axis=1)
    for moment in range(1, steps + 1):
        for name, (_, update) in memories.items():
            [history[name][:, moment]] = run_at(update, cases, history, slice(None), moment)


def run_at(
    program: Any, cases: Cases, history: Mapping[str, Array], rows: Any, moments: Any
) -> list[Array]:
    """Looking back past the reset gives the value there."""
    arrays = [history[name][rows, np.maximum(moments - lag, 0)] for name, lag in program.variables]
    size = len(cases) if isinstance(rows, slice) else len(rows)
    return list(program(size, cases.rows, arrays))


def _is_whole(values: Array) -> bool:
    return values.dtype == np.bool_ or bool(
        np.all((values.round() == values) & (abs(values) < 1e15))
    )

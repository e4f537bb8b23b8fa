"""The values of any expressions at each step of some cases, finite or not."""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlang.analysis.properties.cases import Cases, with_memories
from rewardlang.analysis.properties.exact import exact_value
from rewardlang.backends.numpy_program import NumpyProgram
from rewardlang.backends.program import Output
from rewardlang.runtime.batch import Array
from rewardlang.semantics import graph
from rewardlang.semantics.components import Model
from rewardlang.semantics.graph import Node, Variable

History = list[dict[str, Array]]


class Probe:
    def __init__(self, model: Model, nodes: Sequence[Node]) -> None:
        self._params = model.param_values
        self._program = NumpyProgram([Output(node, node.axes) for node in nodes], self._params)
        read = {leaf.data.name for leaf in with_memories(model, nodes) if leaf.op == "variable"}
        self._memories = {
            name: [
                NumpyProgram([Output(node, memory.leaf.axes)], self._params)
                for node in (memory.start, memory.next)
            ]
            for name, memory in model.memories.items()
            if name in read
        }

    def __call__(self, cases: Cases) -> list[Array]:
        """For each expression, an array (case, step, …)."""
        history = self._history(cases)
        steps = [_run(self._program, cases, history[: n + 2]) for n in range(cases.steps)]
        return [np.stack(values, axis=1) for values in zip(*steps, strict=True)]

    def exactly(self, node: Node, cases: Cases, step: int) -> Array:
        """One of the expressions without rounding, at the step with this index."""
        history = self._history(cases)[: step + 2]
        given = {leaf.data: _look_up(leaf.data, history) for leaf in graph.variables([node])}
        return np.broadcast_to(exact_value(node, given, self._params, cases.rows), len(cases))

    def _history(self, cases: Cases) -> History:
        history: History = []
        for moment in range(cases.steps + 1):
            history.append(cases.at(moment))
            for name, (start, update) in self._memories.items():
                [history[-1][name]] = _run(update if moment else start, cases, history)
        return history


def _run(program: NumpyProgram, cases: Cases, history: History) -> list[Array]:
    arrays = [_look_up(variable, history) for variable in program.variables]
    return program(len(cases), cases.rows, arrays)


def _look_up(variable: Variable, history: Sequence[Mapping[str, Array]]) -> Array:
    """Looking back past the reset gives the value there."""
    return history[max(0, len(history) - 1 - variable.lag)][variable.name]

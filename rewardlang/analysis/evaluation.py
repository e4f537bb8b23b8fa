"""Runs any nodes of a spec through made-up episodes, by the plans of the compiled reward."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.exact import ExactProgram
from rewardlang.analysis.sampling.cases import Moment, spread
from rewardlang.analysis.sampling.space import Space
from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.ir.components import Model
from rewardlang.ir.formulas import METRICS
from rewardlang.ir.graph import Node, Variable
from rewardlang.runtime.batch import Array
from rewardlang.runtime.plans import KEPT, EpisodePlans
from rewardlang.semantics.checker import Checked

Variables = dict[Variable, Array]


@dataclass(frozen=True)
class Evaluation:
    """Each of `values` is (step, episode). Each step was given `read`, and the last left `kept`.

    The values are NaN in an episode that breaks an assumption, and so is not `possible`.
    """

    values: dict[str, Array]
    read: list[Variables]
    kept: Variables
    possible: Array

    @property
    def last(self) -> dict[str, Array]:
        return {name: values[-1] for name, values in self.values.items()}


class Evaluator:
    """The values may be NaN or infinite. Without `optimise`, it is quicker to make."""

    def __init__(
        self,
        checked: Checked,
        nodes: Mapping[str, Node],
        deadline: Deadline,
        optimise: bool = True,
    ) -> None:
        deadline.enforce()
        self.space, self._deadline = Space(checked.model, nodes.values()), deadline
        self._plans = EpisodePlans(replace(checked, model=checked.model.computing(nodes)), True)
        self.kept = list(self._plans.kept)
        self.depth = max((variable.lag for variable in self.kept), default=0)
        # The most steps that a `window`, or a long `prev`, holds.
        held = (axes for key, axes in self._plans.kept.items() if "(window " in key.name)
        self.window = max((axis.size for axes in held for axis in axes), default=0)
        self.memories = [each for each in self.kept if each.name in checked.model.memories]
        # The nodes as they are computed, with each memory's update written out.
        self.roots = {
            name: output.node for name, output in self._plans.step.groups[METRICS].items()
        }
        self._program = cache(partial(_program, self._plans, checked.model, optimise))

    def evaluate(self, episodes: Sequence[Moment], exactly: bool = False) -> Evaluation:
        """The first moment is the reset, unless it has a `step`, as one of `Cases` may.

        `exactly` leaves out the rounding. It is slow, so it is for the few episodes to be reported.
        """
        size, rows = max(map(len, episodes[0].values())), self.space.rows_in(episodes[0])
        first, *later = (
            {Variable(name): a for name, a in ({"step": np.full(size, 1.0 * k)} | moment).items()}
            for k, moment in enumerate(episodes)
        )
        kept = self._run("start", first, rows, exactly)[KEPT]
        if not self.space.episodic and (is_midway := first[Variable("step")] > 0).any():
            kept = {
                v: np.where(spread(is_midway, a), episodes[0][v.name], a) for v, a in kept.items()
            }
        steps = []
        for read in later:
            read |= kept
            steps.append(self._run("step", read, rows, exactly))
            kept = steps[-1][KEPT]
        values = {name: np.array([s[METRICS][name] for s in steps], float) for name in self.roots}
        possible = np.ones(size, np.bool_)
        if self.space.assumptions.nodes:
            possible = self.space.allows(self.space.at_reset(self.space.episodes(episodes)))
            values = {name: np.where(possible, each, np.nan) for name, each in values.items()}
        return Evaluation(values, later, kept, possible)

    def step(self, read: Variables, rows: Mapping[str, int]) -> dict[str, Array]:
        """One step alone, whatever came before. An array of one row stands for the whole batch."""
        return self._run("step", read, rows, False)[METRICS]

    def _run(
        self, call: str, read: Variables, rows: Mapping[str, int], exactly: bool
    ) -> dict[str, dict[Any, Array]]:
        program, size = self._program(call, exactly), max(map(len, read.values()))
        self._deadline.enforce()
        values = program(size, rows, [read[variable] for variable in program.variables])
        return (self._plans.start if call == "start" else self._plans.step).named(values)


def _program(
    plans: EpisodePlans, model: Model, optimise: bool, call: str, exactly: bool
) -> NumpyProgram | ExactProgram:
    outputs, params = getattr(plans, call).outputs, model.param_values
    return ExactProgram(outputs, params) if exactly else NumpyProgram(outputs, params, optimise)

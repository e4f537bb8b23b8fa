"""What the lints share: the spec, its bounds, and a way to run it."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.evaluation import Evaluation, Evaluator
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.sampling.cases import Moment, throughout
from rewardlang.analysis.sampling.sampler import Sampler
from rewardlang.analysis.sampling.space import Space
from rewardlang.analysis.sampling.values import within
from rewardlang.ir import graph
from rewardlang.ir.formulas import assemble
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array
from rewardlang.semantics.checker import Checked
from rewardlang.syntax import tree
from rewardlang.syntax.source import Span

# The reward's name among those of the terms.
WHOLE = ""
ROWS = 2
_BATCH, _LEAST_BATCH = 600, 8


class Finding(NamedTuple):
    """An `allow` comment on the statement of `span`, or on that of one of `terms`, silences it."""

    message: str
    span: Span
    hint: str
    terms: tuple[str, ...] = ()


class Subject:
    def __init__(self, checked: Checked, deadline: Deadline) -> None:
        self.checked, self.model, self.deadline = checked, checked.model, deadline
        self.formulas = assemble(self.model, checked.origins)
        self.parts, self.unshaped = self.model.by_path, self.formulas.unshaped

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.model, self.deadline)

    @cached_property
    def added(self) -> bool:
        """Whether the reward is, or is made from, the sum of the terms."""
        return "total" in self._references

    @cached_property
    def paid(self) -> dict[str, Node]:
        """The weighted terms that reach the reward. Potentials change no policy: not those."""
        return {
            path: node
            for path, node in self.formulas.terms.items()
            if self.parts[path].kind == "term" and path not in self.model.dropped
            if self.added or not self._references.isdisjoint(_enclosing(path))
        }

    @cached_property
    def evaluator(self) -> Evaluator:
        """Computes the unshaped reward, as `WHOLE`, and each of `paid`."""
        return self.computing({WHOLE: self.unshaped, **self.paid})

    @cached_property
    def _references(self) -> set[str]:
        if self.model.reward is None:
            return {"total"}
        return {node.data for node in graph.walk([self.model.reward]) if node.op == "reference"}

    def computing(self, nodes: Mapping[str, Node]) -> Evaluator:
        return Evaluator(self.checked, nodes, self.deadline, optimise=False)

    def place(self, path: str) -> Span:
        """The name of a term, or for `WHOLE` the `reward =` line, or else the first term."""
        if path:
            return self.checked.terms[path].name.span
        forms = (s.value.span for s in self.checked.statements if isinstance(s, tree.Reward))
        return next(forms, None) or self.place(next(iter(self.paid)))


def sampler_for(space: Space, length: int = ROWS) -> Sampler:
    """The same spec always gets the same inputs, and so the same warnings."""
    rows = space.rows(length)
    return Sampler(space, max(_LEAST_BATCH, space.affordable(_BATCH, rows)), rows)


def at_rest(sampler: Sampler, moment: Moment) -> Moment:
    """With every action as near to 0 as it can be."""
    actions = (given for given in sampler.space.inputs.values() if given.is_action)
    rest = {given.name: within(given, 0.0 * moment[given.name]) for given in actions}
    return sampler.after(None, moment | rest)


def repeats(evaluator: Evaluator, played: Evaluation, period: int) -> Array:
    """The episodes whose memories, at the last step, are as they were `period` steps before."""
    now, before = played.read[-1], played.read[-1 - period]
    return np.asarray(np.all([throughout(now[m] == before[m]) for m in evaluator.memories], axis=0))


def _enclosing(path: str) -> list[str]:
    names = path.split(".")
    return ["terms." + ".".join(names[: depth + 1]) for depth in range(len(names))]


def figure(value: object) -> str:
    """A number, or the start of an array, as a message gives it."""
    array = np.asarray(value)
    if array.ndim:
        return f"[{', '.join([*map(figure, array[:4]), *['…'] * (len(array) > 4)])}]"
    return str(array.item()) if array.dtype == np.bool_ else f"{array.item() + 0.0:.6g}"

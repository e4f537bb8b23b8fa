"""What it takes to be a check, and the check of one `property` line."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.properties.cases import Cases, Space
from rewardlang.analysis.properties.probe import Probe
from rewardlang.runtime.batch import Array
from rewardlang.semantics.formulas import Formulas
from rewardlang.semantics.graph import Node
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic
from rewardlang.syntax.source import Span


class Explanation(NamedTuple):
    text: str
    span: Span | None
    # The values that tell the story, by the text that gives them.
    values: Mapping[str, Array] = {}


class Check(ABC):
    space: Space

    @abstractmethod
    def suspects(self, cases: Cases) -> Array:
        """Which cases fail in float64, which is quick to find out."""

    def confirmed(self, cases: Cases) -> list[bool]:
        """Which of these suspects fail for a reason that should be reported."""
        return [True] * len(cases)

    @abstractmethod
    def explain(self, case: Cases) -> Explanation:
        """What is wrong in one failing case."""

    def fails(self, case: Cases) -> bool:
        return bool(self.suspects(case)[0]) and self.confirmed(case)[0]


class Property(Check):
    def __init__(self, statement: tree.Property, formulas: Formulas) -> None:
        self._name, self._span = statement.name.value, statement.value.span
        self._formulas, self._claim = formulas, formulas.properties[self._name]
        self.space = Space(formulas.model, [self._claim])
        self._probe = Probe(formulas.model, [self._claim])

    def suspects(self, cases: Cases) -> Array:
        return ~np.asarray(self._probe(cases)[0].all(axis=1))

    def confirmed(self, cases: Cases) -> list[bool]:
        return [bool(steps.any()) for steps in self._false_steps(cases)]

    def explain(self, case: Cases) -> Explanation:
        step = int(self._false_steps(case)[0].argmax())
        parts = self._formulas.filled(dict(self._compared()))
        values = Probe(self._formulas.model, [*parts.values()])(case) if parts else []
        message = f"`{self._name}` does not hold" + f" at step {step + 1}" * self.space.episodic
        shown = {text: value[0, step] for text, value in zip(parts, values, strict=True)}
        return Explanation(str(Diagnostic("property", message, self._span)), self._span, shown)

    def _false_steps(self, cases: Cases) -> Array:
        """Where the property is false both as computed and without rounding."""
        is_false = ~self._probe(cases)[0]
        for step in np.flatnonzero(is_false.any(axis=0)).tolist():
            [rows] = is_false[:, step].nonzero()
            is_false[rows, step] = ~self._probe.exactly(self._claim, cases.select(rows), step)
        return is_false

    def _compared(self) -> Iterator[tuple[str, Node]]:
        """The outermost numbers that the author wrote, such as the two sides of a comparison."""
        origins = self._formulas.origins or {}
        pending, seen = [self._formulas.model.properties[self._name]], set()
        while pending:
            node = pending.pop()
            if node in seen or node.op in ("variable", "constant"):
                continue
            seen.add(node)
            spans = sorted(origins.get(node, ()), key=self._span.contains, reverse=True)
            is_value = node.op == "changed" or (spans and not node.is_bool)
            if not is_value:
                pending += node.args[::-1]
            elif spans and all(axis.is_lane for axis in node.axes):
                yield " ".join(spans[0].text.split()), node

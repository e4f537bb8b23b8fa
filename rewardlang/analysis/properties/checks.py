"""What it takes to be a check, and the check of one `property` line."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.exact import Undecided
from rewardlang.analysis.proofs.tables import looped_tables, loose_tables
from rewardlang.analysis.sampling.cases import Cases
from rewardlang.analysis.sampling.space import Space
from rewardlang.analysis.sampling.timeline import CaseEvaluator
from rewardlang.ir.assumptions import with_memories
from rewardlang.ir.formulas import Formulas
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic
from rewardlang.syntax.source import Span

# Of the steps that fail in one episode, this many at each end are tried without rounding.
_STEPS_CONFIRMED = 8


class Explanation(NamedTuple):
    text: str
    span: Span | None
    # The values that tell the story, by the text that gives them.
    values: Mapping[str, Array] = {}


class Check(ABC):
    space: Space
    # Whether sizes and lengths far from the usual can make a difference to it.
    looks_far = True
    # What must hold on every step, if that is one condition. The solver looks for where it fails.
    claim: Node | None = None

    @abstractmethod
    def suspects(self, cases: Cases) -> Array:
        """Which cases fail in float64, which is quick to find out."""

    def confirmed(self, cases: Cases) -> list[bool]:
        """Which of these suspects fail for a reason that should be reported."""
        return [True] * len(cases)

    @abstractmethod
    def explain(self, case: Cases) -> Explanation:
        """What is wrong in one failing case."""

    def is_proved(self, deadline: Deadline) -> bool:
        return False

    def fails(self, case: Cases) -> bool:
        return (
            bool(self.suspects(case)[0] and self.space.allows(case)[0]) and self.confirmed(case)[0]
        )


def without_rounding(
    evaluator: CaseEvaluator, cases: Cases, wrong: Array, is_sound: Callable[[Any], bool]
) -> Array:
    """Of the steps (case, step) that are `wrong`, those whose exact value is not sound either."""
    early, late = wrong.cumsum(axis=1), wrong[:, ::-1].cumsum(axis=1)[:, ::-1]
    wrong = np.asarray(wrong & (np.minimum(early, late) <= _STEPS_CONFIRMED))
    rows, steps = wrong.nonzero()
    try:
        values = evaluator.exactly(cases, rows, steps) if len(rows) else ()
        wrong[rows, steps] = [not is_sound(value) for value in values]
    except Undecided:
        if len(cases) == 1:
            return np.zeros_like(wrong)
        for row in range(len(cases)):
            [wrong[row]] = without_rounding(evaluator, cases.select([row]), wrong[[row]], is_sound)
    return wrong


class Property(Check):
    claim: Node

    def __init__(self, statement: tree.Property, formulas: Formulas) -> None:
        self._name, self._span = statement.name.value, statement.value.span
        self._formulas, self.claim = formulas, formulas.properties[self._name]
        self.space = Space(formulas.model, [self.claim])
        self._evaluator = CaseEvaluator(formulas.model, [self.claim])

    def is_proved(self, deadline: Deadline) -> bool:
        from rewardlang.analysis.smt.claims import proves

        formulas, model = self._formulas, self._formulas.model
        loose = loose_tables(with_memories(model, [formulas.unshaped, *model.assumptions]), model)
        # A potential remembers its Φ, which may be of another number of rows than the claim sees.
        if loose & looped_tables(formulas.potentials.values()) & self.space.tables.keys():
            return False
        # `prev` takes the rows to stay, which nothing ensures if only the claim reads it.
        if loose - loose_tables(with_memories(model, [self.claim]), model):
            return False
        return proves(model, self.claim, self.space.assumptions.nodes, deadline, loose)

    def suspects(self, cases: Cases) -> Array:
        return ~np.asarray(self._evaluator(cases)[0].all(axis=1))

    def confirmed(self, cases: Cases) -> list[bool]:
        return [bool(steps.any()) for steps in self._false_steps(cases)]

    def explain(self, case: Cases) -> Explanation:
        step = int(self._false_steps(case)[0].argmax())
        number = case.arrays["step"][0, step + 1]
        parts = self._formulas.filled(dict(self._compared()))
        values = CaseEvaluator(self._formulas.model, [*parts.values()])(case) if parts else []
        message = f"`{self._name}` does not hold" + f" at step {number:.0f}" * self.space.episodic
        shown = {text: value[0, step] for text, value in zip(parts, values, strict=True)}
        return Explanation(str(Diagnostic("property", message, self._span)), self._span, shown)

    def _false_steps(self, cases: Cases) -> Array:
        """Where the property is false both as computed and without rounding."""
        return without_rounding(self._evaluator, cases, ~self._evaluator(cases)[0], bool)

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

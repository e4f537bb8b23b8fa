"""What the lints share: the spec, its bounds, and a way to run it."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.lints.player import Player
from rewardlang.ir import graph
from rewardlang.ir.formulas import assemble
from rewardlang.ir.graph import Node
from rewardlang.semantics.checker import Checked
from rewardlang.syntax import tree
from rewardlang.syntax.source import Span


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
        self.parts = self.model.by_path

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
    def unshaped(self) -> Node:
        """The reward without its potentials."""
        dropped = self.model.dropped | set(self.formulas.potentials)
        return assemble(self.model.model_copy(update={"dropped": dropped})).reward

    @cached_property
    def player(self) -> Player:
        """Computes the unshaped reward, and then each of `paid`."""
        return self.playing([self.unshaped, *self.paid.values()])

    @cached_property
    def _references(self) -> set[str]:
        if self.model.reward is None:
            return {"total"}
        return {node.data for node in graph.walk([self.model.reward]) if node.op == "reference"}

    def playing(self, nodes: Iterable[Node]) -> Player:
        self.deadline.enforce()
        return Player(self.checked, list(nodes), self.deadline)

    def place(self, path: str | None) -> Span:
        """The name of a term, or for None the `reward =` line, or else the first term."""
        if path:
            return self.checked.terms[path].name.span
        forms = (s.value.span for s in self.checked.statements if isinstance(s, tree.Reward))
        return next(forms, None) or self.place(next(iter(self.paid)))


def _enclosing(path: str) -> list[str]:
    names = path.split(".")
    return ["terms." + ".".join(names[: depth + 1]) for depth in range(len(names))]


def figure(value: object) -> str:
    """A number, or the start of an array, as a message gives it."""
    array = np.asarray(value)
    if array.ndim:
        return f"[{', '.join([*map(figure, array[:4]), *['…'] * (len(array) > 4)])}]"
    return str(array.item()) if array.dtype == np.bool_ else f"{array.item() + 0.0:.6g}"

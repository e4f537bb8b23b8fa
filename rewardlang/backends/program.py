"""What a backend is asked to compute."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from rewardlang.semantics.graph import Axis, Node, Variable

Run = Callable[[Sequence[Any]], Sequence[Any]]


class Output(NamedTuple):
    """A node, and the axes that its array must have after the batch axis."""

    node: Node
    axes: tuple[Axis, ...] = ()


class Program(Protocol):
    """Outputs compiled, with the params filled in.

    Each array has the batch axis, of length `batch` or 1, and then its variable's axes.
    `rows` gives the length of each of `tables`. The results share memory with nothing.
    """

    variables: list[Variable]
    tables: list[str]

    def prepared(self, batch: int, rows: Mapping[str, int], arrays: Sequence[Any]) -> Run:
        """A function of these arrays, or of others with the same shapes, dtypes and layouts."""

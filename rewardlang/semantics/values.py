"""What an expression can stand for while it is being checked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from rewardlang.ir import graph
from rewardlang.ir.components import ValueType
from rewardlang.ir.graph import Axis, Node
from rewardlang.syntax.diagnostics import SpecError, error, nearest_or_all
from rewardlang.syntax.source import Span


@dataclass(frozen=True)
class Typed:
    """A bool, number, vector or enum. `row` is set on the row of a table of vectors."""

    node: Node
    type: ValueType
    row: Axis | None = None

    @classmethod
    def of(cls, node: Node, length: int | None = None) -> "Typed":
        return cls(node, ValueType("bool" if node.is_bool else "number", length))


@dataclass(frozen=True)
class Record:
    fields: Mapping[str, "Value"]
    row: Axis | None = None


@dataclass(frozen=True)
class Table:
    name: str
    rows: int | None
    row_at: Callable[[Axis], "Value"]


@dataclass(frozen=True)
class Terms:
    """`terms`, before a path is chosen from it."""


@dataclass(frozen=True)
class Unusable:
    """A name that exists but cannot be read. With no reason, its error is already reported."""

    reason: str = ""
    hint: str | None = None


# A str is a string literal, which means something only beside an enum.
Value = Typed | Record | Table | Terms | Unusable | str


def map_nodes(value: Value, change: Callable[[Node], Node]) -> Value:
    match value:
        case Typed():
            return replace(value, node=change(value.node))
        case Record(fields):
            return replace(value, fields={k: map_nodes(v, change) for k, v in fields.items()})
        case Table(row_at=row_at):
            return replace(value, row_at=lambda axis: map_nodes(row_at(axis), change))
    return value


def detached(value: Value) -> Value:
    """The same value, no longer a row that compares by its index."""
    return replace(value, row=None) if isinstance(value, Typed | Record) else value


class Operand(NamedTuple):
    """A value and the text that gave it, so that a mismatch can point there."""

    value: Value
    span: Span

    def describe(self) -> str:
        match self.value:
            case Typed(type=kind):
                what = f"an {kind}" if kind.kind == "enum" else f"a {kind}"
            case Record(row=row):
                what = "a row of a table" if row else "a record"
            case Table():
                what = "a table"
            case str():
                what = "a string"
            case _:
                what = "the set of all terms"
        return f"`{self.span.excerpt}` is {what}"

    def mismatch(self, wanted: str, hint: str | None = None) -> SpecError:
        message = f"{self.describe()}, where {wanted} is needed"
        return error("type", message, self.span, hint or self._advice())

    def numeric(self, wanted: str = "a number or vector") -> Typed:
        """As a number or vector of numbers; a bool counts as 0 or 1."""
        if not isinstance(self.value, Typed) or self.value.type.kind == "enum":
            raise self.mismatch(wanted)
        return Typed.of(graph.as_number(self.value.node), self.value.type.length)

    def logical(self) -> Typed:
        if isinstance(self.value, Typed) and self.value.type.kind == "bool":
            return self.value
        is_number = isinstance(self.value, Typed) and self.value.type.kind == "number"
        advice = f"compare it, as in `{self.span.excerpt} != 0`" if is_number else None
        raise self.mismatch("a condition", advice)

    def number(self) -> Node:
        value = self.numeric("a number")
        if value.type.length is not None:
            advice = "reduce it with `sum`, `mean` or `norm`, or take one element with `[0]`"
            raise self.mismatch("one number", advice)
        return value.node

    def condition(self) -> Node:
        value = self.logical()
        if value.type.length is not None:
            raise self.mismatch("one condition", "reduce it with `any` or `all`")
        return value.node

    def option_of(self, enum: ValueType) -> Typed:
        """As a value of the given enum."""
        if isinstance(self.value, str):
            if self.value not in enum.options:
                message = f"{self.span.excerpt} is not one of {enum}"
                raise error("enum", message, self.span, nearest_or_all(self.value, enum.options))
            return Typed(graph.constant(enum.options.index(self.value)), enum)
        if isinstance(self.value, Typed) and self.value.type == enum:
            return self.value
        raise self.mismatch(f"one of {enum}", f'name it in quotes, as in `"{enum.options[0]}"`')

    def _advice(self) -> str | None:
        text = self.span.excerpt
        match self.value:
            case Typed(type=ValueType(options=[first, *_])):
                return f'compare it, as in `{text} == "{first}"`'
            case Record(fields):
                return f"take one of its fields, such as `{text}.{next(iter(fields), '…')}`"
            case Table():
                return f"loop over it, as in `sum(… for row in {text})`"
            case str():
                return "a string can only be compared with an enum"
            case Terms():
                return "name one term, as in `terms.NAME`, or use `total`"
        return None

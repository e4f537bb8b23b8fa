"""What an expression can stand for while it is being checked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from rewardlang.ir import graph
from rewardlang.ir.components import ValueType
from rewardlang.ir.graph import Axis, Node
from rewardlang.syntax.diagnostics import SpecError, error, nearest_or_all
from rewardlang.syntax.source import Span


@dataclass(frozen=True)
class Typed:
    """A bool, number, vector, quaternion or enum. `row` is set on the row of a table of vectors.

    `among` holds the options that an enum can have, where those are fewer than its type's.
    """

    node: Node
    type: ValueType
    row: Axis | None = None
    among: tuple[str, ...] = ()

    @classmethod
    def of(cls, node: Node, length: int | None = None, names: tuple[str, ...] = ()) -> "Typed":
        return cls(node, ValueType("bool" if node.is_bool else "number", length, names=names))

    def at(self, index: Node) -> Node:
        return graph.pick(self.node, self.type.axes[0], index)

    def take(self, positions: Iterable[int]) -> "Typed":
        index = graph.constant(tuple(positions))
        return Typed.of(self.at(index), len(index.data))


@dataclass(frozen=True)
class Record:
    fields: Mapping[str, "Value"]
    row: Axis | None = None


@dataclass(frozen=True)
class Table:
    """Whatever can be looped over. With no `name`, its rows are not those of an input.

    They may depend on the loops round the place where it was made, which are those below `level`.
    """

    name: str
    rows: int | None
    row_at: Callable[[Axis], "Value"]
    level: int = 0

    def axis(self, level: int) -> Axis:
        return Axis(level, 0 if self.name else self.rows or 0, self.name)

    def row(self, index: Node, level: int) -> "Value":
        axis = self.axis(level)
        return detached(map_nodes(self.row_at(axis), lambda node: graph.pick(node, axis, index)))


@dataclass(frozen=True)
class Terms:
    """`terms` or `weights`, before a path is chosen from it."""

    word: str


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
                what = f"the set of all {getattr(self.value, 'word', 'terms')}"
        return f"`{self.span.excerpt}` is {what}"

    def mismatch(self, wanted: str, hint: str | None = None) -> SpecError:
        message = f"{self.describe()}, where {wanted} is needed"
        return error("type", message, self.span, hint or self._advice())

    def numeric(self, wanted: str = "a number or vector") -> Typed:
        """As a number or vector of numbers; a bool counts as 0 or 1."""
        value = self.value
        if not isinstance(value, Typed) or value.type.kind == "enum" or value.type.is_quaternion:
            raise self.mismatch(wanted)
        return Typed.of(graph.as_number(value.node), value.type.length, value.type.names)

    def plain(self) -> Typed:
        """As bools or numbers, whichever it holds."""
        is_bool = isinstance(self.value, Typed) and self.value.type.kind == "bool"
        return self.logical() if is_bool else self.numeric()

    def vector(self, wanted: str = "a vector", hint: str | None = None) -> Typed:
        kind = self.value.type if isinstance(self.value, Typed) else None
        if kind is None or kind.length is None or kind.is_quaternion:
            raise self.mismatch(wanted, self._advice() or hint)
        return self.plain()

    def table(self, wanted: str = "a table or vector") -> Table:
        """As something to loop over."""
        if isinstance(self.value, Table):
            return self.value
        vector = self.vector(wanted)
        return Table("", vector.type.length, lambda at: Typed.of(vector.at(graph.position(at))))

    def logical(self) -> Typed:
        if isinstance(self.value, Typed) and self.value.type.kind == "bool":
            return self.value
        kind = self.value.type if isinstance(self.value, Typed) else None
        is_number = kind and kind.kind == "number" and not kind.is_quaternion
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

    def of_type(self, kind: ValueType) -> Typed:
        """As the enum, quaternion or vector that a declaration asks for."""
        if kind.kind == "enum":
            return self._option_of(kind)
        if not kind.is_quaternion:
            vector = self.vector(f"a {kind}")
            is_misnamed = kind.names and vector.type.names not in ((), kind.names)
            if vector.type.length != kind.length or is_misnamed:
                raise self.mismatch(f"a {kind}")
            vector = self.logical() if kind.kind == "bool" else self.numeric()
            return Typed.of(vector.node, kind.length, kind.names or vector.type.names)
        if not (isinstance(self.value, Typed) and self.value.type.is_quaternion):
            hint = "declare the input as a `quaternion(wxyz)` or a `quaternion(xyzw)`, or write "
            raise self.mismatch("a quaternion", hint + "`quaternion(w=…, x=…, y=…, z=…)`")
        if kind.names in ((), order := self.value.type.names):
            return self.value
        return Typed(self.value.take(map(order.index, kind.names)).node, kind)

    def _option_of(self, enum: ValueType) -> Typed:
        if isinstance(self.value, str):
            if self.value not in enum.options:
                message = f"{self.span.excerpt} is not one of {enum}"
                raise error("enum", message, self.span, nearest_or_all(self.value, enum.options))
            return Typed(graph.constant(enum.options.index(self.value)), enum, among=(self.value,))
        own = self.value.type.options if isinstance(self.value, Typed) else ()
        if isinstance(self.value, Typed) and own and set(own) <= set(enum.options):
            node = self.value.node
            if own != enum.options[: len(own)]:
                places = graph.constant(tuple(map(enum.options.index, own)))
                node = graph.pick(places, places.axes[0], graph.apply("number", node))
            return Typed(node, enum, among=self.value.among or own)
        raise self.mismatch(f"one of {enum}", f'name it in quotes, as in `"{enum.options[0]}"`')

    def _advice(self) -> str | None:
        text = self.span.excerpt
        match self.value:
            case Typed(type=ValueType(options=[first, *_])):
                return f'compare it, as in `{text} == "{first}"`'
            case Typed(type=ValueType(is_quaternion=True)):
                return f"use `rotate`, `unrotate`, `angle_between` or `yaw`, or read `{text}.w`"
            case Record(fields):
                return f"take one of its fields, such as `{text}.{next(iter(fields), '…')}`"
            case Table():
                return f"loop over it, as in `sum(… for row in {text})`"
            case str():
                return "a string can only be compared with an enum"
            case Terms(word):
                return f"name one term, as in `{word}.NAME`, or use `total`"
        return None

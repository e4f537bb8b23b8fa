"""The syntax tree: what a file says, before any of it is checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, dataclass_transform

from rewardlang.syntax.source import Span


@dataclass_transform(frozen_default=True)
class _Dataclasses:
    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, eq=False, repr=False)


class Syntax(_Dataclasses):
    span: Span

    def children(self) -> Iterator["Syntax"]:
        for value in vars(self).values():
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, Syntax):
                    yield item


class Expr(Syntax):
    pass


class Number(Expr):
    value: float


class Text(Expr):
    value: str


class Name(Expr):
    """A name, or in `drop`, `set` and keyword arguments a dotted path."""

    value: str


class Attribute(Expr):
    base: Expr
    name: Name


class Slice(Expr):
    start: Expr | None
    stop: Expr | None
    step: Expr | None


class Index(Expr):
    base: Expr
    subscripts: tuple[Expr, ...]


class Keyword(Syntax):
    name: Name
    value: Expr


class Call(Expr):
    function: Expr
    arguments: tuple[Expr, ...]
    keywords: tuple[Keyword, ...]


class Unary(Expr):
    operator: str
    operand: Expr


class Chain(Expr):
    """Operators of one precedence, left to right. Flat, so that a long sum is not a deep tree."""

    operands: tuple[Expr, ...]
    operators: tuple[str, ...]


class Comparison(Chain):
    pass


class Conditional(Expr):
    then: Expr
    condition: Expr
    otherwise: Expr


class Vector(Expr):
    items: tuple[Expr, ...]


class Starred(Expr):
    vector: Expr


class Choices(Expr):
    items: tuple[Expr, ...]


class Loop(Syntax):
    variables: tuple[Name, ...]
    collection: Expr
    filters: tuple[Expr, ...]


class Generator(Expr):
    element: Expr
    loops: tuple[Loop, ...]


class Comprehension(Generator):
    """In square brackets: a vector, unless it stands directly inside a reduction."""


class Bounds(Syntax):
    low: Expr
    high: Expr


class Type(Syntax):
    kind: Literal["bool", "number", "vector", "quaternion", "enum", "record", "table"]
    size: Expr | None = None
    # An enum's options, a vector's elements, or a quaternion's order.
    names: tuple[Name, ...] = ()
    fields: tuple["Field", ...] = ()
    element: "Type | None" = None


class Field(Syntax):
    name: Name
    type: Type
    bounds: Bounds | None
    constant: str | None
    source: Expr | None
    start: Expr | None


class Parameter(Syntax):
    name: Name
    type: Type | None
    default: Expr | None


class Statement(Syntax):
    pass


class Broken(Statement):
    """A statement with a syntax error: its first two words, so that later ones are not blamed."""

    word: str
    name: str


class World(Statement):
    name: Name | Text


class Import(Statement):
    file: Text


class Extends(Import):
    pass


class Discount(Statement):
    value: Expr


class Reward(Statement):
    value: Expr


class Assume(Statement):
    value: Expr


class Named(Statement):
    name: Name


class Input(Named):
    field: Field


class Param(Named):
    value: Expr
    bounds: Bounds | None


class Let(Named):
    value: Expr


class Def(Named):
    parameters: tuple[Parameter, ...]
    body: Expr


class Memory(Named):
    type: Type | None
    start: Expr
    next: Expr


class Map(Named):
    options: tuple[Keyword, ...]
    drawing: Expr


class MapField(Named):
    value: Expr


class Component(Named):
    kind: Literal["term", "potential", "group", "blend"]
    weight: Expr | None
    neutral: Expr | None = None
    value: Expr | None = None
    members: tuple["Component", ...] = ()


class Cost(Named):
    weight: Expr | None
    value: Expr


class Metric(Named):
    value: Expr


class Objective(Metric):
    over: Literal["sum", "mean", "last", "max"]
    better: Literal["higher", "lower"]


class Property(Named):
    value: Expr


class Drop(Statement):
    path: Name


class Set(Statement):
    path: Name
    value: Expr


class Ablation(Named):
    edits: tuple[Drop | Set, ...]


def dotted(expression: Expr) -> str | None:
    """`a.b.c` as text, or None if the expression is anything else."""
    parts = []
    while isinstance(expression, Attribute):
        parts.append(expression.name.value)
        expression = expression.base
    return ".".join([expression.value, *parts[::-1]]) if isinstance(expression, Name) else None

"""`input` declarations, flattened to one array for each field."""

from rewardlang.ir.components import (
    BOOL,
    NUMBER,
    Input,
    PathStep,
    Range,
    SourcePath,
    ValueType,
    quaternion,
)
from rewardlang.ir.graph import Axis
from rewardlang.ir.sources import SourceError, check_against
from rewardlang.ir.unrolling import Numbers
from rewardlang.semantics.namespace import Namespace
from rewardlang.semantics.operators import checked_length
from rewardlang.semantics.values import Record, Table, Typed, Unusable, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error, listing, nearest
from rewardlang.syntax.names import refuse_repeats

# An input as it nests, before it is flattened.
Layout = Input | Unusable | dict[str, "Layout"]

ROOTS = ("obs", "action", "info", "env")
_ORDERS = "write `quaternion(wxyz)` for MuJoCo's order, or `quaternion(xyzw)` for scipy's"


def flatten(layout: Layout) -> list[Input]:
    if isinstance(layout, dict):
        return [leaf for field in layout.values() for leaf in flatten(field)]
    return [layout] if isinstance(layout, Input) else []


def value_of(name: str, layout: Layout, row: Axis | None = None) -> Value:
    leaves = flatten(layout)
    is_table = bool(leaves) and leaves[0].table == name
    if is_table and row is None:
        return Table(name, leaves[0].rows, lambda axis: value_of(name, layout, axis))
    if isinstance(layout, dict):
        fields = {key: value_of(f"{name}.{key}", field, row) for key, field in layout.items()}
        return Record(fields, row if is_table else None)
    if isinstance(layout, Unusable):
        return layout
    return Typed(layout.leaf(row), layout.type, row if is_table else None)


def declare(namespace: Namespace, field: tree.Field, parent: Input | None = None) -> Layout:
    """`parent` carries down the enclosing name, table and source."""
    key, kind = field.name.value, field.type
    name = f"{parent.name}.{key}" if parent else key
    table, rows = (parent.table, parent.rows) if parent else ("", None)
    source = parent.source.child(key) if parent and parent.source else None
    if field.source:
        source = _source_path(namespace, field.source)
    if kind.kind == "table":
        if table:
            raise error("type", "a table cannot hold a table", kind.span)
        table, rows = name, _size(namespace, kind.size) if kind.size else None
    constant = bool(field.constant or (parent and parent.constant))
    declared = Input(
        name=name, type=NUMBER, table=table, rows=rows, constant=constant, source=source
    )
    if kind.kind in ("record", "table") and kind.element is None:
        return _fields(namespace, field, declared)
    value_type = type_of(namespace, kind.element if kind.element and kind.kind == "table" else kind)
    if field.bounds and (value_type.kind != "number" or value_type.is_quaternion):
        raise error("type", f"{value_type} has no range", field.bounds.span)
    low, high = namespace.bounds(field.bounds, value_type.length)
    if value_type.is_quaternion:
        if not value_type.names:
            raise error("type", "a quaternion needs the order of its numbers", kind.span, _ORDERS)
        low, high = -1.0, 1.0
    start = field.start and _start(namespace, field.start, value_type)
    details = {"type": value_type, "low": low, "high": high, "start": start}
    declared = declared.model_copy(update=details)
    try:
        check_against(declared, namespace.samples)
    except SourceError as failure:
        raise error("source", str(failure), (field.source or field).span) from None
    return declared


def type_of(namespace: Namespace, kind: tree.Type) -> ValueType:
    refuse_repeats(kind.names)
    names = tuple(name.value for name in kind.names)
    if kind.kind == "enum":
        return ValueType("enum", options=names)
    if kind.kind == "quaternion":
        if names and names[0] not in ("wxyz", "xyzw"):
            raise error("type", f"`{names[0]}` is not an order", kind.names[0].span, _ORDERS)
        return quaternion("".join(names))
    element = BOOL if (kind.element or kind).kind == "bool" else NUMBER
    length = _size(namespace, kind.size) if kind.size else len(names)
    return element._replace(length=length or None, names=names)


def _fields(namespace: Namespace, field: tree.Field, declared: Input) -> Layout:
    if extra := field.bounds or field.start:
        message = f"a whole {field.type.kind} has no range or start value"
        raise error("type", message, extra.span, "give it to the fields that need it")
    if not field.type.fields:
        raise error("type", f"a {field.type.kind} needs at least one field", field.type.span)
    refuse_repeats(member.name for member in field.type.fields)
    return {member.name.value: declare(namespace, member, declared) for member in field.type.fields}


def _size(namespace: Namespace, expression: tree.Expr) -> int:
    size = namespace.evaluator.integer(namespace.evaluate(expression), "a length")
    return checked_length(size, expression.span)


def _start(namespace: Namespace, expression: tree.Expr, kind: ValueType) -> Numbers:
    if kind.kind == "enum" or kind.is_quaternion:
        operand = namespace.evaluate(expression)
        numbers = operand._replace(value=Typed.of(operand.of_type(kind).node, kind.length))
        return namespace.evaluator.constant(numbers, "a start value")
    value = namespace.shaped(expression, "a start value", kind.length)
    if kind.kind == "bool" and not {0, 1}.issuperset(
        value if isinstance(value, tuple) else [value]
    ):
        raise error("type", "a bool starts as `True` or `False`", expression.span)
    return value


def _source_path(namespace: Namespace, expression: tree.Expr) -> SourcePath:
    match expression:
        case tree.Name(value=root) if root in ROOTS:
            return SourcePath(root)
        case (
            tree.Attribute(base=base, name=key)
            | tree.Index(base=base, subscripts=[tree.Text() as key])
        ):
            if key.value.startswith("_"):
                raise error("source", "a source cannot reach a name that starts with `_`", key.span)
            return _source_path(namespace, base).child(key.value)
        case tree.Index(base=base, subscripts=subscripts):
            step: PathStep = tuple(_subscript(namespace, part) for part in subscripts)
            return _source_path(namespace, base).child(step)
        case tree.Call():
            raise error("source", "a source cannot call anything", expression.span)
    message = f"a source is a path that starts at one of {listing(ROOTS)}"
    hint = nearest(expression.span.excerpt, ROOTS) or "compute values with `let`"
    raise error("source", message, expression.span, hint)


def _subscript(namespace: Namespace, part: tree.Expr) -> int | Range | tuple[int, ...]:
    def integer(expression: tree.Expr) -> int:
        return namespace.evaluator.integer(namespace.evaluate(expression), "an index in a source")

    if isinstance(part, tree.Vector):
        return tuple(map(integer, part.items))
    if not isinstance(part, tree.Slice):
        return integer(part)
    ends = Range(*(integer(end) if end else None for end in (part.start, part.stop, part.step)))
    if ends.step == 0:
        raise error("index", "the step of a slice cannot be 0", part.span)
    return ends

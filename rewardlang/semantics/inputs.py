"""`input` declarations, flattened to one array for each field."""

from rewardlang import limits
from rewardlang.ir.components import (
    BOOL,
    NUMBER,
    Input,
    PathStep,
    Range,
    SourcePath,
    ValueType,
)
from rewardlang.ir.graph import Axis
from rewardlang.ir.sources import SourceError, check_against
from rewardlang.ir.unrolling import Numbers
from rewardlang.semantics.namespace import Namespace
from rewardlang.semantics.values import Record, Table, Typed, Unusable, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error, listing, nearest
from rewardlang.syntax.names import refuse_repeats

# An input as it nests, before it is flattened.
Layout = Input | Unusable | dict[str, "Layout"]

_ROOTS = ("obs", "action", "info", "env")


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
    value_type = type_of(namespace, kind.element or kind)
    if field.bounds and value_type.kind != "number":
        raise error("type", f"{value_type} has no range", field.bounds.span)
    low, high = namespace.bounds(field.bounds, value_type.length)
    start = field.start and _start(namespace, field.start, value_type)
    details = {"type": value_type, "low": low, "high": high, "start": start}
    declared = declared.model_copy(update=details)
    try:
        check_against(declared, namespace.samples)
    except SourceError as failure:
        raise error("source", str(failure), (field.source or field).span) from None
    return declared


def type_of(namespace: Namespace, kind: tree.Type) -> ValueType:
    if kind.kind == "enum":
        refuse_repeats(kind.options)
        return ValueType("enum", options=tuple(option.value for option in kind.options))
    if kind.size:
        return ValueType("number", _size(namespace, kind.size))
    return BOOL if kind.kind == "bool" else NUMBER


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
    if not 1 <= size <= limits.VECTOR_LENGTH:
        message = f"a length must be from 1 to {limits.VECTOR_LENGTH:,}, not {size:,}"
        raise error("limit" if size > 0 else "shape", message, expression.span)
    return size


def _start(namespace: Namespace, expression: tree.Expr, kind: ValueType) -> Numbers:
    if kind.kind == "enum":
        operand = namespace.evaluate(expression)
        option = operand._replace(value=Typed.of(operand.option_of(kind).node))
        return namespace.evaluator.constant(option, "a start value")
    value = namespace.shaped(expression, "a start value", kind.length)
    if kind.kind == "bool" and value not in (0, 1):
        raise error("type", "a bool starts as `True` or `False`", expression.span)
    return value


def _source_path(namespace: Namespace, expression: tree.Expr) -> SourcePath:
    match expression:
        case tree.Name(value=root) if root in _ROOTS:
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
    message = f"a source is a path that starts at one of {listing(_ROOTS)}"
    hint = nearest(expression.span.excerpt, _ROOTS) or "compute values with `let`"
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

"""Fields of records, elements and slices of vectors, rows and columns of tables."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node, apply
from rewardlang.ir.unrolling import static_value
from rewardlang.semantics.loops import Elements
from rewardlang.semantics.values import Operand, Record, Table, Typed, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error, listing, nearest_or_all
from rewardlang.syntax.names import Scope
from rewardlang.syntax.source import Span

if TYPE_CHECKING:
    from rewardlang.semantics.expressions import Evaluator


def field(base: Operand, name: tree.Name | tree.Text) -> Value:
    text, value = base.span.excerpt, base.value
    if isinstance(value, Table):
        form = "[row.{} for row in {}]" if value.rows else "sum(row.{} for row in {})"
        raise base.mismatch("a record", f"loop over it: `{form.format(name.value, text)}`")
    if isinstance(value, Typed) and value.type.names:
        return Typed.of(value.at(graph.constant(_place_of(base, value.type.names, name))))
    if not isinstance(value, Record):
        hint = "take an element with `[0]`" if name.value in ("x", "y", "z") else None
        if isinstance(value, Typed) and value.type.length:
            hint = "take an element with `[0]`, or name them: `input v: vector(x, y, z)`"
        raise error("type", f"{base.describe()}, and has no fields", name.span, hint)
    if name.value not in value.fields:
        hint = nearest_or_all(name.value, value.fields)
        raise error("unknown-field", f"`{text}` has no field `{name.value}`", name.span, hint)
    return value.fields[name.value]


def index(evaluator: "Evaluator", expression: tree.Index, scope: Scope) -> Value:
    base = evaluator.evaluate(expression.base, scope)
    return _Indexer(evaluator, scope, expression.span).indexed(base, expression.subscripts)


class _Indexer:
    def __init__(self, evaluator: "Evaluator", scope: Scope, span: Span) -> None:
        self._evaluator, self._scope, self._span = evaluator, scope, span

    def indexed(self, base: Operand, subscripts: Sequence[tree.Expr]) -> Value:
        for done, subscript in enumerate(subscripts, 1):
            if isinstance(base.value, Record):
                value = field(base, self._key(subscript))
            elif isinstance(base.value, Table) and isinstance(subscript, tree.Slice):
                return self._column(base.value, subscript, subscripts[done:])
            elif isinstance(base.value, Table):
                operand = self._operand(subscript)
                where = _checked(operand, operand.number(), base.value.rows)
                value = base.value.row(where, base.value.level)
            else:
                value = _by_name(base, subscript) or self._elements(base, subscript)
            base = Operand(value, self._span)
        return base.value

    def _operand(self, expression: tree.Expr) -> Operand:
        return self._evaluator.evaluate(expression, self._scope)

    def _key(self, subscript: tree.Expr) -> tree.Text:
        """`obs["a key"]` in a Dict space and `obs[0]` in a Tuple space are fields too."""
        if isinstance(subscript, tree.Slice):
            raise error("type", "a record cannot be sliced", subscript.span)
        key = self._operand(subscript)
        name = key.value if isinstance(key.value, str) else self._evaluator.integer(key, "a key")
        return tree.Text(subscript.span, str(name))

    def _column(self, table: Table, rows: tree.Slice, rest: Sequence[tree.Expr]) -> Value:
        """A vector if it can be one, and otherwise a narrower table."""

        def row_at(axis: Axis) -> Value:
            return self.indexed(Operand(table.row_at(axis), self._span), rest)

        is_whole = not (rows.start or rows.stop or rows.step)
        with self._evaluator.loop(self._span, table.name, table.rows or 0) as axis:
            cell = row_at(axis)
        if table.rows and isinstance(cell, Typed) and not (cell.type.length or cell.type.options):
            cells = Elements(Operand(cell, self._span), [axis], lengths=(table.rows,))
            column = cells.vector(self._span)
            return column if is_whole else self._elements(Operand(column, self._span), rows)
        if not (is_whole and rest):
            hint = "loop over it with a filter, or declare the slice as an input with `from`"
            raise error("type", "a table cannot be sliced", rows.span, hint)
        return Table(table.name, table.rows, row_at, self._evaluator.loops)

    def _elements(self, base: Operand, subscript: tree.Expr) -> Typed:
        vector = base.vector()
        if isinstance(subscript, tree.Slice):
            indices = self._moving_slice(base, subscript) or self._slice(base, subscript)
        else:
            operand = self._operand(subscript)
            indices = _positions(operand)
            _checked(operand, indices.node, vector.type.length)
        return Typed.of(vector.at(indices.node), indices.type.length)

    def _slice(self, base: Operand, subscript: tree.Slice) -> Typed:
        length = base.vector().type.axes[0].size
        ends = [
            self._evaluator.integer(self._operand(end), "a slice's bound") if end else None
            for end in (subscript.start, subscript.stop, subscript.step)
        ]
        if ends[2] == 0:
            raise error("index", "the step of a slice cannot be 0", subscript.span)
        chosen = range(length)[slice(*ends)]
        if not chosen or any(end is not None and abs(end) > length for end in ends[:2]):
            problem = "reaches past the end" if chosen else "is empty"
            raise error("index", f"this slice {problem}: {base.describe()}", subscript.span)
        return Typed.of(graph.constant(tuple(map(float, chosen))), len(chosen))

    def _moving_slice(self, base: Operand, subscript: tree.Slice) -> Typed | None:
        """One that follows a loop and keeps its length, such as `v[3 * i:3 * i + 3]`."""
        if not (self._evaluator.loops and subscript.start and subscript.stop) or subscript.step:
            return None
        start, stop = (self._operand(end).number() for end in (subscript.start, subscript.stop))
        width, is_fractional = apply("sub", stop, start), apply("mod", start, graph.ONE)
        wanted = [("least", start), ("least", width), ("greatest", width), ("greatest", stop)]
        found = [
            static_value(graph.reduced(op, node, node.axes), self._evaluator.params)
            for op, node in [*wanted, ("greatest", is_fractional)]
        ]
        if not start.axes or None in found:
            return None
        first, length, longest, end, fraction = (float(value) for value in found)  # type: ignore[arg-type]
        self._evaluator.build_in(width, subscript.span)
        if length != longest or length < 1 or length % 1 or fraction:
            message = "a slice in a loop must have whole bounds, and one length throughout"
            raise error("index", message, subscript.span)
        if first < 0 or end > base.vector().type.axes[0].size:
            message = f"this slice runs from {first:g} to {end:g}, but {base.describe()}"
            raise error("index", message, subscript.span)
        return Typed.of(apply("add", start, graph.constant(tuple(range(int(length))))), int(length))


def _by_name(base: Operand, subscript: tree.Expr) -> Value | None:
    """`q["knee"]`, or a vector for `q["*_knee"]` and `q[["hip", "knee"]]`."""
    items = subscript.items if isinstance(subscript, tree.Vector) else (subscript,)
    texts = [item for item in items if isinstance(item, tree.Text)]
    if len(texts) < len(items) or not isinstance(vector := base.value, Typed):
        return None
    if not (names := vector.type.names):
        hint = "name them in its declaration: `input q: vector(left_hip, left_knee, …)`"
        raise error("type", f"{base.describe()}, whose elements have no names", texts[0].span, hint)
    places = []
    for text in texts:
        if text.value in names or set(text.value).isdisjoint("*?["):
            if text is subscript:
                return field(base, text)
            places.append(_place_of(base, names, text))
        elif matches := [i for i, name in enumerate(names) if fnmatchcase(name, text.value)]:
            places += matches
        else:
            message = f"no element of `{base.span.excerpt}` matches {text.span.excerpt}"
            raise error("unknown-field", message, text.span, f"it has {listing(names)}")
    chosen = tuple(names[place] for place in places)
    is_named = len(set(chosen)) == len(chosen) and not vector.type.is_quaternion
    return Typed.of(vector.take(places).node, len(places), chosen if is_named else ())


def _place_of(base: Operand, names: Sequence[str], name: tree.Name | tree.Text) -> int:
    if name.value not in names:
        message = f"`{base.span.excerpt}` has no element `{name.value}`"
        raise error("unknown-field", message, name.span, nearest_or_all(name.value, names))
    return names.index(name.value)


def _positions(operand: Operand) -> Typed:
    value = operand.value
    if isinstance(value, Typed) and value.type.kind == "enum":
        return Typed.of(graph.apply("number", value.node))
    if isinstance(value, Typed) and value.type.kind == "bool" and value.type.length:
        raise operand.mismatch("an index", "filter in a generator: `sum(x for x in v if x > 0)`")
    return operand.numeric("an index")


def _checked(operand: Operand, node: Node, size: int | None) -> Node:
    known = static_value(node, {})
    for value in known if isinstance(known, tuple) else [] if known is None else [known]:
        if not value.is_integer():
            raise error("index", f"an index must be a whole number, not {value:g}", operand.span)
        if size is not None and not -size <= value < size:
            message = f"index {value:g} is out of range for a length of {size}"
            raise error("index", message, operand.span, f"indices run from 0 to {size - 1}")
    return node

"""The statements `map` and `field`, and the reading of a field at a position."""

import inspect
import math
from functools import partial
from typing import Any

from rewardlang import limits
from rewardlang.fields import Grid
from rewardlang.fields._decays import DECAYS
from rewardlang.fields._legend import AXES, XY
from rewardlang.ir import graph
from rewardlang.ir.lookups import BUILDERS, SMOOTH, Field, Recipe, Values, built_once
from rewardlang.ir.smoothing import SmoothValues
from rewardlang.loading.map_rows import grid_of, stated_settings, too_many_cells, typed_rows
from rewardlang.semantics.arguments import bind, by_parameter
from rewardlang.semantics.expressions import Evaluator, Function
from rewardlang.semantics.namespace import Namespace
from rewardlang.semantics.values import Typed, Unusable, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError, error, listing, nearest_or_all
from rewardlang.syntax.names import Scope, refuse_repeats
from rewardlang.syntax.source import Span


class Maps:
    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self.grids: dict[str, Grid] = {}
        self.fields = namespace.evaluator.fields
        # For each map, the settings that would have it built again.
        self._settings: dict[str, set[str]] = {}
        self._cells = self._work = 0

    def add_map(self, statement: tree.Map) -> Value:
        refuse_repeats((option.name for option in statement.options), verb="given")
        options = {option.name.value: self._option(option) for option in statement.options}
        name, rows = statement.name.value, self.rows(statement.drawing)
        self._count(self.grids, "maps", statement.name.span)
        _refuse_overruled(statement, rows)
        self.grids[name] = grid_of(rows, **options)
        numbers = (option for option in statement.options if option.name.value != "axes")
        self._settings[name] = {name, *self._params(numbers)}
        hint = f'make a field of it, as in `field near = goal_reward_field({name}, "G")`'
        return Unusable(f"`{name}` is a map, which only a `field` can use", hint)

    def rows(self, drawing: tree.Expr) -> tuple[str, ...]:
        self._cells += sum(len(r.value) for r in drawing.children() if isinstance(r, tree.Text))
        if self._cells > limits.MAP_CELLS:
            raise too_many_cells(drawing.span)
        return typed_rows(drawing)

    def add_field(self, statement: tree.MapField) -> Function:
        name, call = statement.name.value, statement.value
        builder = tree.dotted(call.function) if isinstance(call, tree.Call) else None
        if not isinstance(call, tree.Call) or builder not in BUILDERS:
            place = call.function.span if isinstance(call, tree.Call) else call.span
            message = f"a field is one call of {listing(BUILDERS)}"
            hint = nearest_or_all(builder, BUILDERS) if builder else "do the arithmetic in a term"
            raise error("field", message, place, hint)
        parameters = inspect.signature(BUILDERS[builder]).parameters
        defaults = {key: p.default for key, p in parameters.items() if p.default is not p.empty}
        given = by_parameter(call, [*parameters, SMOOTH], [*defaults, SMOOTH])
        drawn, goals = (given.pop(key) for key in list(parameters)[:2])
        grid = self._grid(drawn)
        options = defaults | {key: self._argument(builder, key, given[key]) for key in given}
        # A run's id hashes the options, so this one is there only when it is on.
        if options.pop(SMOOTH, False):
            options[SMOOTH] = True
        recipe = Recipe(builder, _regions(goals, grid), tuple(options.items()))
        self._count(self.fields, "fields", statement.name.span)
        self._spend(_work(grid, recipe), statement.name.span)
        try:
            values = built_once(SmoothValues if recipe.is_smooth else Values, grid, recipe)
        except ValueError as failure:
            raise _misfit(str(failure), call, given) from None
        numbers = (value for key, value in given.items() if key != "decay")
        settings = frozenset(self._settings[tree.dotted(drawn) or ""] | self._params(numbers))
        self.fields[name] = Field(name, grid, recipe, settings, values)
        return partial(_read, self.fields[name])

    def allow_for(self, settings: dict[str, Any], span: Span) -> None:
        """Checking an ablation builds the fields that it changes, so those count too."""
        swapped = [grid_of(settings[name]) for name in settings.keys() & self.grids.keys()]
        for field in self.fields.values():
            if not field.settings.isdisjoint(settings):
                grids = [field.grid, *swapped]
                self._spend(max(_work(grid, field.recipe, at_worst=True) for grid in grids), span)

    def _option(self, option: tree.Keyword) -> Any:
        namespace, name, value = self._namespace, option.name.value, option.value
        if name == "cell_size":
            return self._positive(value, name)
        if name == "diagonal":
            return self._flag(value, name)
        if name == "axes":
            if isinstance(value, tree.Name | tree.Text) and value.value in AXES:
                return value.value
            hint = "with `xy`, x runs right and y up; by default a position is [row, column]"
            raise error("enum", "`axes` is `xy` or `row_column`", value.span, hint)
        origin = namespace.constant(value, "`origin`")
        if not isinstance(origin, tuple) or len(origin) != 2:
            hint = "give the low corner of the first cell, as in `origin [-1, -1]`"
            raise error("shape", "`origin` must be a vector[2]", value.span, hint)
        return origin

    def _grid(self, expression: tree.Expr) -> Grid:
        name = expression.value if isinstance(expression, tree.Name) else ""
        if name in self.grids:
            self._namespace.used.add(name)
            return self.grids[name]
        if self._namespace.scope.get(name) == Unusable():
            raise SpecError()
        hint = nearest_or_all(name, self.grids) if self.grids else 'add `map maze = "FILE"` above'
        message = f"`{expression.span.excerpt}` is not a map that is declared above"
        raise error("unknown-name", message, expression.span, hint)

    def _argument(self, builder: str, name: str, expression: tree.Expr) -> str | float:
        if name == SMOOTH:
            return self._flag(expression, name)
        if name != "decay":
            return self._positive(expression, name)
        decay = expression.value if isinstance(expression, tree.Text) else None
        if decay is None or decay not in DECAYS[builder]:
            message = f"`decay` is one of {listing(DECAYS[builder])} here, in quotes"
            other = next((key for key in DECAYS if decay in DECAYS[key]), None)
            raise error("enum", message, expression.span, f"`{other}` has it" if other else None)
        return decay

    def _flag(self, expression: tree.Expr, name: str) -> bool:
        self._namespace.evaluate(expression).condition()
        return bool(self._namespace.number(expression, f"`{name}`"))

    def _positive(self, expression: tree.Expr, name: str) -> float:
        value = self._namespace.number(expression, f"`{name}`")
        if value <= 0:
            message = f"`{name}` must be positive, but is {value:g}"
            hint = None if name == "cell_size" else "for a penalty, give the term a negative weight"
            raise error("range", message, expression.span, hint)
        return value

    def _params(self, parts: Any) -> set[str]:
        expressions = (part.value if isinstance(part, tree.Keyword) else part for part in parts)
        nodes = graph.walk(self._namespace.evaluate(part).numeric().node for part in expressions)
        return {node.data for node in nodes if node.op == "param"}

    def _count(self, declared: dict[str, Any], what: str, span: Span) -> None:
        if len(declared) >= limits.FIELDS:
            raise error("limit", f"there are more than {limits.FIELDS} {what}", span)

    def _spend(self, work: int, span: Span) -> None:
        self._work += work
        if self._work > limits.FIELD_CELLS:
            message = f"the fields have more than {limits.FIELD_CELLS:,} cells in all"
            hint = "a smooth field, a wide Gaussian and what an ablation rebuilds all count extra"
            raise error("limit", message, span, hint)


def _refuse_overruled(statement: tree.Map, rows: tuple[str, ...]) -> None:
    """A map that is swapped in brings its own settings, but the declared file may not differ."""
    place = statement.drawing.span
    if statement.span.contains(place) and place.text.endswith(("'", '"')):
        stated = stated_settings(rows)
        for option in statement.options:
            if option.name.value in stated:
                message = f"{place.excerpt} states its own `{option.name.value}`"
                raise error("map", message, option.span, "remove it here, or from that file")


def _work(grid: Grid, recipe: Recipe, at_worst: bool = False) -> int:
    """In cells of a plain field. Spreading heat takes longer the further it goes."""
    bandwidth = float(dict(recipe.options).get("bandwidth") or 0)
    spread = math.inf if bandwidth and at_worst else bandwidth / grid.cell_size
    return max(grid.floor.size, 2_000) * (int(min(1 + spread / 10, 10)) + 3 * recipe.is_smooth)


def _regions(expression: tree.Expr, grid: Grid) -> tuple[str, ...]:
    is_list = isinstance(expression, tree.Vector | tree.Choices)
    names = set()
    for item in expression.children() if is_list else [expression]:
        if not isinstance(item, tree.Text):
            hint = 'write `"G"`, or `["A", "B"]` for the nearest of several'
            raise error(
                "type", "a region is a name or a letter of the map, in quotes", item.span, hint
            )
        if item.value not in grid.regions:
            hint = nearest_or_all(item.value, grid.regions)
            raise error("field", f"the map has no region {item.span.excerpt}", item.span, hint)
        names.add(item.value)
    return tuple(sorted(names))


def _misfit(problem: str, call: tree.Call, given: dict[str, tree.Expr]) -> SpecError:
    """An argument that the decay does not use, or one that it needs and lacks."""
    spare = next((key for key in given if f"does not use {key}" in problem), None)
    hint = f"remove `{spare}`" if spare else f"add `{problem.split()[0]}=…`"
    place = given[spare] if spare else given.get("decay", call)
    return error("arguments", problem.replace("'", '"'), place.span, hint)


def _read(field: Field, evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    [operand] = bind(evaluator, call, scope, ["position"], {}).values()
    position = operand.numeric("a position")
    if position.type.length != 2:
        form = "[x, y]" if field.grid.axes == XY else "[row, column]"
        raise operand.mismatch("a vector[2]", f"a position is `{form}`")
    coordinates = (graph.pick(position.node, graph.lane(2), graph.constant(i)) for i in (0, 1))
    return Typed.of(graph.apply("lookup", *coordinates, data=field))

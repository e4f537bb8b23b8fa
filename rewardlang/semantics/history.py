"""The functions that look back over an episode. All but a short `prev` keep a memory."""

from collections.abc import Callable
from functools import partial

from rewardlang import limits
from rewardlang.ir import graph
from rewardlang.ir.components import Memory, maker_of
from rewardlang.ir.folding import fold
from rewardlang.ir.graph import FALSE, ONE, TRUE, ZERO, Axis, Node, apply
from rewardlang.ir.operations import REDUCTIONS
from rewardlang.semantics import changes
from rewardlang.semantics.arguments import bind
from rewardlang.semantics.expressions import Evaluator, Function
from rewardlang.semantics.values import Operand, Typed, Value, detached, map_nodes
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error
from rewardlang.syntax.names import Scope
from rewardlang.syntax.source import Span

# Up to here `prev` keeps each input at each lag, as nested calls do. Beyond, it keeps one array.
_MOST_LAGS = 4
# The level of that array's axis for a vector: after every loop's, and before the lane.
_LEVEL = 500
# The start of each, and its next value from the old one and the condition.
_OF_CONDITIONS: dict[str, tuple[Node, Callable[[Node, Node], Node]]] = {
    "once": (FALSE, partial(apply, "or")),
    "ever": (FALSE, partial(apply, "or")),
    "always": (TRUE, partial(apply, "and")),
    "streak": (ZERO, lambda old, holds: apply("where", holds, apply("add", old, ONE), ZERO)),
}


def _prev(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    one = Operand(Typed.of(ONE), call.span)
    operand, given = bind(evaluator, call, scope, ["value", "n"], {"n": one}).values()
    steps = _steps(evaluator, given, least=0)

    def earlier(node: Node) -> Node:
        _refuse_the_reward(evaluator, node, operand.span, "prev")
        # Inside a memory's `next`, its name already looks back a step, which only a lag allows for.
        known = evaluator.inputs.keys() | evaluator.memories.keys()
        if steps <= _MOST_LAGS or any(v.data.name not in known for v in graph.variables([node])):
            return graph.previous(_reading_its_tables(node, evaluator), evaluator.origins, steps)
        axis = Axis(_LEVEL, steps) if any(a.is_lane for a in node.axes) else graph.lane(steps)
        return graph.pick(graph.with_lag(_last(evaluator, node, axis), 1), axis, ZERO)

    return detached(map_nodes(operand.value, earlier))


def _window(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    operand, given = bind(evaluator, call, scope, ["value", "n"], {}).values()
    value, steps = operand.plain(), _steps(evaluator, given, least=1)
    if value.type.length is not None:
        hint = f"take each element's: `[mean(window(x, {steps})) for x in {operand.span.excerpt}]`"
        raise operand.mismatch("one number or bool", hint)
    _refuse_the_reward(evaluator, value.node, operand.span, "window")
    return Typed.of(_last(evaluator, value.node, graph.lane(steps)), steps)


def _initial(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    [operand] = bind(evaluator, call, scope, ["value"], {}).values()

    def first(node: Node) -> Node:
        _refuse_the_reward(evaluator, node, operand.span, "initial")
        return _memory(evaluator, "initial", node.axes, node, lambda old: old)

    return detached(map_nodes(operand.value, first))


def _of_condition(name: str, evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    [operand] = bind(evaluator, call, scope, ["condition"], {}).values()
    condition, (start, following) = operand.logical(), _OF_CONDITIONS[name]
    holds = condition.node
    _refuse_the_reward(evaluator, holds, operand.span, name)
    node = _memory(evaluator, name, holds.axes, start, lambda old: following(old, holds))
    if name == "once":
        node = apply("and", node, apply("not", graph.with_lag(node, 1)))
    return Typed.of(node, condition.type.length, condition.type.names)


def _steps(evaluator: Evaluator, given: Operand, least: int) -> int:
    steps = evaluator.integer(given, "the number of steps")
    if not least <= steps <= limits.WINDOW:
        message = f"the number of steps must be from {least} to {limits.WINDOW:,}, not {steps:,}"
        hint = "keep a running average in a `memory`, or count with `streak`" if steps > 0 else None
        raise error("limit" if steps > 0 else "range", message, given.span, hint)
    return steps


def _refuse_the_reward(evaluator: Evaluator, node: Node, span: Span, name: str) -> None:
    changes.refuse_changes(node, evaluator.origins, span, f"inside `{name}`")
    if any(leaf.op == "reference" for leaf in graph.walk([node])):
        message = f"`{name}` cannot look back at `terms`, `weights`, `total` or `reward`"
        raise error("time", message, span, "name the term's formula with `let`")


def _last(evaluator: Evaluator, node: Node, axis: Axis) -> Node:
    """The last values of `node` along `axis`, oldest first."""
    place = graph.constant(tuple(range(axis.size))) if axis.is_lane else graph.position(axis)
    newest = graph.constant(axis.size - 1)
    later = fold(apply("min", fold(apply("add", place, ONE)), newest))

    def shifted(old: Node) -> Node:
        return apply("where", apply("eq", place, newest), node, graph.pick(old, axis, later))

    return _memory(evaluator, "window", (*node.axes, axis), node, shifted)


def _memory(
    evaluator: Evaluator,
    maker: str,
    axes: tuple[Axis, ...],
    start: Node,
    following: Callable[[Node], Node],
) -> Node:
    """Its leaf. Equal calls share one, but for those of `once`, whose numbers are in runs' ids."""
    for name, memory in evaluator.memories.items() if maker != "once" else ():
        is_alike = maker_of(name) == maker and memory.start is start
        if is_alike and memory.next is following(graph.with_lag(memory.leaf, 1)):
            return memory.leaf
    leaf = graph.variable(f"({maker} {len(evaluator.memories)})", axes=axes, is_bool=start.is_bool)
    after = following(graph.with_lag(leaf, 1))
    evaluator.memories[leaf.data.name] = Memory(leaf=leaf, start=start, next=after)
    return leaf


def _reading_its_tables(node: Node, evaluator: Evaluator) -> Node:
    """The same value, but made to read a column of each table whose rows it only counts.

    The column is then kept, so a table that changes length under `prev` is noticed.
    """
    nodes = graph.walk([node])
    counted = {inner.data.table for inner in nodes if inner.op in REDUCTIONS}
    read = {axis.table for inner in nodes if inner.op == "variable" for axis in inner.axes}
    for table in sorted(counted - read - {""}):
        column = next(given.leaf() for given in evaluator.inputs.values() if given.table == table)
        test = graph.reduced("any", apply("isfinite", graph.as_number(column)), column.axes)
        node = apply("where", test, node, node)
    return node


FUNCTIONS: dict[str, Function] = {
    "prev": _prev,
    "window": _window,
    "initial": _initial,
    **{name: partial(_of_condition, name) for name in _OF_CONDITIONS},
}

"""One transition as plain Python arithmetic, which is many times cheaper than numpy on one row.

Python raises where numpy gives NaN, even in a branch not taken; the caller then turns to numpy.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from rewardlang.backends.gathering import with_gathers
from rewardlang.backends.program import Output
from rewardlang.ir import graph
from rewardlang.ir.graph import Node, Variable
from rewardlang.ir.operations import OPERATIONS
from rewardlang.ir.unrolling import Numbers, TooLarge, unroll

FAILURES = (ArithmeticError, ValueError, IndexError)
# Beyond this many operations numpy is the faster again.
_MOST_NODES = 3000

# Any other operation is its symbol, or the function of its name in `math`.
_TEMPLATES = {
    "and": "{0} and {1}",
    "or": "{0} or {1}",
    "number": "float({0})",
    "floor": "float(floor({0}))",
    "sign": "1.0 if {0} > 0 else -1.0 if {0} < 0 else abs({0})",
    "min": "{0} if {0} <= {1} or {0} != {0} else {1}",
    "max": "{0} if {0} >= {1} or {0} != {0} else {1}",
    "where": "{1} if {0} else {2}",
    "gather": "{0}[int({1})]",
    "pick": "{0}[int({1})] if {1} % 1 == 0 else nan",
}


def scalar_program(
    groups: Mapping[str, Mapping[Any, Output]],
    variables: Sequence[Variable],
    params: Mapping[str, Numbers],
) -> Callable[..., dict[str, dict[Any, Any]]] | None:
    """A function of the variables, as floats, bools and lists of them; None if it would not pay.

    It gives the outputs by kind and name.
    """
    outputs = [output for group in groups.values() for output in group.values()]
    if any(output.axes != output.node.axes for output in outputs):
        return None
    lowered, values = with_gathers(outputs, params)
    roots, sizes = tuple(output.node for output in lowered), tuple(map(len, groups.values()))
    bind = _generate(roots, tuple(variables), tuple(values), sizes)
    keys = [key for kind, group in groups.items() for key in (kind, *group)]
    # A memoryview's elements are Python's own floats.
    given = (v if isinstance(v, float | tuple) else memoryview(v) for v in values.values())
    return bind(*keys, *given) if bind else None


@lru_cache(maxsize=64)
def _generate(
    outputs: tuple[Node, ...],
    variables: tuple[Variable, ...],
    params: tuple[str, ...],
    sizes: tuple[int, ...],
) -> Callable[..., Any] | None:
    nodes = graph.walk(outputs)
    axes = [
        axis for node in nodes for axis in (*node.axes, node.data) if isinstance(axis, graph.Axis)
    ]
    if any(axis.table for axis in axes) or any(
        len(node.axes) > 1 for node in nodes if not node.args
    ):
        return None
    try:
        roots = unroll(outputs, math.inf)
    except TooLarge:
        return None
    nodes = graph.walk(roots)
    if len(nodes) > _MOST_NODES:
        return None

    slots: dict[Any, str] = {name: f"p{i}" for i, name in enumerate(params)}
    slots |= {variable: f"v{i}" for i, variable in enumerate(variables)}
    names: dict[Node, str] = {}
    lines = []
    for node in nodes:
        if not node.args:
            names[node] = f"({node.data!r})" if node.op == "constant" else slots[node.data]
            continue
        names[node] = f"t{len(names)}"
        table = [slots[node.data]] if node.op == "gather" else []
        lines.append(f"{names[node]} = {_code(node, table + [names[arg] for arg in node.args])}")
    keys = [f"k{i}" for i in range(len(sizes) + len(roots))]
    key, result = iter(keys), map(names.get, roots)
    groups = (
        f"{next(key)}: {{{', '.join(f'{next(key)}: {next(result)}' for _ in range(size))}}}"
        for size in sizes
    )
    lines.append(f"return {{{', '.join(groups)}}}")
    text = "\n".join(
        [
            f"def bind({', '.join([*keys, *map(slots.__getitem__, params)])}):",
            f"    def run({', '.join(slots[variable] for variable in variables)}):",
            *(f"        {line}" for line in lines),
            "    return run",
        ]
    )
    namespace = dict(vars(math))
    exec(compile(text, "<rewardlang scalar>", "exec"), namespace)  # noqa: S102
    return namespace["bind"]  # type: ignore[no-any-return]


def _code(node: Node, args: list[str]) -> str:
    if node.op == "stack":
        return f"[{', '.join(args)}]"
    if node.op == "number" and node.axes:
        return f"[float(flag) for flag in {args[0]}]"
    if node.op == "pick" and node.args[1].op == "constant":
        return f"{args[0]}[{int(node.args[1].data)}]"
    template = _TEMPLATES.get(node.op) or OPERATIONS[node.op].symbol
    return template.format(*args) if template else f"{node.op}({', '.join(args)})"

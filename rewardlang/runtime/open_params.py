"""Params that are given with each call. They become inputs, so no value is ever compiled in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.components import Component, Input, Memory, ValueType
from rewardlang.ir.graph import Node
from rewardlang.runtime.errors import RewardError
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.settings import WEIGHT, check_setting, literal
from rewardlang.syntax.diagnostics import SpecError


def opened(checked: Checked, names: Sequence[str]) -> tuple[Checked, dict[str, Input]]:
    """The spec with an input in place of each of these params and weights, and those inputs."""
    model, leaves, inputs = checked.model, dict[str, Node](), dict[str, Input]()
    for name in names:
        param, key = model.params.get(name), _full_name(checked, name)
        if key in leaves:
            raise RewardError(f"`{key}` is given twice in `params`")
        length = len(param.value) if param and isinstance(param.value, tuple) else None
        ends: dict[str, Any] = {"low": param.low, "high": param.high} if param else {}
        kind = ValueType("number", length)
        inputs[name] = Input(name=f"params[{name!r}]", type=kind, constant=True, **ends)
        leaves[key] = inputs[name].leaf()

    def filled(node: Any) -> Any:
        def fill(each: Node) -> Node:
            return leaves.get(each.data, each) if each.op == "param" else each

        return node and graph.rewrite([node], fill, checked.origins)[0]

    def component(part: Component) -> Component:
        weight = leaves.get(part.path + WEIGHT) or filled(part.weight)
        members = tuple(map(component, part.members))
        changes = {"weight": weight, "value": filled(part.value), "members": members}
        return part.model_copy(update=changes)

    changes = {
        "inputs": model.inputs | {given.name: given for given in inputs.values()},
        "components": tuple(map(component, model.components)),
        "reward": filled(model.reward),
        "costs": {name: filled(node) for name, node in model.costs.items()},
        "metrics": {name: filled(node) for name, node in model.metrics.items()},
        "memories": {
            name: Memory(leaf=memory.leaf, start=filled(memory.start), next=filled(memory.next))
            for name, memory in model.memories.items()
        },
    }
    return replace(checked, model=model.model_copy(update=changes)), inputs


def _full_name(checked: Checked, name: str) -> str:
    model = checked.model
    if name in checked.built_in_params or name in model.maps or name == "discount":
        where = f", on line {span.line}" if (span := checked.built_in_params.get(name)) else ""
        raise RewardError(
            f"`{name}` is built into the spec{where}, so a call cannot change it; use `with_params`"
        )
    try:
        value = model.params[name].value if name in model.params else 0.0
        return check_setting(str(name), value, model.params, model.by_path)
    except SpecError as failure:
        [found] = failure.diagnostics
        raise RewardError(f"{found.message}; {found.hint}") from None


def check_range(name: str, declared: Input, value: Any) -> None:
    """A value of the wrong kind or shape is left to the reading of inputs."""
    low, high = declared.low, declared.high
    if isinstance(value, float | int) and isinstance(low, float) and isinstance(high, float):
        # In plain Python, which `torch.compile` can follow.
        if low <= value <= high and -1e308 < value < 1e308:
            return
    elif (array := np.asarray(value)).dtype.kind not in "biuf":
        return
    elif array.shape[-1:] == (declared.type.length,) or not declared.type.length:
        # A float32 0.1 is a little over 0.1.
        ends = (
            np.asarray(end, array.dtype if array.dtype.kind == "f" else None) for end in (low, high)
        )
        inside = np.isfinite(array) & (next(ends) <= array) & (array <= next(ends))
        if inside.all():
            return
        value = array[~inside][0]
    else:
        return
    raise RewardError(
        f"`{name}` = {value:g} is outside its range [{literal(low)}, {literal(high)}]"
    )

"""Names a run by what it computes, so that an edit reruns only what it changes."""

import hashlib
import json
from functools import lru_cache
from typing import Any

from rewardlang.fields import Grid
from rewardlang.fields._drawn import write
from rewardlang.ir import graph
from rewardlang.ir.formulas import assemble, with_values
from rewardlang.ir.graph import Node
from rewardlang.spec import Spec


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:12]


def reward_fingerprint(spec: Spec) -> str:
    """Blind to comments, layout, dropped terms and whatever the reward does not read.

    Every map counts, since a world may be laid out by one that the reward does not read.
    """
    formulas = assemble(spec.model)
    maps = map(_map_digest, spec.maps.values())
    return digest([list(formulas.logged), _formula(spec, formulas.reward), *maps])


def metric_fingerprint(spec: Spec, name: str) -> str:
    return digest(_formula(spec, assemble(spec.model).metrics[name]))


@lru_cache(maxsize=8)
def _map_digest(grid: Grid) -> str:
    """Blind to `axes`, which only says how the same cells are drawn."""
    text = "\n".join(write(grid.floor, grid.regions))
    return digest([text, grid.cell_size, grid.diagonal, grid.origin])


def _data(node: Node) -> Any:
    """A field is known by how it is built: its last digits may differ from machine to machine."""
    return [_map_digest(node.data.grid), node.data.recipe] if node.op == "lookup" else node.data


def _formula(spec: Spec, root: Node) -> list[Any]:
    model, lines = spec.model, []
    numbers: dict[Node, int] = {}
    pending, described = [root], set()
    while pending:
        filled = with_values(pending.pop(), model)
        for node in graph.walk([filled]):
            if node in numbers:
                continue
            numbers[node] = len(numbers)
            lines.append([node.op, _data(node), node.axes, [numbers[arg] for arg in node.args]])
            if node.op == "variable" and (name := node.data.name) not in described:
                described.add(name)
                if name in model.memories:
                    pending += [model.memories[name].start, model.memories[name].next]
                else:
                    declared = model.inputs[name]
                    lines.append([str(declared.type), str(declared.source), declared.start])
        lines.append([numbers[filled]])
    return lines

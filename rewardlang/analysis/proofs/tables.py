"""The tables whose number of rows a verdict may depend on."""

from collections.abc import Iterable

from rewardlang.ir import graph
from rewardlang.ir.components import Model
from rewardlang.ir.graph import Node
from rewardlang.ir.operations import REDUCTIONS


def looped_tables(roots: Iterable[Node]) -> set[str]:
    return {node.data.table for node in graph.walk(roots) if node.op in REDUCTIONS} - {""}


def loose_tables(roots: list[Node], model: Model) -> set[str]:
    """Those whose length may change: no declaration fixes it, and `prev` does not read them."""
    earlier = {leaf.data.name for leaf in graph.variables(roots) if leaf.data.lag}
    steady = {d.table for d in model.inputs.values() if d.rows or d.constant or d.name in earlier}
    return {d.table for d in model.inputs.values()} - steady - {""}

"""Several specs in one model, which has what they have in common once.

Equal expressions are one node already. So all that is needed is to give different names to the
params and memories that differ between the specs, and the same name to those that do not.
"""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence

from rewardlang.ir import graph
from rewardlang.ir.components import Memory, Model, Param
from rewardlang.ir.graph import Node


class Member:
    """One of the specs. `aliases` rename its inputs, and with `fills` its params become numbers."""

    def __init__(self, model: Model, aliases: Mapping[str, str] = {}, fills: bool = False) -> None:
        self.model, self._fills = model, fills
        # repr tells 0.0 from -0.0.
        self.params = {name: f"{name} = {param.value!r}" for name, param in model.params.items()}
        self.names = {**aliases, **dict.fromkeys(model.memories, "(memory)")}

    def renamed(self, roots: Iterable[Node]) -> list[Node]:
        """As they are in the merged model."""
        return graph.rewrite([*roots], self._rename)

    def _rename(self, node: Node) -> Node:
        if node.op == "param" and self._fills:
            return graph.constant(self.model.params[node.data].value)
        if node.op == "param":
            return graph.param(self.params[node.data], node.axes)
        if node.op == "variable" and (name := self.names.get(node.data.name)):
            return graph.variable(name, node.data.lag, node.axes, node.is_bool)
        return node


def merge(members: Sequence[Member]) -> Model:
    """The first model, with the params, memories and assumptions of all."""
    _tell_memories_apart(members)
    memories, params = {}, dict[str, Param]()
    for member in members:
        params |= {member.params[name]: param for name, param in member.model.params.items()}
        for name, memory in member.model.memories.items():
            leaf, start, update = member.renamed([memory.leaf, memory.start, memory.next])
            memories[member.names[name]] = Memory(leaf=leaf, start=start, next=update)
    assumed = (node for member in members for node in member.renamed(member.model.assumptions))
    merged = {"params": params, "memories": memories, "assumptions": tuple(dict.fromkeys(assumed))}
    return members[0].model.model_copy(update=merged)


def _tell_memories_apart(members: Sequence[Member]) -> None:
    """Memories share a name until their definitions differ, which may part those that read them."""
    numbers, before = itertools.count(), -1
    names: dict[Hashable, str] = {}
    while len(names) != before:
        before, names = len(names), {}
        for member in members:
            for name, memory in member.model.memories.items():
                definition = tuple(member.renamed([memory.leaf, memory.start, memory.next]))
                if definition not in names:
                    names[definition] = f"(memory {name} of {next(numbers)})"
                member.names[name] = names[definition]

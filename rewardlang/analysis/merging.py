"""Two specs in one model, sharing exactly the inputs and memories that mean the same."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rewardlang.semantics import graph
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.components import Input, Memory, Model
from rewardlang.semantics.formulas import assemble, with_values
from rewardlang.semantics.graph import Node


class Side(NamedTuple):
    reward: Node
    terms: dict[str, Node]
    # The reward without its declared potentials.
    unshaped: Node


class Incomparable(Exception):
    """One name means two things."""


def merge(first: Checked, second: Checked) -> tuple[Checked, Side, Side]:
    inputs = dict(first.model.inputs)
    by_source: dict[object, Input] = {
        (d.source, d.type, d.start): d for d in inputs.values() if d.source and not d.table
    }
    aliases = {}
    for name, declared in second.model.inputs.items():
        twin = by_source.get((declared.source, declared.type, declared.start)) or inputs.get(name)
        if twin and _conflict(twin, declared):
            raise Incomparable(f"the two specs declare the input `{name}` differently")
        if twin:
            aliases[name] = twin.name
            inputs[twin.name] = _narrowed(twin, declared)
        else:
            inputs[name] = declared
    memories: dict[tuple[Node, Node], Memory] = {}
    # Memories that read each other cannot be matched one by one, but can be as a whole.
    are_same = (
        first.model.memories == second.model.memories
        and first.model.param_values == second.model.param_values
        and all(name == alias for name, alias in aliases.items())
    )
    sides = (
        _side(first.model, {}, memories),
        _side(second.model, aliases, {} if are_same else memories),
    )
    shared = {
        "inputs": inputs,
        "params": {},
        "memories": {m.leaf.data.name: m for m in memories.values()},
    }
    return replace(first, model=first.model.model_copy(update=shared), origins={}), *sides


def _conflict(one: Input, other: Input) -> bool:
    differs = (one.type, one.table, one.rows, one.start) != (
        other.type,
        other.table,
        other.rows,
        other.start,
    )
    # An action is 0 at reset and is not state, so it cannot stand for another input.
    differs |= one.is_action != other.is_action
    return differs or bool(one.source and other.source and one.source != other.source)


def _narrowed(one: Input, other: Input) -> Input:
    """A witness has to lie within the ranges of both."""
    low, high = np.maximum(one.low, other.low), np.minimum(one.high, other.high)
    if np.any(low > high):
        raise Incomparable(f"the two specs' ranges for `{other.name}` have nothing in common")
    ends = {
        key: tuple(end.tolist()) if end.ndim else float(end)
        for key, end in (("low", low), ("high", high))
    }
    return one.model_copy(update={**ends, "constant": one.constant or other.constant})


def _side(model: Model, aliases: dict[str, str], memories: dict[tuple[Node, Node], Memory]) -> Side:
    """A memory is known by its definition, whatever it is called."""
    names = dict(aliases)

    def rename(node: Node) -> Node:
        if node.op == "param":
            return with_values(node, model)
        if node.op != "variable" or node.data.name not in names:
            return node
        return graph.variable(names[node.data.name], node.data.lag, node.axes, node.is_bool)

    def renamed(root: Node) -> Node:
        return graph.rewrite([root], rename)[0]

    # A `once` inside a memory's `next` reads that memory before it has been given its new name.
    names |= {name: f"(memory {name} of {len(memories)})" for name in model.memories}
    read: set[str] = set()
    for name, memory in model.memories.items():
        unique, names[name] = names[name], "(itself)"
        definition = renamed(memory.start), renamed(memory.next)
        is_read_earlier = unique in read
        if definition in memories and not is_read_earlier:
            names[name] = memories[definition].leaf.data.name
            continue
        names[name] = unique
        new = Memory(leaf=renamed(memory.leaf), start=definition[0], next=renamed(memory.next))
        memories[(new.leaf, new.next) if is_read_earlier else definition] = new
        read |= {leaf.data.name for leaf in graph.variables([new.next])}
    formulas = assemble(model)
    kept = {path: term for path, term in formulas.terms.items() if path not in model.dropped}
    [form] = formulas.filled({"": model.reward or graph.reference("total")}).values()
    reward, unshaped, *terms = graph.rewrite([formulas.reward, form, *kept.values()], rename)
    return Side(reward, dict(zip(kept, terms, strict=True)), unshaped)

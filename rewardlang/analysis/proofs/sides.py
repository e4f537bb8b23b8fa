"""The two sides of a comparison in one model, sharing exactly the inputs that mean the same."""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.proofs.names import written_names
from rewardlang.ir.components import Input
from rewardlang.ir.formulas import assemble
from rewardlang.ir.graph import Node
from rewardlang.ir.merging import Member, merge
from rewardlang.ir.unrolling import as_numbers
from rewardlang.semantics.checker import Checked


class Side(NamedTuple):
    reward: Node
    terms: dict[str, Node]
    # The reward without its declared potentials.
    unshaped: Node


class Incomparable(Exception):
    """One name means two things."""


def side_by_side(first: Checked, second: Checked) -> tuple[Checked, Side, Side]:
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
    members = Member(first.model, fills=True), Member(second.model, aliases, fills=True)
    model = merge(members).model_copy(update={"inputs": inputs, "params": {}})
    one, other = (
        dict(zip(names, member.renamed(names.values()), strict=True))
        for member, names in zip(members, map(written_names, (first, second)), strict=True)
    )
    # A name that means two things is left out.
    named = {text: node for text, node in (one | other).items() if one.get(text, node) is node}
    return (
        replace(first, model=model, origins={}, names=named),
        _side(members[0]),
        _side(members[1]),
    )


def _conflict(one: Input, other: Input) -> bool:
    # An action is 0 at reset and is not state, so it cannot stand for another input.
    traits = attrgetter("type", "table", "rows", "start", "is_action")
    differs = traits(one) != traits(other)
    return differs or bool(one.source and other.source and one.source != other.source)


def _narrowed(one: Input, other: Input) -> Input:
    """A witness has to lie within the ranges of both."""
    low, high = np.maximum(one.low, other.low), np.minimum(one.high, other.high)
    if np.any(low > high):
        raise Incomparable(f"the two specs' ranges for `{other.name}` have nothing in common")
    ends = {"low": as_numbers(low), "high": as_numbers(high)}
    return one.model_copy(update={**ends, "constant": one.constant or other.constant})


def _side(member: Member) -> Side:
    model = member.model
    formulas = assemble(model)
    kept = {path: term for path, term in formulas.terms.items() if path not in model.dropped}
    reward, unshaped, *terms = member.renamed([formulas.reward, formulas.unshaped, *kept.values()])
    return Side(reward, dict(zip(kept, terms, strict=True)), unshaped)

"""Prints the made-up episodes that stand as evidence."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rewardlang.cli.output import say

if TYPE_CHECKING:
    from rewardlang.analysis.proofs.witnesses import Route

_LONGEST = 1000
CAVEAT = "The routes lie within the declared ranges, but are not known to be reachable."


def print_routes(routes: Sequence["Route"]) -> None:
    """Each pair shares its start. A step lists only what has changed."""
    for number, route in enumerate(routes, 1):
        if number % 2:
            start = _changes({"terminated": False, "truncated": False}, route.inputs[0])
            say(f"  from {start or 'any state'}")
        say(f"  route {number} returns {_amounts(route.returns)}")
        for step, (before, after) in enumerate(zip(route.inputs, route.inputs[1:], strict=False)):
            paid = _amounts({name: values[step] for name, values in route.paid.items()})
            say(f"    → {_changes(before, after) or 'no change'}: pays {paid}")


def _changes(before: dict[str, Any], after: dict[str, Any]) -> str:
    changed = (name for name in after if after[name] != before.get(name))
    return ", ".join(f"{name} = {_value(after[name])}" for name in changed)


def _value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}… (whole with --json)"


def _amounts(values: dict[str, float]) -> str:
    labelled = len(values) > 1
    return ", ".join(f"{name} " * labelled + f"{value:.6g}" for name, value in values.items())

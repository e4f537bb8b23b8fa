"""Families of variants of a spec, each with a name."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from rewardlang import limits
from rewardlang.ir import graph
from rewardlang.ir.components import Model
from rewardlang.ir.folding import fold
from rewardlang.ir.formulas import assemble
from rewardlang.ir.graph import ZERO, Node
from rewardlang.semantics.checker import Checked
from rewardlang.syntax.diagnostics import Diagnostic, error
from rewardlang.variants.edits import with_params, without
from rewardlang.variants.map_edits import map_label

Variants = Iterator[tuple[str, Checked]]


def short_names(model: Model) -> dict[str, str]:
    """For each path its last name, or as much of the path as it takes to be unambiguous."""
    names = {path: path.rpartition(".")[2] for path in model.by_path}
    for separator in "_.":
        counts = Counter(names.values())
        names |= {p: p.replace(".", separator) for p, name in names.items() if counts[name] > 1}
    return names


def ablations(checked: Checked) -> Variants:
    """One for each term, group, blend and potential, and then the declared ones."""
    model, names = checked.model, short_names(checked.model)
    for path, component in model.by_path.items():
        if not model.is_dropped(component) and f"no_{names[path]}" not in model.ablations:
            yield f"no_{names[path]}", without(checked, [path])
    yield from declared(checked)


def declared(checked: Checked) -> Variants:
    for name, ablation in checked.model.ablations.items():
        yield name, without(with_params(checked, ablation.settings), ablation.drops)


def leave_one_out(checked: Checked) -> Variants:
    return ((f"no_{name}", without(checked, [path])) for path, name in _leaves(checked).items())


def only_one(checked: Checked) -> Variants:
    leaves = _leaves(checked)
    return ((f"only_{name}", _keeping(checked, leaves, [path])) for path, name in leaves.items())


def subsets(checked: Checked) -> Variants:
    leaves = _leaves(checked)
    _limit(2 ** len(leaves) - 1, f"the subsets of {len(leaves)} terms")
    return (
        ("only_" + "+".join(leaves[path] for path in kept), _keeping(checked, leaves, kept))
        for size in range(1, len(leaves) + 1)
        for kept in itertools.combinations(leaves, size)
    )


def grid(checked: Checked, values: Mapping[str, Iterable[Any]]) -> Variants:
    columns = []
    for name, options in values.items():
        is_list = isinstance(options, Iterable) and not isinstance(options, str)
        column = list(itertools.islice(options, limits.VARIANTS + 1)) if is_list else []
        if not column:
            raise error("type", f"`{name}` needs a list of values, not {options!r}", None)
        columns.append(column)
    _limit(math.prod(map(len, columns)), "the combinations of these values")

    def variant(row: tuple[Any, ...]) -> tuple[str, Checked]:
        changes = dict(zip(values, row, strict=True))
        edited = with_params(checked, changes)
        labels = (
            f"{name}={(map_label if name in checked.model.maps else _label)(value)}"
            for name, value in changes.items()
        )
        return ",".join(labels), edited

    return map(variant, itertools.product(*columns))


def forgotten_neutrals(checked: Checked) -> list[Diagnostic]:
    """A warning for each term whose ablation silences the other terms too."""
    model, leaves = checked.model, _leaves(checked)
    paid = [path for path in leaves if model.by_path[path].kind == "term"]
    if model.reward is None or len(paid) < 2 or _pays_constant(model):
        return []
    return [
        Diagnostic(
            "constant-ablation",
            f"without `{path}` the reward is constant, whatever the other terms do",
            checked.terms[path].name.span,
            "in a product, declare the term with `neutral 1`: dropping it then gives 1, not 0",
            "warning",
        )
        for path in paid
        if _pays_constant(model.model_copy(update={"dropped": model.dropped | {path}}))
    ]


def _pays_constant(model: Model) -> bool:
    def absorb(node: Node) -> Node:
        is_zero = (node.op == "mul" and ZERO in node.args) or (
            node.op == "div" and node.args[0] is ZERO
        )
        return ZERO if is_zero else fold(node)

    return not graph.variables(graph.rewrite([assemble(model).unshaped], absorb))


def _leaves(checked: Checked) -> dict[str, str]:
    model, names = checked.model, short_names(checked.model)
    paths = (path for component in model.components for path in component.leaves)
    return {path: names[path] for path in paths if path not in model.dropped}


def _keeping(checked: Checked, leaves: Iterable[str], kept: Iterable[str]) -> Checked:
    return without(checked, [path for path in leaves if path not in kept])


def _limit(count: int, what: str) -> None:
    if count > limits.VARIANTS:
        raise error("limit", f"{what} make more than {limits.VARIANTS:,} variants", None)


def _label(value: Any) -> str:
    return "_".join(repr(float(number)).removesuffix(".0") for number in np.ravel(value))

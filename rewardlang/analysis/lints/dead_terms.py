"""`dead-term`: a term that is never paid, or that reads inputs and yet never changes."""

from collections.abc import Iterator

from rewardlang.analysis.lints.subject import Finding, Subject, figure
from rewardlang.ir import graph
from rewardlang.ir.graph import Node
from rewardlang.semantics.settings import WEIGHT


def dead_terms(subject: Subject) -> Iterator[Finding]:
    model = subject.model
    varied = {name for ablation in model.ablations.values() for name in ablation.settings}

    def present(node: Node) -> Node:
        given = model.inputs.get(node.data.name) if node.op == "variable" else None
        is_fixed = given and given.constant and given.start is None and not given.is_action
        return graph.with_lag(node, 0) if is_fixed else node

    terms = {**subject.formulas.terms, **subject.formulas.potentials}
    nodes = graph.rewrite([*terms.values()], present)
    for path, node, bounds in zip(terms, nodes, subject.ranges.of(nodes), strict=True):
        place = subject.place(path)
        if path in model.dropped:
            continue
        if path not in subject.paid and path not in subject.formulas.potentials:
            hint = f"use `total` or `terms.{path}` there, or make this a `metric`"
            yield Finding(f"`{path}` is never paid: `reward =` leaves it out", place, hint)
            continue
        if not bounds.is_point:
            continue
        leaves = graph.walk([node])
        params = [leaf.data for leaf in leaves if leaf.op == "param"]
        weights = (name.removesuffix(WEIGHT) for name in varied if name.endswith(WEIGHT))
        built_from = (leaf.data.settings for leaf in leaves if leaf.op == "lookup")
        is_varied = not varied.isdisjoint(set(params).union(*built_from))
        if is_varied or any(f"{path}.".startswith(f"{w}.") for w in weights):
            continue  # An ablation switches it on.
        [weight] = subject.ranges.of([subject.formulas.weights[path]])
        given = [f"`{name}` is {figure(model.params[name].value)}" for name in params[:3]]
        clause = f" while {' and '.join(given)}" if given else ""
        if weight.is_point and weight.low == 0:
            hint = f"give it a weight, or switch it off with `drop {path}`"
            yield Finding(f"`{path}` has a weight of 0{clause}", place, hint)
        elif bounds.low == 0 or any(leaf.op == "variable" for leaf in leaves):
            message = f"`{path}` is always {figure(bounds.low)}{clause}"
            hint = "compare its conditions and limits with the declared ranges, or remove it"
            yield Finding(message, place, hint)

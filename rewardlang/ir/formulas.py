"""From components to the formulas that are paid: weights applied, dropped terms neutral."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from rewardlang.ir import changes, graph
from rewardlang.ir.components import BUILT_IN_INPUTS, Component, Model
from rewardlang.ir.graph import ONE, ZERO, Node, Origins, apply
from rewardlang.ir.unrolling import static_value

ADJUSTMENT = "(adjustment)"
# The kinds of output beside the reward, each named by its key in a step's `info`.
TERMS, METRICS, COSTS = KINDS = "reward_terms", "reward_metrics", "reward_costs"
TERMINATED = BUILT_IN_INPUTS["terminated"].leaf()


@dataclass
class Formulas:
    model: Model
    origins: Origins | None
    # What `total`, `reward`, `terms.PATH` and `weights.PATH` stand for.
    references: dict[str, Node] = field(default_factory=dict)
    # For every component, its weight with each enclosing one applied.
    weights: dict[str, Node] = field(default_factory=dict)
    # Every leaf and potential, weighted.
    terms: dict[str, Node] = field(default_factory=dict)
    # Φ of each potential that is not dropped.
    potentials: dict[str, Node] = field(default_factory=dict)
    # The terms as they are logged: they add up to the reward.
    logged: dict[str, Node] = field(default_factory=dict)
    reward: Node = ZERO
    # The reward without its potentials.
    unshaped: Node = ZERO
    metrics: dict[str, Node] = field(default_factory=dict)
    costs: dict[str, Node] = field(default_factory=dict)

    @property
    def reported(self) -> dict[str, dict[str, Node]]:
        return {TERMS: self.logged, METRICS: self.metrics, COSTS: self.costs}

    @cached_property
    def properties(self) -> dict[str, Node]:
        return self.filled(self.model.properties)

    def filled(self, nodes: Mapping[str, Node]) -> dict[str, Node]:
        """With every reference and every `changed` written out."""

        def fill(node: Node) -> Node:
            if node.op == "changed":
                return changes.write_out(node, self.model.memories, self.origins)
            return self.references[node.data] if node.op == "reference" else node

        return dict(zip(nodes, graph.rewrite([*nodes.values()], fill, self.origins), strict=True))


def remembered(path: str) -> str:
    """The name under which an episode keeps a potential's old Φ."""
    return f"(potential {path})"


def assemble(model: Model, origins: Origins | None = None, remember: bool = False) -> Formulas:
    """The old Φ is a variable of the episode if `remember`, and otherwise Φ one step earlier."""
    formulas = Formulas(model, origins)
    references = formulas.references

    def add(component: Component, outer: Node, own: Node) -> Node:
        path, dropped = component.path, model.is_dropped(component)
        weight = formulas.weights[path] = ZERO if dropped else _times(outer, own)
        if component.value is None:
            shares = _shares(component, model)
            value = graph.total(
                [add(part, _times(outer, own), shares[part.path]) for part in component.members]
            )
        elif dropped:
            value = _times(outer, graph.constant(component.neutral)) if component.neutral else ZERO
        elif component.kind == "potential":
            now = formulas.potentials[path] = _times(weight, component.value)
            old = graph.variable(remembered(path), 1) if remember else graph.previous(now, origins)
            ahead = apply(
                "mul", graph.constant(model.discount or 0), apply("where", TERMINATED, ZERO, now)
            )
            value = apply("sub", ahead, old)
        else:
            value = _times(weight, component.value)
        if component.value is not None:
            formulas.terms[path] = value
        references[f"terms.{path}"] = value
        references[f"weights.{path}"] = ZERO if dropped else component.weight
        return value

    paid: list[Node] = []
    shaping: list[Node] = []
    for component in model.components:
        (shaping if component.kind == "potential" else paid).append(
            add(component, ONE, component.weight)
        )
    form = references["total"] = graph.total(paid)
    formulas.logged = dict(formulas.terms)
    if model.reward is not None:
        [form] = formulas.filled({"reward": model.reward}).values()
        # A term that the form passes over may be undefined, like any branch not taken.
        shown = {
            path: apply("where", apply("isfinite", term), term, ZERO)
            for path, term in formulas.terms.items()
            if path not in formulas.potentials
        }
        formulas.logged |= {**shown, ADJUSTMENT: apply("sub", form, graph.total(shown.values()))}
    formulas.unshaped = form
    formulas.reward = references["reward"] = graph.total([form, *shaping])
    formulas.metrics, formulas.costs = map(formulas.filled, (model.metrics, model.costs))
    return formulas


def with_values(root: Node, model: Model) -> Node:
    return graph.with_params([root], model.param_values)[0]


def _times(left: Node, right: Node) -> Node:
    return right if left is ONE else left if right is ONE else apply("mul", left, right)


def _shares(block: Component, model: Model) -> dict[str, Node]:
    """Each member's weight within a group or blend."""
    shares = {member.path: member.weight for member in block.members}
    if block.kind == "group":
        return shares
    kept = {member.path: member.weight for member in block.members if not model.is_dropped(member)}
    for path, weight in kept.items():
        if static_value(weight, model.param_values) is None:
            # A weight that varies can only be caught going negative at run time.
            kept[path] = apply("where", apply("lt", weight, ZERO), graph.NAN, weight)
    whole = graph.total(kept.values())
    return shares | {
        path: apply("where", apply("eq", whole, ZERO), ZERO, apply("div", weight, whole))
        for path, weight in kept.items()
    }

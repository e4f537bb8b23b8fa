"""What each kind of call must compute, and what an episode must keep between steps."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from rewardlang.backends.program import Interface, Output, replaced
from rewardlang.ir import graph
from rewardlang.ir.components import BUILT_IN_INPUTS, Input, Model
from rewardlang.ir.folding import fold
from rewardlang.ir.formulas import COSTS, METRICS, TERMS, assemble, remembered
from rewardlang.ir.graph import Node, Variable
from rewardlang.semantics.checker import Checked

# Kinds of output that are not reported as such: the reward, under the same name, and the state.
REWARD, KEPT = "reward", "kept"
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Plan:
    """Outputs by kind and name. Those of the kinds `REWARD` and `COSTS` must be finite.

    For errors, `terms` names the nodes that are terms, and `need` says why an input is needed.
    """

    groups: Mapping[str, Mapping[Any, Output]]
    terms: Mapping[Node, str] = field(default_factory=dict)
    need: str = ""

    @cached_property
    def outputs(self) -> list[Output]:
        """In the order in which a backend is given them, and gives their values."""
        return [output for group in self.groups.values() for output in group.values()]

    @cached_property
    def interface(self) -> Interface:
        return Interface.of(self.outputs)

    @property
    def finite(self) -> dict[int, str]:
        """The place of each output that must be finite, and what an error calls it."""
        places = self.named(range(len(self.outputs)))
        costs = {place: f"cost `{name}`" for name, place in places.get(COSTS, {}).items()}
        return dict.fromkeys(places.get(REWARD, {}).values(), "the reward") | costs

    def named(self, values: Iterable[_Value]) -> dict[str, dict[Any, _Value]]:
        """One value for each of `outputs`, by kind and name."""
        rest = iter(values)
        return {kind: dict(zip(group, rest)) for kind, group in self.groups.items()}  # noqa: B905

    def inputs(self, model: Model) -> list[str]:
        """The inputs read from the present transition, with a column of each table it counts."""
        names = [name for name, lag in self.interface.variables if not lag]
        covered = {model.inputs[name].table for name in names}
        for declared in model.inputs.values():
            if (
                declared.table in self.interface.tables
                and declared.table not in covered
                and not declared.rows
            ):
                names.append(declared.name)
                covered.add(declared.table)
        return names


def outputs_of(nodes: Mapping[Any, Node]) -> dict[Any, Output]:
    return {name: Output(node, node.axes) for name, node in nodes.items()}


def transition_plan(checked: Checked, kind: str) -> Plan:
    """One kind of output with no state. The terms are refused if the reward is not finite."""
    formulas = assemble(checked.model, checked.origins)
    kinds = {REWARD: {REWARD: formulas.reward}, **formulas.reported}
    wanted = (REWARD, kind) if kind == TERMS else (kind,)
    terms = {node: path for path, node in formulas.terms.items()}
    return Plan({key: outputs_of(kinds[key]) for key in wanted}, terms)


class EpisodePlans:
    """`start` and `step` both give what is `kept`, with its axes, for the next step."""

    def __init__(self, checked: Checked, metrics: bool) -> None:
        self._model, self._origins = checked.model, checked.origins
        formulas = assemble(self._model, self._origins, remember=True)
        self.formulas = formulas
        self._starts: dict[str, Node] = {}
        self._updates: dict[str, Node] = {}
        for name, memory in self._model.memories.items():
            self._define(name, memory.start, memory.next)
        for path, potential in formulas.potentials.items():
            self._define(remembered(path), potential, potential)

        groups = {REWARD: {REWARD: formulas.reward}} | {
            kind: nodes
            for kind, nodes in formulas.reported.items()
            if kind == TERMS or (nodes and (metrics or kind != METRICS))
        }
        written = Plan({kind: outputs_of(nodes) for kind, nodes in groups.items()})
        results = self._updated([output.node for output in written.outputs])
        leaves = self._kept_leaves(results)
        self.kept = {variable: leaf.axes for variable, leaf in leaves.items()}
        newer = [graph.with_lag(leaf, leaf.data.lag - 1) for leaf in leaves.values()]
        terms = dict(zip(self._updated([*formulas.terms.values()]), formulas.terms, strict=True))
        reported = written.named(replaced(written.outputs, results))
        self.step = Plan({**reported, KEPT: self._carried(self._updated(newer))}, terms)

        first = {path: self._starts[remembered(path)] for path in formulas.potentials}
        self.start = Plan(
            {REWARD: outputs_of(first), KEPT: self._carried(self._at_reset(newer))},
            {node: path for path, node in first.items()},
            ", which is needed at reset and has no `start` value,",
        )

    @cached_property
    def reads(self) -> set[str]:
        """Every input, built in or not, that an episode reads."""
        return {name for plan in (self.start, self.step) for name, _ in plan.interface.variables}

    @cached_property
    def sourced(self) -> tuple[list[Input], list[Input]]:
        """What an environment must give at reset and after a step, beyond the built-in inputs."""
        model = self._model
        at_reset, after_step = (
            [model.inputs[name] for name in plan.inputs(model) if name not in BUILT_IN_INPUTS]
            for plan in (self.start, self.step)
        )
        return at_reset, after_step

    def _define(self, name: str, start: Node, update: Node) -> None:
        [self._starts[name]] = self._at_reset([start])
        [self._updates[name]] = self._updated([update])

    def _carried(self, nodes: list[Node]) -> dict[Variable, Output]:
        return dict(zip(self.kept, map(Output, nodes, self.kept.values()), strict=True))

    def _updated(self, roots: list[Node]) -> list[Node]:
        """With each memory's new value written out."""

        def fill(node: Node) -> Node:
            is_new = node.op == "variable" and not node.data.lag
            return self._updates.get(node.data.name, node) if is_new else node

        return graph.rewrite(roots, fill, self._origins)

    def _at_reset(self, roots: list[Node]) -> list[Node]:
        """At reset there is no earlier step, so `prev` changes nothing."""

        def fill(node: Node) -> Node:
            if node.op != "variable":
                return node
            if node.data.name in self._starts:
                return self._starts[node.data.name]
            declared = self._model.inputs.get(node.data.name)
            if declared is None or (declared.start is None and not declared.is_action):
                return graph.with_lag(node, 0)
            start = graph.constant(declared.start or 0.0)
            return fold(graph.apply("ne", start, graph.ZERO)) if node.is_bool else start

        return graph.rewrite(roots, fill, self._origins)

    def _kept_leaves(self, roots: list[Node]) -> dict[Variable, Node]:
        kept: dict[Variable, Node] = {}
        pending = graph.variables(roots)
        while pending:
            leaf = pending.pop()
            name, lag = leaf.data
            if not lag or leaf.data in kept:
                continue
            kept[leaf.data] = leaf
            pending.append(graph.with_lag(leaf, lag - 1))
            if lag == 1 and name in self._updates:
                pending += graph.variables([self._updates[name]])
        return dict(sorted(kept.items()))

"""What each kind of call must compute, and what an episode must keep between steps."""

from dataclasses import dataclass
from functools import cached_property

from rewardlang.backends.program import Output
from rewardlang.semantics import graph
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.components import Model
from rewardlang.semantics.formulas import assemble, remembered
from rewardlang.semantics.graph import Axis, Node, Variable


@dataclass(frozen=True)
class Plan:
    """The first `checked` outputs must be finite. `terms` names the nodes that are terms."""

    outputs: list[Output]
    terms: dict[Node, str]
    checked: int = 1

    @cached_property
    def leaves(self) -> list[Node]:
        return graph.variables(output.node for output in self.outputs)

    @cached_property
    def tables(self) -> list[str]:
        nodes = graph.walk(output.node for output in self.outputs)
        axes = [axis for node in nodes for axis in node.axes]
        axes += [axis for output in self.outputs for axis in output.axes]
        axes += [node.data for node in nodes if isinstance(node.data, Axis)]
        return sorted({axis.table for axis in axes} - {""})

    def inputs(self, model: Model) -> list[str]:
        """The inputs read from the present transition, with a column of each table it counts."""
        names = [leaf.data.name for leaf in self.leaves if not leaf.data.lag]
        covered = {model.inputs[name].table for name in names}
        for declared in model.inputs.values():
            if (
                declared.table in self.tables
                and declared.table not in covered
                and not declared.rows
            ):
                names.append(declared.name)
                covered.add(declared.table)
        return list(dict.fromkeys(names))


class EpisodePlans:
    """`step` gives the reward, the terms, the metrics and then what is `kept`; `start` gives the
    potentials at reset and then the same `kept` values."""

    def __init__(self, checked: Checked, metrics: bool) -> None:
        self._model, self._origins = checked.model, checked.origins
        formulas = assemble(self._model, self._origins, remember=True)
        self.term_names = list(formulas.logged)
        self.metric_names = list(formulas.metrics) if metrics else []
        self._starts: dict[str, Node] = {}
        self._updates: dict[str, Node] = {}
        for name, memory in self._model.memories.items():
            self._define(name, memory.start, memory.next)
        for path, potential in formulas.potentials.items():
            self._define(remembered(path), potential, potential)

        logged = [*formulas.logged.values(), *(formulas.metrics[m] for m in self.metric_names)]
        results = self._updated([formulas.reward, *logged])
        leaves = self._kept_leaves(results)
        self.kept = {variable: leaf.axes for variable, leaf in leaves.items()}
        newer = [graph.with_lag(leaf, leaf.data.lag - 1) for leaf in leaves.values()]
        terms = dict(zip(self._updated([*formulas.terms.values()]), formulas.terms, strict=True))
        self.step = Plan([*map(Output, results), *self._carried(self._updated(newer))], terms)

        first = {path: self._starts[remembered(path)] for path in formulas.potentials}
        outputs = [*map(Output, first.values()), *self._carried(self._at_reset(newer))]
        self.start = Plan(outputs, {node: path for path, node in first.items()}, len(first))

    def _define(self, name: str, start: Node, update: Node) -> None:
        [self._starts[name]] = self._at_reset([start])
        [self._updates[name]] = self._updated([update])

    def _carried(self, nodes: list[Node]) -> list[Output]:
        return list(map(Output, nodes, self.kept.values()))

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
            return graph.constant(bool(declared.start) if node.is_bool else declared.start or 0.0)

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

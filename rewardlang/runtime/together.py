"""Several specs as one reward, which computes what they have in common once.

Equal expressions are one node already. So all that is needed is to give different names to the
params and memories that differ between the specs, and the same name to those that do not.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rewardlang.backends.program import Output
from rewardlang.runtime.plans import EpisodePlans, Plan
from rewardlang.runtime.reward import Reward
from rewardlang.semantics import graph
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.components import Param
from rewardlang.semantics.graph import Node, Variable


class Columns(NamedTuple):
    """Which of the joint reward's terms holds each of one spec's results."""

    reward: str
    terms: dict[str, str]
    metrics: dict[str, str]


class Together(Reward):
    """For `start` and `step` only, of specs that declare the same inputs.

    The reward is the sum of theirs. If it is not finite, run them singly to find the fault.
    """

    def __init__(self, specs: Sequence[Checked], backend: str = "numpy") -> None:
        self._plans = plans = _JointPlans([_Member(checked) for checked in specs])
        model = specs[0].model.model_copy(update={"params": plans.params})
        super().__init__(replace(specs[0], model=model), backend)
        self.columns = plans.columns


class _Member:
    """One spec's plans, under the names that it has among the others."""

    def __init__(self, checked: Checked) -> None:
        self.plans = EpisodePlans(checked, metrics=True)
        # repr tells 0.0 from -0.0.
        self.params = {f"{n} = {p.value!r}": p for n, p in checked.model.params.items()}
        self._param_names = {param.name: name for name, param in self.params.items()}
        kept = (variable.name for variable in self.plans.kept)
        self.memories = {name: name for name in kept if name not in checked.model.inputs}
        self.rename()

    def rename(self) -> None:
        """`kept` has the value of each kept variable at reset and after a step."""
        start, step = self._renamed(self.plans.start), self._renamed(self.plans.step)
        count = len(step) - len(self.plans.kept)
        self.results = [output.node for output in step[:count]]
        pairs = zip(start[self.plans.start.checked :], step[count:], strict=True)
        self.kept = {
            Variable(self.memories.get(name, name), lag): pair
            for (name, lag), pair in zip(self.plans.kept, pairs, strict=True)
        }

    def _renamed(self, plan: Plan) -> list[Output]:
        def rename(node: Node) -> Node:
            if node.op == "param":
                return graph.param(self._param_names[node.data], node.axes)
            if node.op == "variable" and (name := self.memories.get(node.data.name)):
                return graph.variable(name, node.data.lag, node.axes, node.is_bool)
            return node

        nodes = graph.rewrite([output.node for output in plan.outputs], rename)
        return [*map(Output, nodes, (output.axes for output in plan.outputs))]


def _tell_memories_apart(members: Sequence[_Member]) -> None:
    """Memories share a name until their definitions differ, which may part those that read them."""
    while True:
        names: dict[Hashable, str] = {}
        before = {name for member in members for name in member.memories.values()}
        for member in members:
            for own, name in member.memories.items():
                definition = name, member.kept[Variable(name, 1)]
                member.memories[own] = names.setdefault(definition, f"(memory {len(names)})")
        for member in members:
            if member.memories:
                member.rename()
        if len(names) == len(before):
            return


class _JointPlans(EpisodePlans):
    def __init__(self, members: Sequence[_Member]) -> None:
        _tell_memories_apart(members)
        self.params: dict[str, Param] = {n: p for m in members for n, p in m.params.items()}
        results = dict.fromkeys(node for member in members for node in member.results)
        names = {node: str(position) for position, node in enumerate(results)}
        self.term_names, self.metric_names = list(names.values()), []
        self.columns = []
        for member in members:
            reward, *rest = (names[node] for node in member.results)
            terms = dict(zip(member.plans.term_names, rest, strict=False))
            metrics = dict(zip(member.plans.metric_names, rest[len(terms) :], strict=True))
            self.columns.append(Columns(reward, terms, metrics))

        kept = {variable: pair for member in members for variable, pair in member.kept.items()}
        self.kept = {variable: step.axes for variable, (_, step) in kept.items()}
        # A Φ that is not finite at reset spoils the first reward, so `start` checks nothing.
        self.start = Plan([start for start, _ in kept.values()], {}, checked=0)
        total = graph.total(member.results[0] for member in members)
        self.step = Plan([*map(Output, [total, *results]), *(s for _, s in kept.values())], {})

"""Several specs as one reward, which computes what they have in common once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rewardlang.ir import graph
from rewardlang.ir.components import Memory
from rewardlang.ir.formulas import assemble, remembered
from rewardlang.ir.graph import Node
from rewardlang.ir.merging import Member, merge
from rewardlang.runtime.plans import REWARD
from rewardlang.runtime.reward import Breakdown, Reward
from rewardlang.semantics.checker import Checked


class JointReward(Reward):
    """For specs that declare the same inputs. Its metrics are every distinct output of theirs.

    Nothing is checked for being finite: run a spec by itself to find a fault.
    """

    def __init__(self, specs: Sequence[Checked], backend: str = "numpy") -> None:
        members, outputs = [], []
        for checked in specs:
            formulas = assemble(checked.model, remember=True)
            memories = dict(checked.model.memories)
            for path, potential in formulas.potentials.items():
                leaf = graph.variable(remembered(path))
                memories[remembered(path)] = Memory(leaf=leaf, start=potential, next=potential)
            members.append(Member(checked.model.model_copy(update={"memories": memories})))
            outputs.append({REWARD: {REWARD: formulas.reward}, **formulas.reported})
        model, names = merge(members), dict[Node, str]()
        self._columns: list[Breakdown] = []
        for member, groups in zip(members, outputs, strict=True):
            nodes = iter(member.renamed(n for group in groups.values() for n in group.values()))
            self._columns.append(
                {
                    kind: {name: names.setdefault(next(nodes), str(len(names))) for name in group}
                    for kind, group in groups.items()
                }
            )
        model = model.computing({name: node for node, name in names.items()})
        super().__init__(replace(specs[0], model=model, origins={}), backend, True, False)

    def split(self, metrics: dict[str, Any]) -> list[Breakdown]:
        """Each spec's outputs by kind, `REWARD` among them, from this reward's metrics."""
        return [
            {kind: {name: metrics[key] for name, key in keys.items()} for kind, keys in own.items()}
            for own in self._columns
        ]

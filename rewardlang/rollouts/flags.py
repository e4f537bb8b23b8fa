"""Signs in a spec's pay that it does not say what was meant."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.assumptions import names_read
from rewardlang.ir.components import Model
from rewardlang.ir.formulas import METRICS, TERMINATED, assemble
from rewardlang.ir.graph import FALSE, ZERO, Node, apply
from rewardlang.rollouts.auditing.rounding import ROUNDING
from rewardlang.rollouts.replay import Replayed
from rewardlang.runtime.batch import Array
from rewardlang.semantics.checker import Checked

# Well above the half that a hinge takes off what swings about it.
_MOST_STEPS = 0.7
_MOST_CLIPS, _FEWEST_EPISODES = 64, 3
# With a space in it, no metric of the user's can have such a name.
_HIDDEN, _FOR_ENDING = "hidden by clip {}", "paid for terminating"
_OUTER = ("add", "sub", "mul", "div", "neg", "sum", "where")


@dataclass(frozen=True)
class Flag:
    """`term` is the path of the term that holds a clip, or None if `reward =` does."""

    kind: Literal["constant_reward", "clip", "same_ending"]
    message: str
    term: str | None = None


class _Clip(NamedTuple):
    node: Node
    # What it clips.
    bare: Node
    # What it is a part of.
    term: str | None
    root: Node


class Flagger:
    """`metrics` are to be replayed with the spec."""

    def __init__(self, checked: Checked) -> None:
        self._checked, model = checked, checked.model
        formulas = assemble(model)
        roots: dict[str | None, Node] = {None: model.reward} if model.reward else {}
        roots |= (formulas.terms | formulas.potentials).items()
        clips = (clip for term, root in roots.items() for clip in _clips(model, term, root))
        self._clips = list(islice(clips, _MOST_CLIPS))
        self._read = names_read(model, [formulas.reward]) - {"progress"}
        self.metrics = {_HIDDEN.format(i): _hides(clip) for i, clip in enumerate(self._clips)}
        going_on = _replaced(formulas.unshaped, TERMINATED, FALSE)
        if going_on is not formulas.unshaped:
            self.metrics[_FOR_ENDING] = apply("sub", formulas.unshaped, going_on)

    def flags(
        self, paid: Replayed, lengths: Array, terminated: Array, settings: Mapping[str, Any]
    ) -> Iterator[Flag]:
        """`terminated` is for each episode. `settings` are the world's."""
        reward, metrics = paid[0], paid[1].get(METRICS, {})
        # An environment's own wage or cost for each step is as much by design as a number is.
        is_meant = not self._read or (self._read == {"env_reward"} and reward[0] != 0)
        if not is_meant and len(reward) > 1 and is_constant(reward):
            yield Flag(
                "constant_reward", f"The reward never varies: it is always {reward[0]:z.3g}."
            )
        for index, clip in enumerate(self._clips):
            if (share := metrics[_HIDDEN.format(index)].mean()) >= _MOST_STEPS:
                spans = self._checked.origins.get(clip.node)
                what = f"The clip `{spans[0].excerpt}`" if spans else "A clip"
                where = f"`{clip.term}`" if clip.term else "the reward"
                message = f"{what} in {where} is saturated on {share:.0%} of steps."
                yield Flag("clip", message, clip.term)
        is_alike = len(lengths) >= _FEWEST_EPISODES and lengths.min() == lengths.max() > 1
        if not (is_alike and terminated.all()) or self._explains_endings(settings):
            return
        message = f"All {len(lengths):,} episodes terminate on step {lengths[0]:,}"
        if _FOR_ENDING in metrics:
            # A spec that reads `terminated`, and pays nothing for these endings, knows of them.
            if not (change := metrics[_FOR_ENDING][np.cumsum(lengths) - 1]).any():
                return
            message += f", and get a reward of {change.mean():z.3g} for it"
        advice = "If that is a time limit, the environment should report it as `truncated`."
        yield Flag("same_ending", f"{message}. {advice}")

    def _explains_endings(self, settings: Mapping[str, Any]) -> bool:
        """Whether something other than the clock is said to end an episode."""
        try:
            model = self._checked.under(settings).model
        except ValueError:  # The audit tells of it.
            return False
        reads = [names_read(model, [node]) for node in model.assumptions]
        causes = set[str]().union(*(names for names in reads if "terminated" in names))
        return "step" not in causes and bool(causes - {"terminated", "truncated"})


def is_constant(values: Array) -> bool:
    return bool(np.ptp(values) <= ROUNDING * np.abs(values).max())


def _replaced(root: Node, old: Node, new: Node) -> Node:
    return graph.rewrite([root], lambda node: new if node is old else node)[0]


def _clips(model: Model, term: str | None, root: Node) -> Iterator[_Clip]:
    """Those that flatten a summand or a factor. One that is mixed into a formula only feeds it."""
    fixed = {"progress", *(name for name, given in model.inputs.items() if given.constant)}
    varying = set[Node]()
    for node in graph.walk([root]):
        is_read = node.op == "variable" and node.data.name not in fixed
        is_paid = node.op == "reference" and not node.data.startswith("weights.")
        if is_read or is_paid or not varying.isdisjoint(node.args):
            varying.add(node)

    @cache
    def clipped(node: Node) -> Node | None:
        sides = node.args[1:] if node.op == "where" else node.args
        free = [side for side in sides if side in varying]
        if node.op not in ("min", "max", "where") or len(free) != 1 or node.is_bool:
            return None
        if node.op != "where":
            return free[0]
        test = node.args[0].args[0] if node.args[0].op == "not" else node.args[0]
        tested = [side for side in test.args if side in varying]
        is_bound = test.op in ("lt", "le") and len(tested) == 1
        return free[0] if is_bound and tested[0] in graph.walk(free) else None

    pending, seen = [(root, True)], set[Node]()
    while pending:
        node, is_outer = pending.pop()
        if node in seen or node not in varying or node.is_bool:
            continue
        seen.add(node)
        if clipped(bare := node):
            while inner := clipped(bare):
                bare = inner
            yield _Clip(node, bare, term, root)
            pending.append((bare, False))
            continue
        args = {"where": node.args[1:], "div": node.args[:1]}.get(node.op, node.args)
        is_outer &= node.op in _OUTER
        if is_outer or node.op == "where" or len(varying.intersection(node.args)) == 1:
            pending += [(arg, is_outer) for arg in args[::-1]]


def _hides(clip: _Clip) -> Node:
    """1 on a step where the clip cuts off something that would have counted.

    What it cuts off is mirrored in the bound, which shows whether the pay follows the clip at all,
    and which way. A hinge at 0 that could only lower the pay is a penalty at rest.
    """
    node, bare, _, root = clip

    def throughout(condition: Node) -> Node:
        return graph.reduced("all", condition, condition.axes)

    mirrored = _replaced(root, node, apply("add", node, apply("sub", node, bare)))
    is_cut = throughout(apply("and", apply("ne", node, bare), apply("isfinite", bare)))
    counts = apply("ne", mirrored, root)
    if not any(each.op == "reference" for each in graph.walk([bare])):
        is_zero = apply("or", throughout(apply("eq", node, ZERO)), apply("eq", root, ZERO))
        at_rest = apply("and", is_zero, apply("lt", mirrored, root))
        counts = apply("and", counts, apply("not", at_rest))
    return graph.as_number(apply("and", is_cut, counts))

"""What the lints share: the spec, its bounds, and a way to run it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.evaluation import Evaluation, Evaluator
from rewardlang.analysis.intervals.interval import LARGE, TINY, Interval, between, hull, point
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.lints.written import Written
from rewardlang.analysis.sampling.cases import Moment, throughout
from rewardlang.analysis.sampling.sampler import Sampler
from rewardlang.analysis.sampling.space import Space
from rewardlang.analysis.sampling.values import within
from rewardlang.ir import graph
from rewardlang.ir.components import Param, maker_of
from rewardlang.ir.formulas import assemble
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array
from rewardlang.semantics.checker import Checked
from rewardlang.syntax import tree
from rewardlang.syntax.source import Span

# The reward's name among those of the terms.
WHOLE = ""
ROWS = 2
_BATCH, _LEAST_BATCH = 600, 8
_VAST = 999
# Wide transitions come in a smaller batch: of so many numbers, if that leaves enough of them.
_ELEMENTS, _WIDE_BATCH = 50_000, 100


class Finding(NamedTuple):
    """An `allow` comment on the statement of `span`, or on that of one of `terms`, silences it."""

    message: str
    span: Span
    hint: str
    terms: tuple[str, ...] = ()


class Subject:
    def __init__(self, checked: Checked, deadline: Deadline) -> None:
        self.checked, self.model, self.deadline = checked, checked.model, deadline
        self.formulas = assemble(self.model, checked.origins)
        self.parts, self.unshaped = self.model.by_path, self.formulas.unshaped
        self._moved: dict[bool, Ranges] = {}
        self._now: dict[Node, Node] = {}
        self._write_out_memories()

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.model, self.deadline)

    @cached_property
    def added(self) -> bool:
        """Whether the reward is, or is made from, the sum of the terms."""
        return "total" in self._references

    @cached_property
    def paid(self) -> dict[str, Node]:
        """The weighted terms that reach the reward. Potentials change no policy: not those."""
        return {
            path: node
            for path, node in self.formulas.terms.items()
            if self.parts[path].kind == "term" and path not in self.model.dropped
            if self.added or not self._references.isdisjoint(_enclosing(path))
        }

    @cached_property
    def summed(self) -> list[str]:
        """The terms and potentials that reach the reward only by being added to the others."""
        alone = (p for p in self.paid if self._references.isdisjoint(_enclosing(p)))
        return [*alone, *self.formulas.potentials]

    @cached_property
    def constant(self) -> dict[str, float]:
        """The weighted terms, and the Φs, that have one value."""
        terms = {**self.paid, **self.formulas.potentials}
        bounds = zip(terms, self.ranges.of(self.now(terms.values())), strict=True)
        return {path: each.low for path, each in bounds if each.is_point}

    @cached_property
    def written(self) -> Written:
        """The terms that are not constant, the costs and `reward =`."""
        paths = [p for p in (*self.paid, *self.formulas.potentials) if p not in self.constant]
        roots = [(path, self.parts[path].value or graph.ZERO) for path in paths]
        roots += [(path, self.parts[path].weight) for path in paths]
        others = [*self.model.costs.values(), *filter(None, [self.model.reward])]
        return Written(self.checked, [*roots, *((WHOLE, node) for node in others)])

    @cached_property
    def evaluator(self) -> Evaluator:
        """Computes the unshaped reward, as `WHOLE`, and each of `paid`."""
        return self.computing({WHOLE: self.unshaped, **self.paid})

    @cached_property
    def _references(self) -> set[str]:
        if self.model.reward is None:
            return {"total"}
        return {node.data for node in graph.walk([self.model.reward]) if node.op == "reference"}

    def now(self, roots: Iterable[Node]) -> list[Node]:
        """With each memory's new value written out, and one name for what must be equal."""
        roots, known = list(roots), self._now
        for node in graph.walk(root for root in roots if root not in known):
            if node in known:
                continue
            given = self.model.inputs.get(node.data.name) if node.op == "variable" else None
            if given and given.constant and given.start is None and not given.is_action:
                known[node] = graph.with_lag(node, 0)
            elif (args := tuple(known[arg] for arg in node.args)) == node.args:
                known[node] = node
            else:
                known[node] = graph.apply(node.op, *args, data=node.data)
        return [known[root] for root in roots]

    def _write_out_memories(self) -> None:
        """Of two memories with one definition, the second becomes the first."""
        known, firsts = self._now, dict[tuple[Node, ...], Node]()
        for memory in self.model.memories.values():
            old = graph.with_lag(memory.leaf, 1)
            blank = graph.variable("", 1, old.axes, old.is_bool)
            [rule] = graph.rewrite([memory.next], lambda n: blank if n is old else n)  # noqa: B023
            known.setdefault(old, firsts.setdefault((blank, memory.start, rule), old))
            [known[memory.leaf]] = self.now([memory.next])

    def with_params_moved(self, switches: bool) -> Ranges:
        """Bounds for every value that the params may be given, by a user or an ablation.

        A positive one is a size, and stays positive. If it has no range it is meant as it stands,
        though with `switches` not if it is 1 or vast, as is a limit that is switched off.
        """

        def reach(param: Param) -> Interval:
            low = max(float(np.min(param.low)), -LARGE)
            high = min(float(np.max(param.high)), LARGE)
            is_size = np.min(param.value) > 0 and (low >= 0 or low == -LARGE)
            own = between(max(low, TINY) if is_size else low, high)
            settings = [each.settings.get(param.name, ()) for each in self.model.ablations.values()]
            is_switch = np.all(np.equal(param.value, 1)) or np.max(param.value) >= _VAST
            if is_size and high == LARGE and not (switches and is_switch):
                own = hull(map(point, np.ravel(param.value)))
            return hull([own, *(point(value) for each in settings for value in np.ravel(each))])

        if switches not in self._moved:
            params = {name: reach(param) for name, param in self.model.params.items()}
            self._moved[switches] = Ranges(self.model, self.deadline, params)
        return self._moved[switches]

    def counters(self, node: Node) -> set[str]:
        """The memories that it reads itself, but for flags and for those that never change."""
        leaves = (leaf for leaf in graph.variables([node]) if leaf.data.name in self.model.memories)
        makers = {leaf: maker_of(leaf.data.name) for leaf in leaves}
        return {
            leaf.data.name
            for leaf, maker in makers.items()
            if maker == "window" or not (leaf.is_bool or maker == "initial")
        }

    def computing(self, nodes: Mapping[str, Node]) -> Evaluator:
        return Evaluator(self.checked, nodes, self.deadline, optimise=False)

    def place(self, path: str) -> Span:
        """The name of a term, or for `WHOLE` the `reward =` line, or else the first term."""
        if path:
            return self.checked.terms[path].name.span
        forms = (s.value.span for s in self.checked.statements if isinstance(s, tree.Reward))
        return next(forms, None) or self.place(next(iter(self.paid)))


def sampler_for(space: Space, length: int = ROWS) -> Sampler:
    """The same spec always gets the same inputs, and so the same warnings."""
    rows = space.rows(length)
    size = max(space.affordable(_BATCH, rows, _ELEMENTS), space.affordable(_WIDE_BATCH, rows))
    return Sampler(space, max(_LEAST_BATCH, size), rows)


def at_rest(sampler: Sampler, moment: Moment) -> Moment:
    """With every action as near to 0 as it can be."""
    actions = (given for given in sampler.space.inputs.values() if given.is_action)
    rest = {given.name: within(given, 0.0 * moment[given.name]) for given in actions}
    return sampler.after(None, moment | rest)


def repeats(evaluator: Evaluator, played: Evaluation, period: int) -> Array:
    """The episodes whose memories, at the last step, are as they were `period` steps before."""
    now, before = played.read[-1], played.read[-1 - period]
    return np.asarray(np.all([throughout(now[m] == before[m]) for m in evaluator.memories], axis=0))


def _enclosing(path: str) -> list[str]:
    names = path.split(".")
    return ["terms." + ".".join(names[: depth + 1]) for depth in range(len(names))]


def figure(value: object) -> str:
    """A number, or the start of an array, as a message gives it."""
    array = np.asarray(value)
    if array.ndim:
        return f"[{', '.join([*map(figure, array[:4]), *['…'] * (len(array) > 4)])}]"
    return str(array.item()) if array.dtype == np.bool_ else f"{array.item() + 0.0:.6g}"

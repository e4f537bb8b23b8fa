"""The checks that every spec gets: it is finite, its ablations are right, its shaping cancels."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cached_property

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.properties.checks import Check, Explanation, without_rounding
from rewardlang.analysis.sampling.cases import Cases, throughout
from rewardlang.analysis.sampling.space import Space
from rewardlang.analysis.sampling.timeline import CaseEvaluator
from rewardlang.analysis.sampling.values import bounds, is_bound, simplest
from rewardlang.ir import graph
from rewardlang.ir.components import Component
from rewardlang.ir.formulas import TERMINATED, Formulas, assemble
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Reward
from rewardlang.semantics.checker import Checked
from rewardlang.syntax.diagnostics import Diagnostic
from rewardlang.variants import ablations, edits

# An overflow is not held against a spec if an input is further out than this on an unbounded side.
_MODEST, _MODEST_STEP = 10, 1_000


class Finite(Check):
    def __init__(self, checked: Checked, formulas: Formulas) -> None:
        self._checked, self._formulas = checked, formulas
        self.space = Space(checked.model, [formulas.reward, *formulas.terms.values()])
        self._evaluator = CaseEvaluator(checked.model, [formulas.reward])
        # It is never proved, since the reals know nothing of rounding and overflow.
        self.claim = graph.apply("isfinite", formulas.reward)

    def suspects(self, cases: Cases) -> Array:
        return ~throughout(np.isfinite(self._evaluator(cases)[0]))

    def confirmed(self, cases: Cases) -> list[bool]:
        broken = ~np.isfinite(self._evaluator(cases)[0])
        is_far = np.any([self._is_far_out(name, cases) for name in self.space.inputs], axis=0)
        is_far = np.logical_or.accumulate(is_far, axis=1)[:, 1:]
        is_plain = (broken & ~is_far).any(axis=1, keepdims=True)
        rest = without_rounding(self._evaluator, cases, broken & ~is_plain, Decimal.is_finite)
        return [bool(steps.any()) for steps in is_plain | rest]

    def explain(self, case: Cases) -> Explanation:
        terms = self._formulas.terms
        values = CaseEvaluator(self._checked.model, [*terms.values()])(case)
        broken = (path for path, v in zip(terms, values, strict=True) if not np.isfinite(v).all())
        span = next((self._checked.terms[path].name.span for path in broken), None)
        text = str(Diagnostic("non-finite", "the reward is not finite", span))
        try:
            if self.space.episodic:
                _play(Reward(self._checked), case)
            else:
                Reward(self._checked)(case.at(1), case.at(0))
        except RewardError as failure:
            text = str(failure.at(""))
        return Explanation(text, span)

    def _is_far_out(self, name: str, cases: Cases) -> Array:
        """For each case and moment."""
        given, most = self.space.inputs[name], _MODEST_STEP if name == "step" else _MODEST
        (low, high), offset = bounds(given), cases.arrays[name] - simplest(given)
        is_far = (offset > most) & ~is_bound(high) | (offset < -most) & ~is_bound(low)
        return np.asarray(is_far.any(axis=tuple(range(2, is_far.ndim))))


class Ablations(Check):
    """Each variant pays what the rules for `drop` give from the raw weights and values."""

    looks_far = False

    def __init__(self, checked: Checked, formulas: Formulas, deadline: Deadline) -> None:
        self._checked, self._deadline = checked, deadline
        self._full = _Parts(checked)
        self.space = Space(checked.model, [formulas.reward, *self._full.nodes])

    def suspects(self, cases: Cases) -> Array:
        wrong = np.zeros(len(cases), np.bool_)
        for *_, paid, expected in self._comparisons(cases):
            self._deadline.enforce()
            wrong |= _differ(paid, expected).any(axis=1)
        return wrong

    def explain(self, case: Cases) -> Explanation:
        name, path, paid, expected = next(
            found for found in self._comparisons(case) if _differ(*found[2:]).any()
        )
        step, span = _differ(paid, expected)[0].argmax(), self._checked.terms[path].name.span
        message = f"in `{name}`, `{path}` is {paid[0, step]:g} and not {expected[0, step]:g}"
        return Explanation(str(Diagnostic("ablation", message, span)), span)

    def _comparisons(self, cases: Cases) -> Iterator[tuple[str, str, Array, Array]]:
        full = self._full.measure(cases)
        for name, dropped, parts, paths, evaluator in self._variants:
            expected = _paid(parts, full if parts is self._full else parts.measure(cases), dropped)
            for path, paid in zip(paths, evaluator(cases), strict=True):
                yield name, path, paid, np.broadcast_to(expected[path], paid.shape)

    @cached_property
    def _variants(self) -> list[tuple[str, frozenset[str], "_Parts", list[str], CaseEvaluator]]:
        model, found = self._checked.model, []
        drops: dict[str, tuple[str, ...]]
        drops = {f"no_{name}": (path,) for path, name in ablations.short_names(model).items()}
        drops |= {name: ablation.drops for name, ablation in model.ablations.items()}
        for name, variant in ablations.ablations(self._checked):
            self._deadline.enforce()
            parts, declared = self._full, model.ablations.get(name)
            if declared and declared.settings:
                parts = _Parts(edits.with_params(self._checked, declared.settings))
            dropped = model.dropped.union(*(model.by_path[path].leaves for path in drops[name]))
            terms = assemble(variant.model).terms
            found.append(
                (name, dropped, parts, [*terms], CaseEvaluator(variant.model, [*terms.values()]))
            )
        return found


class _Parts:
    """Each component's own weight, and each leaf's value; for a potential, its whole payment."""

    def __init__(self, checked: Checked) -> None:
        self.model, parts = checked.model, checked.model.by_path
        terms = assemble(self.model).terms
        self._nodes = {("weight", path): part.weight for path, part in parts.items()}
        for path, part in parts.items():
            if part.value is not None:
                self._nodes["value", path] = terms[path] if part.kind == "potential" else part.value
        self.nodes = [*self._nodes.values()]
        self._evaluator = CaseEvaluator(self.model, self.nodes)

    def measure(self, cases: Cases) -> dict[tuple[str, str], Array]:
        return dict(zip(self._nodes, self._evaluator(cases), strict=True))


@np.errstate(all="ignore")
def _paid(
    parts: _Parts, measured: Mapping[tuple[str, str], Array], dropped: frozenset[str]
) -> dict[str, Array]:
    paid = {}

    def visit(members: tuple[Component, ...], outer: Array, is_blend: bool) -> None:
        weights = {member.path: measured["weight", member.path] for member in members}
        if is_blend:
            kept = [weights[m.path] for m in members if not dropped.issuperset(m.leaves)]
            # A negative weight leaves the blend undefined, which is for `Finite` to report.
            whole = sum((np.where(weight < 0, np.nan, weight) for weight in kept), np.zeros(1))
            weights = {path: np.where(whole == 0, 0, w / whole) for path, w in weights.items()}
        for member in members:
            path, weight = member.path, outer * weights[member.path]
            if member.value is None:
                visit(member.members, weight, member.kind == "blend")
            elif path in dropped:
                paid[path] = outer * member.neutral
            else:
                paid[path] = measured["value", path] * (1 if member.kind == "potential" else weight)

    visit(parts.model.components, np.ones(1), False)
    return paid


class Telescoping(Check):
    """Over an episode of T steps, Σ γᵗ·F_t = γᵀ·Φ(s_T) − Φ(s_0), with Φ = 0 once terminated."""

    looks_far = False

    def __init__(self, checked: Checked, formulas: Formulas) -> None:
        self._checked, self._reward = checked, Reward(checked)
        self._paths = list(formulas.potentials)
        parts = [checked.model.by_path[path] for path in self._paths]
        now = [graph.apply("mul", part.weight, part.value) for part in parts if part.value]
        nodes = [formulas.reward, TERMINATED, *now, *map(graph.previous, now)]
        self.space = Space(checked.model, [*nodes, *formulas.terms.values()], bool(self._paths))
        self._evaluator = CaseEvaluator(checked.model, nodes)

    def suspects(self, cases: Cases) -> Array:
        # The compiled reward refuses what is not finite, which is for `Finite` to report.
        [rows] = throughout(np.isfinite(self._evaluator(cases)[0])).nonzero()
        wrong = np.zeros(len(cases), np.bool_)
        for _, paid, expected, scale in self._sums(cases.select(rows)):
            wrong[rows] |= _differ(paid, expected, scale)
        return wrong

    def explain(self, case: Cases) -> Explanation:
        path, paid, expected, _ = next(
            found for found in self._sums(case) if _differ(*found[1:])[0]
        )
        span = self._checked.terms[path].name.span
        message = f"`{path}` adds up to {paid[0]:g} over this episode, and not {expected[0]:g}"
        return Explanation(str(Diagnostic("potential", message, span)), span)

    def _sums(self, cases: Cases) -> Iterator[tuple[str, Array, Array, Array]]:
        if not (self._paths and len(cases)):
            return
        steps = _play(self._reward, cases)
        _, terminated, *potentials = self._evaluator(cases)
        discounts = (self._checked.model.discount or 0.0) ** np.arange(cases.steps + 1)
        old = potentials[len(self._paths) :]
        for path, after, before in zip(self._paths, potentials, old, strict=False):
            payments = np.stack([terms[path] for terms in steps], axis=1)
            last = np.where(terminated[:, -1], 0, after[:, -1])
            expected = discounts[-1] * last - before[:, 0]
            yield path, payments @ discounts[:-1], expected, np.abs(before).max(axis=1)


def _play(reward: Reward, cases: Cases) -> list[dict[str, Array]]:
    state, steps = reward.start(cases.at(0)), []
    for moment in range(1, cases.steps + 1):
        _, terms, state = reward.step(state, cases.at(moment))
        steps.append(terms)
    return steps


@np.errstate(all="ignore")
def _differ(paid: Array, expected: Array, scale: Array | float = 0.0) -> Array:
    is_close = np.abs(paid - expected) <= 1e-9 * (1 + np.abs(expected) + scale)
    return np.asarray(np.isfinite(expected) & ~is_close)

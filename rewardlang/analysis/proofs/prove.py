"""For each term, whether it is potential-based. Algebra or z3 says yes; only a witness says no."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from rewardlang.analysis.deadline import Deadline, OutOfTime
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.proofs.confirmation import contradiction
from rewardlang.analysis.proofs.identities import BY_SOLVER, are_equal, gaps
from rewardlang.analysis.proofs.names import declared_text, potential_text, written_names
from rewardlang.analysis.proofs.shaping import (
    Shaping,
    as_shaping,
    new_algebra,
    shaping_of,
    whole_variables,
)
from rewardlang.analysis.proofs.tables import loose_tables
from rewardlang.analysis.proofs.witnesses import Kind, Route, WitnessSearch
from rewardlang.analysis.sampling.space import Space
from rewardlang.ir import graph
from rewardlang.ir.components import Component
from rewardlang.ir.formulas import assemble
from rewardlang.ir.graph import ONE, ZERO, Node, apply
from rewardlang.semantics.checker import Checked

_GATE = "(added)"
_WHERE_FINITE = "; this covers only steps on which it is finite, which the ranges do not ensure"
_CONTRADICTIONS: dict[Kind, str] = {
    "detour": "two routes between the same states have different returns",
    "truncation": "its value changes when the episode is only truncated",
    "pause": "at a discount of 1, staying in one state must give 0",
    "ending": "it is not 0 at termination, and two ways of ending have different returns",
    "longer": "it is not 0 at termination, and ending sooner changes the return",
}


@dataclass(frozen=True)
class Proof:
    """`witness` is two routes within the declared ranges, not known to be reachable."""

    verdict: Literal["proved", "continuing_only", "refuted", "unknown"]
    reason: str
    potential: str | None = None
    hint: str | None = None
    witness: tuple[Route, ...] = ()


_NOT_ADDED = Proof(
    "unknown",
    "`reward =` does not simply add it",
    hint="declare it as a `potential`, which is added after `reward =`",
)


def prove_terms(checked: Checked, paths: list[str], time_limit: float) -> dict[str, Proof]:
    discount = checked.model.discount
    if discount is None:
        hint = "add the learner's γ, as in `discount 0.99`"
        return dict.fromkeys(paths, Proof("unknown", "the spec declares no discount", hint=hint))
    model, end, proofs = checked.model, Deadline(time_limit), {}
    references, parts = assemble(model).references, model.by_path
    ranges = Ranges(model, end.share(0.2))
    whole = whole_variables(model, ranges)
    for done, path in enumerate(paths, 1):
        # One hard term must leave time for the others.
        deadline = end.share(1 if done == len(paths) else 0.5)
        term = references[f"terms.{path}"]
        try:
            deadline.enforce()
            proof = _Prover(checked, parts[path], term, discount, whole, deadline).proof()
        except OutOfTime:
            proof = Proof("unknown", end.message, hint="allow more with `--time-limit`")
        if proof.verdict in ("proved", "continuing_only") and not ranges.of([term])[0].is_finite:
            proof = replace(proof, reason=proof.reason + _WHERE_FINITE)
        if proof.verdict == "refuted" and (block := path.rpartition(".")[0]):
            hint = f"if it is only one part of the shaping, `--term {block}` judges their sum"
            proof = replace(proof, hint=hint if len(parts[block].members) > 1 else None)
        proofs[path] = proof
    return proofs


class _Prover:
    def __init__(
        self,
        checked: Checked,
        part: Component,
        term: Node,
        discount: float,
        whole: set[str],
        deadline: Deadline,
    ) -> None:
        self._checked, self._path, self._term = checked, part.path, term
        self._discount, self._whole, self._deadline = discount, whole, deadline
        self._algebra, self._statement = new_algebra(whole, deadline), checked.terms[part.path]
        form, live = checked.model.reward, set(part.leaves) - checked.model.dropped
        self._is_dropped = not live
        self._kinds: list[Kind] = ["detour", "truncation"]
        self._kinds += ["pause"] if discount == 1 else []
        gates = {ONE if form is None or part.kind == "potential" else _gate(form, p) for p in live}
        self._gate = gates.pop() if len(gates) == 1 else None

    def proof(self) -> Proof:
        """By algebra and sampling, and where they leave it open, by z3."""
        model, discount, algebra = self._checked.model, self._discount, self._algebra
        if self._is_dropped:
            return Proof("unknown", "it is dropped from the reward")
        if self._gate in (None, ZERO):
            return _NOT_ADDED
        shaping = shaping_of(self._term, model, discount, algebra)
        found = self._verdict(shaping)
        if found.verdict != "unknown" or (shaping and shaping.is_zeroed):
            return found
        equal = partial(are_equal, model, premises=(), whole=self._whole, deadline=self._deadline)
        solved = shaping_of(self._term, model, discount, algebra, equal)
        if solved is None:
            return self._refutation(*self._kinds, solving=True) or found
        if (found := self._verdict(solved)).verdict in ("proved", "continuing_only"):
            return replace(found, reason=found.reason + BY_SOLVER)
        return found

    def _verdict(self, shaping: Shaping | None) -> Proof:
        kinds = self._kinds
        if shaping is None:
            unsure = Proof("unknown", "neither a proof nor a counterexample was found")
            return self._refutation(*kinds) or unsure
        if shaping.potential == 0 and not shaping.is_zeroed:
            unsure = Proof("unknown", "it is 0 except perhaps at termination")
            return self._refutation("ending", "longer") or unsure
        if self._gate is not ONE:
            return _NOT_ADDED
        potential = self._text(shaping)
        if shaping.not_state:
            reason = f"Φ would have to read `{shaping.not_state[0]}`, which is not state"
            return Proof("unknown", reason, potential, "keep what it needs in a `memory`")
        is_declared = self._statement.kind == "potential"
        counted = shaping.counted & loose_tables([self._term], self._checked.model)
        if counted and not is_declared:
            reason = f"it is shaping only while `{min(counted)}` keeps its number of rows"
            return Proof("unknown", reason, potential, "if it does, declare it as `table[N]`")
        if not shaping.ends_on_state:
            reason = "it is shaping until termination, where it reads more than the last state"
            return Proof("unknown", reason, potential, "give the ending a term of its own")
        # A declared potential is compiled to the very formula that it would be tried against.
        checked, deadline = self._checked, self._deadline
        if not is_declared and (where := contradiction(checked, *shaping.claim, deadline)):
            reason = f"it is shaping in exact arithmetic, but rounding breaks it {where}"
            hint = "write `potential NAME = Φ`"
            return self._refutation(*kinds) or Proof("unknown", reason, potential, hint)
        if shaping.is_zeroed:
            reason = "it is γΦ(s′) − Φ(s), and Φ is 0 at termination"
            return Proof("proved", reason + shaping.condition, potential)
        if (found := self._refutation("longer", "ending")) and found.witness:
            reason = "it is γΦ(s′) − Φ(s), but Φ is not 0 at termination" + shaping.condition
            hint = "if it is shaping, write `potential NAME = Φ`, or give −Φ(s) when `terminated`"
            return Proof("continuing_only", reason, potential, hint, found.witness)
        return Proof("unknown", "it is γΦ(s′) − Φ(s), but Φ may not be 0 at termination", potential)

    def _text(self, shaping: Shaping) -> str:
        if self._statement.kind == "potential":
            return declared_text(self._statement)
        return potential_text(self._checked, written_names(self._checked), shaping, self._algebra)

    def _refutation(self, *kinds: Kind, solving: bool = False) -> Proof | None:
        formulas, model = {self._path: self._term}, self._checked.model
        if self._gate is not ONE:
            formulas |= assemble(model.model_copy(update={"metrics": {_GATE: self._gate}})).metrics
        search = WitnessSearch(self._checked, formulas, self._discount, self._deadline)
        if search.obstacle:
            return Proof("unknown", search.obstacle, hint="read them through one input")
        hints = None
        if solving:
            shaped = as_shaping(self._term, model, self._discount, is_zeroed=False)
            hints = gaps(
                Space(model, [shaped, *formulas.values()]), self._term, shaped, self._deadline
            )
        for pairs in search.pairs(*kinds, hints=hints):
            rows = pairs.gap(self._path) != 0
            for run in pairs.runs if _GATE in formulas else ():
                rows &= np.all(run.paid[_GATE] == 1, axis=0)
            if rows.any():
                witness = search.routes(pairs, pairs.simplest(rows), self._path)
                return Proof("refuted", _CONTRADICTIONS[pairs.kind], witness=witness)
        return None


def _gate(form: Node, path: str) -> Node | None:
    """1 where `reward =` adds the term and 0 where it leaves it out; None if it does more."""
    gates: dict[Node, Node | None] = {}
    for node in graph.walk([form]):
        parts = [gates[arg] for arg in node.args]
        if node.op == "reference":
            holds_it = node.data == "total" or f"terms.{path}.".startswith(f"{node.data}.")
            gates[node] = ONE if holds_it else ZERO
            continue
        match node.op, parts:
            case _ if all(part is ZERO for part in parts):
                gates[node] = ZERO
            case ("add" | "sub", [gate, graph.ZERO]) | ("add", [graph.ZERO, gate]):
                gates[node] = gate
            case "where", [graph.ZERO, Node() as then, Node() as otherwise]:
                gates[node] = (
                    then if then is otherwise else apply("where", node.args[0], then, otherwise)
                )
            case _:
                gates[node] = None
    return gates[form]

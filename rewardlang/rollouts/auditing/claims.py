"""Holds what a spec claims of its inputs against recorded steps."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.assumptions import names_read
from rewardlang.ir.components import BUILT_IN_INPUTS, Input, Model
from rewardlang.ir.formulas import METRICS
from rewardlang.ir.graph import Node
from rewardlang.rollouts.auditing.audit import Audit, Breach, Kind, written
from rewardlang.rollouts.auditing.culprits import culprits
from rewardlang.rollouts.auditing.rounding import ROUNDING, forgiving, precision
from rewardlang.rollouts.columns import reset_rows
from rewardlang.rollouts.lookup import as_recorded, leads_to, look_up, path_of
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.replay import replay_compiled
from rewardlang.rollouts.returns import step_numbers
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Reward
from rewardlang.semantics.checker import Checked
from rewardlang.syntax.source import Span

# A simulator's quaternion drifts by less than this from unit length.
_DRIFT = 1e-4
# Inputs are widened to float64, so this many numbers are read at a time.
_MOST_READ = 2**21


class _Assumption(NamedTuple):
    text: str
    line: Span
    # Its place in `model.assumptions`.
    number: int


class Claims:
    """Those of a spec that an analysis of it may rely on. `inputs` are what they read."""

    def __init__(self, checked: Checked) -> None:
        self._checked, model = checked, checked.model
        read = names_read(model, _formulas(model))
        # An input of a property alone that has no source is a free variable.
        tested = names_read(model, model.properties.values()) & model.inputs.keys()
        read |= {
            name for name in tested if path_of(model.inputs[name]).root in ("obs", "action", "info")
        }
        tables = {declared.table for declared in model.inputs.values()} - {""}
        self._assumptions: list[_Assumption] = []
        assumed = set[str]()
        for number, (statement, node) in enumerate(checked.assumed.lines):
            names = names_read(model, [node])
            # A world's table may be far larger than all that the spec reads.
            if statement.span.source.name != f"world {model.world}" or names & tables <= read:
                text = " ".join(statement.span.text.split())
                self._assumptions.append(_Assumption(text, statement.span, number))
                assumed |= names
        given = [d for d in model.inputs.values() if d.name not in BUILT_IN_INPUTS]
        # A table that is only counted is read by its first column.
        for table in assumed & tables - {d.table for d in given if d.name in assumed}:
            assumed.add(next(d.name for d in given if d.table == table))
        held = [d for d in given if d.name in read | assumed and not _is_gymnasiums(d, model)]
        self._declared = [(d, claims) for d in held if (claims := _claims_of(d))]
        self.inputs = [d for d in given if d.name in assumed or (d in held and _claims_of(d))]
        self._compiled: dict[tuple[Node, ...], Reward] = {}

    @property
    def texts(self) -> list[str]:
        declared = [text for _, claims in self._declared for text in claims.values()]
        return declared + [each.text for each in self._assumptions]

    @cached_property
    def key(self) -> Any:
        """Equal for specs that claim the same, as most variants of one do."""
        model = self._checked.model
        roots = [
            *model.assumptions,
            *(n for m in model.memories.values() for n in (m.start, m.next)),
        ]
        nodes = graph.with_params(roots if self._assumptions else [], model.param_values)
        return *self.texts, *self.inputs, *nodes

    def hold(self, recording: Recording, progress: float = 0.0, limit: int | None = None) -> Audit:
        """Steps past the `limit` of an episode are not real."""
        steps = _Steps(recording, limit)
        breaches, unchecked = list[Breach](), dict[str, str]()
        for declared, claims in self._declared:
            try:
                breaches += _of_input(declared, claims, steps)
            except RewardError as failure:
                unchecked |= dict.fromkeys(claims.values(), _reason(failure))
        pending = [self._assumptions] if self._assumptions else []
        for group in pending:
            try:
                breaches += self._of_assumptions(group, steps, progress)
            except (RewardError, ValueError) as failure:
                if len(group) > 1:
                    pending += [[each] for each in group]
                else:
                    unchecked[group[0].text] = _reason(failure)
        ordered = tuple(
            sorted({each.claim: each for each in breaches}.values(), key=lambda b: b.claim)
        )
        return Audit(ordered, unchecked, len(recording.lengths), int(steps.is_real.sum()))

    def _of_assumptions(
        self, group: list[_Assumption], steps: "_Steps", progress: float
    ) -> list[Breach]:
        """Few are ever false, so only those are run again, with rounding allowed for."""
        checked, breaches = self._checked.under(steps.recording.settings), []
        nodes = [checked.model.assumptions[each.number] for each in group]
        truths = self._run(nodes, steps.recording, progress)
        for each, node in zip(group, nodes, strict=True):
            if truths[node][steps.is_real].all():
                continue
            names = names_read(checked.model, [node])
            precisions = {d.name: steps.precision(d) for d in self.inputs if d.name in names}
            precisions |= {
                "step": 0.0,
                "env_reward": precision(steps.recording.outcomes["env_reward"]),
            }
            holds, shown = forgiving(node, precisions), culprits(checked, node, each.line)
            wanted = [
                holds,
                *(n for culprit in shown for n in (*culprit.places, *culprit.elements)),
            ]
            columns = self._run(wanted, steps.recording, progress)
            if len(broken := np.flatnonzero((columns[holds] == 0) & steps.is_real)):
                there = {n: float(column[broken[0]]) for n, column in columns.items()}
                values = {k: v for culprit in shown for k, v in culprit.shown(there).items()}
                place = steps.place(steps.rows[broken[0]])
                breaches.append(Breach("assume", each.text, values, *place, len(broken)))
        return breaches

    def _run(self, nodes: list[Node], recording: Recording, progress: float) -> dict[Node, Array]:
        if (key := tuple(dict.fromkeys(nodes))) not in self._compiled:
            metrics = {str(index): graph.as_number(node) for index, node in enumerate(key)}
            model = self._checked.model.computing(metrics)
            self._compiled[key] = Reward(
                replace(self._checked, model=model, origins={}), metrics=True
            )
        columns = replay_compiled(self._compiled[key], recording, progress)[1][METRICS]
        return {node: columns[str(index)] for index, node in enumerate(key)}


def hold_each(
    claims: Mapping[str, Claims], recording: Recording, progress: float
) -> dict[str, Audit]:
    """By the specs' names. What several claim alike is held once."""
    distinct = {each.key: each for each in claims.values()}
    audits = {key: each.hold(recording, progress) for key, each in distinct.items()}
    return {name: audits[each.key] for name, each in claims.items()}


def _formulas(model: Model) -> Iterator[Node]:
    """Those of dropped terms too, so that a spec and its ablations claim the same."""
    for part in model.by_path.values():
        yield from filter(None, (part.weight, part.value))
    yield from filter(None, [model.reward])
    for named in (model.costs, model.metrics):
        yield from named.values()


def _is_gymnasiums(declared: Input, model: Model) -> bool:
    """The spaces of Gymnasium's own environments are loose, and not the user's to mend."""
    if not model.world_is_gymnasium or declared.name.partition(".")[0] not in ("obs", "action"):
        return False
    entry = gymnasium.registry.get(model.world or "")
    return entry is None or str(entry.entry_point).startswith("gymnasium.")


def _claims_of(declared: Input) -> dict[Kind, str]:
    claims: dict[Kind, str] = {}
    if declared.type.is_quaternion:
        claims["quaternion"] = f"norm({declared.name}) == 1"
    elif np.isfinite(declared.low).any() or np.isfinite(declared.high).any():
        ends = [
            end if np.ptp(np.nan_to_num(end) / 2) else np.max(end)
            for end in (declared.low, declared.high)
        ]
        claims["range"] = f"{declared.name} in {written(ends)}"
    if declared.constant:
        claims["constant"] = f"{declared.name} constant"
    return claims


def _reason(failure: Exception) -> str:
    return str(failure).partition(";")[0].replace("it has no `from`", "it was not recorded")


class _Steps:
    """`rows` are the recording's for each step, and `resets` for each episode."""

    def __init__(self, recording: Recording, limit: int | None) -> None:
        self.recording, self.resets = recording, reset_rows(recording.lengths)
        numbers = step_numbers(recording.lengths) + 1
        self.rows = np.repeat(self.resets, recording.lengths) + numbers
        self.is_real = numbers <= (limit or np.inf)

    def place(self, row: int) -> tuple[int, int]:
        """The episode and the step."""
        episode = int(np.searchsorted(self.resets, row, "right")) - 1
        return episode, int(row - self.resets[episode])

    def parts(self, declared: Input, with_resets: bool) -> Iterator[tuple[Array, Array]]:
        """Rows and their values. Each part begins with the last row of the one before."""
        rows, path = self.rows[self.is_real], path_of(as_recorded(declared, self.recording))
        if with_resets and declared.start is None and not declared.is_action:
            with suppress(RewardError):  # It need not be there at the reset.
                look_up(declared, self.recording, self.resets)
                rows = np.sort(np.concatenate([rows, self.resets]), kind="stable")
        columns = [c for c in self.recording.columns if leads_to(c.path, path)]
        width = max((prod(column.values.shape[1:]) for column in columns), default=1)
        size = max(1, _MOST_READ // max(1, width))
        for first in range(0, len(rows), size):
            part = rows[max(0, first - 1) : first + size]
            yield part, look_up(declared, self.recording.around(part), part)

    def precision(self, declared: Input) -> float:
        parts = (precision(_padded(values)[0]) for _, values in self.parts(declared, False))
        return min(filter(None, parts), default=0.0)


def _padded(values: Array) -> tuple[Array, Array | bool]:
    """Tables of different lengths as one array, and where it has a value."""
    if values.dtype != object:
        return values, True
    longest = max(values, key=len)
    whole = np.full((len(values), *longest.shape), np.nan)
    present = np.zeros(whole.shape, np.bool_)
    for index, table in enumerate(values):
        whole[index, : len(table)], present[index, : len(table)] = table, True
    return whole, present


def _of_input(declared: Input, claims: Mapping[Kind, str], steps: _Steps) -> Iterator[Breach]:
    worst: dict[Kind, Breach] = {}
    broken: dict[Kind, list[Array]] = {kind: [] for kind in claims}
    # MuJoCo adds noise to a quaternion at the reset, and scales it on the first step.
    for rows, given in steps.parts(declared, with_resets="quaternion" not in claims):
        values, present = _padded(given)
        for kind, text in claims.items():
            with np.errstate(all="ignore"):
                excess = _excess(kind, declared, values, present, rows, steps)
            if excess is None or not excess.any():
                continue
            broken[kind].append(rows[excess.reshape(len(rows), -1).any(axis=1)])
            index = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
            size = 0.0 if kind == "constant" else float(excess[index])
            if kind not in worst or size > worst[kind].excess:
                shown = _shown(kind, declared, values, index)
                worst[kind] = Breach(kind, text, shown, *steps.place(rows[index[0]]), 0, size)
    for kind, breach in worst.items():
        rows = np.concatenate(broken[kind])
        # A reset counts with the first step, whose `prev` it is.
        yield replace(breach, count=len(np.unique(rows + np.isin(rows, steps.resets))))


def _excess(
    kind: Kind, declared: Input, values: Array, present: Array | bool, rows: Array, steps: _Steps
) -> Array | None:
    """By how much each value breaks the claim, which for NaN is infinity; None if none does."""
    if kind == "constant":
        now, before = values[1:], values[:-1]
        changed = np.zeros(values.shape, np.bool_)
        if not (differs := now != before).any():
            return None
        changed[1:][differs] = ~np.isclose(now[differs], before[differs], ROUNDING, 0, True)
        changed[1:][(np.diff(rows) != 1) | np.isin(rows[1:], steps.resets)] = False
        return changed
    if kind == "quaternion":
        excess = np.abs(np.linalg.norm(values, axis=-1, keepdims=True) - 1)
        is_kept = excess <= _DRIFT
    else:
        low, high = np.array(declared.low), np.array(declared.high)
        if not values.size or (low.max() <= values.min() and values.max() <= high.min()):
            return None
        excess = np.fmax(low - values, values - high)
        is_kept = (values >= low - ROUNDING * abs(low)) & (values <= high + ROUNDING * abs(high))
        # The float32 nearest to an end may lie beyond it, as π's does.
        is_kept |= (values == low.astype(np.float32)) | (values == high.astype(np.float32))
    return np.where(present & ~is_kept, np.where(np.isnan(excess), np.inf, excess), 0)


def _shown(kind: Kind, declared: Input, values: Array, index: tuple[int, ...]) -> dict[str, Any]:
    name, table, options = declared.name, declared.table, declared.type.options
    if table:
        name = f"{table}[{index[1]}]{name.removeprefix(table)}"
    if kind == "quaternion":
        return {f"norm({name})": float(np.linalg.norm(values[index[:-1]]))}
    if declared.type.length:
        name += f".{declared.type.names[index[-1]]}" if declared.type.names else f"[{index[-1]}]"
    found = {name: values[index].item()}
    if kind == "constant":
        found[f"prev({name})"] = values[(index[0] - 1, *index[1:])].item()
    return {k: options[int(v)] if options and np.isfinite(v) else v for k, v in found.items()}

"""`discount-mismatch` and `farmable-loop`: what it pays to go somewhere and come back."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.evaluation import Evaluator
from rewardlang.analysis.exact import Undecided
from rewardlang.analysis.lints.subject import (
    WHOLE,
    Finding,
    Subject,
    at_rest,
    figure,
    repeats,
    sampler_for,
)
from rewardlang.analysis.sampling.cases import Moment, select
from rewardlang.ir import graph
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array

_TOLERANCE = 1e-7
_WARM_LAPS, _LEAST_EVIDENCE = 3, 3
# A discount that a term was written for is at least this; a smaller factor means something else.
_LEAST_DISCOUNT = 0.5
_EXAMPLE_RISE = 10.0


def discount_mismatch(subject: Subject) -> Iterator[Finding]:
    discount = subject.model.discount
    if discount is None or not (moving := _remembered(subject)):
        return
    a = (sampler := sampler_for(subject.evaluator.space)).moment()
    b, c = sampler.moves(a, moving, 2, odds=1)
    differences = {
        path: found
        for path, paid in subject.evaluator.evaluate([a, a, a, a, b, b, a, c, c, b]).values.items()
        if (found := _difference(paid[2:])) and not _is_rounding(subject, a, b, path, paid)
    }
    # The reward as a whole counts only when the two halves are terms of their own.
    if len(differences) > 1:
        differences.pop(WHOLE, None)
    for path, (written, rise) in differences.items():
        if abs(written - discount) < 1e-6 or (path and _is_rate(subject, path)):
            continue
        form = "Φ′ − Φ" if abs(written - 1) < 1e-6 else f"{figure(written)}·Φ′ − Φ"
        message = (
            f"{f'`{path}`' if path else 'the reward'} is {form}, but the discount is {discount:g}: "
            f"a cycle in which Φ goes 0 → {figure(rise)} → 0 "
            f"returns {figure((written - discount) * rise)}, not 0"
        )
        hint = (
            "if this is shaping, declare Φ as a `potential`; "
            "if the progress itself is the objective, say so with `# allow: discount-mismatch`"
        )
        yield Finding(message, subject.place(path), hint, () if path else tuple(subject.paid))


def _difference(values: Array) -> tuple[float, float] | None:
    """If what is paid is k·Φ′ − Φ plus a constant: k, and a rise that Φ can make."""
    values = values[:, np.isfinite(values).all(axis=0)]
    aa, ab, bb, ba, ac, cc, cb = values
    noise = _TOLERANCE * np.abs(values).max(axis=0, initial=0)
    rise = aa - ba
    moved = np.abs(rise) > 1e3 * noise
    if moved.sum() < _LEAST_EVIDENCE:
        return None
    factor = float(np.median((ab - aa)[moved] / rise[moved]))
    residues = np.array([ab + ba - aa - bb, ac + cb - ab - cc, ab - aa - factor * rise])
    if (np.abs(residues) > noise).any() or not _LEAST_DISCOUNT <= factor <= 1 + _TOLERANCE:
        return None
    return factor, min(_EXAMPLE_RISE, float(np.abs(rise).max()))


def _is_rounding(subject: Subject, a: Moment, b: Moment, path: str, paid: Array) -> bool:
    """Whether even the largest rise of this Φ is 0 but for rounding."""
    rises = np.nan_to_num(np.abs(paid[2] - paid[5]), posinf=0)
    a, b = (select(moment, [int(rises.argmax())]) for moment in (a, b))
    with suppress(Undecided):
        paid = subject.evaluator.evaluate([a, a, a, a, b, b, a], exactly=True).values[path]
        return bool(paid[2, 0] == paid[5, 0])
    return False


def _is_rate(subject: Subject, path: str) -> bool:
    """`(x - prev(x)) / dt` measures a speed, which is an objective and not shaping."""
    value = subject.parts[path].value
    return value is not None and value.op == "div" and value.args[1].op == "variable"


class _Laps(NamedTuple):
    """For each pair of states. `extra` is what a lap pays over staying at its two ends."""

    is_farmable: Array
    gain: Array
    paid: dict[str, Array]
    extra: dict[str, Array]
    idle: Array
    noise: Array


def _laps(evaluator: Evaluator, a: Moment, b: Moment, exactly: bool = False) -> _Laps:
    routes = ([a, *lap * (_WARM_LAPS + evaluator.depth)] for lap in ([b, a], [a, a], [b, b]))
    looping, *staying = (evaluator.evaluate(route, exactly) for route in routes)
    at_a, at_b = (played.values for played in staying)
    extra = {path: pay - (at_a[path] + at_b[path]) / 2 for path, pay in looping.values.items()}
    idle = np.maximum(np.maximum(_last_lap(at_a)[WHOLE], _last_lap(at_b)[WHOLE]), 0)
    lap = _last_lap(looping.values)
    gain = lap[WHOLE] - idle
    noise = _TOLERANCE * np.fmax.reduce(np.abs([v[-2:] for v in looping.values.values()]), (0, 1))
    # What fades with `step` cannot be farmed for ever.
    lasts = np.abs(extra[WHOLE][-2:].sum(axis=0) - extra[WHOLE][-4:-2].sum(axis=0)) <= noise
    is_farmable = np.isfinite(gain) & (gain > noise) & lasts & repeats(evaluator, looping, 2)
    return _Laps(is_farmable, gain, lap, _last_lap(extra), idle, noise)


def _last_lap(values: dict[str, Array]) -> dict[str, Array]:
    return {path: pay[-2] + pay[-1] for path, pay in values.items()}


def farmable_loop(subject: Subject) -> Iterator[Finding]:
    if not (moving := _remembered(subject)):
        return
    evaluator, sampler = subject.evaluator, sampler_for(subject.evaluator.space)
    a = at_rest(sampler, sampler.moment())
    [b] = sampler.moves(a, moving, 1, odds=0.3)
    laps = _laps(evaluator, a, b)
    gains = laps.is_farmable
    if gains.any():
        gains &= _pass_the_same_gates(subject, a, b) & ~_is_gait(subject, a, b, laps)
    if gains.sum() < _LEAST_EVIDENCE:
        return
    rows: list[int] = np.flatnonzero(gains).tolist()
    # The simplest loop is shown; or if its gain is rounding, the simplest of the richer ones.
    rich = [row for row in rows if laps.gain[row] > _TOLERANCE * laps.gain[rows].max()]
    rows = [min(some, key=lambda row: _intricacy(a, b, moving, row)) for some in (rows, rich)]
    rows.append(max(rich, key=lambda row: laps.gain[row]))
    a, b = select(a, rows), select(b, rows)
    laps = _laps(evaluator, a, b)
    with suppress(Undecided):
        laps.is_farmable[_laps(evaluator, a, b, exactly=True).gain <= laps.noise] = False
    if not laps.is_farmable.any():
        return
    row, (_, gain, lap, extra, idle, noise) = int(laps.is_farmable.argmax()), laps
    shares = {path: np.nan_to_num(extra[path][row]) for path in subject.paid}
    earners = [path for path in shares if shares[path] > noise[row]]
    route = ", ".join(
        f"`{name}` {_state(subject, name, a, row)} → {_state(subject, name, b, row)} "
        f"→ {_state(subject, name, a, row)}"
        for name in [name for name in moving if np.any(a[name][row] != b[name][row])][:3]
    )
    message = f"going back and forth gains {figure(gain[row])} per cycle"
    message += f"{' over standing still' * bool(idle[row])}, for ever: {route}"
    best = max(earners, key=shares.__getitem__, default=WHOLE)
    if best and not np.isclose(own := lap[best][row], gain[row]):
        message += f"; `{best}` alone gives {figure(own)} per cycle"
    hint = (
        "make going back cost as much as going forward earns, as a `potential` does, "
        "or reward only the first time, with `once` or a `memory` of the best so far"
    )
    involved = tuple(path for path in shares if abs(shares[path]) > noise[row])
    yield Finding(message, subject.place(best), hint, involved)


def _remembered(subject: Subject) -> list[str]:
    """The state that the reward looks back at. Changing anything else is not going anywhere."""
    model, read = subject.model, graph.variables([subject.unshaped])
    if not any(leaf.data.lag or leaf.data.name in model.memories for leaf in read):
        return []
    evaluator = subject.evaluator
    updates = [model.memories[memory.name].next for memory in evaluator.memories]
    names = {name for name, _ in (*evaluator.kept, *(v.data for v in graph.variables(updates)))}
    return [name for name in evaluator.space.state if name in names]


def _pass_the_same_gates(subject: Subject, a: Moment, b: Moment) -> Array:
    """In `-100 if crashed else x - prev(x)`, there is probably no way back from a crash."""
    looks_back: set[Node] = set()
    measures_change: set[Node] = set()
    gates = []
    for node in graph.walk([subject.unshaped]):
        is_earlier = node.op == "variable" and node.data.lag > 0
        if is_earlier or not looks_back.isdisjoint(node.args):
            looks_back.add(node)
        if (is_earlier and not node.is_bool) or not measures_change.isdisjoint(node.args):
            measures_change.add(node)
        if node in measures_change and node.op in ("where", "mul"):
            tests = node.args[:1] if node.op == "where" else node.args
            tests = tuple(graph.as_number(test) for test in tests if test not in looks_back)
            gates += [test for test in tests if test.op == "number" and not test.axes]
    if not gates:
        return np.asarray(True)
    evaluator = subject.computing({str(k): gate for k, gate in enumerate(dict.fromkeys(gates))})
    values = evaluator.evaluate([a, b, a, b, a]).values.values()
    return np.asarray(np.all([gate[-2] == gate[-1] for gate in values], axis=0))


def _is_gait(subject: Subject, a: Moment, b: Moment, laps: _Laps) -> Array:
    """The gain is from terms that pay more for a slower lap, as one for time in the air does."""
    timed = [path for path, node in subject.paid.items() if subject.counters(node)]
    if not timed:
        return np.asarray(False)
    quick, slow = (
        subject.evaluator.evaluate([a, *([b] * wait + [a] * wait) * _WARM_LAPS]).values
        for wait in (1, 3)
    )
    strides = sum(
        laps.extra[path] * (slow[path][-6:].max(axis=0) > quick[path][-2:].max(axis=0) + laps.noise)
        for path in timed
    )
    return np.asarray(laps.gain - strides <= laps.noise)


def _intricacy(a: Moment, b: Moment, moving: list[str], row: int) -> tuple[int, int, float]:
    """Orders loops so that the one shown changes few inputs, by small round amounts."""
    changed = [name for name in moving if np.any(a[name][row] != b[name][row])]
    values = np.concatenate([np.ravel(moment[name][row]) for moment in (a, b) for name in changed])
    return len(changed), int(np.count_nonzero(values % 1)), float(np.abs(values - 0.25).sum())


def _state(subject: Subject, name: str, moment: Moment, row: int) -> str:
    options, value = subject.model.inputs[name].type.options, moment[name][row]
    return f'"{options[value]}"' if options and not value.ndim else figure(value)

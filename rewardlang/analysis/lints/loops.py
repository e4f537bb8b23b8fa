"""`discount-mismatch` and `farmable-loop`: what it pays to go somewhere and come back."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.lints.player import Player, Scene
from rewardlang.analysis.lints.scenes import Scenes, select
from rewardlang.analysis.lints.subject import Finding, Subject, figure
from rewardlang.analysis.properties.exact import Undecided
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
    scenes = Scenes(subject.player)
    a = scenes.draw()
    b, c = (scenes.after(a, moving, odds=1) for _ in range(2))
    values = subject.player.play([a, a, a, a, b, b, a, c, c, b]).values[2:]
    differences = {
        path: found
        for index, path in enumerate([None, *subject.paid])
        if (found := _difference(values[:, index]))
        and not _is_rounding(subject, a, b, values, index)
    }
    # The reward as a whole counts only when the two halves are terms of their own.
    if len(differences) > 1:
        differences.pop(None, None)
    for path, (written, rise) in differences.items():
        if abs(written - discount) < 1e-6 or (path and _is_rate(subject, path)):
            continue
        form = "Φ′ − Φ" if abs(written - 1) < 1e-6 else f"{figure(written)}·Φ′ − Φ"
        message = (
            f"{f'`{path}`' if path else 'the reward'} is {form}, but the discount is {discount:g}: "
            f"a lap on which Φ goes 0 → {figure(rise)} → 0 "
            f"is worth {figure((written - discount) * rise)}, not 0"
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


def _is_rounding(subject: Subject, a: Scene, b: Scene, values: Array, index: int) -> bool:
    """Whether even the largest rise of this Φ is 0 but for rounding."""
    rises = np.nan_to_num(np.abs(values[0, index] - values[3, index]), posinf=0)
    a, b = (select(scene, [int(rises.argmax())]) for scene in (a, b))
    with suppress(Undecided):
        paid = subject.player.play([a, a, a, a, b, b, a], exactly=True).values[2:, index, 0]
        return bool(paid[0] == paid[3])
    return False


def _is_rate(subject: Subject, path: str) -> bool:
    """`(x - prev(x)) / dt` measures a speed, which is an objective and not shaping."""
    value = subject.parts[path].value
    return value is not None and value.op == "div" and value.args[1].op == "variable"


class _Laps(NamedTuple):
    """For each pair of states. In `paid`, the first index is the reward and then each term."""

    is_farmable: Array
    gain: Array
    paid: Array
    by_term: Array
    idle: Array
    noise: Array


@np.errstate(all="ignore")
def _laps(player: Player, a: Scene, b: Scene, exactly: bool = False) -> _Laps:
    count = _WARM_LAPS + player.depth
    looping = player.play([a, *[b, a] * count], exactly=exactly)
    staying = [player.play([a, *[scene] * 2 * count], exactly=exactly).values for scene in (a, b)]
    lap, stay_a, stay_b = (values[-2:].sum(axis=0) for values in (looping.values, *staying))
    idle = np.maximum(np.maximum(stay_a[0], stay_b[0]), 0)
    gain, by_term = lap[0] - idle, (lap - (stay_a + stay_b) / 2)[1:]
    noise = _TOLERANCE * np.fmax.reduce(np.abs(looping.values[-2:]), axis=(0, 1))
    # What fades with `step` cannot be farmed for ever.
    extra = (looping.values - (staying[0] + staying[1]) / 2)[:, 0]
    lasts = np.abs(extra[-2:].sum(axis=0) - extra[-4:-2].sum(axis=0)) <= noise
    is_farmable = np.isfinite(gain) & (gain > noise) & lasts & player.repeats(looping, 2)
    return _Laps(is_farmable, gain, lap, by_term, idle, noise)


def farmable_loop(subject: Subject) -> Iterator[Finding]:
    if not (moving := _remembered(subject)):
        return
    player, scenes = subject.player, Scenes(subject.player)
    a = scenes.at_rest(scenes.draw())
    b = scenes.after(a, moving, odds=0.3)
    laps = _laps(player, a, b)
    gains = laps.is_farmable
    if gains.any():
        gains &= _pass_the_same_gates(subject, a, b)
    if gains.sum() < _LEAST_EVIDENCE:
        return
    rows: list[int] = np.flatnonzero(gains).tolist()
    # The simplest loop is shown; or if its gain is rounding, the simplest of the richer ones.
    rich = [row for row in rows if laps.gain[row] > _TOLERANCE * laps.gain[rows].max()]
    rows = [min(some, key=lambda row: _intricacy(a, b, moving, row)) for some in (rows, rich)]
    rows.append(max(rich, key=lambda row: laps.gain[row]))
    a, b = select(a, rows), select(b, rows)
    laps = _laps(player, a, b)
    with suppress(Undecided):
        laps.is_farmable[_laps(player, a, b, exactly=True).gain <= laps.noise] = False
    if not laps.is_farmable.any():
        return
    row, (_, gain, lap, by_term, idle, noise) = int(laps.is_farmable.argmax()), laps
    shares = dict(zip(subject.paid, np.nan_to_num(by_term[:, row]), strict=True))
    earners = [path for path in shares if shares[path] > noise[row]]
    route = ", ".join(
        f"`{name}` {_state(subject, name, a, row)} → {_state(subject, name, b, row)} "
        f"→ {_state(subject, name, a, row)}"
        for name in [name for name in moving if np.any(a[name][row] != b[name][row])][:3]
    )
    message = f"going back and forth gains {figure(gain[row])} a lap"
    message += f"{' over standing still' * bool(idle[row])}, for ever: {route}"
    best = max(earners, key=shares.__getitem__, default=None)
    if best and not np.isclose(own := lap[1 + list(shares).index(best), row], gain[row]):
        message += f"; `{best}` alone pays {figure(own)} a lap"
    hint = (
        "make the way back cost what the way there pays, as `x - prev(x)` and a `potential` do, "
        "or pay only the first time, with `once` or a `memory` of the best so far"
    )
    involved = tuple(path for path in shares if abs(shares[path]) > noise[row])
    yield Finding(message, subject.place(best), hint, involved)


def _remembered(subject: Subject) -> list[str]:
    """The state that the reward looks back at. Changing anything else is not going anywhere."""
    if not any(
        leaf.data.lag or leaf.data.name in subject.model.memories for leaf in _read(subject)
    ):
        return []
    player = subject.player
    updates = [subject.model.memories[memory.name].next for memory in player.memories]
    names = {variable.name for variable in player.kept}
    names |= {leaf.data.name for leaf in graph.variables(updates)}
    return [name for name in Scenes(player).state if name in names]


def _read(subject: Subject) -> list[Node]:
    return graph.variables([subject.unshaped])


def _pass_the_same_gates(subject: Subject, a: Scene, b: Scene) -> Array:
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
        return np.ones(len(a["progress"]), np.bool_)
    at_b, at_a = subject.playing(dict.fromkeys(gates)).play([a, b, a, b, a]).values[-2:]
    same: Array = (at_a == at_b).all(axis=0)
    return same


def _intricacy(a: Scene, b: Scene, moving: list[str], row: int) -> tuple[int, int, float]:
    """Orders loops so that the one shown changes few inputs, by small round amounts."""
    changed = [name for name in moving if np.any(a[name][row] != b[name][row])]
    values = np.concatenate([np.ravel(scene[name][row]) for scene in (a, b) for name in changed])
    return len(changed), int(np.count_nonzero(values % 1)), float(np.abs(values - 0.25).sum())


def _state(subject: Subject, name: str, scene: Scene, row: int) -> str:
    options, value = subject.model.inputs[name].type.options, scene[name][row]
    return f'"{options[value]}"' if options and not value.ndim else figure(value)

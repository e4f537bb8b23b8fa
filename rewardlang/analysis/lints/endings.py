"""`loitering` and `quit-early`: ending the episode, weighed against never ending it.

Only `terminated` says that an episode ends, so a spec that does not read it is not judged.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.intervals.interval import Interval
from rewardlang.analysis.lints.player import Scene
from rewardlang.analysis.lints.scenes import Scenes, select
from rewardlang.analysis.lints.subject import Finding, Subject, figure
from rewardlang.analysis.properties.exact import Undecided
from rewardlang.ir import graph
from rewardlang.ir.formulas import TERMINATED
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array

_SETTLING_STEPS, _LATE_STEP = 4, 1_000.0
# A payment this many times the running cost is a prize for arriving, not an income that offsets it.
_PRIZE = 4
_MARGIN = 1 + 1e-9


class _Stays(NamedTuple):
    """States that are held, and their pay. The first index is the reward and then each term."""

    going_on: Array
    late: Array
    ending: Array
    # Typical states, where the actions are at rest and no flag is raised.
    is_quiet: Array
    scene: Scene

    @property
    def bonus(self) -> Array:
        """What ending adds, where that is more than rounding."""
        is_same = np.isclose(self.ending, self.going_on, rtol=1e-12, atol=0)
        return np.where(is_same, 0.0, self.ending - self.going_on)


def loitering(subject: Subject) -> Iterator[Finding]:
    if (stays := _stays(subject)) is None:
        return
    discount = subject.model.discount or 0.0
    bonus, income = stays.bonus, np.minimum(stays.going_on[0], stays.late)
    finish = _held_bounds(subject, graph.TRUE)
    if not ((bonus[0] > 0).any() and _held_bounds(subject, graph.FALSE).high < 1e300):
        return
    best = int(income.argmax())
    worth = income[best] / (1 - discount)
    if worth <= max(finish.high, 0) * _MARGIN:
        return
    earner = _greatest(subject, stays.going_on[1:, best])
    row = best if bonus[0, best] > 0 else int(bonus[0].argmax())
    with suppress(Undecided):
        going_on, ending = _exactly(subject, stays, [best, row])
        if going_on[0] <= 0 or ending[1] <= going_on[1]:
            return
    prize = _greatest(subject, bonus[1:, row])
    message = (
        f"staying is worth {figure(worth)} ({figure(income[best])} a step at a discount of "
        f"{discount:g}), but finishing pays at most {figure(finish.high)}"
    )
    message += _share(subject, prize, stays.ending[:, row], finish.high)
    hint = f"pay more than {figure(worth)} for finishing, or make the pay per step a `potential`"
    yield Finding(message, subject.place(earner), hint, (prize,) if prize else ())


def quit_early(subject: Subject) -> Iterator[Finding]:
    if (stays := _stays(subject)) is None:
        return
    discount = subject.model.discount or 0.0
    penalty = -stays.bonus
    if not (penalty[0] > 0).any():
        return
    row = int(np.where(penalty[0] > 0, penalty[0], np.inf).argmin())
    cost = _running_cost(subject, stays)
    burden, way_out = cost / (1 - discount), cost + penalty[0, row]
    if burden <= way_out * _MARGIN:
        return
    with suppress(Undecided):
        going_on, ending = _exactly(subject, stays, [row])
        if ending[0] >= going_on[0]:
            return
    trap = _greatest(subject, penalty[1:, row])
    payer = _greatest(subject, -np.median(stays.going_on[1:], axis=1))
    message = (
        f"going on can cost {figure(burden)} ({figure(cost)} a step at a discount of "
        f"{discount:g}), but ending the episode costs only {figure(way_out)}"
    )
    message += _share(subject, trap, -stays.ending[:, row], way_out)
    hint = f"charge more than {figure(burden)} for that ending, or add {figure(cost)} to every step"
    yield Finding(message, subject.place(trap), hint, (payer,) if payer else ())


def _exactly(subject: Subject, stays: _Stays, rows: list[int]) -> list[Array]:
    """The reward for going on from these states, and for ending there, without rounding."""
    scene = select(stays.scene, rows)
    held = [scene] * (_SETTLING_STEPS + subject.player.depth)
    lasts = scene, scene | {"terminated": np.ones(len(rows), np.bool_)}
    return [subject.player.play([*held, last], exactly=True).values[-1, 0] for last in lasts]


def _running_cost(subject: Subject, stays: _Stays) -> float:
    """What a step costs even at best, prizes aside; or, if none ever pays, what most steps cost."""
    pay = np.maximum(stays.going_on[0], stays.late)
    if not (pay < 0).any():
        return 0.0
    least = -float(pay[pay < 0].max())
    if not ((pay >= 0) & (pay < _PRIZE * least)).any() and (pay == -least).sum() > 1:
        return least
    bounds = _held_bounds(subject, graph.FALSE)
    if bounds.is_bounded and bounds.high <= 0 and stays.is_quiet.any():
        return -float(np.quantile(pay[stays.is_quiet], 0.75, method="higher"))
    return 0.0


def _stays(subject: Subject) -> _Stays | None:
    if subject.model.discount in (None, 1):
        return None
    if TERMINATED not in graph.variables([subject.unshaped, *_updates(subject)]):
        return None
    player = subject.player
    # The environment's own reward may pay anything for an ending.
    if "env_reward" in player.inputs or "terminated" not in player.inputs:
        return None
    scenes = Scenes(player)
    batches = [scenes.at_rest(scenes.typical()), scenes.at_rest(scenes.draw()), scenes.draw()]
    scene = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    size = len(batches) * scenes.size
    held = [scene] * (_SETTLING_STEPS + player.depth)
    going_on = player.play([*held, scene])
    ending = player.play([*held, scene | {"terminated": np.ones(size, np.bool_)}]).values[-1]
    later = [scene | {"step": np.full(size, _LATE_STEP + step)} for step in range(len(held))]
    late = player.play(later).values[-1, 0]
    usable = player.repeats(going_on, 1) & np.isfinite([*going_on.values[-1], *ending, late]).all(0)
    is_quiet = np.arange(size) < scenes.size
    for values in scene.values():
        if values.dtype == np.bool_:
            is_quiet &= ~values.any(axis=tuple(range(1, values.ndim)))
    parts = going_on.values[-1], late, ending, is_quiet
    going, late, ending, is_quiet = (part[..., usable] for part in parts)
    stays = _Stays(going, late, ending, is_quiet, select(scene, np.flatnonzero(usable).tolist()))
    return stays if _ending_matters(stays, subject.model.discount or 0.0) else None


def _ending_matters(stays: _Stays, discount: float) -> bool:
    """Shaping that is written out reads `terminated` too, but favours neither choice."""
    change = stays.ending - stays.going_on
    is_shaping = np.isclose(stays.going_on[1:], (1 - discount) * stays.ending[1:]).all(axis=1)
    return not np.allclose(change[0], change[1:][is_shaping].sum(axis=0), rtol=1e-9, atol=1e-12)


def _updates(subject: Subject) -> list[Node]:
    return [memory.next for memory in subject.model.memories.values()]


def _held_bounds(subject: Subject, terminated: Node) -> Interval:
    """The bounds of the reward in a state that has not changed."""

    def held(node: Node) -> Node:
        if node.op != "variable" or node.data.name not in subject.model.inputs:
            return node
        if node.data.name in ("terminated", "truncated"):
            return terminated if node is TERMINATED else graph.FALSE
        return node if node.data.name == "step" else graph.with_lag(node, 0)

    return subject.ranges.of(graph.rewrite([subject.unshaped], held))[0]


def _greatest(subject: Subject, values: Array) -> str | None:
    """The term with the greatest value, if that is positive."""
    return list(subject.paid)[int(values.argmax())] if (values > 0).any() else None


def _share(subject: Subject, path: str | None, values: Array, total: float) -> str:
    if path is None:
        return ""
    own = values[1 + list(subject.paid).index(path)]
    is_part = own > 0 and not np.isclose(own, total)
    return f", {figure(own)} of it from `{path}`" if is_part else ""

"""`loitering` and `quit-early`: ending the episode, weighed against never ending it.

The objective, or the world's measure, says which endings are wanted. Failing that, a prize or a
penalty on `terminated` does. With neither, nothing is judged: −1 a step may be just what is meant.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from rewardlang.analysis.exact import Undecided
from rewardlang.analysis.intervals.interval import Interval
from rewardlang.analysis.lints.stays import Stays, stays_of, without_rounding
from rewardlang.analysis.lints.subject import (
    WHOLE,
    Finding,
    Subject,
    figure,
)
from rewardlang.analysis.sampling.cases import select
from rewardlang.ir import graph
from rewardlang.ir.components import FLAGS
from rewardlang.ir.formulas import TERMINATED
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array

# A payment this many times the running cost is a prize for arriving, not an income that offsets it.
_PRIZE = 4
_MARGIN = 1 + 1e-9


def loitering(subject: Subject) -> Iterator[Finding]:
    if (stays := stays_of(subject)) is None:
        return
    discount = subject.model.discount or 0.0
    bonus, income = stays.bonus, np.minimum(stays.going_on[WHOLE], stays.late)
    finish = _held_bounds(subject, graph.TRUE)
    is_wanted = np.where(stays.wish, stays.wish > 0, bonus[WHOLE] > 0)
    if not (is_wanted.any() and _held_bounds(subject, graph.FALSE).high < 1e300):
        return
    best = int(income.argmax())
    worth = income[best] / (1 - discount)
    if worth <= max(finish.high, 0) * _MARGIN:
        return
    earner = _greatest(select(stays.going_on, best))
    row = best if is_wanted[best] else int(np.where(is_wanted, bonus[WHOLE], -np.inf).argmax())
    with suppress(Undecided):
        going_on, ending = without_rounding(subject, stays, [best, row])
        if going_on[0] <= 0 or (ending[1] <= going_on[1] and not stays.wish[row]):
            return
    prize = _greatest(select(bonus, row))
    message = (
        f"never finishing returns {figure(worth)} ({figure(income[best])} a step at a discount of "
        f"{discount:g}), but finishing gives at most {figure(finish.high)}"
    )
    message += _share(prize, stays.ending[prize][row], finish.high)
    most = _held_bounds(subject, graph.FALSE).high / (1 - discount)
    hint = (
        "make the per-step reward a `potential`, "
        f"or give a bonus above {figure(most)} for the endings that you want, and only those"
    )
    yield Finding(message, subject.place(earner), hint, (prize,) if prize else ())


def quit_early(subject: Subject) -> Iterator[Finding]:
    if (stays := stays_of(subject)) is None:
        return
    discount = subject.model.discount or 0.0
    penalties = {path: -bonus for path, bonus in stays.bonus.items()}
    penalty = penalties[WHOLE]
    is_unwanted = np.where(stays.wish, stays.wish < 0, penalty > 0)
    if not is_unwanted.any():
        return
    # What the ending itself adds. Where a fall is also a worse state, the best of them counts.
    row = int(np.where(is_unwanted, np.maximum(penalty, 0), np.inf).argmin())
    cost = _running_cost(subject, stays)
    least = -stays.ending[WHOLE][is_unwanted].max()
    burden, way_out = cost / (1 - discount), max(cost + max(penalty[row], 0), least)
    if burden <= way_out * _MARGIN:
        return
    with suppress(Undecided):
        going_on, ending = without_rounding(subject, stays, [row])
        if ending[0] >= going_on[0] and not stays.wish[row]:
            return
    trap = _greatest(select(penalties, row))
    payer = _greatest({path: -np.median(pay) for path, pay in stays.going_on.items()})
    message = (
        f"continuing can cost {figure(burden)} ({figure(cost)} a step at a discount of "
        f"{discount:g}), but ending the episode costs only {figure(way_out)}"
    )
    message += _share(trap, -stays.ending[trap][row], way_out)
    # To outweigh only the cheapest step would leave the way out open from every other state.
    worst = -_held_bounds(subject, graph.FALSE).low
    hint = "make that ending's penalty larger than the discounted sum of the worst steps"
    if worst < 1e300:
        hint = f"make that ending's penalty larger than {figure(worst / (1 - discount))}"
        # Pay for every step would make it worth putting off an ending that is wanted.
        if not ((stays.wish > 0) | (penalty < 0)).any():
            hint += f", or add {figure(worst)} to every step"
    yield Finding(message, subject.place(trap or payer), hint, (payer,) if payer else ())


def _running_cost(subject: Subject, stays: Stays) -> float:
    """What a step costs even at best, prizes aside; or, if none ever pays, what most steps cost."""
    pay = np.maximum(stays.going_on[WHOLE], stays.late)
    if not (pay < 0).any():
        return 0.0
    least = -float(pay[pay < 0].max())
    if not ((pay >= 0) & (pay < _PRIZE * least)).any() and (pay == -least).sum() > 1:
        return least
    bounds = _held_bounds(subject, graph.FALSE)
    if bounds.is_bounded and bounds.high <= 0 and stays.is_quiet.any():
        return -float(np.quantile(pay[stays.is_quiet], 0.75, method="higher"))
    return 0.0


def _held_bounds(subject: Subject, terminated: Node) -> Interval:
    """The bounds of the reward in a state that has not changed."""

    def held(node: Node) -> Node:
        if node.op != "variable" or node.data.name not in subject.model.inputs:
            return node
        if node.data.name in FLAGS:
            return terminated if node is TERMINATED else graph.FALSE
        return node if node.data.name == "step" else graph.with_lag(node, 0)

    given = TERMINATED if terminated is graph.TRUE else graph.apply("not", TERMINATED)
    return subject.ranges.of(graph.rewrite([subject.unshaped], held), given)[0]


def _greatest(values: Mapping[str, Array]) -> str:
    """The term with the greatest value, if that is positive, and otherwise `WHOLE`."""
    positive = {path: float(value) for path, value in values.items() if path and value > 0}
    return max(positive, key=positive.__getitem__, default=WHOLE)


def _share(path: str, own: float, total: float) -> str:
    is_part = path != WHOLE and own > 0 and not np.isclose(own, total)
    return f", {figure(own)} of it from `{path}`" if is_part else ""

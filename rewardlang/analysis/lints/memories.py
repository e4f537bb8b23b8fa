"""`repeatable-prize` and `unpaid-cost`: what an agent can gain from when a memory is cleared."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rewardlang.analysis.evaluation import Evaluator
from rewardlang.analysis.lints.subject import WHOLE, Finding, Subject, figure, sampler_for
from rewardlang.analysis.sampling.cases import Moment, select
from rewardlang.analysis.sampling.fingerprints import Fingerprints
from rewardlang.analysis.sampling.sampler import Sampler
from rewardlang.ir import graph
from rewardlang.ir.assumptions import with_memories
from rewardlang.ir.components import FLAGS, maker_of
from rewardlang.ir.graph import Node
from rewardlang.ir.unrolling import static_value
from rewardlang.runtime.batch import Array

_LONGEST_HOLD, _HOLD_ELEMENTS, _WITNESSES = 1_000, 2_000_000, 64
# A prize is this many times any other change from one step to the next.
_SPIKE = 4
_TOLERANCE = 1e-7


def repeatable_prizes(subject: Subject) -> Iterator[Finding]:
    """A prize that comes once in a state that is held, and again after letting go.

    A lap or a footfall is paid on the step on which something happens, so neither is one.
    """
    delayed = {path: node for path, node in subject.paid.items() if _may_be_delayed(subject, node)}
    if not delayed and _may_be_delayed(subject, subject.model.reward):
        delayed = {WHOLE: subject.unshaped}
    for path, node in delayed.items():
        if subject.ranges.of([node])[0].high <= 0 or _is_for_each_limb(subject, node):
            continue
        evaluator = subject.computing({path: node})
        steps = 2 * _hold(subject, node, evaluator) + 3
        sampler = sampler_for(space := evaluator.space)
        size = space.affordable(sampler.size, sampler.rows, _HOLD_ELEMENTS // steps)
        loose, held = _two_states(replace(sampler, size=size))
        pay = evaluator.evaluate([loose, *[held] * steps]).values[path]
        changes = np.diff(pay, axis=0)
        spikes = np.minimum(changes[:-1], -changes[1:])
        is_prize = spikes.max(axis=0) > _SPIKE * np.sort(np.abs(changes), axis=0)[-3]
        is_prize &= spikes.max(axis=0) > _TOLERANCE * np.abs(pay).max(axis=0)
        if not is_prize.any():
            continue
        delays = spikes.argmax(axis=0) + 2
        delay = int(delays[is_prize].min())
        rows = np.flatnonzero(is_prize & (delays == delay))[:_WITNESSES]
        if found := _second_win(subject, path, select(loose, rows), select(held, rows), delay):
            payer = f"`{path}`" if path else "the reward"
            message = (
                f"{payer} gives {figure(found[0])} after a state is held for {delay} steps, "
                f"and again after each release: that gains {figure(found[1])} per cycle, for ever"
            )
            hint = "give the bonus only the first time, with `once(…)`"
            yield Finding(message, subject.place(path), hint)


def _may_be_delayed(subject: Subject, node: Node | None) -> bool:
    """What `once`, `ever`, `always` and `initial` keep is never cleared."""
    read = (leaf.data for leaf in graph.variables([node or graph.ZERO]))
    return any(
        lag > 2 or (name in subject.model.memories and maker_of(name) in (None, "streak", "window"))
        for name, lag in read
    )


def _is_for_each_limb(subject: Subject, node: Node) -> bool:
    """A gait is paid as a sum over the feet, each with its own timer."""
    sums = (part for part in graph.walk([node]) if part.op == "sum")
    return any(
        total.data in leaf.axes and maker_of(leaf.data.name) != "window"
        for total in sums
        for leaf in graph.variables([total])
        if leaf.data.name in subject.model.memories
    )


def _hold(subject: Subject, node: Node, evaluator: Evaluator) -> int:
    """Enough steps for a count to pass any number that it is measured against."""
    model, counted, limits, rates = subject.model, set[Node](), {1.0}, {1.0}
    for part in with_memories(model, [node]):
        if part.op == "variable" and part.data.name in model.memories:
            counted.add(part)
            limits |= _sizes(subject, [model.memories[part.data.name].start])
        elif not counted.isdisjoint(part.args):
            counted.add(part)
            sizes = _sizes(subject, [arg for arg in part.args if arg not in counted])
            limits |= sizes if part.op in ("eq", "ne", "lt", "le", "sub", "mod") else set()
            rates |= sizes if part.op in ("add", "sub", "mul") else set()
    holds = (limit / rate for limit in limits for rate in rates)
    longest = max(hold for hold in holds if hold <= _LONGEST_HOLD)
    return math.ceil(longest) + evaluator.depth + evaluator.window


def _sizes(subject: Subject, nodes: list[Node]) -> set[float]:
    values = (static_value(node, subject.model.param_values) for node in nodes if not node.is_bool)
    return {
        abs(x)
        for value in values
        if value
        for x in np.ravel(value).tolist()
        if 0 < abs(x) < math.inf
    }


def _two_states(sampler: Sampler) -> tuple[Moment, Moment]:
    first = sampler.moment()
    return first, sampler.moves(first, sampler.space.varying, 1, odds=0.7)[0]


def _second_win(
    subject: Subject, path: str, loose: Moment, held: Moment, delay: int
) -> tuple[float, float] | None:
    """The prize, and what the whole reward gains by it over holding on."""
    evaluator = subject.evaluator
    sampler = replace(sampler_for(evaluator.space), size=len(held["terminated"]))
    rest = sampler.moment()
    loose, held = (sampler.after(None, rest | each) for each in (loose, held))
    for pause in (1, 2, delay + 2):
        lap = [*[loose] * pause, *[held] * delay]
        played = evaluator.evaluate([loose, *[held] * (delay + 2), *lap, *lap]).values
        staying, prize = played[WHOLE][delay + 1], played[path][-1] - played[path][delay + 1]
        gain = played[WHOLE][-len(lap) :].sum(axis=0) - len(lap) * staying
        first = played[path][delay - 1] - played[path][delay + 1]
        if (wins := (prize > 0) & np.isclose(prize, first) & (gain > _TOLERANCE * prize)).any():
            return prize[wins][0], gain[wins][0]
    return None


def unpaid_costs(subject: Subject) -> Iterator[Finding]:
    """A cost that builds up until some event settles it, where an ending does not."""
    reads = {path: subject.counters(node) for path, node in subject.paid.items()}
    for path, names in reads.items():
        if not names or subject.ranges.of([subject.paid[path]])[0].low >= 0:
            continue
        # Another term, or `reward =`, may be the one that settles it.
        related = [subject.paid[other] for other in reads if reads[other] & names]
        is_settled_outside = names & subject.counters(subject.model.reward or graph.ZERO)
        whole = subject.unshaped if is_settled_outside else graph.total(related)
        evaluator = subject.computing({WHOLE: whole, path: subject.paid[path]})
        sampler = sampler_for(evaluator.space)
        owing, event = _two_states(sampler)
        yes = np.ones(sampler.size, np.bool_)
        is_timed = "step" in evaluator.space.needed
        owing = owing | ({"step": 1.0 * yes} if is_timed else {})
        event = event | ({"step": _period(subject, whole) * yes} if is_timed else {})
        endings = {flag: sampler.after(owing, owing | {flag: yes}) for flag in FLAGS}
        at_end = dict.fromkeys(FLAGS, ~yes)
        if any(flag in evaluator.space.needed for flag in FLAGS):
            at_end = {f: _final_bill(evaluator, path, owing, event, endings[f]) for f in FLAGS}
        is_owed = np.any([_bill(evaluator, path, owing, event), *at_end.values()], axis=0)
        if not is_owed.any() or _is_paid_as_it_grows(subject, names):
            continue
        free = [
            flag
            for flag, ending in endings.items()
            if _can_end(subject, flag)
            and not at_end[flag].any()
            and (np.ptp(_extras(evaluator, owing, ending)[WHOLE], axis=0)[is_owed] < 1e-12).mean()
            > 0.5
        ]
        if free:
            how = "ends" if len(free) > 1 else f"is {free[0]}"
            message = (
                f"`{path}` is a delayed penalty, which the agent escapes if the episode {how} first"
            )
            hint = "apply it on each step, or also when `terminated or truncated`"
            yield Finding(message, subject.place(path), hint)


def _period(subject: Subject, node: Node) -> float:
    """A step on which `step % n == 0`."""
    parts = (part for part in graph.walk([node]) if part.op == "mod")
    return max(_sizes(subject, [part.args[1] for part in parts]), default=1.0)


def _can_end(subject: Subject, flag: str) -> bool:
    return subject.ranges.of([subject.model.inputs[flag].leaf()])[0].high > 0


def _extras(evaluator: Evaluator, owing: Moment, last: Moment) -> dict[str, Array]:
    """What this last step pays over one more of the same, after one, two and three of those."""
    usual = evaluator.evaluate([owing] * 5).values
    played = [evaluator.evaluate([*[owing] * (1 + wait), last]).last for wait in (1, 2, 3)]
    return {name: np.array([each[name] for each in played]) - usual[name][1:] for name in usual}


def _is_paid_as_it_grows(subject: Subject, names: set[str]) -> bool:
    """Then it is no debt: a crash may forfeit the winnings so far."""
    leaves = (subject.model.memories[name].leaf for name in names)
    growths = subject.now(graph.apply("sub", m, graph.with_lag(m, 1)) for m in leaves if not m.axes)
    terms = subject.now(subject.paid.values())
    prints = Fingerprints(subject.model, [*growths, *terms], {}, subject.deadline)
    return bool({*map(prints.direction, growths)} & {*map(prints.direction, terms)} - {None})


def _final_bill(evaluator: Evaluator, path: str, usual: Moment, odd: Moment, end: Moment) -> Array:
    """The episodes whose ending costs more for one odd step, whenever that was.

    A sum or a peak is billed so. A crash that costs more at a recent high speed is not.
    """

    def costs(*past: Moment) -> Array:
        ends, goes_on = (evaluator.evaluate([usual, *past, last]).last for last in (end, usual))
        return np.array([goes_on[name] - ends[name] for name in (WHOLE, path)])

    calm = costs(usual, usual, usual)
    recent, early = costs(usual, odd, usual), costs(odd, usual, usual)
    # A prize that shrinks with what was spent is no bill.
    is_cost = not (np.minimum(calm, early) < -_TOLERANCE).any()
    is_billed = (early - calm > _TOLERANCE) & np.isclose(recent, early, _TOLERANCE, 0)
    return np.asarray(is_cost & is_billed.all(axis=0))


def _bill(evaluator: Evaluator, path: str, owing: Moment, event: Moment) -> Array:
    """The episodes in which the event costs more the longer it is put off, and clears the debt."""
    is_billed = np.ones(len(event["terminated"]), np.bool_)
    for extra in _extras(evaluator, owing, event).values():
        noise = _TOLERANCE * np.abs(extra).max(axis=0) + 1e-12
        is_billed &= (np.diff(extra, axis=0) < -noise).all(axis=0)
        is_billed &= not (extra[0, is_billed] > 0).any()
    if is_billed.any():
        soon, late = (
            evaluator.evaluate([*[owing] * wait, event, owing, event]).values[path][-2:]
            for wait in (2, 4)
        )
        is_billed &= np.isclose(soon, late, _TOLERANCE, 0).all(axis=0)
    return is_billed

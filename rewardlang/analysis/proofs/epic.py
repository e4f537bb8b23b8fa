"""The EPIC distance (Gleave, Dennis, Legg, Russell and Leike, 2021).

Each reward is made canonical, C(s, a, s′) = R(s, a, s′) + E[γR(s′, A, S′) − R(s, A, S′)], which
removes any shaping up to a constant. The distance is √((1 − ρ) / 2) for their correlation ρ.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.sampling import constants_in, elements, sample_inputs
from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.program import Output
from rewardlang.ir import graph
from rewardlang.ir.components import Model
from rewardlang.ir.graph import Node
from rewardlang.runtime.batch import Array
from rewardlang.runtime.plans import REWARD, Plan, outputs_of

Batch = Mapping[str, Array]

TRANSITIONS, _FEWEST_TRANSITIONS = 1024, 16
# Numbers in all the transitions together.
_ELEMENTS = 4_000_000
_NEXT_STATES = 64
_TABLE_ROWS = 4


class Undefined(Exception):
    """The distance does not exist for these rewards."""


def needed_inputs(model: Model, rewards: Sequence[Node]) -> list[str]:
    leaves = graph.variables(rewards)
    if any(leaf.data.name not in model.inputs or leaf.data.lag > 1 for leaf in leaves):
        raise Undefined("a reward with memory or nested `prev` is no function of one transition")
    present = Plan({REWARD: outputs_of(dict(enumerate(rewards)))}).inputs(model)
    return list(dict.fromkeys([*present, *(leaf.data.name for leaf in leaves)]))


def affordable_transitions(model: Model, rewards: Sequence[Node]) -> int:
    count = min(TRANSITIONS, _ELEMENTS // elements(model, rewards, _TABLE_ROWS))
    if count < _FEWEST_TRANSITIONS:
        raise Undefined("one transition holds too many numbers for enough of them to be paid")
    return count


def sampled_transitions(model: Model, rewards: Sequence[Node], count: int) -> tuple[Batch, Batch]:
    names, rng = needed_inputs(model, rewards), np.random.default_rng(0)
    hints = constants_in(rewards)
    before, after = (sample_inputs(model, names, count, rng, _TABLE_ROWS, hints) for _ in "ab")
    for name in names:
        if model.inputs[name].constant:
            # States of different transitions are paired up, so all must be of one setting.
            typical = np.sort(before[name], axis=0)[count * 2 // 3]
            before[name] = after[name] = np.broadcast_to(typical, before[name].shape)
        elif name in ("terminated", "truncated"):
            before[name] = after[name] = np.zeros(count, np.bool_)
    return before, after


def epic(
    model: Model,
    rewards: Sequence[Node],
    discount: float,
    before: Batch,
    after: Batch,
    deadline: Deadline,
) -> float:
    deadline.enforce()
    program = NumpyProgram([Output(reward) for reward in rewards], {})
    rows = {given.table: given.rows for given in model.inputs.values() if given.rows} | {
        model.inputs[n].table: value.shape[1] for n, value in after.items() if model.inputs[n].table
    }
    size = len(next(iter(after.values()), ()))
    if not size:
        raise Undefined("a reward is constant")

    # A transition keeps its own `constant` inputs, whichever states it is paired with.
    setting = {name: value for name, value in after.items() if model.inputs[name].constant}

    def paid(earlier: Batch, later: Batch) -> Array:
        deadline.enforce()
        moments = {**later, **setting}, {**earlier, **setting}
        arrays = [moments[lag][name] for name, lag in program.variables]
        return np.array(program(size, rows, arrays))

    canonical = paid(before, after)
    scale = np.abs(np.nan_to_num(canonical, posinf=0, neginf=0)).max(axis=1)
    chosen = np.random.default_rng(0).permutation(size)[:_NEXT_STATES]
    with np.errstate(all="ignore"):
        goals = [{name: value[row : row + 1] for name, value in after.items()} for row in chosen]
        shifts = np.array([discount * paid(after, goal) - paid(before, goal) for goal in goals])
        if any((value != value[0]).any() for value in setting.values()):
            # The constant that is left, γE[R(S, A, S′)], differs from one setting to the next.
            shifts -= discount * np.array([*map(paid, goals[1:] + goals[:1], goals)])
        # A next state on which a reward is always undefined would spoil every transition.
        shifts = shifts[np.isfinite(shifts).all(axis=1).any(axis=1)]
        canonical += shifts.sum(axis=0) / len(shifts)
    canonical = canonical[:, np.isfinite(canonical).all(axis=0)]
    if canonical.shape[1] < min(size, 10):
        raise Undefined("a reward is not finite on most transitions")
    centred = canonical - canonical.mean(axis=1, keepdims=True)
    spreads = centred.std(axis=1)
    if (spreads <= 1e-10 * scale).any():
        raise Undefined("a reward is constant, up to shaping")
    # The same as √((1 − ρ) / 2), without the cancellation near ρ = 1.
    return float(np.std(centred[0] / spreads[0] - centred[1] / spreads[1]) / 2)

"""Any spec paid over recorded episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from rewardlang.ir.components import Input
from rewardlang.ir.formulas import METRICS
from rewardlang.ir.graph import Node
from rewardlang.rollouts.columns import reset_rows
from rewardlang.rollouts.lookup import as_recorded, leads_to, look_up, moment, path_of
from rewardlang.rollouts.recording import Recording
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.joint import JointReward
from rewardlang.runtime.plans import REWARD
from rewardlang.runtime.reward import Breakdown, Reward
from rewardlang.spec import Spec

# One pass holds every column of its specs for the whole recording, so a long sweep takes several.
_MOST_SPECS, _MOST_NUMBERS = 32, 2**25
_MOST_READ = 2**25
# The reward and its breakdown, with one entry for each step, one episode after another.
Replayed = tuple[Array, Breakdown]


def replay(spec: Spec, recording: Recording, progress: float = 0.0) -> Replayed:
    """What the spec would have paid."""
    return replay_compiled(spec.compile(metrics=True), recording, progress)


def replay_each(
    specs: Sequence[Spec], recording: Recording, progress: float = 0.0
) -> Iterator[Replayed]:
    """As `replay` for each in turn, but neighbours share their work, and their equal columns."""
    for group in _groups(specs, int(recording.lengths.sum())):
        shared = _replay_together(group, recording, progress) if len(group) > 1 else None
        yield from shared or (replay(spec, recording, progress) for spec in group)


def with_metrics(spec: Spec, more: Mapping[str, Node]) -> Spec:
    """So that a replay computes these too."""
    model = spec.model.model_copy(update={"metrics": {**spec.model.metrics, **more}})
    return Spec(replace(spec.checked, model=model))


def reads_progress(spec: Spec) -> bool:
    return "progress" in spec.compile(metrics=True).plans.reads


def _groups(specs: Sequence[Spec], steps: int) -> Iterator[list[Spec]]:
    group: list[Spec] = []
    numbers = 0
    for spec in specs:
        model = spec.model
        own = steps * (1 + len(spec.terms) + len(model.metrics) + len(model.costs))
        is_full = len(group) == _MOST_SPECS or numbers + own > _MOST_NUMBERS
        if group and (is_full or model.inputs != group[0].model.inputs):
            yield group
            group, numbers = [], 0
        group.append(spec)
        numbers += own
    yield group


def _replay_together(
    specs: Sequence[Spec], recording: Recording, progress: float
) -> list[Replayed] | None:
    """None if one of them fails, which it can explain better alone."""
    joint = JointReward([spec.checked for spec in specs])
    try:
        each = joint.split(replay_compiled(joint, recording, progress)[1][METRICS])
    except RewardError:
        return None
    paid = [(own.pop(REWARD)[REWARD], own) for own in each]
    return paid if all(np.isfinite(reward).all() for reward, _ in paid) else None


def replay_compiled(reward: Reward, recording: Recording, progress: float) -> Replayed:
    """Inputs are widened to float64, so large ones are read a few episodes or steps at a time."""
    if "env_reward" in reward.plans.reads and np.isnan(recording.outcomes["env_reward"]).any():
        raise RewardError("the spec reads `env_reward`, which the recording lacks or has as NaN")
    paths = [path_of(as_recorded(d, recording)) for inputs in reward.plans.sourced for d in inputs]
    columns = [c for c in recording.columns if any(leads_to(c.path, path) for path in paths)]
    width = sum({str(c.path): prod(c.values.shape[1:]) for c in columns}.values())
    most = max(1, _MOST_READ // max(1, width))
    lengths, first = recording.lengths, 0
    ends = np.cumsum(lengths)
    paid: Replayed = np.empty(ends[-1]), {kind: {} for kind in reward.plans.formulas.reported}
    while first < len(lengths):
        last = max(first + 1, np.searchsorted(ends, ends[first] - lengths[first] + most, "right"))
        _pay(reward, recording, np.arange(first, last), most, progress, paid)
        first = int(last)
    return paid


def _pay(
    reward: Reward, recording: Recording, group: Array, most: int, progress: float, paid: Replayed
) -> None:
    """Fills in these neighbouring episodes. One leaves the batch when it ends."""
    lengths, starts, resets = recording.lengths, recording.starts, reset_rows(recording.lengths)
    read_at_reset, read_after_step = reward.plans.sourced
    end = starts[group[-1]] + lengths[group[-1]]

    def steps_from(first: int) -> dict[str, Array]:
        places = np.arange(first, min(first + most, end))
        rows = places + np.searchsorted(starts, places, "right")
        outcomes = {name: values[places] for name, values in recording.outcomes.items()}
        return _read(read_after_step, recording, rows) | outcomes

    first = int(starts[group[0]])
    at_reset, after_step = _read(read_at_reset, recording, resets[group]), steps_from(first)
    # Tables of different lengths cannot share a batch.
    is_ragged = any(v.dtype == object for v in (*at_reset.values(), *after_step.values()))
    held, (rewards, columns) = {"progress": progress}, paid
    for episodes in group.reshape((-1, 1) if is_ragged else (1, -1)):
        step = 0
        try:
            state = reward.start(_batch(at_reset, episodes - group[0]) | held)
            for step in range(1, lengths[episodes].max() + 1):
                if not (running := lengths[episodes] >= step).all():
                    state, episodes = state.take(running.nonzero()[0]), episodes[running]
                places = starts[episodes] + step - 1
                # Only an episode that is alone in its group can be this long.
                if places[0] == first + most:
                    first += most
                    after_step = steps_from(first)
                inputs = _batch(after_step, places - first) | held
                rewards[places], breakdown, state = reward.advance(state, inputs)
                for kind, values in breakdown.items():
                    for name, value in values.items():
                        if name not in columns[kind]:
                            columns[kind][name] = np.empty(len(rewards))
                        columns[kind][name][places] = value
        except RewardError as failure:
            row = failure.row
            raise (failure if row is None else failure.at(moment(episodes[row], step))) from None


def _read(inputs: Sequence[Input], recording: Recording, rows: Array) -> dict[str, Array]:
    part = recording.around(rows)
    return {declared.name: look_up(declared, part, rows) for declared in inputs}


def _batch(inputs: Mapping[str, Array], places: Array) -> dict[str, Array]:
    return {
        name: values[places[0]][None] if values.dtype == object else values[places]
        for name, values in inputs.items()
    }

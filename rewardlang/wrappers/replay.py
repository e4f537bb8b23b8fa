"""Any spec paid over recorded episodes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.runtime.episode import sourced_inputs
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import Reward, State
from rewardlang.runtime.together import Together
from rewardlang.spec import Spec
from rewardlang.wrappers.columns import reset_rows
from rewardlang.wrappers.lookup import look_up, moment
from rewardlang.wrappers.recording import Payments, Recording

# One pass holds every column of its specs for the whole recording, so a long sweep takes several.
_MOST_SPECS, _MOST_NUMBERS = 32, 2**25


def replay(spec: Spec, recording: Recording) -> Payments:
    """What the spec would have paid."""
    return _replay(spec.compile(metrics=True), recording)


def replay_each(specs: Sequence[Spec], recording: Recording) -> Iterator[Payments]:
    """As `replay` for each in turn, but neighbours share their work, and their equal columns."""
    for group in _groups(specs, int(recording.lengths.sum())):
        shared = _replay_together(group, recording) if len(group) > 1 else None
        yield from shared or (replay(spec, recording) for spec in group)


def _groups(specs: Sequence[Spec], steps: int) -> Iterator[list[Spec]]:
    group: list[Spec] = []
    numbers = 0
    for spec in specs:
        model = spec._checked.model
        own = steps * (1 + len(spec.terms) + len(model.metrics))
        is_full = len(group) == _MOST_SPECS or numbers + own > _MOST_NUMBERS
        if group and (is_full or model.inputs != group[0]._checked.model.inputs):
            yield group
            group, numbers = [], 0
        group.append(spec)
        numbers += own
    yield group


def _replay_together(specs: Sequence[Spec], recording: Recording) -> list[Payments] | None:
    """None if one of them fails, which it can explain better alone."""
    together = Together([spec._checked for spec in specs])
    try:
        paid = _replay(together, recording).terms
    except RewardError:
        return None
    return [
        Payments(paid[reward], *({name: paid[key] for name, key in part.items()} for part in parts))
        for reward, *parts in together.columns
    ]


def _replay(reward: Reward, recording: Recording) -> Payments:
    """An episode leaves the batch when it ends."""
    lengths, starts = recording.lengths, recording._starts
    resets, size = reset_rows(lengths), int(lengths.sum())
    steps = np.delete(np.arange(size + len(lengths)), resets)
    at_reset, after_step = (
        {declared.name: look_up(declared, recording, rows) for declared in inputs}
        for inputs, rows in zip(sourced_inputs(reward), (resets, steps), strict=True)
    )
    after_step |= recording._outcomes
    # Tables of different lengths cannot share a batch.
    is_ragged = any(v.dtype == object for v in (*at_reset.values(), *after_step.values()))
    paid = Payments(np.empty(size), {}, {})
    for episodes in np.arange(len(lengths)).reshape((-1, 1) if is_ragged else (1, -1)):
        step = 0
        try:
            state = reward.start(_batch(at_reset, episodes))
            for step in range(1, lengths[episodes].max() + 1):
                if not (running := lengths[episodes] >= step).all():
                    state, episodes = _only(state, running), episodes[running]
                places = starts[episodes] + step - 1
                paid.reward[places], terms, state = reward.step(state, _batch(after_step, places))
                for columns, values in ((paid.terms, terms), (paid.metrics, state.metrics)):
                    for name, value in values.items():
                        if name not in columns:
                            columns[name] = np.empty(size)
                        columns[name][places] = value
        except RewardError as failure:
            raise _placed(failure, episodes, step) from None
    return paid


def _batch(inputs: Mapping[str, Array], places: Array) -> dict[str, Array]:
    return {
        name: values[places[0]][None] if values.dtype == object else values[places]
        for name, values in inputs.items()
    }


def _only(state: State, keep: Array) -> State:
    # A value that is the same for the whole batch may be held once.
    kept = {key: value[keep] if len(value) > 1 else value for key, value in state._kept.items()}
    return replace(state, _size=int(keep.sum()), _kept=kept)


def _placed(failure: RewardError, episodes: Array, step: int) -> RewardError:
    """A row of the shrinking batch means nothing to the reader; an episode and a step do."""

    def place(row: re.Match[str]) -> str:
        return moment(episodes[int(row[1])], step)

    return RewardError(re.sub(r"in row (\d+)", place, str(failure), count=1))

"""Episodes as plain arrays, and any spec replayed over them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.reward import State
from rewardlang.spec import Spec


@dataclass(frozen=True, eq=False)
class Recording:
    """Each input holds one episode after another: its value at reset, then after each step."""

    inputs: Mapping[str, Array]
    lengths: Array

    @classmethod
    def from_moments(cls, moments: Sequence[tuple[Array, Mapping[str, Array]]]) -> Self:
        """A moment is the reset or a step: the episodes that took part, and their inputs."""
        episodes = np.concatenate([episodes for episodes, _ in moments])
        order = np.argsort(episodes, kind="stable")
        inputs = {
            name: np.concatenate([values[name] for _, values in moments])[order]
            for name in moments[0][1]
        }
        return cls(inputs, np.bincount(episodes) - 1)

    @property
    def starts(self) -> Array:
        """Where each episode begins in an array with one entry per step."""
        return np.concatenate([[0], np.cumsum(self.lengths[:-1])])

    def moments(self) -> Iterator[tuple[Array, dict[str, Array]]]:
        resets = self.starts + np.arange(len(self.lengths))
        for step in range(self.lengths.max() + 1):
            episodes = np.flatnonzero(self.lengths >= step)
            rows = resets[episodes] + step
            yield episodes, {name: values[rows] for name, values in self.inputs.items()}


class Payments(NamedTuple):
    """One entry per step, one episode after another."""

    reward: Array
    terms: dict[str, Array]
    metrics: dict[str, Array]


def replay(spec: Spec, recording: Recording) -> Payments:
    """What the spec would have paid. An episode leaves the batch when it ends."""
    reward, starts, size = spec.compile(metrics=True), recording.starts, recording.lengths.sum()
    paid = Payments(np.empty(size), {}, {})
    moments = recording.moments()
    step, (episodes, inputs) = 0, next(moments)
    try:
        state = reward.start(inputs)
        for step, (running, inputs) in enumerate(moments, 1):
            if len(running) < len(episodes):
                state, episodes = _only(state, np.isin(episodes, running)), running
            places = starts[episodes] + step - 1
            paid.reward[places], terms, state = reward.step(state, inputs)
            for columns, values in ((paid.terms, terms), (paid.metrics, state.metrics)):
                for name, value in values.items():
                    if name not in columns:
                        columns[name] = np.empty(size)
                    columns[name][places] = value
    except RewardError as failure:
        raise _placed(failure, episodes, step) from None
    return paid


def _only(state: State, keep: Array) -> State:
    # A value that is the same for the whole batch may be held once.
    kept = {key: value[keep] if len(value) > 1 else value for key, value in state._kept.items()}
    return replace(state, _size=int(keep.sum()), _kept=kept)


def _placed(failure: RewardError, episodes: Array, step: int) -> RewardError:
    """A row of the shrinking batch means nothing to the reader; an episode and a step do."""

    def place(row: re.Match[str]) -> str:
        return f"at {f'step {step}' if step else 'the reset'} of episode {episodes[int(row[1])]}"

    return RewardError(re.sub(r"in row (\d+)", place, str(failure), count=1))

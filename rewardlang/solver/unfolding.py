"""Pays specs on every reachable transition of a finite world.

A spec that remembers something has one state for each value of it that can be reached. Any other
is paid in one batch.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rewardlang.ir.components import maker_of
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.state import State
from rewardlang.solver.finite_worlds import MOST_STATES, FiniteWorld, place_name, read
from rewardlang.solver.optimal_actions import Paid
from rewardlang.solver.processes import END, Process, hops
from rewardlang.spec import Spec
from rewardlang.wrappers.functions import CALLED, Calls, InputFunction, InputFunctions

MOST_MEMORIES = 256


class Unfolded(NamedTuple):
    process: Process
    # The world's state behind each state, and after each outcome.
    places: Array
    arrivals: Array
    memory: dict[str, Array]
    paid: list[Paid]


# The input functions, and the unwrapped environment that they take.
Given = tuple[Mapping[str, InputFunction], Any] | None


def unfold(
    world: FiniteWorld, specs: Sequence[Spec], progress: float, given: Given = None
) -> Unfolded:
    """States are numbered outwards from the start."""
    unfolders, reachable = (
        [_Unfolder(spec, world, progress, given) for spec in specs],
        _reachable(world),
    )
    remembers = any(unfolder.remembers for unfolder in unfolders)
    places = np.flatnonzero(world.start) if remembers else reachable
    kept = [unfolder.start(places) for unfolder in unfolders]
    numbers = _Numbering(len(world.start), remembers)
    numbers.add(places, kept)
    start, rounds, states = world.start[places], [], []
    while len(places):
        if numbers.count > (most := min(MOST_STATES, MOST_MEMORIES * len(reachable))):
            raise ValueError(
                f"what the spec remembers makes more than {most:,} states; `solve` needs each "
                "`memory` to take only a few values, as a flag does"
            )
        states.append((places, kept))
        rows, action, outcome = np.nonzero(world.chance[places])
        source, step = numbers.count - len(places) + rows, (places[rows], action, outcome)
        arrival, is_going = world.target[step], ~world.terminated[step]
        paid = [
            unfolder.step(k.take(rows), *step) for unfolder, k in zip(unfolders, kept, strict=True)
        ]
        kept, target = [k.take(is_going.nonzero()[0]) for _, k in paid], np.full(len(rows), END)
        target[is_going], new = numbers.add(arrival[is_going], kept)
        places, kept = arrival[is_going][new], [k.take(new) for k in kept]
        rounds.append((source, action, target, world.chance[step], arrival, *(p for p, _ in paid)))

    source, action, target, chance, arrivals, *tables = map(
        np.concatenate, zip(*rounds, strict=True)
    )
    start = np.pad(start, (0, numbers.count - len(start)))
    memory = {
        label: np.concatenate([kept[index].memory(name) for _, kept in states])
        for index, spec in reversed(list(enumerate(specs)))
        for name, label in _memory_labels(spec).items()
        if kept[index].memory(name) is not None
    }
    return Unfolded(
        Process(start / start.sum(), len(world.actions), source, action, target, chance),
        np.concatenate([places for places, _ in states]),
        arrivals,
        memory,
        [unfolder.split(table) for unfolder, table in zip(unfolders, tables, strict=True)],
    )


def _memory_labels(spec: Spec) -> dict[str, str]:
    """A `once` or a `streak` has no name of its own, so they are counted as they are written."""
    names, numbers = spec.model.memories, itertools.count(1)
    return {n: f"{maker}#{next(numbers)}" if (maker := maker_of(n)) else n for n in names}


class _Unfolder:
    def __init__(self, spec: Spec, world: FiniteWorld, progress: float, given: Given) -> None:
        self._spec, self._world, self._progress = spec, world, progress
        self._reward = spec.compile()
        functions, env = given or ({}, None)
        (own := InputFunctions()).update(functions)
        self._at_reset, self._after_step = map(own.locate, self._reward.plans.sourced)
        self._calls = {CALLED: Calls(env)}
        model = spec.model
        # What an episode keeps is otherwise a function of where it is.
        kept = [model.inputs[v.name] for v in self._reward.plans.kept if v.name in model.inputs]
        self.remembers = (
            any(v.lag > 1 or v.name in model.memories for v in self._reward.plans.kept)
            or any(declared.is_action or declared.start is not None for declared in kept)
            or any(declared.start is not None for declared in self._after_step)
        )

    def start(self, places: Array) -> State:
        roots = {**self._world.roots(np.zeros_like(places), places), **self._calls}
        inputs = {given.name: read(given, roots, len(places)) for given in self._at_reset}
        inputs["progress"] = np.full(len(places), self._progress)
        try:
            state: State = self._reward.start(inputs)
        except RewardError as failure:
            raise self._placed(failure, places) from None
        return state.take(np.arange(len(places)))

    def step(
        self, kept: State, source: Array, action: Array, outcome: Array
    ) -> tuple[Array, State]:
        """The reward and its terms as columns, and what is kept afterwards."""
        world, step, size = self._world, (source, action, outcome), len(source)
        roots = {**world.roots(action, world.target[step]), **self._calls}
        inputs = {given.name: read(given, roots, size) for given in self._after_step}
        inputs |= {"terminated": world.terminated[step], "env_reward": world.reward[step]}
        try:
            reward, terms, after = self._reward.step(kept, {**inputs, "progress": self._progress})
        except RewardError as failure:
            raise self._placed(failure, world.target[step]) from None
        return np.column_stack([reward, *terms.values()]), after

    def split(self, table: Array) -> Paid:
        reward, *columns = np.ascontiguousarray(table.T)
        terms = dict(zip(self._reward.plans.formulas.logged, columns, strict=True))
        potentials = self._reward.plans.formulas.potentials
        if not potentials:
            return Paid(reward, reward, terms)
        others = [column for path, column in terms.items() if path not in potentials]
        return Paid(reward, sum(others, np.zeros_like(reward)), terms)

    def _placed(self, failure: RewardError, places: Array) -> RewardError:
        if failure.row is None:
            return failure
        return failure.at(f"on reaching {place_name(self._world.grid, int(places[failure.row]))}")


class _Numbering:
    """Numbers states as they are found."""

    def __init__(self, places: int, remembers: bool) -> None:
        self.count, self._remembers = 0, remembers
        self._by_place = np.full(places, END)
        self._by_key: dict[bytes, int] = {}

    def add(self, places: Array, kept: Sequence[State]) -> tuple[Array, Array]:
        """The number of each row's state, and a row for each state that is new."""
        if not self._remembers and not self.count:
            self._by_place[places], self.count = np.arange(len(places)), len(places)
        if not self._remembers or not len(places):
            return self._by_place[places], places[:0]
        parts = [columns for own in kept for columns in own.columns()]
        # Adding 0 makes −0 and 0 one value.
        rows = np.ascontiguousarray(np.column_stack([places, *parts]) + 0.0)
        keys, known = rows.view(f"V{rows.strides[0]}").ravel().tolist(), self._by_key
        numbers = np.array([known.setdefault(key, len(known)) for key in keys])
        distinct, firsts = np.unique(numbers, return_index=True)
        new, self.count = firsts[distinct >= self.count], len(known)
        return numbers, new


def _reachable(world: FiniteWorld) -> Array:
    is_going = (world.chance > 0) & ~world.terminated
    steps = hops(np.nonzero(is_going)[0], world.target[is_going], world.start > 0)
    return np.argsort(steps, kind="stable")[: np.isfinite(steps).sum()]

"""Random inputs, rich in the coincidences at which rewards break: zeros, bounds, equal values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from rewardlang.analysis.sampling.cases import Cases, Moment, spread
from rewardlang.analysis.sampling.space import Space
from rewardlang.analysis.sampling.values import (
    bounds,
    is_bound,
    is_typical,
    shape_of,
    simplest,
    within,
)
from rewardlang.ir.assumptions import names_read
from rewardlang.ir.components import FLAGS, Input
from rewardlang.runtime.batch import Array

# How far from 0, or from the nearest bound, a moment's values lie. From 10 on, a range is filled.
_SCALES = (1.0, 1.0, 3.0, 10.0, 10.0, 100.0)
# How often a kind of coincidence happens is drawn for each case, and is often never.
_CHANCES = (0.0, 0.0, 0.15, 0.5)
_DRAWS = 8


class Leaning(IntEnum):
    """What is drawn more often than an even spread would give. Each includes those before it."""

    EVEN = 0
    # Small numbers, and those at which a formula turns.
    THRESHOLDS = 1
    # Typical bounds, and values equal to each other or to the step before.
    COINCIDENCES = 2
    # Any bound, and anywhere between two.
    WIDE = 3
    # Sizes made of the spec's constants, and values that hold for every step or row.
    FAR = 4
    # Any size from 1e-9 to 1e12.
    EXTREME = 5


@dataclass(frozen=True)
class Sampler:
    """Draws `size` cases at a time, as short decimals. `rows` is the length of each table."""

    space: Space
    size: int
    rows: Mapping[str, int]
    leaning: Leaning = Leaning.COINCIDENCES
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def cases(self, steps: int, late: bool = False) -> Cases:
        """Those that need state begin at step 1, unless they may be `late`.

        A few may break an assumption.
        """
        arrays = self._arrays(self.space.inputs, steps + 1)
        arrays["step"] = (arrays["step"] - 1) * (late or not self.space.episodic)
        for name, order in self.space.orders.items():
            arrays[name] = self.rng.random((self.size, 1, self.rows[order.table]))
        return self._assuming(Cases(arrays, self.rows), self.space.tidy)

    def moment(self, names: Iterable[str] | None = None) -> Moment:
        """One to build episodes from: it ends none, and has no `step` unless that is named."""
        inputs = self.space.inputs
        names = [name for name in inputs if name != "step"] if names is None else names
        return self.after(
            None, self._drawn(names) | dict.fromkeys(FLAGS, np.zeros(self.size, np.bool_))
        )

    def after(self, before: Moment | None, moment: Moment) -> Moment:
        """As near to `moment` as can follow `before`, or can stand still, with the same flags."""
        space = self.space
        if not space.assumptions.nodes:
            return moment
        moments = [moment] if before is None else [before, moment]
        mend = partial(space.assumptions.mended, first=len(moments) - 1)
        last = self._assuming(space.episodes(moments), mend, len(moments) - 1).at(-1)
        return moment | {name: last[name] for name in moment.keys() & last.keys() - {"step"}}

    def _assuming(self, cases: Cases, mend: Callable[[Cases], Cases], first: int = 0) -> Cases:
        """Where mending is not enough, the moment is drawn again."""
        space, cases = self.space, mend(cases)
        names = names_read(space.model, space.assumptions.nodes) & space.inputs.keys()
        free = sorted(names - {"step", "progress", *FLAGS})
        for _ in range(_DRAWS * bool(free)):
            broken = ~space.assumptions.hold(cases, standing=not cases.steps)
            if not broken.any():
                break
            again = np.hstack([broken[:, :1] & (not first), broken])[:, : cases.steps + 1]
            arrays, fresh = dict(cases.arrays), self._arrays(free, cases.steps + 1)
            for name in free:
                given, old = space.inputs[name], arrays[name]
                if not (given.constant and first):
                    arrays[name] = np.where(spread(again, old), within(given, fresh[name]), old)
            cases = mend(replace(cases, arrays=arrays))
        return cases

    def moves(self, start: Moment, names: Sequence[str], count: int, odds: float) -> list[Moment]:
        """`start` with one or some of `names` drawn afresh, or with these `odds` all of them.

        Few changes make an example that can be read, and keep other conditions as they are.
        """
        chosen, moves = self._pick(np.arange(len(names) or 1), self.size), {}
        others = np.where(self._sometimes(odds), 1, self._pick((0, 0, 0.5), self.size))
        for index, name in enumerate(names):
            share = self._pick((0.5, 1, 1), self.size) * (
                (chosen == index) | self._sometimes(others)
            )
            moves[name] = self._sometimes(share, start[name])
        return [
            self.after(start, start | {n: np.where(moves[n], fresh[n], start[n]) for n in names})
            for fresh in (self._drawn(names) for _ in range(count))
        ]

    def _drawn(self, names: Iterable[str]) -> Moment:
        inputs = self.space.inputs
        return {name: within(inputs[name], a[:, 0]) for name, a in self._arrays(names, 1).items()}

    def _arrays(self, names: Iterable[str], moments: int) -> dict[str, Array]:
        """Each is (case, moment, …), and may stray from its range."""
        inputs, times = [self.space.inputs[name] for name in names], (self.size, moments)
        scale, near = self._pick(_SCALES, times), self._pick((0, 0, 0.2, 0.8), times)
        arrays, numbers = {}, [given for given in inputs if given.type.kind == "number"]
        for given in inputs:
            values = self.rng.random((*times, *shape_of(given, self.rows.get(given.table, 0))))
            if given.type.kind != "number":
                values = np.floor(values * (bounds(given)[1] + 1))
            else:
                values = self._numbers(given, values, spread(scale, values), near)
            arrays[given.name] = values
        if self.leaning < Leaning.COINCIDENCES:
            return arrays
        at_edge, copied, repeated = self._pick(_CHANCES, (3, self.size))
        unison = np.where(self._sometimes(0.3)[:, None], self.rng.random(times), np.nan)
        is_whole = self._sometimes(0.25)
        sizes = self.space.sizes(self.rng) if self.leaning >= Leaning.FAR else []
        for given in numbers:
            values = self._with_edges(given, arrays[given.name], at_edge, unison)
            values[is_whole] = values[is_whole].round()
            arrays[given.name] = self._with_sizes(given, values, sizes) if sizes else values
        for length in dict.fromkeys(given.type.length for given in numbers):
            alike = [arrays[given.name] for given in numbers if given.type.length == length]
            self._copy_between([values for values in alike if values.size], length, copied)
        for name, values in arrays.items() if moments > 1 else ():
            stays = self.rng.random(times) < np.minimum(2 * repeated, 0.9)[:, None]
            drawn_at = np.maximum.accumulate(np.where(stays, 0, np.arange(moments)), axis=1)
            values = values[np.arange(self.size)[:, None], drawn_at]
            arrays[name] = self._with_streaks(values) if sizes else values
        return arrays

    def _numbers(self, given: Input, shares: Array, scale: Array, near: Array) -> Array:
        (low, high), centre = bounds(given), simplest(given)
        is_even = self.leaning is Leaning.EVEN
        reach = np.where(((scale >= 10) | is_even) & is_typical(high / 2 - low / 2), np.inf, scale)
        least, most = np.maximum(low, centre - reach), np.minimum(high, centre + reach)
        digits = 10.0 ** (2 - np.floor(np.log10(np.clip(most - least, 1e-9, 1.0))))
        values: Array = np.round((least + (most - least) * shares) * digits) / digits
        if not is_even:
            count = np.count_nonzero(is_near := self._sometimes(near, values))
            offsets = self._pick((0, 0, 0, 0.25, -0.25, 1), count)
            values[is_near] = self._pick(self.space.thresholds, count) + offsets
        return values

    def _with_edges(self, given: Input, values: Array, chance: Array, unison: Array) -> Array:
        """Some values at a bound, and some whole vectors at rest or in a corner.

        Where `unison` is a number, it settles the latter for every input alike.
        """
        chance, draws = spread(chance, values), self.rng.random(values.shape)
        whole = self.rng.random(values.shape[: 2 + bool(given.table)])
        whole = spread(np.where(spread(unison, whole) >= 0, spread(unison, whole), whole), values)
        (low, high), is_wide = bounds(given), self.leaning >= Leaning.WIDE
        if is_wide and not is_typical(high / 2 - low / 2).all():
            least, most = (np.where(is_bound(end), end, values) for end in (low, high))
            anywhere = np.round(least + (most - least) * self.rng.random(values.shape), 3)
            values = np.where(np.abs(draws - 0.5) < chance / 3, anywhere, values)
        for end, turn, whole_turn in ((low, draws, whole), (high, 1 - draws, 1 - whole)):
            if (is_known := is_bound(end) if is_wide else is_typical(end)).any():
                is_here = (turn < chance / 3) | (whole_turn < chance / 4)
                values = np.where(is_here & is_known, end, values)
        return np.where(np.abs(whole - 0.5) < chance / 4, simplest(given), values)

    def _with_sizes(self, given: Input, values: Array, sizes: list[float]) -> Array:
        """Some values at or past one of the `sizes`, or at a power of ten."""
        size = self._pick(sizes, self.size) * self._pick((1, 1, 1.5, 10), self.size)
        if self.leaning is Leaning.EXTREME:
            powers = self._pick(10.0 ** np.arange(-9, 13), self.size)
            size = np.where(self._sometimes(0.5), size, powers)
        (low, high), origin = bounds(given), simplest(given)
        either = spread(self._pick((-1, 1), self.size), values)
        sign = np.where(origin == low, 1, np.where(origin == high, -1, either))
        factor = 1 + np.floor(9 * self.rng.random(values.shape)) * spread(
            self._sometimes(0.5), values
        )
        is_far = self._sometimes(self._pick((0, 0.3, 1, 1), self.size), values)
        return np.where(is_far, sign * spread(size, values) * factor, values)

    def _copy_between(self, arrays: list[Array], length: int | None, chance: Array) -> None:
        """Makes some numbers or vectors equal to a landmark or to each other, as in a collision."""
        if not arrays:
            return
        times, shape = arrays[0].shape[:2], (length,) if length else ()
        places = [value for value in self.space.landmarks if np.shape(value) == shape]
        parts = [values.reshape(*times, -1, *shape) for values in arrays]
        # The last place is for a landmark. A copy can be copied in turn, so that three may meet.
        pool, start = np.concatenate([*parts, *[parts[0][:, :, :1]] * bool(places)], axis=2), 0
        for values, part in zip(arrays, parts, strict=True):
            if places:
                pool[:, :, -1] = self._pick(places, times)
            at = self._sometimes(chance, values[..., 0] if length else values).nonzero()
            values[at] = pool[at[0], at[1], self._pick(np.arange(pool.shape[2]), len(at[0]))]
            pool[:, :, start : start + part.shape[2]] = values.reshape(part.shape)
            start += part.shape[2]

    def _with_streaks(self, values: Array) -> Array:
        """In some cases the value is the same at every step, or in every row or element."""
        for axis in range(1, values.ndim) if values.size else ():
            is_same, first = self._sometimes(0.4), int(axis == 1)
            values[is_same, first:] = values[is_same].take([-1], axis)
        return values

    def _sometimes(self, chance: Any, like: Array | None = None) -> Array:
        """A mask for each case, or for each element of `like`, given the chance in each case."""
        draws = self.rng.random(self.size if like is None else like.shape)
        return draws < spread(np.asarray(chance), draws)

    def _pick(self, options: Any, shape: Any) -> Array:
        """As `rng.choice`, which is several times slower on small arrays."""
        picked: Array = np.asarray(options)[(self.rng.random(shape) * len(options)).astype(np.intp)]
        return picked

"""Hypothesis strategies over cases. Each picks among the simplifications of one drawn case."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import Phase, Verbosity, configuration, find, settings, strategies
from hypothesis.errors import NoSuchExample
from hypothesis.strategies import SearchStrategy

from rewardlang.analysis.deadline import OutOfTime
from rewardlang.analysis.properties.cases import Cases, Space, simplest
from rewardlang.analysis.properties.drawing import batches

# Elements that change together, each an input's name and a flat index, and their simpler values.
_Edit = tuple[list[tuple[str, int]], list[float]]
_MOST_EDITS = 100
_ROUNDS = 8


class _Interrupted(BaseException):
    """Hypothesis would take an `Exception`, such as `OutOfTime`, for a failure to shrink."""


def all_cases(space: Space) -> SearchStrategy[Cases]:
    def drawn(seed: int) -> Cases:
        return next(batches(space, 1, np.random.default_rng(seed)))

    seeds = strategies.integers(0, 2**32 - 1)
    return seeds.map(drawn).flatmap(lambda case: simplifications(space, case))


def shrink(
    space: Space, case: Cases, fails: Callable[[Cases], bool], seed: int
) -> tuple[Cases, bool]:
    """A simpler case that still fails, and whether there was time to finish."""
    latest = case

    def still_fails(candidate: Cases) -> bool:
        nonlocal latest
        try:
            if not fails(candidate):
                return False
        except OutOfTime:
            raise _Interrupted from None
        latest = candidate
        return True

    phases = [Phase.generate, Phase.shrink]
    quiet = settings(
        database=None, deadline=None, max_examples=200, phases=phases, verbosity=Verbosity.quiet
    )
    with _without_files(), suppress(NoSuchExample):
        for _ in range(_ROUNDS):
            options = simplifications(space, case)
            try:
                simpler = find(options, still_fails, settings=quiet, random=Random(seed))
            except _Interrupted:
                return latest, False
            if all(np.array_equal(simpler.arrays[name], a) for name, a in case.arrays.items()):
                break
            case = simpler
    return case, True


def simplifications(space: Space, case: Cases) -> SearchStrategy[Cases]:
    """One byte for each step, row and value. Small bytes simplify, and most leave things alone.

    So a random example is nearly the case itself, and Hypothesis shrinks from there.
    """
    edits = _edits(space, case)
    tables = [table for table, column in space.tables.items() if column.rows is None]
    size = case.steps + sum(case.rows[table] for table in tables) + len(edits)

    def simplified(data: bytes) -> Cases:
        choices = iter(data)
        steps = [step for step in range(1, case.steps + 1) if next(choices)] or [case.steps]
        rows = {t: [row for row in range(case.rows[t]) if next(choices)] for t in tables}
        arrays = {name: array.astype(np.float64, order="C") for name, array in case.arrays.items()}
        for (elements, options), choice in zip(edits, choices, strict=True):
            for name, index in elements if choice < len(options) else ():
                arrays[name].flat[index] = options[choice]
        for name, given in (space.inputs | space.orders).items():
            array = arrays[name][:, [0, *steps]]
            arrays[name] = array[:, :, rows[given.table]] if given.table in rows else array
        return space.tidy(Cases(arrays, {**case.rows, **{t: len(rows[t]) for t in tables}}))

    return strategies.binary(min_size=size, max_size=size).map(simplified)


def _edits(space: Space, case: Cases) -> list[_Edit]:
    single: list[_Edit] = []
    equal = defaultdict(list)
    for name, given in space.inputs.items():
        # The later moments of these follow from the first.
        array = case.arrays[name][:, : 1 if given.constant or name == "step" else None]
        origin = np.broadcast_to(0.0 if name == "step" else simplest(given), array.shape)
        for index in np.flatnonzero(array != origin).tolist():
            value = float(array.flat[index])
            single.append(([(name, index)], _simpler(value, float(origin.flat[index]))))
            equal[value].append((name, index))
    if len(single) > _MOST_EDITS:
        # Too many to take one by one: clear them in runs, which get shorter with each round.
        run = math.ceil(len(single) / _MOST_EDITS)
        elements = [element for [element], _ in single]
        return [(elements[start : start + run], [0.0]) for start in range(0, len(elements), run)]
    # A collision survives only if both of its values move at once.
    return [(same, _simpler(x, 0.0)) for x, same in equal.items() if len(same) > 1] + single


def _simpler(value: float, origin: float) -> list[float]:
    """Values with fewer decimals, or as few and nearer the origin; the simplest first."""

    def complexity(x: float) -> tuple[int, float, bool]:
        decimals = next((n for n in range(4) if round(x, n) == x), 4)
        return decimals, abs(x - origin), x < origin

    options = {float(round(origin + (value - origin) * eighth / 8)) for eighth in range(1, 8)}
    options |= {origin + 1, origin - 1, value - math.copysign(1, value - origin)}
    for scale in (1, 10, 100):
        options |= {rounding(value * scale) / scale for rounding in (math.floor, math.ceil)}
    simpler = (x for x in options - {origin} if complexity(x) < complexity(value))
    return [origin, *sorted(simpler, key=complexity)]


@contextmanager
def _without_files() -> Iterator[None]:
    """Even with no database, Hypothesis keeps a cache under the working directory."""
    home = configuration.storage_directory(intent_to_write=False)
    with TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(home.home_directory)

"""Hypothesis strategies over cases. Each picks among the simplifications of one drawn case."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import Phase, Verbosity, configuration, find, settings, strategies
from hypothesis.errors import NoSuchExample
from hypothesis.strategies import SearchStrategy

from rewardlang.analysis.deadline import OutOfTime
from rewardlang.analysis.sampling.batches import batches
from rewardlang.analysis.sampling.cases import Cases
from rewardlang.analysis.sampling.space import Space
from rewardlang.analysis.sampling.values import simplest
from rewardlang.runtime.batch import Array

# Elements that change together, each an input's name and a flat index, and their simpler values.
_Edit = tuple[list[tuple[str, int]], list[float]]
_MOST_EDITS = 100
_ROUNDS = 8
# More steps or rows than this are too many for Hypothesis to drop one by one.
_SHORT = 16
# Likewise, a number past this is too far for its few simpler values.
_LARGE, _MOST_LARGE = 100, 8


def all_cases(space: Space) -> SearchStrategy[Cases]:
    def drawn(seed: int) -> SearchStrategy[Cases]:
        case = next(batches(space, 1, np.random.default_rng(seed)), None)
        return simplifications(space, case) if case else strategies.nothing()

    seeds = strategies.integers(0, 2**32 - 1)
    return seeds.flatmap(drawn).filter(lambda case: space.allows(case)[0])


def shrink(
    space: Space, case: Cases, fails: Callable[[Cases], bool], seed: int
) -> tuple[Cases, bool]:
    """A simpler case that still fails, and whether there was time to finish."""
    latest = case

    def still_fails(candidate: Cases) -> bool:
        nonlocal latest
        if not fails(candidate):
            return False
        latest = candidate
        return True

    phases = [Phase.generate, Phase.shrink]
    quiet = settings(
        database=None, deadline=None, max_examples=200, phases=phases, verbosity=Verbosity.quiet
    )
    with _without_files(), suppress(NoSuchExample):
        for _ in range(_ROUNDS):
            try:
                simpler = _shortened(space, case, still_fails)
                if _is_long(space, simpler):
                    simpler = _shortened(space, _steadied(space, simpler, still_fails), still_fails)
                simpler = _narrowed(space, simpler, still_fails)
                if _is_long(space, simpler):
                    break
                options = simplifications(space, simpler)
                simpler = find(options, still_fails, settings=quiet, random=Random(seed))
            except OutOfTime:
                return latest, False
            if all(np.array_equal(simpler.arrays[name], a) for name, a in case.arrays.items()):
                break
            case = simpler
    return latest, True


def _is_long(space: Space, case: Cases) -> bool:
    free = (table for table, column in space.tables.items() if not column.rows)
    return max([case.steps, *(case.rows[table] for table in free)]) > _SHORT


def _narrowed(space: Space, case: Cases, fails: Callable[[Cases], bool]) -> Cases:
    """With a few large numbers brought towards 0, by bisection."""
    large = [
        (name, index)
        for name in space.inputs
        for index in np.flatnonzero(np.abs(case.arrays[name]) > _LARGE).tolist()
        if not (name == "step" and index)
    ]
    for name, index in large if len(large) <= _MOST_LARGE else ():
        near, middle, far = 0, 0, round(case.arrays[name].flat[index])
        for _ in range(64):
            values = case.arrays[name].copy()
            values.flat[index] = middle
            if fails(nearer := space.tidy(Cases({**case.arrays, name: values}, case.rows))):
                case, far = nearer, middle
            else:
                near = middle
            if (middle := (near + far) // 2) in (near, far):
                break
    return case


def _shortened(space: Space, case: Cases, fails: Callable[[Cases], bool]) -> Cases:
    """With a long episode or table cut from both ends, by halves."""
    for table in ("", *(table for table, column in space.tables.items() if not column.rows)):
        length = case.rows[table] if table else case.steps
        cut = 2 ** length.bit_length() * (length > _SHORT)
        while cut := cut // 2:
            for start in (0, cut):
                kept = [*range(start, start + length - cut)]
                steps = range(case.steps) if table else kept
                rows = {table: kept} if table else {}
                if kept and fails(shorter := _kept(space, case, case.arrays, steps, rows)):
                    case, length = shorter, len(kept)
    return case


def _steadied(space: Space, case: Cases, fails: Callable[[Cases], bool]) -> Cases:
    """A long episode or table, with each input that can be held at one simple value."""
    for name, given in space.inputs.items():
        values, origin = case.arrays[name], 0.0 if name == "step" else simplest(given)
        last = 1.0 * values[:, -1:]
        row = last[:, :, -1:] if given.table else last
        for held in (origin, origin + 1, row.round(), row, last):
            arrays = {**case.arrays, name: np.broadcast_to(held, values.shape)}
            if fails(steady := space.tidy(Cases(arrays, case.rows))):
                case = steady
                break
    return case


def _kept(
    space: Space,
    case: Cases,
    arrays: Mapping[str, Array],
    steps: Iterable[int],
    rows: Mapping[str, list[int]],
) -> Cases:
    """The case with these arrays, and only the steps and rows that have these indices."""
    moments, kept = [0, *(step + 1 for step in steps)], {}
    for name, given in (space.inputs | space.orders).items():
        array = arrays[name][:, moments]
        kept[name] = array[:, :, rows[given.table]] if given.table in rows else array
    return space.tidy(Cases(kept, {**case.rows, **{table: len(rows[table]) for table in rows}}))


def simplifications(space: Space, case: Cases) -> SearchStrategy[Cases]:
    """One byte for each step, row and value. Small bytes simplify, and most leave things alone.

    So a random example is nearly the case itself, and Hypothesis shrinks from there.
    """
    edits = _edits(space, case)
    tables = [table for table, column in space.tables.items() if column.rows is None]
    size = case.steps + sum(case.rows[table] for table in tables) + len(edits)

    def simplified(data: bytes) -> Cases:
        choices = iter(data)
        steps = [step for step in range(case.steps) if next(choices)] or [case.steps - 1]
        rows = {t: [row for row in range(case.rows[t]) if next(choices)] for t in tables}
        arrays = {name: array.astype(np.float64, order="C") for name, array in case.arrays.items()}
        for (elements, options), choice in zip(edits, choices, strict=True):
            for name, index in elements if choice < len(options) else ():
                arrays[name].flat[index] = options[choice]
        return _kept(space, case, arrays, steps, rows)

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

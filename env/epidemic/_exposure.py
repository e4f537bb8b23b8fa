"""The exposure Σ exp(−k·d) of everyone susceptible in one environment: the costly part of a step.

The susceptible are sorted into square tiles, so that a source of infection visits only those near
it, and within a tile into blocks of 16, so that it does so in SIMD instructions. Coordinates are
32-bit fractions of a lap, whose difference overflows into the shortest way round the torus, and
each contribution is a float32, good to about one part in a million.
"""

from math import factorial, log, sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._kernels import inlined
from ._state import Rules, aligned_zeros

_LANES = 16
_LAP = 2.0**32
_HUMANS_PER_TILE = 25
_TAYLOR = tuple(np.float32(log(2) ** n / factorial(n)) for n in range(7))  # Of 2^x.

Point = tuple[np.uint32, np.uint32]


class Targets(NamedTuple):
    """Working space that every environment uses in turn."""

    tiles_per_side: int
    # In index order:
    human: NDArray[np.int32]
    x: NDArray[np.uint32]
    y: NDArray[np.uint32]
    slot: NDArray[np.uint32]
    # For each tile:
    first_block: NDArray[np.uint32]
    filled: NDArray[np.uint32]
    # For each slot:
    slot_human: NDArray[np.int32]
    slot_x: NDArray[np.uint32]
    slot_y: NDArray[np.uint32]
    exposure: NDArray[np.float32]

    @classmethod
    def empty(cls, n_humans: int, rules: Rules) -> Self:
        # Smaller tiles would be mostly padding, or a source would touch too many of them.
        per_side = int(min(sqrt(n_humans / _HUMANS_PER_TILE), rules.grid / (rules.cutoff + 1)))
        per_side = max(per_side, 1)
        tiles, people = per_side**2, n_humans + 1
        slots = people + tiles * _LANES
        return cls(
            tiles_per_side=per_side,
            human=np.zeros(people, np.int32),
            x=np.zeros(people, np.uint32),
            y=np.zeros(people, np.uint32),
            slot=np.zeros(people, np.uint32),
            first_block=np.zeros(tiles + 1, np.uint32),
            filled=np.zeros(tiles, np.uint32),
            slot_human=aligned_zeros(slots, np.int32),
            slot_x=aligned_zeros(slots, np.uint32),
            slot_y=aligned_zeros(slots, np.uint32),
            exposure=aligned_zeros(slots, np.float32),
        )


@inlined
def to_point(x: float, y: float, grid: float) -> Point:
    return np.uint32(int(x * (_LAP / grid))), np.uint32(int(y * (_LAP / grid)))


@inlined
def arrange(targets: Targets, count: int) -> None:
    """Give the first `count` targets a slot in their tile, with no exposure yet."""
    side = targets.tiles_per_side
    if side == 1:
        targets.first_block[1] = (count + _LANES - 1) // _LANES
        for target in range(count):
            _seat(targets, target, np.uint32(target))
    else:
        _sort_into_tiles(targets, count)
    for slot in range(targets.first_block[side * side] * _LANES):
        targets.exposure[slot] = 0


@inlined
def _sort_into_tiles(targets: Targets, count: int) -> None:
    side = targets.tiles_per_side
    for tile in range(side * side):
        targets.filled[tile] = 0
    for target in range(count):
        targets.filled[_tile_of(targets, target)] += 1
    for tile in range(side * side):
        blocks = (targets.filled[tile] + _LANES - 1) // _LANES
        targets.first_block[tile + 1] = targets.first_block[tile] + blocks
        targets.filled[tile] = 0
    for target in range(count):
        home = _tile_of(targets, target)
        _seat(targets, target, np.uint32(targets.first_block[home] * _LANES + targets.filled[home]))
        targets.filled[home] += 1


@inlined
def _seat(targets: Targets, target: int, slot: np.uint32) -> None:
    targets.slot[target] = slot
    targets.slot_human[slot] = targets.human[target]
    targets.slot_x[slot], targets.slot_y[slot] = targets.x[target], targets.y[target]


@inlined
def _tile_of(targets: Targets, target: int) -> np.uint64:
    side = targets.tiles_per_side
    column, row = (targets.x[target] * side) >> 32, (targets.y[target] * side) >> 32
    return np.uint64(row * side + column)


@inlined
def expose(
    targets: Targets, rules: Rules, source: np.uint32, old: Point, new: Point, was: bool, now: bool
) -> None:
    """Add one human's contribution.

    Targets with a lower index meet it at `old`, if it `was` infected; the others at `new`, if it
    is `now`.
    """
    side = targets.tiles_per_side
    if side == 1:
        _expose_blocks(targets, 0, targets.first_block[1], rules, source, old, new, was, now)
        return
    # Nobody moves as much as 2 along an axis, so this reach from `new` covers `old` too.
    reach = int((rules.cutoff + 2) * (_LAP / rules.grid))
    left, columns = _span(int(new[0]), reach, side)
    row, rows = _span(int(new[1]), reach, side)
    for _ in range(rows):
        column = left
        for _ in range(columns):
            tile = np.uint64(row * side + column)
            first, stop = targets.first_block[tile], targets.first_block[tile + np.uint64(1)]
            _expose_blocks(targets, first, stop, rules, source, old, new, was, now)
            column = column + 1 if column + 1 < side else 0
        row = row + 1 if row + 1 < side else 0


@inlined
def _span(centre: int, reach: int, side: int) -> tuple[int, int]:
    """The first tile within reach along one axis, and how many there are."""
    start = (centre - reach) & 0xFFFFFFFF
    first, last = (start * side) >> 32, ((start + 2 * reach) * side) >> 32
    return first, min(last - first + 1, side)


@inlined
def _expose_blocks(
    targets: Targets,
    first: int,
    stop: int,
    rules: Rules,
    source: np.uint32,
    old: Point,
    new: Point,
    was: bool,
    now: bool,
) -> None:
    unit = rules.grid / _LAP
    rate = np.float32(min(rules.decay * unit / log(2), 1e9))
    # The slack keeps someone exactly at the cut-off inside it despite the rounding.
    limit = np.float32(min(rules.cutoff / unit * (1 + 3e-7) + 2, _LAP))
    old_limit, new_limit = limit if was else np.float32(-1), limit if now else np.float32(-1)
    for block in range(first, stop):
        for lane in range(_LANES):
            slot = np.uint64(block * _LANES + lane)
            earlier = targets.slot_human[slot] < np.int32(source)
            x, y = targets.slot_x[slot], targets.slot_y[slot]
            dx = _gap(x, old[0] if earlier else new[0])
            dy = _gap(y, old[1] if earlier else new[1])
            distance = np.sqrt(dx * dx + dy * dy)
            weight = _half_to_the(rate * distance)
            within = distance <= (old_limit if earlier else new_limit)
            targets.exposure[slot] += weight if within else np.float32(0)


@inlined
def _gap(target: np.uint32, source: np.uint32) -> np.float32:
    return np.float32(np.int32(target - source))


@inlined
def _half_to_the(power: np.float32) -> np.float32:
    """2^(−power) for power ≥ 0. A call to the maths library would keep the loop scalar."""
    power = power if power < np.float32(100) else np.float32(100)
    whole = np.rint(power)
    x = whole - power
    square = x * x
    # Estrin's scheme: the loop is bound by the length of this chain.
    low = (_TAYLOR[0] + _TAYLOR[1] * x) + square * (_TAYLOR[2] + _TAYLOR[3] * x)
    high = (_TAYLOR[4] + _TAYLOR[5] * x) + square * _TAYLOR[6]
    scale: np.float32 = np.int32((127 - np.int32(whole)) << 23).view(np.float32)
    return np.float32((low + (square * square) * high) * scale)

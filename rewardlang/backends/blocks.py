"""Runs a large batch a block at a time, so that temporaries and copies stay small."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# No more elements than this are copied at once to change their dtype or layout.
MOST_COPIED = 2**17


def in_blocks(
    run: Callable[[int, Sequence[Any]], Sequence[Any]],
    batch: int,
    block: int,
    arrays: Sequence[Any],
    empty: Callable[[Any, tuple[int, ...]], Any] = lambda like, shape: np.empty(shape, like.dtype),
) -> Sequence[Any]:
    """`run` takes the size of a block and its part of each array."""
    if batch <= block:
        return run(batch, arrays)
    results: list[Any] = []
    for start in range(0, batch, block):
        stop = min(start + block, batch)
        values = run(stop - start, [a if a.shape[0] == 1 else a[start:stop] for a in arrays])
        results = results or [empty(value, (batch, *value.shape[1:])) for value in values]
        for result, value in zip(results, values, strict=True):
            result[start:stop] = value
    return results

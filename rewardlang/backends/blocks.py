"""Runs a large batch a block at a time, so that temporaries and copies stay small."""

from collections.abc import Callable, Sequence

import numpy as np

from rewardlang.backends.numpy_kernels import Array

# No more elements than this are copied at once to change their dtype or layout.
MOST_COPIED = 2**17


def in_blocks(
    run: Callable[[int, Sequence[Array]], Sequence[Array]],
    batch: int,
    block: int,
    arrays: Sequence[Array],
) -> Sequence[Array]:
    """`run` takes the size of a block and its part of each array."""
    if batch <= block:
        return run(batch, arrays)
    results: list[Array] = []
    for start in range(0, batch, block):
        stop = min(start + block, batch)
        values = run(stop - start, [a if len(a) == 1 else a[start:stop] for a in arrays])
        results = results or [np.empty((batch, *v.shape[1:]), v.dtype) for v in values]
        for result, value in zip(results, values, strict=True):
            result[start:stop] = value
    return results

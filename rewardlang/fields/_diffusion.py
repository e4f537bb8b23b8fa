"""Heat spreading over the floor: exp(−tL) applied to a region, L the four-neighbour Laplacian."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rewardlang.fields._arguments import Floats, Mask
from rewardlang.fields._steps import open_steps, step_graph

# Heat below this share of the peak is rounding error, and would show as false local maxima.
_NOISE = 1e-10


def diffused(floor: Mask, region: Mask, spread: float) -> Floats:
    """The region's indicator after time spread² / 2, with `spread` in cells. Walls hold 0."""
    from scipy import ndimage, sparse

    # By this time even a single long corridor has evened out.
    spread = min(spread, 3.0 * floor.size)
    window = _surroundings(region, math.ceil(8 * spread) + 12)
    rooms = ndimage.label(floor[window])[0]
    warm = np.isin(rooms, rooms[region[window]])
    cells = np.flatnonzero(warm)
    steps = step_graph(open_steps(warm, diagonal=False))[cells][:, cells]
    laplacian = sparse.csr_array(sparse.diags(steps.sum(axis=1)) - steps)
    start = region[window][warm].astype(np.float64)
    time = spread**2 / 2
    # The series takes about 11 products per cell of spread; factorising costs the same at any.
    if spread <= max(20, 0.2 * math.sqrt(len(cells))):
        heat = _by_series(laplacian, start, time, 4 * floor.ndim)
    else:
        heat = _by_factorising(laplacian, start, time, rooms[warm])
    result = np.zeros(floor.shape)
    result[window][warm] = np.where(heat > _NOISE * heat[start > 0].max(), heat, 0)
    return result


def _surroundings(region: Mask, reach: int) -> tuple[slice, ...]:
    return tuple(
        slice(max(0, index.min() - reach), index.max() + reach + 1) for index in region.nonzero()
    )


def _by_series(laplacian: Any, start: Floats, time: float, top: float) -> Floats:
    """With L's eigenvalues in [0, top]: exp(a(x − 1)) = Σ′ 2 e⁻ᵃ Iₖ(a) Tₖ(x), x = 1 − 2L/top."""
    from scipy import sparse, special

    a = time * top / 2
    weights = 2 * special.ive(np.arange(20 + 9 * math.sqrt(a)), a)
    weights[0] /= 2
    doubled = sparse.csr_array(2 * sparse.identity(len(start)) - (4 / top) * laplacian)
    return _chebyshev(weights[weights > 1e-17], doubled.dot, start)


def _by_factorising(laplacian: Any, start: Floats, time: float, rooms: Any) -> Floats:
    """exp(−tL) is a smooth function of y = 1 / (1 + tL/c), so few terms in y do for any t."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    c, degree = 24, 36
    factors = splu(
        sparse.csc_array(sparse.identity(len(start)) + (time / c) * laplacian),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    sizes = np.maximum(np.bincount(rooms), 1)

    def level(heat: Floats) -> Floats:
        return np.asarray((np.bincount(rooms, heat) / sizes)[rooms])

    def doubled(heat: Floats) -> Floats:
        # Each room's mean never changes, and is what a nearly singular solve gets wrong.
        solved = factors.solve(heat)
        return np.asarray(4 * (solved - level(solved)) - 2 * heat)

    x = np.polynomial.chebyshev.chebpts1(degree + 1)
    weights = np.polynomial.chebyshev.chebfit(x, np.exp(c - 2 * c / (x + 1)), degree)
    return level(start) + _chebyshev(weights, doubled, start - level(start))


def _chebyshev(weights: Any, doubled: Callable[[Floats], Floats], start: Floats) -> Floats:
    """Σ weightₖ Tₖ(X) start, where `doubled` multiplies by 2X."""
    from scipy.linalg.blas import daxpy

    older, newer = start, doubled(start) / 2
    total: Floats = weights[0] * start
    for weight in weights[1:]:
        total = daxpy(newer, total, a=weight)
        following = doubled(newer)
        following -= older
        older, newer = newer, following
    return total

"""The floor that sampled positions have covered."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rewardlang.fields._arguments import EDGE_SLACK, Floats, Mask, as_floats, check_shape


def visited(positions: ArrayLike, bin_size: float, min_samples: float) -> tuple[Mask, Floats]:
    """The bins that hold enough samples, and the low corner of the first bin."""
    points = as_floats("positions", positions)
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or not 1 <= points.shape[1] <= 3:
        raise ValueError(f"positions must have shape (samples, 1 to 3), not {points.shape}")
    # Trackers write NaN for the frames in which they lost the animal.
    points = points[~np.isnan(points).any(axis=1)]
    if not len(points):
        raise ValueError("positions holds no sample without a NaN")
    if np.isinf(points).any():
        raise ValueError("positions must be finite, or NaN where a sample is missing")
    origin = points.min(axis=0)
    with np.errstate(over="ignore"):
        bins = np.floor((points - origin) / bin_size + EDGE_SLACK)
    extent = (bins.max(axis=0) + 1).tolist()
    check_shape(tuple(extent))
    shape = tuple(map(int, extent))
    flat = np.ravel_multi_index(tuple(bins.astype(np.int64).T), shape)
    counts = np.bincount(flat, minlength=math.prod(shape)).reshape(shape)
    if counts.max() < min_samples:
        raise ValueError(f"no bin holds {min_samples:g} samples; the fullest has {counts.max()}")
    return counts >= min_samples, origin

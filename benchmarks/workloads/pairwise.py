"""A penalty on each pair of robots that are too close, among eight."""

import math

import numba
import numpy as np
import torch

import rewardlang

ROBOTS, CLEARANCE = 8, 2.0
FIRST, SECOND = np.triu_indices(ROBOTS, 1)
SPEC = rewardlang.parse("""
input robots: table { position: vector[2] }
param clearance = 2
term crowding weight -1 = sum(
    max(clearance - distance(a.position, b.position), 0) for a in robots for b in robots if a < b
)
""")


def inputs(batch, rng):
    return {"robots.position": rng.uniform(0, 5, (batch, ROBOTS, 2))}


def idiomatic(given, triu=np.triu, norm=np.linalg.norm):
    position = given["robots.position"]
    gaps = norm(position[:, :, None] - position[:, None], axis=-1)
    return -triu((CLEARANCE - gaps).clip(min=0), 1).sum((1, 2))


def eager(given):
    return idiomatic(given, torch.triu, torch.linalg.vector_norm)


def tuned(given):
    """Each pair once, x and y apart."""
    x, y = given["robots.position"].T
    x, y = x[FIRST] - x[SECOND], y[FIRST] - y[SECOND]
    return -np.maximum(CLEARANCE - np.sqrt(x * x + y * y), 0).sum(0)


@numba.njit(fastmath=True, error_model="numpy")
def _kernel(position):
    paid = np.empty(len(position))
    for b in range(len(position)):
        total = 0.0
        for i in range(position.shape[1]):
            for j in range(i):
                x, y = position[b, i, 0] - position[b, j, 0], position[b, i, 1] - position[b, j, 1]
                total -= max(CLEARANCE - math.sqrt(x * x + y * y), 0.0)
        paid[b] = total
    return paid


def fused(given):
    return _kernel(*given.values())

"""The arrays and numbers that the kernels work on: B environments of N humans."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._settings import Settings

# In the order that inputs.reward declares them.
SUSCEPTIBLE, INFECTED, RECOVERED, DEAD = range(4)

_CACHE_LINE = 64


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """numpy's own start anywhere in a cache line, and then each SIMD access straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + size].view(dtype).reshape(shape)


class Rules(NamedTuple):
    """The settings as kernels take them. A radius without a limit is infinite."""

    grid: float
    rounding: float
    movement_scale: float
    beta: float
    decay: float
    cutoff: float
    adherence_effectiveness: float
    lethality: float
    recovery_rate: float
    immunity_loss: float
    sight: float
    safe_distance: float
    clearance: float
    initial_adherence: float
    n_infected: int
    reinfection_count: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        cutoff, sight = settings.max_distance_for_beta_calculation, settings.visibility_radius
        return cls(
            grid=float(settings.grid_size),
            rounding=10.0**settings.rounding_digits,
            movement_scale=settings.movement_scale,
            beta=settings.beta,
            decay=settings.distance_decay,
            cutoff=cutoff if cutoff >= 0 else np.inf,
            adherence_effectiveness=settings.adherence_effectiveness,
            lethality=settings.lethality,
            recovery_rate=settings.recovery_rate,
            immunity_loss=settings.immunity_loss_prob,
            sight=sight if sight >= 0 else np.inf,
            safe_distance=settings.safe_distance,
            clearance=settings.init_agent_distance,
            initial_adherence=settings.initial_agent_adherence,
            n_infected=settings.n_infected,
            reinfection_count=settings.reinfection_count,
        )


class Agents(NamedTuple):
    position: NDArray[np.float64]  # (B, 2)
    state: NDArray[np.int8]  # (B,)
    adherence: NDArray[np.float64]  # (B,)
    action: NDArray[np.float64]  # (B, 3), clipped

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(
            np.zeros((size, 2)), np.zeros(size, np.int8), np.zeros(size), np.zeros((size, 3))
        )


class Humans(NamedTuple):
    """Each axis is contiguous, which lets both the kernels and a compiled spec vectorise."""

    position: NDArray[np.float64]  # (2, B, N)
    state: NDArray[np.int8]  # (B, N)

    @classmethod
    def empty(cls, size: int, n_humans: int) -> Self:
        return cls(aligned_zeros((2, size, n_humans)), np.zeros((size, n_humans), np.int8))


class Commutes(NamedTuple):
    commuter: NDArray[np.bool_]  # (B, N)
    origin: NDArray[np.float64]  # (2, B, N)
    destination: NDArray[np.float64]  # (2, B, N)
    wait: NDArray[np.int8]  # (B, N): steps until the next journey begins

    @classmethod
    def empty(cls, size: int, n_humans: int) -> Self:
        shape = (size, n_humans)
        places = (2, *shape)
        return cls(
            np.zeros(shape, np.bool_), np.zeros(places), np.zeros(places), np.zeros(shape, np.int8)
        )

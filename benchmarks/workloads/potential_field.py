"""The library's potential field, among 40 humans."""

import math

import numba
import numpy as np
import torch

import rewardlang

SPEC = rewardlang.load("epidemic/potential_field")
HUMANS, GRID_SIZE = 40, 50.0
SUSCEPTIBLE, INFECTED = 0, 1
INFECTED_PUSH, SUSCEPTIBLE_PUSH, FALLOFF, EPS = 1.0, 0.5, 1.0, 1e-8


def inputs(batch, rng):
    return {
        "agent.position": rng.uniform(0, GRID_SIZE, (batch, 2)),
        "agent.state": rng.integers(0, 2, batch),
        "agent.adherence": rng.uniform(0, 1, batch),
        "action.move": rng.uniform(-1, 1, (batch, 2)),
        "humans.position": rng.uniform(0, GRID_SIZE, (batch, HUMANS, 2)),
        "humans.state": rng.choice(3, (batch, HUMANS), p=[0.5, 0.35, 0.15]),
        "grid_size": GRID_SIZE,
    }


def _paid(given, force, norm):
    """What follows the force reads the same in numpy and in torch."""
    move = given["action.move"]
    strength, speed = norm(force, axis=-1) + EPS, norm(move, axis=-1) + EPS
    direction = ((move * force).sum(-1) / (speed * strength)).clip(-1, 1)
    magnitude = (1 - abs(speed - strength.clip(max=1))).clip(-1, 1)
    health = given["agent.state"] == SUSCEPTIBLE
    movement = 0.75 * direction + 0.25 * magnitude
    return 0.1 * health + 0.2 * given["agent.adherence"] + 0.7 * movement


def idiomatic(given, norm=np.linalg.norm):
    size, state = given["grid_size"], given["humans.state"]
    away = given["agent.position"][:, None] - given["humans.position"]
    away = (away + size / 2) % size - size / 2
    push = INFECTED_PUSH * (state == INFECTED) + SUSCEPTIBLE_PUSH * (state == SUSCEPTIBLE)
    scale = push / ((away**2).sum(-1) + EPS) ** (FALLOFF / 2)
    return _paid(given, (scale[..., None] * away).sum(1), norm)


def eager(given):
    return idiomatic(given, torch.linalg.vector_norm)


def tuned(given):
    """x and y apart, `rint` for `%`, a table of pushes, `einsum`, and work done in place."""
    size, agent, humans = given["grid_size"], given["agent.position"], given["humans.position"]
    x, y = agent[:, :1] - humans[..., 0], agent[:, 1:] - humans[..., 1]
    x -= size * np.rint(x * (1 / size))
    y -= size * np.rint(y * (1 / size))
    scale = np.array([SUSCEPTIBLE_PUSH, INFECTED_PUSH, 0, 0]).take(given["humans.state"])
    scale /= np.sqrt(x * x + y * y + EPS)
    force = np.stack([np.einsum("bn,bn->b", scale, x), np.einsum("bn,bn->b", scale, y)], 1)
    return _paid(given, force, np.linalg.norm)


@numba.njit(fastmath=True, error_model="numpy")
def _kernel(agent, health, adherence, move, humans, state, size):
    paid = np.empty(len(agent))
    for b in range(len(agent)):
        fx = fy = 0.0
        for i in range(humans.shape[1]):
            x, y = agent[b, 0] - humans[b, i, 0], agent[b, 1] - humans[b, i, 1]
            x -= size * np.floor(x / size + 0.5)
            y -= size * np.floor(y / size + 0.5)
            kind = state[b, i]
            push = INFECTED_PUSH * (kind == INFECTED) + SUSCEPTIBLE_PUSH * (kind == SUSCEPTIBLE)
            scale = push / math.sqrt(x * x + y * y + EPS)
            fx += scale * x
            fy += scale * y
        strength = math.sqrt(fx * fx + fy * fy) + EPS
        speed = math.sqrt(move[b, 0] ** 2 + move[b, 1] ** 2) + EPS
        direction = min(max((move[b, 0] * fx + move[b, 1] * fy) / (speed * strength), -1.0), 1.0)
        magnitude = min(max(1 - abs(speed - min(strength, 1.0)), -1.0), 1.0)
        movement = 0.75 * direction + 0.25 * magnitude
        paid[b] = 0.1 * (health[b] == SUSCEPTIBLE) + 0.2 * adherence[b] + 0.7 * movement
    return paid


def fused(given):
    return _kernel(*given.values())

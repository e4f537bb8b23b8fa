"""The compiled potential field beside the numpy that an expert would write for it."""

from functools import partial

import numpy as np
from timing import seconds_per_call

import rewardlang

BACKENDS = ("numpy", "numba")
HUMANS = 40
GRID_SIZE = 50.0
SUSCEPTIBLE, INFECTED = 0, 1


def scenes(batch, rng):
    return {
        "agent.position": rng.uniform(0, GRID_SIZE, (batch, 2)),
        "agent.state": rng.integers(0, 2, batch),
        "agent.adherence": rng.uniform(0, 1, batch),
        "action.move": rng.uniform(-1, 1, (batch, 2)),
        "humans.position": rng.uniform(0, GRID_SIZE, (batch, HUMANS, 2)),
        "humans.state": rng.choice(3, (batch, HUMANS), p=[0.5, 0.35, 0.15]),
        "grid_size": GRID_SIZE,
    }


def by_hand(inputs, infected_push=1.0, susceptible_push=0.5, falloff=1.0, eps=1e-8):
    size, move, state = inputs["grid_size"], inputs["action.move"], inputs["humans.state"]
    away = inputs["agent.position"][:, None] - inputs["humans.position"]
    away = (away + size / 2) % size - size / 2
    push = infected_push * (state == INFECTED) + susceptible_push * (state == SUSCEPTIBLE)
    scale = push / ((away**2).sum(-1) + eps) ** (falloff / 2)
    force = (scale[..., None] * away).sum(1)
    strength = np.linalg.norm(force, axis=-1) + eps
    speed = np.linalg.norm(move, axis=-1) + eps
    direction = np.clip((move * force).sum(-1) / (speed * strength), -1, 1)
    magnitude = np.clip(1 - np.abs(speed - np.minimum(strength, 1)), -1, 1)
    health = inputs["agent.state"] == SUSCEPTIBLE
    return (
        0.1 * health + 0.2 * inputs["agent.adherence"] + 0.7 * (0.75 * direction + 0.25 * magnitude)
    )


def main():
    spec = rewardlang.load("epidemic/potential_field")
    rewards = {"by hand": by_hand} | {backend: spec.compile(backend) for backend in BACKENDS}
    print(f"Potential field, {HUMANS} humans: microseconds a call")
    print(f"{'batch':>8}{'by hand':>12}" + "".join(f"{name:>12}{'ratio':>8}" for name in BACKENDS))
    for batch in (1, 64, 256, 4096, 65536):
        inputs = scenes(batch, np.random.default_rng(0))
        for backend in BACKENDS:
            np.testing.assert_allclose(rewards[backend](inputs), by_hand(inputs), atol=1e-9)
        rivals = {name: partial(reward, inputs) for name, reward in rewards.items()}
        hand, *compiled = seconds_per_call(rivals, rounds=7).values()
        cells = (f"{seconds * 1e6:>12.0f}{hand / seconds:>7.1f}×" for seconds in compiled)
        print(f"{batch:>8}{hand * 1e6:>12.0f}" + "".join(cells))


if __name__ == "__main__":
    main()

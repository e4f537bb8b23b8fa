"""A dozen terms of the kind that teach a four-legged robot to follow a commanded velocity."""

import math

import numba
import numpy as np
import torch

import rewardlang

JOINTS, FEET = 12, 4
SPEC = rewardlang.parse(f"""
input command: vector[3]
input velocity: vector[3]
input spin: vector[3]
input gravity: vector[3]
input angles: vector[{JOINTS}]
input accelerations: vector[{JOINTS}]
input torques: vector[{JOINTS}]
input action: vector[{JOINTS}]
input last_action: vector[{JOINTS}]
input height: number
input feet: table[{FEET}] {{ air_time: number, landed: bool, force: vector[3] }}

def squared(v) = dot(v, v)

term track_velocity = exp(-squared(command[:2] - velocity[:2]) / 0.25)
term track_turn weight 0.5 = exp(-(command[2] - spin[2]) ** 2 / 0.25)
term bounce weight -2 = velocity[2] ** 2
term wobble weight -0.05 = squared(spin[:2])
term tilt weight -1.5 = squared(gravity[:2])
term crouch weight -10 = (height - 0.3) ** 2
term effort weight -0.0002 = squared(torques)
term jerk weight -2.5e-7 = squared(accelerations)
term action_rate weight -0.01 = squared(action - last_action)
term joint_limits weight -5 = sum(max(abs(angles) - 1.2, 0))
term stride = sum(f.air_time - 0.5 for f in feet if f.landed) * (norm(command[:2]) > 0.1)
term impact weight -0.01 = sum(max(norm(f.force) - 100, 0) for f in feet)
""")


def inputs(batch, rng):
    scales = {"angles": 0.8, "accelerations": 100, "torques": 10, "action": 1, "last_action": 1}
    return {
        **{n: rng.normal(0, 0.5, (batch, 3)) for n in ("command", "velocity", "spin", "gravity")},
        **{name: rng.normal(0, scale, (batch, JOINTS)) for name, scale in scales.items()},
        "height": rng.uniform(0.2, 0.4, batch),
        "feet.air_time": rng.uniform(0, 1, (batch, FEET)),
        "feet.landed": rng.random((batch, FEET)) < 0.2,
        "feet.force": rng.normal(0, 60, (batch, FEET, 3)),
    }


def _paid(given, exp, total, squared, norm):
    command, velocity, spin = given["command"], given["velocity"], given["spin"]
    return (
        exp(-squared(command[:, :2] - velocity[:, :2]) / 0.25)
        + 0.5 * exp(-((command[:, 2] - spin[:, 2]) ** 2) / 0.25)
        - 2 * velocity[:, 2] ** 2
        - 0.05 * squared(spin[:, :2])
        - 1.5 * squared(given["gravity"][:, :2])
        - 10 * (given["height"] - 0.3) ** 2
        - 0.0002 * squared(given["torques"])
        - 2.5e-7 * squared(given["accelerations"])
        - 0.01 * squared(given["action"] - given["last_action"])
        - 5 * total((abs(given["angles"]) - 1.2).clip(min=0))
        + total((given["feet.air_time"] - 0.5) * given["feet.landed"])
        * (norm(command[:, :2], axis=-1) > 0.1)
        - 0.01 * total((norm(given["feet.force"], axis=-1) - 100).clip(min=0))
    )


def idiomatic(given, exp=np.exp, norm=np.linalg.norm):
    return _paid(given, exp, lambda v: v.sum(-1), lambda v: (v * v).sum(-1), norm)


def eager(given):
    return idiomatic(given, torch.exp, torch.linalg.vector_norm)


def tuned(given):
    """`einsum` for every sum."""

    def squared(v):
        return np.einsum("...i,...i->...", v, v)

    def norm(v, axis):
        return np.sqrt(squared(v))

    return _paid(given, np.exp, lambda v: np.einsum("bi->b", v), squared, norm)


@numba.njit(fastmath=True, error_model="numpy")
def _kernel(
    command, velocity, spin, gravity, angles, jerks, torques, action, last,
    height, air, landed, force,
):  # fmt: skip
    paid = np.empty(len(height))
    for b in range(len(height)):
        miss = (command[b, 0] - velocity[b, 0]) ** 2 + (command[b, 1] - velocity[b, 1]) ** 2
        total = math.exp(-miss / 0.25) + 0.5 * math.exp(-((command[b, 2] - spin[b, 2]) ** 2) / 0.25)
        total -= 2 * velocity[b, 2] ** 2 + 0.05 * (spin[b, 0] ** 2 + spin[b, 1] ** 2)
        total -= 1.5 * (gravity[b, 0] ** 2 + gravity[b, 1] ** 2) + 10 * (height[b] - 0.3) ** 2
        for j in range(JOINTS):
            total -= 0.0002 * torques[b, j] ** 2 + 2.5e-7 * jerks[b, j] ** 2
            total -= 0.01 * (action[b, j] - last[b, j]) ** 2 + 5 * max(abs(angles[b, j]) - 1.2, 0.0)
        moving = math.sqrt(command[b, 0] ** 2 + command[b, 1] ** 2) > 0.1
        for f in range(FEET):
            total += (air[b, f] - 0.5) * (landed[b, f] & moving)
            push = math.sqrt(force[b, f, 0] ** 2 + force[b, f, 1] ** 2 + force[b, f, 2] ** 2)
            total -= 0.01 * max(push - 100, 0.0)
        paid[b] = total
    return paid


def fused(given):
    return _kernel(*given.values())

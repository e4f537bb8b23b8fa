"""`robotics/locomotion` through an episode, and the same maths by hand for torch and for JAX."""

import numpy as np

import rewardlang

SPEC = rewardlang.load("robotics/locomotion")
DT, SIGMA = 0.02, 0.25


def inputs(batch, rng):
    shapes = dict.fromkeys(["dof_pos", "dof_vel", "torques", "actions"], (batch, 12))
    shapes |= dict.fromkeys(["lin_vel_w", "ang_vel_w", "commands"], (batch, 3))
    shapes |= {"quat": (batch, 4), "base_z": batch, "heights": (batch, 187)}
    shapes |= {"feet.force": (batch, 4, 3), "bodies.force": (batch, 8, 3), "default_pos": 12}
    given = {name: rng.normal(0, 1, shape).astype(np.float32) for name, shape in shapes.items()}
    given["quat"] /= np.linalg.norm(given["quat"], axis=1, keepdims=True)
    limits = {"lower": np.full(12, -1.5, np.float32), "upper": np.full(12, 1.5, np.float32)}
    return given | limits | {flag: rng.random(batch) < 0.02 for flag in ("terminated", "truncated")}


def start(given):
    contact = given["feet.force"][..., 2] > 1
    return 0 * given["dof_vel"], 0 * given["actions"], contact, 0 * given["feet.force"][..., 2]


def by_hand(xp, state, given):
    """The reward, its terms and the next state. `xp` is torch or `jax.numpy`."""
    last_vel, last_actions, last_contact, air = state
    norm, commands, force = xp.linalg.vector_norm, given["commands"], given["feet.force"]
    axis, real = given["quat"][:, :3], given["quat"][:, 3:]

    def to_body(v):
        twice = 2 * xp.linalg.cross(axis, v)
        return v - real * twice + xp.linalg.cross(axis, twice)

    v, w = to_body(given["lin_vel_w"]), to_body(given["ang_vel_w"])
    gravity = to_body(xp.broadcast_to(xp.asarray([0.0, 0.0, -1.0]), axis.shape))
    asked, contact = norm(commands[:, :2], axis=1), force[..., 2] > 1
    touch, q = contact | last_contact, given["dof_pos"]
    lands, air = (air > 0) & touch, air + DT
    excess = (given["lower"] - q).clip(min=0) + (q - given["upper"]).clip(min=0)
    weighted = [
        (1, xp.exp(-((commands[:, :2] - v[:, :2]) ** 2).sum(1) / SIGMA)),
        (0.5, xp.exp(-((commands[:, 2] - w[:, 2]) ** 2) / SIGMA)),
        (-2, v[:, 2] ** 2),
        (-0.05, (w[:, :2] ** 2).sum(1)),
        (-5, (gravity[:, :2] ** 2).sum(1)),
        (-1, (given["base_z"] - given["heights"].mean(1) - 0.5) ** 2),
        (-1e-5, (given["torques"] ** 2).sum(1)),
        (-2.5e-7, (((given["dof_vel"] - last_vel) / DT) ** 2).sum(1)),
        (-0.01, ((given["actions"] - last_actions) ** 2).sum(1)),
        (-1, (norm(given["bodies.force"], axis=2) > 0.1).sum(1)),
        (-10, excess.sum(1)),
        (1, ((air - 0.5) * lands).sum(1) * (asked > 0.1)),
        (-0.1, (norm(force[..., :2], axis=2) > 5 * abs(force[..., 2])).any(1)),
        (-0.1, abs(q - given["default_pos"]).sum(1) * (asked < 0.1)),
    ]
    terms = [weight * DT * value for weight, value in weighted]
    ending = -2 * DT * (given["terminated"] & ~given["truncated"])
    # A simulator overwrites its buffers, so what is kept is a copy.
    kept = xp.asarray(given["dof_vel"], copy=True), xp.asarray(given["actions"], copy=True)
    return (
        sum(terms[1:], terms[0]).clip(min=0) + ending,
        [*terms, ending],
        (*kept, contact, air * ~touch),
    )

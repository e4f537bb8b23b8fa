"""Vectors, rotations and the smooth functions on every backend, against numpy and scipy."""

from functools import cache

import numpy as np
import pytest
from scipy import special
from scipy.spatial.transform import Rotation
from support import assert_close

import rewardlang

BATCH, JOINTS = 40, ("left_hip", "left_knee", "right_hip", "right_knee", "waist")
DECLARATIONS = f"""
input x: number
input a: vector[3]
input b: vector[3]
input flat: vector[12]
input joints: vector({", ".join(JOINTS)})
input contact: vector[4] of bool
input feet: table[4] {{ force: vector[3], down: bool }}
input grid: table[6] of vector[3]
input points: table of vector[3]
input p: quaternion(wxyz)
input q: quaternion(xyzw)
input links: table[2] of quaternion(xyzw)
input shape: enum(cosine, gaussian)
"""
rng = np.random.default_rng(0)
x, (a, b) = rng.normal(size=BATCH) * 3, rng.normal(size=(2, BATCH, 3))
flat, joints = rng.normal(size=(BATCH, 12)), rng.normal(size=(BATCH, 5))
contact, down = rng.random((2, BATCH, 4)) < 0.5
force, grid, points = (rng.normal(size=(BATCH, rows, 3)) for rows in (4, 6, 7))
p, q = (Rotation.from_quat(rng.normal(size=(BATCH, 4))) for _ in range(2))
shape = rng.integers(2, size=BATCH)
INPUTS = {
    "x": x,
    "a": a,
    "b": b,
    "flat": flat,
    "joints": joints,
    "contact": contact,
    "grid": grid,
    "feet.force": force,
    "feet.down": down,
    "points": points,
    "shape": shape,
    "p": np.roll(p.as_quat(), 1, axis=1),
    "q": q.as_quat(),
    # The same rotation twice: neither the sign nor the length matters.
    "links": np.stack([q.as_quat(), -0.5 * q.as_quat()], axis=1),
}


def falloff(name, value=0.2):
    """The shapes as dm_control defines them, for `x` outside [-1, 1] with a margin of 2."""
    z = np.maximum(abs(x) - 1, 0) / 2
    turn = z * np.arccos(2 * value - 1) / np.pi
    return {
        "gaussian": np.exp(-0.5 * (z * np.sqrt(-2 * np.log(value))) ** 2),
        "hyperbolic": 1 / np.cosh(z * np.arccosh(1 / value)),
        "reciprocal": 1 / (z * (1 / value - 1) + 1),
        "cosine": np.where(turn < 1, (1 + np.cos(np.pi * turn)) / 2, 0),
        "tanh_squared": 1 - np.tanh(z * np.arctanh(np.sqrt(1 - value))) ** 2,
    }[name]


VECTORS = {
    "[f.force[2] for f in feet]": force[..., 2],
    "[f.down for f in feet] and contact": down & contact,
    "[norm(row) for row in grid]": np.linalg.norm(grid, axis=2),
    "[2 * item for item in joints]": 2 * joints,
    "[7 for f in feet]": np.full((BATCH, 4), 7),
    "[u * v for u in a for v in b[:2]]": (a[:, :, None] * b[:, None, :2]).reshape(BATCH, 6),
    "[count(g for g in feet if g < f and g.down) for f in feet]": down.cumsum(axis=1) - down,
    "[flat[i + 1] - flat[i] for i in range(11)]": np.diff(flat),
    "[norm(flat[3 * i:3 * i + 3]) for i in range(4)]": np.hypot.reduce(flat.reshape(-1, 4, 3), 2),
    "range(10, 1, -4) * x": np.outer(x, [10, 6, 2]),
    "[u - v for u, v in zip(a, b)]": a - b,
    "[f.force[0] * c for (f, c) in zip(feet, contact)]": force[..., 0] * contact,
    "[pair[0] * pair[1] for pair in zip(a, b)]": a * b,
    "[i * v for i, v in zip(range(3), a)]": a * [0, 1, 2],
    "[u + w for u, v, w in grid]": grid[..., 0] + grid[..., 2],
    "sum(dot(u, v) for u, v in zip(points, points))": (points**2).sum(axis=(1, 2)),
    "sum([row[0] for row in points if row[1] > 0])": (points[..., 0] * (points[..., 1] > 0)).sum(1),
    "grid[:, 2]": grid[..., 2],
    "grid[1:4, -1]": grid[:, 1:4, -1],
    'feet[:, "force", 1]': force[..., 1],
    "sum(points[:, 2])": points[..., 2].sum(axis=1),
    "sum(norm(xy) for xy in points[:, :2])": np.linalg.norm(points[..., :2], axis=2).sum(axis=1),
    "[grid[:, i][2] for i in range(3)]": grid[:, 2],
    "[*a, *b]": np.hstack([a, b]),
    "[x, 1, *flat, x, *contact]": np.column_stack([x, np.ones(BATCH), flat, x, contact]),
    "count([*contact, x > 0])": contact.sum(axis=1) + (x > 0),
    "joints.right_hip": joints[:, 2],
    'joints["waist"]': joints[:, 4],
    'joints["*_hip"]': joints[:, [0, 2]],
    'joints["left_*"] - joints["right_*"]': joints[:, :2] - joints[:, 2:4],
    'abs(joints - 1)["*_knee"].right_knee': abs(joints[:, 3] - 1),
    'joints[["waist", "*_knee"]]': joints[:, [4, 1, 3]],
}
FUNCTIONS = {
    **{f"{n}(a)": getattr(np, n)(a) for n in ("expm1", "ceil", "round", "radians", "degrees")},
    "log1p(abs(x) * 1e-12) * 1e12": np.log1p(abs(x) * 1e-12) * 1e12,
    "round(x, 2)": np.round(x, 2),
    "round(range(-5, 6) / 2 + 0 * x)": np.tile(np.round(np.arange(-5, 6) / 2), (BATCH, 1)),
    "round(0.49999999999999994 + 0 * x)": 0 * x,
    "sigmoid(a)": special.expit(a),
    "sigmoid(1000 * a)": special.expit(1000 * a),
    "log(sigmoid(-50 * abs(x)))": np.log(special.expit(-50 * abs(x))),
    "softplus(a)": np.logaddexp(0, a),
    "softplus(1000 * a)": np.logaddexp(0, 1000 * a),
    **{f"{n}(flat)": getattr(np, n)(flat, axis=1) for n in ("prod", "std", "argmin", "argmax")},
    **{f"{n}(a)": getattr(np, n)(a, axis=1) for n in ("prod", "std", "argmin", "argmax")},
    "argmax(contact)": contact.argmax(axis=1),
    "argmin(sqrt(flat))": (flat < 0).argmax(axis=1),
    "prod(row for row in points)": points.prod(axis=1),
    "prod(v for v in flat if v > 0)": np.where(flat > 0, flat, 1).prod(axis=1),
    "std(points[:, 0], default=0)": points[..., 0].std(axis=1),
    "std((v for v in flat if v > -9), default=0)": flat.std(axis=1),
    "points[argmin((row[0] for row in points), default=0)][0]": points[..., 0].min(axis=1),
    **{f"norm(flat, {n})": np.linalg.norm(flat, n, axis=1) for n in (1, 2, 3, np.inf)},
    "cross(a, b)": np.cross(a, b),
    "hamacher(sigmoid(x), 0.3)": 0.3 / (1 + 0.3 * np.exp(-x)),
    "hamacher(0 * x, 0)": 0 * x,
    "hamacher(3 + 0 * x, 0.5)": 0.75 + 0 * x,
    **{
        f'tolerance(x, -1, 1, 2, "{name}", 0.2)': falloff(name)
        for name in ("hyperbolic", "reciprocal", "cosine", "tanh_squared")
    },
    "tolerance(x, -1, 1, 2, shape, 0.2)": np.where(shape, falloff("gaussian"), falloff("cosine")),
}
ROTATIONS = {
    "[p.w, q.w, q.z]": np.column_stack([p.as_quat()[:, 3], q.as_quat()[:, [3, 2]]]),
    "rotate(p, a)": p.apply(a),
    "rotate(q, a)": q.apply(a),
    "unrotate(q, [0, 0, -1])": q.inv().apply([0, 0, -1]),
    "rotate(links[1], a)": q.apply(a),
    "angle_between(p, q)": (p.inv() * q).magnitude(),
    "[angle_between(link, q) for link in links]": np.zeros((BATCH, 2)),
    "angle_between(p, quaternion(w=1, x=0, y=0, z=0))": p.magnitude(),
    "yaw(p)": p.as_euler("ZYX")[:, 0],
    "yaw(p if x > 0 else q)": np.where(x > 0, p.as_euler("ZYX")[:, 0], q.as_euler("ZYX")[:, 0]),
}
parsed = cache(rewardlang.parse)


@pytest.mark.parametrize("cases", [VECTORS, FUNCTIONS, ROTATIONS], ids=["vector", "maths", "turn"])
def test_against_numpy_and_scipy(build, cases):
    expected = {}
    for expression, values in cases.items():
        parts = {f"({expression})[{i}]": column for i, column in enumerate(values.T)}
        expected |= parts if values.ndim > 1 else {expression: values}
    lines = [f"metric m{i} = {expression}" for i, expression in enumerate(expected)]
    actual = build(parsed("\n".join([DECLARATIONS, "term t = 0", *lines]))).metrics(INPUTS)
    for (expression, values), column in zip(expected.items(), actual.values(), strict=True):
        assert_close(column, values, expression, tolerance=1e-11)


def test_four_zeros_are_no_rotation(build):
    spec = parsed(
        "input p: quaternion(wxyz)\ninput q: quaternion(xyzw)\nterm t = angle_between(p, q)"
    )
    with pytest.raises(rewardlang.RewardError, match="term `t` is nan"):
        build(spec)({"p": np.zeros((1, 4)), "q": np.array([[0, 0, 0, 1.0]])})


def test_a_cost_is_weighted_finite_and_never_paid(build):
    reward = build(parsed("input x: number\nterm t = x\ncost c weight 3 = sqrt(x - prev(x))"))
    now, before = {"x": np.array([5.0, 2.0])}, {"x": np.array([1.0, 1.0])}
    assert reward(now, before).tolist() == [5, 2]
    assert reward.costs(now, before)["c"].tolist() == [6, 3]
    paid, terms, state = reward.step(reward.start(before), now)
    assert (paid.tolist(), list(terms), state.costs["c"].tolist()) == ([5, 2], ["t"], [6, 3])
    with pytest.raises(rewardlang.RewardError, match="cost `c` is nan in row 0"):
        reward.step(state, before)

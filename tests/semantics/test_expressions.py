"""From expression to value, for every operator and function."""

from math import e, exp, pi, sqrt

import numpy as np
import pytest
from support import assert_close

DECLARATIONS = """
input x: number
input y: number
input zero: number
input yes: bool
input no: bool
input u: vector[2]
input v: vector[3]
input w: vector[7]
input lane: enum(left, middle, right)
input agent: record { position: vector[2], lane: enum(left, middle, right) }
input cars: table { position: vector[2], speed: number, braking: bool, kind: enum(van, bus) }
input nobody: table { position: vector[2], speed: number }
input points: table of vector[3]
discount 0.9
param gain = 2
param goal = [3, 8]
let half = 1 / 2
def scaled(a, by=10) = a * by
def is_van(car) = car.kind == "van"
"""

ROW = {
    "x": 7.0,
    "y": -2.0,
    "zero": 0.0,
    "yes": True,
    "no": False,
    "u": [3.0, 4.0],
    "v": [1.0, -2.0, 0.0],
    "w": [10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 16.0],
    "lane": 1,
    "agent.position": [1.0, 1.0],
    "agent.lane": 2,
    "cars.position": [[0.0, 0.0], [3.0, 4.0], [3.0, 0.0]],
    "cars.speed": [0.0, 2.0, 4.0],
    "cars.braking": [True, False, True],
    "cars.kind": [0, 1, 0],
    "nobody.position": np.empty((0, 2)),
    "nobody.speed": np.empty(0),
    "points": [[1.0, 2.0, 2.0], [1.0, 5.0, 6.0]],
}

ARITHMETIC = [
    ("x + y", 5),
    ("x - y", 9),
    ("x * y", -14),
    ("x / y", -3.5),
    ("x // y", -4),
    ("x // 2", 3),
    ("x % y", -1),
    ("-x % 3", 2),
    ("x % 2.5", 2),
    ("(zero + 1) // 0.1", 9),  # as in Python: 0.1 is a little over a tenth
    ("(zero + 1) % 0.1", 0.1),
    ("x ** 2", 49),
    ("y ** 3", -8),
    ("y ** -1", -0.5),
    ("2 ** y", 0.25),
    ("zero ** 0", 1),
    ("(x + 2) ** 0.5", 3),
    ("+y", -2),
    ("--x", 7),
    ("1 + 2 * x", 15),
    ("(1 + 2) * x", 21),
    ("x - 2 - 1", 4),
    ("x / 2 / 2", 1.75),
    ("x // 2 * 2", 6),
    ("-y ** 2", -4),
    ("2 ** 3 ** 2", 512),
    ("2 ** -y ** 2", 1 / 16),
    ("1e3 + 2.5E-1 + .5 + 1.", 1001.75),
    ("1_000", 1000),
    ("yes + yes", 2),
    ("no - yes", -1),
    ("-yes", -1),
    ("yes / 2", 0.5),
    ("True + true + False + false", 2),
    ("pi", pi),
    ("discount", 0.9),
    ("min(x, inf)", 7),
    ("u + 1", [4, 5]),
    ("12 / u", [4, 3]),
    ("u * u", [9, 16]),
    ("2 ** v", [2, 0.25, 1]),
    ("w % 3", [1, 2, 0, 1, 2, 0, 1]),
    ("w // 4 - x", [-5, -5, -4, -4, -4, -4, -3]),
]

LOGIC = [
    ("x < 7", 0),
    ("x <= 7", 1),
    ("x > 7", 0),
    ("x >= 7", 1),
    ("x == 7", 1),
    ("x != 7", 0),
    ("y < 0 < x", 1),
    ("y < x < 0", 0),
    ("y < x > 0 == zero", 1),
    ("yes == no", 0),
    ("yes and no", 0),
    ("yes or no", 1),
    ("not yes", 0),
    ("yes or yes and no", 1),
    ("not no and no", 0),
    ("not x < 0", 1),
    ("x in (1, 7)", 1),
    ("x in (7,)", 1),
    ("x not in (1, 7)", 0),
    ("x in (y, y + 9)", 1),
    ('lane == "middle"', 1),
    ("lane == 'left'", 0),
    ('"middle" != lane', 0),
    ('lane in ("left", "right")', 0),
    ('lane not in ("left", "right")', 1),
    ("lane == agent.lane", 0),
    ("x if yes else y", 7),
    ("1 + x if no else y + 1", -1),
    ("1 if no else 2 if no else 3", 3),
    ("v > 0", [1, 0, 0]),
    ("-2 < v < 1", [0, 0, 1]),
    ("v < 0 or v > 0", [1, 1, 0]),
    ("not v == 0 and yes", [1, 1, 0]),
    ("v in (0, 1)", [1, 0, 1]),
    ("v if v > 0 else 9", [1, 9, 9]),
    ("u if no else -u", [-3, -4]),
    ("1 if 11 < w <= 13 else y", [-2, -2, 1, 1, -2, -2, -2]),
]

INDEXING = [
    ("[x, y, 1]", [7, -2, 1]),
    ("[yes, x]", [1, 7]),
    ("[x, y,]", [7, -2]),
    ("[x, y, x, y, 0, 1] + w[1:]", [18, 10, 20, 12, 15, 17]),
    ("u[0]", 3),
    ("w[-1]", 16),
    ("v[1:]", [-2, 0]),
    ("v[:]", [1, -2, 0]),
    ("v[::-1]", [0, -2, 1]),
    ("v[:1]", [1]),
    ("w[:-5]", [10, 11]),
    ("w[1:6:2]", [11, 13, 15]),
    ("w[5:0:-1]", [15, 14, 13, 12, 11]),
    ("w[2:][1:][0]", 13),
    ("w[[0, 3, 6]]", [10, 13, 16]),
    ("u[[1, 1, 0, -1, 0]]", [4, 4, 3, 4, 3]),
    ("w[1 + 1]", 12),
    ("w[x - 2]", 15),
    ("w[y]", 15),
    ("v[x - 6]", -2),
    ("v[y - 1]", 1),
    ("w[gain]", 12),
    ("[5, 6, 7][x % 3]", 6),
    ("(u * 2)[1]", 8),
    ("agent.position[1]", 1),
    ("cars[1].position", [3, 4]),
    ("cars[-1].speed", 4),
    ("cars[x - 6].speed", 2),
    ('cars[1].kind == "bus"', 1),
    ("points[1]", [1, 5, 6]),
    ("points[0][-1]", 2),
]

FUNCTIONS = [
    ("abs(v)", [1, 2, 0]),
    ("sign(v)", [1, -1, 0]),
    ("sqrt(x + 2)", 3),
    ("exp(v)", [e, e**-2, 1]),
    ("log(exp(x))", 7),
    ("log(x + 1) / log(2)", 3),
    ("sin(pi / (x - 1))", 0.5),
    ("cos(pi / u)", [0.5, sqrt(0.5)]),
    ("tanh(log(-y))", 0.6),
    ("atan2(x, -x)", 3 * pi / 4),
    ("atan2(v, 0)", [pi / 2, -pi / 2, 0]),
    ("floor([x, -x] / 2)", [3, -4]),
    ("min(x, y)", -2),
    ("max(y, x, 3)", 7),
    ("min(v, 0)", [0, -2, 0]),
    ("max(u, [5, 0])", [5, 4]),
    ("clip(x, 0, 1)", 1),
    ("clip(v, -1, 0.5)", [0.5, -1, 0]),
    ("clip(u, [4, 0], [9, 1])", [4, 1]),
    ("isfinite(1 / v)", [1, 1, 0]),
    ("isfinite(sqrt(y))", 0),
    ("dot(u, [2, -1])", 2),
    ("dot(w, w - 13)", 28),
    ("norm(u)", 5),
    ("norm(w - 13)", sqrt(28)),
    ("sum(w)", 91),
    ("mean(v)", -1 / 3),
    ("min(v)", -2),
    ("max(w)", 16),
    ("any(v > 0)", 1),
    ("any(w < 0)", 0),
    ("all(v > 0)", 0),
    ("all(w > 0)", 1),
    ("count(w > 13)", 3),
    ("sum(v <= 0)", 2),
    ("mean(w > 13)", 3 / 7),
]

GENERATORS = [
    ("sum(c.speed for c in cars)", 6),
    ("sum((c.speed for c in cars))", 6),
    ("sum(c.position for c in cars)", [6, 4]),
    ("sum(c.braking for c in cars)", 2),
    ("sum(x for c in cars)", 21),
    ("sum(1 for c in cars if no)", 0),
    ("sum(c.speed for c in cars if c.braking if c.speed > 0)", 4),
    ("mean((c.speed for c in cars if c.speed > 0), default=0)", 3),
    ("mean((c.position for c in cars if c.braking), default=[0, 0])", [1.5, 0]),
    ("min((c.speed for c in cars if not c.braking), default=-1)", 2),
    ("max((-c.speed - 1 for c in cars), default=100)", -1),
    ("max((c.position for c in cars), default=0)", [3, 4]),
    ("min((c.speed for c in cars if c.speed > 9), default=x)", 7),
    ("min(c.speed + 1 for c in cars, default=0)", 1),
    ("any(c.speed > 3 for c in cars)", 1),
    ("any(c.speed == 2 for c in cars if c.braking)", 0),
    ("all(c.braking for c in cars)", 0),
    ('all(c.braking for c in cars if c.kind == "van")', 1),
    ("count(c for c in cars)", 3),
    ("count(c.braking for c in cars)", 2),
    ("count(c.speed for c in cars)", 3),
    ("count(c for c in cars if is_van(c))", 2),
    ("count(a for a in cars for b in cars)", 9),
    ("count(a for a in cars for b in cars if a != b)", 6),
    ("sum(distance(a.position, b.position) for a in cars for b in cars if a < b)", 12),
    ("sum(b.speed - a.speed for a in cars for b in cars if a < b)", 8),
    ("count(a for a in cars for b in cars for c in cars if a < b < c)", 1),
    (
        "sum(min((distance(a.position, b.position) for b in cars if a != b), default=0)"
        " for a in cars)",
        3 + 4 + 3,
    ),
    ("sum(c.speed * sum(c.speed for c in cars) for c in cars)", 36),
    ("sum(sum(p for p in c.position) for c in cars)", 10),
    ("sum(p for c in cars if c.braking for p in c.position)", 3),
    ("sum(w[c.speed] for c in cars)", 36),
    ("sum(c.speed * p[0] for c in cars for p in points)", 12),
    ("sum(p for p in points)", [2, 7, 8]),
    ("min((norm(p) for p in points), default=0)", 3),
    ("sum(distance(a, b) for a in points for b in points if a < b)", 5),
    ("sum(a * a for a in v)", 5),
    ("max(a % 4 for a in w)", 3),
    ("mean((a for a in w if a > 13), default=0)", 15),
    ("sum(a * b for a in u for b in w)", 7 * 91),
    ("sum(x for x in u) + x", 14),
    ("sum(n.speed for n in nobody)", 0),
    ("sum(n.position for n in nobody)", [0, 0]),
    ("count(n for n in nobody)", 0),
    ("any(n.speed > 0 for n in nobody)", 0),
    ("all(n.speed > 0 for n in nobody)", 1),
    ("mean((n.speed for n in nobody), default=5)", 5),
    ("max((x for n in nobody), default=y)", -2),
    ("min((n.position for n in nobody), default=u)", [3, 4]),
    ("sum(min((n.speed for n in nobody), default=c.speed) for c in cars)", 6),
]

NOT_TAKEN = [
    ("1 / zero if zero != 0 else 5", 5),
    ("5 if y < 0 else log(y)", 5),
    ("1 / 0 if no else 5", 5),
    ("log(0) if 0 > 1 else 5", 5),
    ("sqrt(v) if v >= 0 else 5", [1, 5, 0]),
    ("exp(1000 * x) if no else 5", 5),
    ("zero != 0 and 1 / zero > 1", 0),
    ("zero == 0 or zero / zero > 1", 1),
    ("w[x] if x < 7 else 5", 5),
    ("nobody[0].speed if count(n for n in nobody) > 0 else 5", 5),
    ("sum(1 / c.speed for c in cars if c.speed > 0)", 0.75),
    ("mean((c.speed / c.speed for c in cars if c.speed > 0), default=0)", 1),
    ("max((sqrt(a) for a in v if a >= 0), default=0)", 1),
    ("sum(60 / distance(a.position, b.position) for a in cars for b in cars if a < b)", 47),
    ("min((c.speed for c in cars), default=zero / zero)", 0),
]

NAMES = [
    ("gain * half", 1),
    ("goal - u", [0, 4]),
    ("scaled(x)", 70),
    ("scaled(x, 2)", 14),
    ("scaled(by=y, a=u)", [-6, -8]),
    ("scaled(scaled(x), by=half)", 35),
    ("is_van(cars[2])", 1),
]

STANDARD_LIBRARY = [
    ("alignment(u, 2 * u)", 1),
    ("alignment(u, [-1, 0])", -0.6),
    ("alignment(u, [4, -3])", 0),
    ("alignment(u, zero * u)", 0),
    ("alignment(zero * w, w)", 0),
    ("alignment(u * 1e-9, [1e-9, 0])", 0.6),
    ("distance(u, goal)", 4),
    ("distance(w, w + 1)", sqrt(7)),
    ("torus_offset(u, [4, 2], 10)", [1, -2]),
    ("torus_offset([1, 9], [9, 1], 10)", [-2, 2]),
    ("torus_offset(u, u + [5, -5], 10)", [-5, -5]),
    ("torus_offset(x, 38, 10)", 1),
    ("torus_offset(u, [9, 9], [10, 20])", [-4, 5]),
    ("torus_distance(agent.position, [8, 7], 10)", 5),
    ("wrap_angle(y)", -2),
    ("wrap_angle(x)", 7 - 2 * pi),
    ("wrap_angle(-u)", [-3, 2 * pi - 4]),
    ("wrap_angle(zero + pi)", -pi),
    ("wrap_angle(zero - pi)", -pi),
    ("ramp(x, 5, 9)", 0.5),
    ("ramp(v, -1, 0.25)", [1, 0, 0.8]),
    ("ramp(x, 8, 4)", 0.25),
    ("tolerance(v, 0, 1)", [1, 0, 1]),
    ("tolerance(x, 0, inf, margin=1)", 1),
    # Rows compare by index, but a library function must still see their values.
    ("sum(tolerance(a, b, b) for a in points for b in points)", [4, 2, 2]),
    ("tolerance(x, 0, 5, margin=2)", 0.1),
    ("tolerance(x, 9, 10, margin=2)", 0.1),
    ("tolerance(x, 0, 5, margin=1)", 1e-4),
    ("tolerance(x, 0, 5, margin=zero)", 0),
    (f"tolerance(x, 0, 5, margin=4, value_at_margin={exp(-4)})", exp(-1)),
    ('tolerance(x, 0, 5, margin=4, shape="linear")', 0.55),
    ('tolerance(x, 0, 5, margin=1, shape="linear")', 0),
    ('tolerance(x, 0, 5, margin=4, shape="linear", value_at_margin=0)', 0.5),
    ('tolerance(x, 0, 5, margin=4, shape="quadratic")', 0.775),
    ('tolerance(x, 0, 5, margin=1, shape="quadratic")', 0),
    ('tolerance(x, 0, 5, margin=2, shape="long_tail")', 0.1),
    ('tolerance(x, 0, 5, margin=1, shape="long_tail")', 1 / 37),
]


@pytest.mark.parametrize(
    ("expression", "expected"),
    ARITHMETIC + LOGIC + INDEXING + FUNCTIONS + GENERATORS + NOT_TAKEN + NAMES + STANDARD_LIBRARY,
)
def test_value(build, expression, expected):
    if isinstance(expected, list):
        # A term is a scalar, so read a vector as its elements and then its length.
        readings = [f"it[{i}]" for i in range(len(expected))] + ["sum(1 for each in it)"]
        expected = [*expected, len(expected)]
    else:
        readings, expected = ["it"], [expected]
    terms = (f"term t{i} = {reading}" for i, reading in enumerate(readings))
    reward = build(DECLARATIONS, f"let it = {expression}", *terms)
    inputs = {name: np.array([value, value]) for name, value in ROW.items()}
    assert_close(list(reward.terms(inputs).values()), [[v, v] for v in expected], tolerance=1e-12)

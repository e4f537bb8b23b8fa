"""Bounds are true, and as tight as the maths says."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import episodes, programs

import rewardlang
from rewardlang.analysis.display.outline import outline
from rewardlang.analysis.intervals.arithmetic import operate
from rewardlang.analysis.intervals.interval import hull, point
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.program import Output
from rewardlang.ir import graph
from rewardlang.ir.components import BUILT_IN_INPUTS
from rewardlang.ir.formulas import assemble
from rewardlang.ir.graph import Variable
from rewardlang.ir.operations import OPERATIONS
from rewardlang.runtime.plans import EpisodePlans

INF, PI = math.inf, math.pi
INPUTS = """
input x: number
input d: number in [0, 10]
input s: number in [-2, 3]
input later: number in [1, 2] start -5
input v: vector[3] in [[0, 10, -1], [1, 20, 1]]
input u: vector[2]
input w: vector[2] in [-3, 4]
input push: number in [1, 2] from action
input cars: table { speed: number in [1, 5], braking: bool }
input wheels: table[4] { slip: number in [0, 0.5] }
param k = 3 in [0, 100]
memory best start d next max(best, d)
memory steps start 0 next steps + 1
memory capped start 0 next min(capped + 1, 50)
memory smooth start 0 next 0.9 * smooth + 0.1 * d
"""


def entry(formula):
    return outline(rewardlang.parse(f"{INPUTS}term a = {formula}").checked)[0]


@pytest.mark.parametrize(
    ("formula", "low", "high"),
    [
        ("k * d - 1", -1, 29),
        ("s * s", 0, 9),
        ("s ** 3", -8, 27),
        ("x ** 2", 0, INF),
        ("2 ** s", 0.25, 8),
        ("norm(u)", 0, INF),
        ("norm(w)", 0, math.sqrt(32)),
        ("sin(d / 10) + cos(x)", -1, math.sin(1) + 1),
        ("x % 3", 0, 3),
        ("exp(-abs(x))", 0, 1),
        ("min(1 / d, 4)", 0.1, 4),
        ("1 / d if d > 0.5 else 2", 0.1, 2),
        ("0 if not d > 0.5 else 1 / d", 0, 2),
        ("1 / x if abs(x) > 0.25 else 0", -4, 4),
        ("1 / x if x < -1 or x > 2 else 0", -1, 0.5),
        ("x if -1 < x < 2 else 0", -1, 2),
        ("x if x * x <= 4 else 0", -2, 2),
        ("x if 0 <= 2 * x + 1 <= 5 else 0", -0.5, 2),
        ("1 / (d + s) if d + s >= 2 else 0", 0, 0.5),
        ("sqrt(d - s) if d > s else 0", 0, math.sqrt(12)),
        ("1 / norm(u) if norm(u) > 0.1 else 0", 0, 10),
        ("tanh(log(d)) if isfinite(log(d)) else 0", -1, 99 / 101),
        ("tanh(sqrt(s)) if isfinite(sqrt(s)) else 0", 0, math.tanh(math.sqrt(3))),
        ("sum(sqrt(w)) if all(w >= 1) else 2", 2, 4),
        ("x > 1 and x < 0", 0, 0),
        ("v[1]", 10, 20),
        ("sum(v[1:])", 9, 21),
        ("sum(e for e in v if e > 5)", 10, 20),
        ("sum(c.speed for c in cars)", 0, INF),
        ("sum(wheel.slip for wheel in wheels)", 0, 2),
        ("min(c.speed for c in cars if c.speed > 2, default=3)", 2, 5),
        ("mean(c.speed for c in cars if c.braking, default=0)", 0, 5),
        ("max(a.speed - b.speed for a in cars for b in cars if a < b, default=0)", -4, 4),
        ("1 / count(cars) if count(cars) != 0 else 0", 0, 1),
        ("alignment(u, w)", -1, 1),
        ("torus_offset(x, d, 8)", -4, 4),
        ("torus_distance(u, w, 8)", 0, math.sqrt(32)),
        ("wrap_angle(x)", -PI, PI),
        ("ramp(x, 5, 2)", 0, 1),
        *[
            (f'tolerance(x, 1, {high}, margin=2, shape="{shape}")', 0, 1)
            for shape in ("gaussian", "linear", "quadratic", "long_tail")
            for high in (3, "inf")
        ],
        ("prev(later)", -5, 2),
        ("prev(push)", 0, 2),
        ("best", 0, 10),
        ("steps", 1, INF),
        ("capped", 1, 50),
        ("smooth", 0, 10),
        ("once(d > 11)", 0, 0),
    ],
)
def test_bounds(formula, low, high):
    found = entry(formula)
    assert found.bounds == pytest.approx((low, high), abs=1e-7)
    assert not found.may_be_nan


@pytest.mark.parametrize("formula", ["sqrt(s)", "s / d", "v[d]", "s ** 0.5", "0 * log(d)"])
def test_a_possible_nan_is_known(formula):
    assert entry(formula).may_be_nan


def test_a_condition_on_one_row_says_nothing_of_the_others():
    fastest = "let fastest = max(c.speed for c in cars, default=1)\n"
    text = f"{INPUTS}{fastest}term a = max(fastest for c in cars if c.speed < 2, default=1)"
    assert outline(rewardlang.parse(text).checked)[0].bounds == (1, 5)


FLOATS = st.sampled_from([0.0, -0.0, 1, -1, 2, -2, 3, 0.5, -0.1, 0.1, PI, 700, INF, -INF, math.nan])
SETS = st.lists(FLOATS | st.floats(-50, 50), min_size=1, max_size=3)
ARITHMETIC = sorted(OPERATIONS.keys() - {"and", "or", "not", "number", "where"})


@settings(max_examples=2 * settings.default.max_examples)
@given(SETS, SETS)
@example([0.1, 3], [2])
def test_every_operation_encloses_numpy(left, right):
    for op in ARITHMETIC:
        function = OPERATIONS[op].numpy
        operands = [left, right][: function.nin]
        bounds = operate(op, *(hull(map(point, values)) for values in operands))
        with np.errstate(all="ignore"):
            results = function(*np.meshgrid(*(np.array(values, float) for values in operands)))
        assert all(map(bounds.holds, results.ravel().tolist())), (op, bounds, results)


def declared_from(model, scenes):
    """The model with each input's range narrowed to just what the scenes hold."""
    inputs = dict(model.inputs)
    for name, declared in inputs.items():
        if declared.type.kind == "number" and name not in BUILT_IN_INPUTS:
            values = np.concatenate(
                [s[name].reshape(-1, declared.type.length or 1) for s in scenes]
            )
            if len(values):
                low, high = tuple(values.min(axis=0)), tuple(values.max(axis=0))
                inputs[name] = declared.model_copy(update={"low": low, "high": high})
    return model.model_copy(update={"inputs": inputs})


@given(programs(), episodes(length=4, restarts=False), st.booleans())
def test_every_computed_value_lies_inside_its_interval(program, episodes, with_ranges):
    checked = rewardlang.parse(program.text).checked
    scenes = [episodes.reset, *(step.inputs for step in episodes.steps)]
    model = declared_from(checked.model, scenes) if with_ranges else checked.model
    formulas = assemble(model)
    nodes = graph.walk([formulas.reward, *formulas.terms.values()])
    bounds = Ranges(model).of(nodes)

    # As metrics, each with all its axes, the nodes are computed as on any step of an episode.
    metrics = {str(index): node for index, node in enumerate(nodes)}
    plans = EpisodePlans(
        replace(checked, model=model.model_copy(update={"metrics": metrics})), True
    )
    first = 1 + len(plans.formulas.logged)
    outputs = [Output(node, axes or node.axes) for node, axes in plans.step.outputs]
    start, step = (NumpyProgram(o, model.param_values) for o in (plans.start.outputs, outputs))
    rows = {"cars": scenes[0]["cars.speed"].shape[1], "points": scenes[0]["points"].shape[1]}
    kept = []
    for number, scene in enumerate(scenes):
        arrays = {Variable(name): values for name, values in scene.items()}
        arrays[Variable("step")] = np.full(episodes.size, float(number))
        arrays.update(zip(plans.kept, kept, strict=False))
        run = step if number else start
        results = run(episodes.size, rows, [arrays[variable] for variable in run.variables])
        kept = results[len(results) - len(plans.kept) :]
        for node, interval, values in zip(
            nodes, bounds, results[first:] * bool(number), strict=False
        ):
            assert all(map(interval.holds, np.unique(values).tolist())), (node, interval, values)

"""Every interpreter has every operation in the table, and the table's traits are true."""

import itertools
import math

import numpy as np
import pytest
import torch
from jax_arrays import enable_x64

import rewardlang
import rewardlang.testing
from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.exact import ExactProgram
from rewardlang.analysis.intervals.arithmetic import operate
from rewardlang.analysis.intervals.interval import between
from rewardlang.analysis.smt import numbers
from rewardlang.analysis.smt.operations import Operations
from rewardlang.analysis.smt.problem import Effort, Problem, all_of, any_of, no
from rewardlang.backends.array.jax_program import JaxProgram
from rewardlang.backends.array.numpy_program import NumpyProgram
from rewardlang.backends.array.torch_program import TorchProgram
from rewardlang.backends.numba.program import numba_program
from rewardlang.backends.program import Output
from rewardlang.backends.scalar import FAILURES, scalar_program
from rewardlang.ir import graph
from rewardlang.ir.operations import OPERATIONS

NUMBERS = [-2.5, -1.0, -0.25, 0.0, 0.5, 1.0, 1.5, 3.0]
X, Y = np.array([*itertools.product(NUMBERS, repeat=2)]).T
ARRAYS = {"x": X, "y": Y, "p": X > 0, "q": Y > 0}
LOGIC = {"and": "pq", "or": "pq", "not": "p", "number": "p", "where": "pxy"}
UNARY = [op for op, operation in OPERATIONS.items() if len(operation.parameters) == 1]


def names(op):
    return LOGIC.get(op) or "xy"[: OPERATIONS[op].numpy.nin]


def output(op):
    return Output(graph.apply(op, *(graph.variable(n, is_bool=n in "pq") for n in names(op))))


@np.errstate(all="ignore")
def value(op, *args):
    return OPERATIONS[op].numpy(*args or [ARRAYS[name] for name in names(op)]).astype(float)


def on_arrays(program):
    arrays = [ARRAYS[name] for name, _ in program.variables]
    return program.prepared(len(X), {}, arrays)(arrays)


def on_tensors(outputs, gradients=False):
    program = TorchProgram(outputs, {})
    tensors = [torch.tensor(ARRAYS[name]) for name, _ in program.variables]
    tensors = [t.requires_grad_(gradients and t.is_floating_point()) for t in tensors]
    return program(len(X), {}, tensors, torch.device("cpu"), torch.float64), tensors


def on_jax(outputs):
    program = JaxProgram(outputs, {})
    with enable_x64(True):
        return program(len(X), {}, [ARRAYS[name] for name, _ in program.variables])


ARRAY_BACKENDS = {
    "numpy": lambda outputs: on_arrays(NumpyProgram(outputs, {})),
    "numba": lambda outputs: on_arrays(numba_program(outputs, {}, {})),
    "jax": on_jax,
    "torch": lambda outputs: on_tensors(outputs)[0],
    "torch with gradients": lambda outputs: [t.detach() for t in on_tensors(outputs, True)[0]],
}


@pytest.mark.parametrize("name", ARRAY_BACKENDS)
def test_array_backends(name):
    results = ARRAY_BACKENDS[name]([*map(output, OPERATIONS)])
    for op, result in zip(OPERATIONS, results, strict=True):
        np.testing.assert_allclose(np.asarray(result).astype(float), value(op), 1e-14, err_msg=op)


@pytest.mark.parametrize("op", OPERATIONS)
def test_plain_python(op):
    """It may raise instead, but only where the value is not finite."""
    run = scalar_program({"kind": {"name": output(op)}}, [*map(graph.Variable, names(op))], {})
    for row, expected in enumerate(value(op)):
        try:
            found = run(*(ARRAYS[name][row].item() for name in names(op)))["kind"]["name"]
        except FAILURES:
            assert not math.isfinite(expected)
        else:
            assert float(found) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("op", OPERATIONS)
def test_decimals(op):
    program = ExactProgram([output(op)], {})
    [found] = program(len(X), {}, [ARRAYS[name] for name, _ in program.variables])
    np.testing.assert_allclose(found.astype(float), value(op), 1e-14)


@pytest.mark.parametrize("op", sorted(OPERATIONS.keys() - {"and", "or", "where"}))
def test_intervals(op):
    """The evaluator has those three itself, since it follows each branch."""
    spans = [(0.0, 1.0)] if op in LOGIC else [*itertools.combinations([*NUMBERS[::2], 1.6], 2)]
    for ends in itertools.product(spans, repeat=len(names(op))):
        bounds = operate(op, *(between(*sorted(pair)) for pair in ends))
        points = np.meshgrid(*(np.linspace(*pair, 2 if op in LOGIC else 9) for pair in ends))
        assert all(map(bounds.holds, value(op, *points).ravel().tolist())), ends


@pytest.mark.parametrize("op", OPERATIONS)
def test_z3(op):
    """Its facts allow numpy's value, even of NaN and the infinities. Most allow no other."""
    problem = Problem(Effort(10**8, Deadline(math.inf)))
    operations, agree = Operations(problem), []
    floats = [-math.inf, -2.0, -1.0, 0.0, 0.5, 1.0, math.inf, math.nan]

    def term(x):
        if isinstance(x, bool):
            return x
        unknown = numbers.anything(problem)
        problem.know(is_about(unknown, x, 0))
        return unknown if len(names(op)) == 1 else numbers.constant(x)

    def is_about(found, x, slack):
        if not math.isfinite(x):
            return found.nan if math.isnan(x) else found.up if x > 0 else found.down
        low, high = (numbers.constant(x + side * slack) for side in (-1, 1))
        return all_of(numbers.at_most(low, found), numbers.at_most(found, high))

    for args in itertools.product(*([False, True] if n in "pq" else floats for n in names(op))):
        found, expected = operations.apply(op, *map(term, args)), float(value(op, *args))
        is_bool = OPERATIONS[op].is_bool
        agree.append(found == bool(expected) if is_bool else is_about(found, expected, 1e-9))
    assert problem.solve(*agree) is not None
    if op not in ("div", "mod", "floordiv", "pow", "atan2"):
        while (solution := problem.solve(any_of(*map(no, agree)))) is not None:
            assert operations.correct(solution)


@pytest.mark.parametrize("op", [op for op in OPERATIONS if not OPERATIONS[op].is_bool])
def test_gradients_are_finite(op):
    [result], tensors = on_tensors([output(op)], gradients=True)
    if result.requires_grad:
        result.backward(torch.ones_like(result))
        assert all(t.grad.isfinite().all() for t in tensors if t.grad is not None)


@pytest.mark.parametrize("op", UNARY)
def test_traits(op):
    operation, x = OPERATIONS[op], np.linspace(-4, 4, 161)
    y, (low, high) = value(op, x), operation.domain
    is_inside = (low <= x) & (x <= high)
    assert np.array_equal(np.isnan(y), ~is_inside)
    assert operation.can_fail or np.isfinite(value(op, x * 1e3)).all()
    assert operation.saturates or operation.is_bool or not np.isfinite(value(op, np.array(np.inf)))
    assert ((operation.image[0] <= y) & (y <= operation.image[1]))[is_inside].all()
    if operation.is_monotonic:
        assert len(set(np.sign(np.diff(y[is_inside])))) == 1
    if operation.symmetry:
        np.testing.assert_allclose(value(op, -x), -y if operation.symmetry == "odd" else y, 1e-14)


@pytest.mark.parametrize("op", UNARY)
def test_the_algebra_has_each_function(op):
    spec = f"discount 0.5\ninput x: number in [0.25, 1]\npotential p = {op}(x)"
    assert rewardlang.prove(rewardlang.parse(spec))["p"].verdict == "proved"


def test_the_inverse_of_a_sine_is_known_to_the_analyses():
    text = "input x: number in [-2, 2]\nterm t = asin(x)\n"
    [warning] = rewardlang.check(rewardlang.parse(text))
    assert "can take `asin` of a number outside [-1, 1]" in warning.message
    odd = [f"input x: number in [-1, 1]\nterm t = {form}" for form in ("asin(-x)", "-asin(x)")]
    assert rewardlang.diff(*map(rewardlang.parse, odd)).relation == "identical"
    spec = rewardlang.parse(odd[0] + "\nproperty p: asin(x) + acos(x) == pi / 2")
    assert rewardlang.testing.check_properties(spec, "p", examples=50)["p"].status == "passed"

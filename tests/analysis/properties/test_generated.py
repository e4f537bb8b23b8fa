"""On generated specs, the laws raise no false alarm and exact arithmetic agrees with the maths."""

import numpy as np
from hypothesis import given, settings
from support import STATELESS, assert_close, programs, score_transition, transitions

import rewardlang
from rewardlang.analysis.exact import ExactProgram
from rewardlang.backends.program import Output
from rewardlang.ir import graph
from rewardlang.ir.formulas import assemble
from rewardlang.testing import check_properties


@settings(max_examples=settings.default.max_examples // 3)
@given(programs(potentials=(0, 2)))
def test_the_laws_hold(program):
    spec = rewardlang.parse(program.text)
    outcomes = check_properties(spec, "(ablations)", "(potentials)", examples=40, time_limit=None)
    assert [outcome.message for outcome in outcomes.values()] == [None, None]


@given(programs(STATELESS), transitions())
def test_exact_arithmetic_agrees_with_the_scalar_evaluator(program, transition):
    expected, _ = score_transition(program, transition)
    model = rewardlang.parse(program.text).model
    reward, moments = assemble(model).reward, [transition.inputs, transition.prev]
    values = {
        leaf.data: np.asarray(moments[leaf.data.lag][leaf.data.name])
        for leaf in graph.variables([reward])
    }
    columns = (given for given in model.inputs.values() if given.table)
    rows = {column.table: transition.inputs[column.name].shape[1] for column in columns}
    exactly = ExactProgram([Output(reward)], model.param_values)
    exact = exactly(transition.size, rows, [values[v] for v in exactly.variables])[0].astype(float)
    assert_close(np.broadcast_to(exact, np.shape(expected)), expected)

"""Gradients are the slopes of the maths, and a branch not taken sends none."""

import math

import pytest
import torch
from hypothesis import given, settings
from support import episodes, programs
from torch.autograd import forward_ad
from torch.func import jacfwd, jacrev
from torch_arrays import tensors

import rewardlang

NUMBERS = "input x: number\ninput y: number\n"


def leaf(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def slopes(expression, **values):
    inputs = {name: leaf(value) for name, value in values.items()}
    paid = rewardlang.parse(f"{NUMBERS}term t = {expression}").compile("torch")(inputs)
    found = torch.autograd.grad(paid.sum(), [*inputs.values()], materialize_grads=True)
    return [slope.tolist() for slope in found]


def test_gradients_match_finite_differences():
    reward = rewardlang.parse("""
        input x: number
        input v: vector[3]
        input rows: table { position: vector[3] }
        term smooth = sin(x) * cos(x) + tanh(x) + exp(x) / x + log(x) + atan2(x, v[0]) + x ** v[1]
        term kinked = abs(v[0] - x) + clip(3 * x, 2, 5) + min(x, v[2]) + (7 * x) % v[1] + x // 0.3
        term near = min((distance(r.position, v) for r in rows), default=0) + max(v) + v[floor(x)]
        term pairs = sum(distance(a.position, b.position) for a in rows for b in rows if a < b)
    """).compile("torch")

    def terms(*values):
        inputs = dict(zip(("x", "v", "rows.position"), values, strict=True))
        return tuple(reward.terms(inputs).values())

    generator = torch.Generator().manual_seed(0)
    shapes = [(2,), (2, 3), (2, 3, 3)]
    given = [0.5 + 2 * torch.rand(s, dtype=torch.float64, generator=generator) for s in shapes]
    assert torch.autograd.gradcheck(terms, [tensor.requires_grad_() for tensor in given])


@pytest.mark.parametrize(
    ("branch", "bad", "slope_at_4"),
    [
        ("sqrt(x)", -1, 1 / 4),
        ("sqrt(x)", 0, 1 / 4),
        ("log(x)", 0, 1 / 4),
        ("1 / x", 0, -1 / 16),
        ("x ** 1.5", -1, 3),
        ("x ** x", -0.5, 256 * (1 + math.log(4))),
        ("exp(-1000 * x) + x", -1, 1),
        ("x * log(x)", 0, 1 + math.log(4)),
        ("sin(1 / x)", 0, -math.cos(1 / 4) / 16),
        ("tanh(sqrt(x))", -1, 1 / 4 / math.cosh(2) ** 2),
        ("atan2(x, x * x)", 0, -1 / 17),
        ("9 % x", 0, -2),
        ("norm([x, x] / x) + x", 0, 1),
        ("max([x, sqrt(x)])", -1, 1),
        ("x * x", -math.inf, 8),
        ("x * x", math.nan, 8),
    ],
)
def test_a_branch_not_taken_adds_nothing_to_the_gradient(branch, bad, slope_at_4):
    [slope] = slopes(f"({branch}) if x > 0 else 3 * x", x=[bad, 4])
    assert slope == pytest.approx([3, slope_at_4])

    reward = rewardlang.parse(f"{NUMBERS}term t = ({branch}) if x > 0 else 3 * x").compile("torch")
    x = leaf([[bad], [4]])
    [mapped] = torch.autograd.grad(torch.vmap(lambda x: reward({"x": x}))(x).sum(), x)
    assert mapped.flatten().tolist() == pytest.approx(slope)
    with torch.no_grad(), forward_ad.dual_level():
        paid = reward({"x": forward_ad.make_dual(x[:, 0], torch.ones(2, dtype=x.dtype))})
        assert forward_ad.unpack_dual(paid).tangent.tolist() == pytest.approx(slope)


@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
@pytest.mark.parametrize(
    ("expression", "at", "first", "second"),
    [
        ("sqrt(x) if x > 0 else x ** 2", -1, -2, 2),
        ("sqrt(x ** 2 + (2 * x) ** 2) + x * x", 0, 0, 2),
        ("norm([x, x, x, x]) + x * x", 0, 0, 2),
        ("x ** floor(x + 6)", -3, 27, -18),
        ("x % 2 * x", 4, 4, 2),
    ],
)
def test_every_mode_gives_the_same_derivatives(outer, inner, expression, at, first, second):
    reward = rewardlang.parse(f"{NUMBERS}term t = {expression}").compile("torch")
    slope, x = inner(lambda x: reward({"x": x}).sum()), torch.tensor([at], dtype=torch.float64)
    assert (slope(x).item(), outer(slope)(x).item()) == pytest.approx((first, second))


def test_a_shared_input_takes_its_gradient_from_the_rows_that_use_it():
    assert slopes("y / x if x != 0 else 0", x=[0, 2, 4], y=8) == [[0, -2, -0.5], 0.75]


def test_a_distance_of_zero_has_a_slope_of_zero():
    assert slopes("norm([x, y])", x=[0, 3], y=[0, 4]) == [[0, 0.6], [0, 0.8]]


def test_padding_that_a_filter_removes_may_hold_nan():
    text = "input rows: table { x: number }\nterm t = sum(r.x ** 3 for r in rows if isfinite(r.x))"
    x = leaf([[2, math.nan]])
    rewardlang.parse(text).compile("torch")({"rows.x": x}).backward()
    assert x.grad.tolist() == [[12, 0]]


def test_a_field_is_flat_within_a_cell():
    text = 'map m = ["G.."]\nfield far = distance_field(m, "G")\nterm t = y * far([0.5, x])'
    inputs = {"x": leaf([2.5]), "y": leaf([3])}
    paid = rewardlang.parse(NUMBERS + text).compile("torch")(inputs)
    assert torch.autograd.grad(paid, [*inputs.values()], materialize_grads=True) == (0, 2)


class TestThroughTime:
    reward = rewardlang.parse(
        "input x: number\nmemory trace start 0 next 0.5 * trace + x * x\nterm t = trace"
    ).compile("torch")

    def gradient(self, between):
        x = leaf([[1, 1], [2, 2]])
        _, _, state = self.reward.step(self.reward.start({"x": torch.zeros(2)}), {"x": x[0]})
        paid, _, _ = self.reward.step(between(state), {"x": x[1]})
        return torch.autograd.grad(paid.sum(), x)[0].tolist()

    def test_a_gradient_flows_back_through_memory(self):
        assert self.gradient(lambda state: state) == [[1, 1], [4, 4]]

    def test_detaching_the_state_cuts_it(self):
        assert self.gradient(lambda state: state.detach()) == [[0, 0], [4, 4]]

    def test_restarting_a_row_cuts_it_there(self):
        def restart(state):
            return self.reward.start({"x": torch.zeros(2)}, state, torch.tensor([True, False]))

        assert self.gradient(restart) == [[0, 1], [4, 4]]

    def test_a_row_that_takes_no_step_may_hold_nan(self):
        x, state = leaf([math.nan, 3]), self.reward.start({"x": torch.zeros(2)})
        paid, _, _ = self.reward.step(state, {"x": x}, torch.tensor([False, True]))
        assert torch.autograd.grad(paid.sum(), x)[0].tolist() == [0, 6]


def test_the_simulator_may_overwrite_its_buffers_before_the_backward_pass():
    x, buffer = leaf([2]), torch.tensor([5.0], dtype=torch.float64)
    paid = rewardlang.parse(NUMBERS + "term t = x / y").compile("torch")({"x": x, "y": buffer})
    buffer.fill_(1)
    assert torch.autograd.grad(paid, x)[0].item() == 0.2


@settings(max_examples=settings.default.max_examples // 3)
@given(programs(), episodes(length=3))
def test_generated_specs_have_finite_gradients(program, episodes):
    reward = rewardlang.parse(program.text).compile("torch")
    given = [tensors(episodes.reset, gradients=True)]
    state, total = reward.start(given[0]), leaf(0)
    for step in episodes.steps:
        given.append(tensors(step.inputs, gradients=True))
        paid, _, state = reward.step(state, given[-1])
        total = total + paid.sum()
    total.backward()
    found = [t.grad for inputs in given for t in inputs.values() if t.grad is not None]
    assert all(gradient.isfinite().all() for gradient in found)

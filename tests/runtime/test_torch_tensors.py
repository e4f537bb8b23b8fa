"""Devices, dtypes and `torch.compile`.

The `meta` device stands in for a GPU. Its tensors have no values, so reading one on the host,
which is what would wait for a GPU, raises an error.
"""

import pickle
import sys

import numpy as np
import pytest
import torch
from support import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import rewardlang

SPEC = rewardlang.parse("""
discount 0.9
input here: vector[2]
input gain: number
input others: table { position: vector[2], mood: enum(calm, cross) }
param home = [1, 2]
map maze = ["G..", "##.", "..."]
field far = distance_field(maze, "G")
memory best start far(here) next min(best, far(here))
term record = prev(best) - best
term threat = gain * sum(distance(o.position, here) for o in others if o.mood == "cross")
term late = once(step > 1) + here[step % 2]
potential homing = -distance(here, home)
metric closest = best
""")
GAP = rewardlang.parse("input gap: number\nterm spacing = log(gap)")


def arrays(seed):
    rng = np.random.default_rng(seed)
    # Eighths are exact in every dtype.
    return {
        "here": rng.integers(0, 24, (4, 2)) / 8,
        "gain": 0.5,
        "others.position": rng.integers(0, 24, (4, 3, 2)) / 8,
        "others.mood": rng.integers(0, 2, (4, 3)),
        "terminated": np.arange(4) == seed,
    }


def tensors(seed, device="cpu", dtype=torch.float64):
    def moved(value):
        return torch.tensor(value, device=device, dtype=dtype if value.dtype == float else None)

    return {name: moved(v) if np.ndim(v) else v for name, v in arrays(seed).items()}


def advance(reward, state, inputs):
    paid, terms, state = reward.step(state, inputs)
    return paid, terms, reward.start(inputs, state, inputs["terminated"])


def rollout(reward, given, step=advance):
    state, results = reward.start(given(0)), []
    for seed in range(1, 5):
        paid, terms, state = step(reward, state, given(seed))
        results += [paid, *terms.values(), *state.metrics.values()]
    return results


@pytest.fixture(scope="module")
def expected():
    return rollout(SPEC.compile(metrics=True), arrays)


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [(torch.float64, 1e-12), (torch.float32, 1e-5), (torch.float16, 1e-3), (torch.bfloat16, 1e-2)],
)
def test_results_have_the_dtype_of_the_inputs(expected, dtype, tolerance):
    results = rollout(SPEC.compile("torch", metrics=True), lambda seed: tensors(seed, dtype=dtype))
    assert {result.dtype for result in results} == {dtype}
    assert_close(torch.stack(results).double().numpy(), expected, tolerance=tolerance)


def test_half_precision_still_counts_steps():
    reward = rewardlang.parse("input x: number\nterm odd = x * (step % 2)").compile("torch")
    inputs = {"x": torch.ones(2, dtype=torch.bfloat16), "step": torch.tensor([1000, 1001])}
    assert reward(inputs).tolist() == [0, 1]


def test_float32_finds_the_last_cell_of_the_largest_map():
    last = (2 * 2) * rewardlang.limits.GRID_CELLS - 1
    assert torch.tensor(last, dtype=torch.float32).long() == last


class Devices(TorchDispatchMode):
    """Notes the device of every tensor that an operation takes or gives."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        leaves = tree_leaves([args, kwargs, result])
        self.seen |= {leaf.device.type for leaf in leaves if isinstance(leaf, torch.Tensor)}
        return result


@pytest.mark.parametrize("gradients", [False, True])
def test_a_step_stays_on_the_device_and_reads_no_value(gradients):
    reward, inputs = SPEC.compile("torch", metrics=True), tensors(0, "meta", torch.float32)
    inputs["here"].requires_grad_(gradients)
    rollout(reward, lambda seed: inputs)  # The first call puts the constants there.
    with Devices() as devices:
        results = rollout(reward, lambda seed: inputs)
    assert devices.seen == {"meta"}
    assert {(r.device.type, r.dtype, r.shape) for r in results} == {("meta", torch.float32, (4,))}


def test_only_the_check_for_finiteness_reads_values():
    assert GAP.compile("torch")({"gap": torch.zeros(1)}).item() == -np.inf
    checking = GAP.compile("torch", check_finite=True)
    with pytest.raises(rewardlang.RewardError, match=r"`spacing` is -inf in row 1.*`log\(gap\)`"):
        checking({"gap": torch.tensor([1.0, 0.0])})
    with pytest.raises(RuntimeError, match="meta"):
        checking({"gap": torch.ones(1, device="meta")})


def test_an_overflow_of_the_dtype_is_named():
    reward = rewardlang.parse("input x: number\nterm t = exp(x)").compile(
        "torch", check_finite=True
    )
    with pytest.raises(rewardlang.RewardError, match=r"row 0 in torch.float32, but is 2.68"):
        reward({"x": torch.tensor([100.0])})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"here": torch.ones(4, 2, device="meta")}, "`here` is on meta, but the state is on cpu"),
        ({"here": torch.ones(4, 3)}, r"`here` has shape \(4, 3\); expected \(4, 2\)"),
        ({"gain": torch.ones(4, 1)}, r"`gain` has shape \(4, 1\); expected \(4,\)"),
        ({"gain": torch.ones(4, dtype=torch.complex64)}, "`gain` must hold real numbers"),
    ],
)
def test_a_wrong_tensor_is_refused(change, message):
    reward = SPEC.compile("torch")
    with pytest.raises(rewardlang.RewardError, match=message):
        reward.step(reward.start(tensors(0)), tensors(1) | change)


def test_a_state_belongs_to_its_backend():
    with pytest.raises(rewardlang.RewardError, match="from a different backend"):
        SPEC.compile("torch").step(SPEC.compile().start(arrays(0)), tensors(1))


def test_buffers_may_be_reused_and_rewards_pickled(expected):
    buffers = tensors(0)

    def overwritten(seed):
        for name, value in tensors(seed).items():
            if name != "gain":
                buffers[name].copy_(value)
        return buffers

    reward = pickle.loads(pickle.dumps(SPEC.compile("torch", metrics=True)))
    assert_close(torch.stack(rollout(reward, overwritten)).numpy(), expected)


def test_steps_and_restarts_compile_as_one_graph(expected):
    graphs = []

    def counting(graph, example_inputs):
        graphs.append(graph)
        return graph.forward

    step = torch.compile(advance, fullgraph=True, backend=counting)
    results = rollout(SPEC.compile("torch", metrics=True), tensors, step)
    assert_close(torch.stack(results).numpy(), expected)
    assert len(graphs) == 1


def test_a_compiled_reward_has_guarded_gradients_at_any_batch_size():
    text = "input x: number\nterm t = sqrt(x) if x > 0 else x"
    reward = rewardlang.parse(text).compile("torch")
    compiled = torch.compile(reward, fullgraph=True, dynamic=True, backend="aot_eager")
    for copies in (1, 3):
        x = torch.tensor([-1.0, 4.0] * copies, requires_grad=True)
        compiled({"x": x}).sum().backward()
        assert x.grad.tolist() == [1, 0.25] * copies


def test_without_torch_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "rewardlang.runtime.torch_reward", raising=False)
    with pytest.raises(
        ModuleNotFoundError, match="needs torch: install rewardlang's `torch` extra"
    ):
        GAP.compile("torch")


def test_params_and_ids_at_call_time_compile_once_and_read_nothing_on_the_host():
    text = "input x: number\nparam k = 1 in [0, 99]\nparam v = [1, 1]\nterm t = k * x + v[1] * step"
    reward, graphs = rewardlang.parse(text).compile("torch"), []

    def advance(state, inputs, ids, params):
        paid, _, state = reward.step(state, inputs, params=params)
        return paid, reward.start(inputs, state, ids=ids, params=params)

    def counting(graph, _):
        graphs.append(graph)
        return graph.forward

    compiled = torch.compile(advance, backend=counting, fullgraph=True)
    inputs, ids = {"x": torch.tensor([1.0, 2.0])}, torch.tensor([0])
    for wrap in (torch.tensor, float):
        state = reward.start(inputs)
        for k in range(12):
            params = {"k": wrap(k + 0.5), "v": torch.tensor([0.0, 10.0])}
            paid, state = compiled(state, inputs, ids, params)
            assert paid.tolist() == [k + 0.5 + 10, 2 * k + 1 + 10 * (k + 1)]
    # A plain number is first taken for a constant, and from its second value on for a variable.
    assert len(graphs) <= 3

    inputs = {"x": inputs["x"].to("meta")}
    params = {"k": inputs["x"], "v": [1, 2]}
    assert advance(reward.start(inputs), inputs, ids.to("meta"), params)[0].is_meta

"""A step of the locomotion reward at 4,096 robots, on torch and JAX, against the maths by hand."""

from functools import partial

import jax
import numpy as np
import torch
from findings import Findings, Table, Target, figure
from timing import seconds_per_call
from torch.utils._python_dispatch import TorchDispatchMode
from workloads import as_tensors, legged

BATCH = 4096


class Counting(TorchDispatchMode):
    """Views count too."""

    operations = 0

    def __torch_dispatch__(self, function, types, arguments=(), named=None):
        self.operations += 1
        return function(*arguments, **named or {})


def steps(given, backend, xp):
    """Each rival's step, and its state."""
    reward = legged.SPEC.compile(backend)
    own = reward.step, reward.start(given)
    return own, (partial(legged.by_hand, xp), legged.start(given))


def finished(step, state, given):
    return lambda: jax.block_until_ready(step(state, given))


def measure() -> Findings:
    torch.set_num_threads(1)
    arrays = legged.inputs(BATCH, np.random.default_rng(0))
    tensors, on_jax = as_tensors(arrays), jax.device_put(arrays)
    own, hand = steps(tensors, "torch", torch)
    jax_own, jax_hand = steps(on_jax, "jax", jax.numpy)
    rivals = {
        "torch, by hand": partial(*hand, tensors),
        "torch": partial(*own, tensors),
        "`torch.compile`": partial(torch.compile(own[0], fullgraph=True), own[1], tensors),
        "`torch.compile`, by hand": partial(torch.compile(hand[0]), hand[1], tensors),
        "JAX, by hand": finished(jax.jit(jax_hand[0]), jax_hand[1], on_jax),
        "JAX": finished(jax.jit(jax_own[0]), jax_own[1], on_jax),
    }
    paid, terms, _ = rivals["torch, by hand"]()
    for name, rival in rivals.items():
        found, parts, _ = rival()
        parts = [parts[path] for path in legged.SPEC.terms] if isinstance(parts, dict) else parts
        np.testing.assert_allclose([found, *parts], [paid, *terms], 1e-3, 1e-5, err_msg=name)
    operations = {}
    for name in ("torch, by hand", "torch"):
        with Counting() as counting:
            rivals[name]()
        operations[name] = counting.operations
    taken = seconds_per_call(rivals)
    rows = [[name, figure(1e6 * taken[name]), str(operations.get(name, ""))] for name in rivals]
    yield Table("a step of locomotion", ["", "Microseconds", "Operations"], rows)
    yield Target(
        "Locomotion, eager torch: operations a step", operations["torch"], most=250, unit=""
    )
    by_hand = taken["torch, by hand"]
    yield Target(
        "Locomotion, eager torch: speed against by hand", by_hand / taken["torch"], least=1
    )
    claim = "Locomotion, `torch.compile`: speed against eager by hand"
    yield Target(claim, by_hand / taken["`torch.compile`"], least=3)
    claim = "Locomotion, JAX: time against jitted by hand"
    yield Target(claim, taken["JAX"] / taken["JAX, by hand"], most=1.1)

"""Each backend against the same reward written by hand."""

from functools import partial
from types import ModuleType

import numpy as np
import torch
from findings import Findings, Table, Target, figure, ratio
from timing import seconds_per_call
from workloads import WORKLOADS, as_tensors

BATCHES = (1, 64, 4096, 262_144)
# Each column is a backend, and the version by hand that it is compared with.
PAIRS = {
    "numpy : idiomatic": ("numpy", "idiomatic"),
    "numpy : tuned": ("numpy", "tuned"),
    "numba : idiomatic": ("numba", "idiomatic"),
    "numba : fused": ("numba", "fused"),
    "torch : eager": ("torch", "eager"),
}


def timed(workload: ModuleType, batch: int) -> dict[str, float]:
    arrays = workload.inputs(batch, np.random.default_rng(0))
    tensors = as_tensors(arrays)
    rewards = {name: getattr(workload, name) for name in ("idiomatic", "tuned", "fused", "eager")}
    rewards |= {name: workload.SPEC.compile(name) for name in ("numpy", "numba", "torch")}
    rivals = {
        name: partial(reward, tensors if name in ("eager", "torch") else arrays)
        for name, reward in rewards.items()
    }
    expected = rivals["idiomatic"]()
    for name, rival in rivals.items():
        # In eager torch, a float times a bool is a float32.
        np.testing.assert_allclose(rival(), expected, atol=1e-6, err_msg=name)
    return seconds_per_call(rivals, rounds=5 if batch > 4096 else 11, turn_seconds=0.04)


def measure() -> Findings:
    torch.set_num_threads(1)
    seconds = {(name, b): timed(WORKLOADS[name], b) for name in WORKLOADS for b in BATCHES}
    backends = ("numpy", "numba", "torch")
    yield Table(
        "microseconds a call",
        ["Reward", "Batch", *backends],
        [
            [name, f"{batch:,}", *(figure(1e6 * taken[backend]) for backend in backends)]
            for (name, batch), taken in seconds.items()
        ],
    )
    yield Table(
        "speed against code by hand",
        ["Reward", "Batch", *PAIRS],
        [
            [name, f"{batch:,}", *(ratio(taken[hand] / taken[own]) for own, hand in PAIRS.values())]
            for (name, batch), taken in seconds.items()
        ],
    )

    def least(own, hand, names=tuple(WORKLOADS), batches=BATCHES):
        return min(seconds[n, b][hand] / seconds[n, b][own] for n in names for b in batches)

    field, *others = WORKLOADS
    for backend, goal in (("numba", 15), ("numpy", 3)):
        claim = f"{backend}: speed against idiomatic numpy, potential field at 4,096"
        yield Target(claim, least(backend, "idiomatic", [field], [4096]), least=goal)
    claim = "numba: speed against idiomatic numpy, potential field at 64"
    yield Target(claim, least("numba", "idiomatic", [field], [64]), least=12)
    claim = "numpy: speed against idiomatic numpy, worst of the other two from 64 up"
    yield Target(claim, least("numpy", "idiomatic", others, BATCHES[1:]), least=1)
    for batches, where in ((BATCHES[2:], "from 4,096 up"), (BATCHES[:2], "at 1 and 64")):
        claim = f"numba: time against a kernel fused by hand, worst {where}"
        yield Target(claim, 1 / least("numba", "fused", batches=batches), most=1.3)
    for batches, where in ((BATCHES[1:], "from 64 up"), (BATCHES[:1], "at 1")):
        claim = f"torch: speed against eager torch, worst {where}"
        yield Target(claim, least("torch", "eager", batches=batches), least=1)

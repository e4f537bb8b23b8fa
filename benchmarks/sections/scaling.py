"""Time and working memory as the batch grows."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from types import ModuleType

import numpy as np
import torch
from findings import Findings, Table, Target, figure, ratio
from timing import seconds_per_call
from workloads import WORKLOADS, as_tensors

BATCH, SMALL, LARGE = 1_000_000, 4096, 262_144


def peak_in_arrays(call: Callable[[], object]) -> int:
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def peak_in_tensors(call: Callable[[], object]) -> int:
    """torch allocates where tracemalloc cannot see."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        call()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return np.cumsum([event.nbytes() for event in events if event.name() == "[memory]"]).max()


def growth(workload: ModuleType, backend: str) -> float:
    reward, rivals = workload.SPEC.compile(backend), {}
    for batch in (SMALL, LARGE):
        arrays = workload.inputs(batch, np.random.default_rng(0))
        rivals[str(batch)] = partial(reward, as_tensors(arrays) if backend == "torch" else arrays)
    small, large = seconds_per_call(rivals, rounds=9).values()
    return (large / LARGE) / (small / SMALL)


def time_a_transition() -> Findings:
    backends = ("numpy", "numba", "torch")
    found = {name: [growth(w, backend) for backend in backends] for name, w in WORKLOADS.items()}
    rows = [[name, *map(ratio, ratios)] for name, ratios in found.items()]
    yield Table("growth of the time a transition", ["Reward", *backends], rows)
    claim = f"Time a transition at {LARGE:,} against {SMALL:,}, worst"
    yield Target(claim, max(map(max, found.values())), most=1.25)


def working_memory() -> Findings:
    rows, worst = [], 0.0
    cases = [(name, workload, np.float64) for name, workload in WORKLOADS.items()]
    for name, workload, dtype in [*cases, ("Pairwise, float32", WORKLOADS["Pairwise"], np.float32)]:
        arrays = workload.inputs(BATCH, np.random.default_rng(0))
        if dtype != np.float64:
            arrays = {key: value.astype(dtype) for key, value in arrays.items()}
        tensors = as_tensors(arrays)
        peaks = []
        for backend, inputs, peak_of in (
            ("numpy", arrays, peak_in_arrays),
            ("numba", arrays, peak_in_arrays),
            ("torch", tensors, peak_in_tensors),
        ):
            call = partial(workload.SPEC.compile(backend), inputs)
            call()
            peaks.append(peak_of(call) / 1e6)
        given = sum(np.asarray(value).nbytes for value in arrays.values())
        by_hand = peak_in_arrays(partial(workload.idiomatic, arrays))
        rows.append([name, *map(figure, [given / 1e6, by_hand / 1e6, *peaks])])
        worst = max(worst, *peaks)
    heading = ["Reward", "Inputs", "Idiomatic numpy", "numpy", "numba", "torch"]
    yield Table("megabytes on a million transitions", heading, rows)
    claim = "Memory on a million transitions, the 8 MB result included, worst"
    yield Target(claim, worst, most=32, unit=" MB")


def measure() -> Findings:
    torch.set_num_threads(1)
    yield from time_a_transition()
    yield from working_memory()

"""Strategies for the arrays that generated specs read.

Hypothesis draws the shapes and a seed, and numpy fills in the values: a draw per value would cost
more than the tests themselves.
"""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from .schema import BUILT_IN, INPUTS, Table

# 2, 3 and 7 are also vector lengths, so a mixed-up axis gives a wrong value and not just a crash.
BATCH_SIZES = st.sampled_from([3, 1, 2, 7])
TABLE_SIZES = st.sampled_from([3, 0, 1, 2])


class Brief:
    """Prints as its sizes: the arrays would bury the failing spec under a thousand lines."""

    def __repr__(self):
        arrays = self.prev if isinstance(self, Transition) else self.reset
        cars, points = arrays["cars.speed"].shape[1], arrays["points"].shape[1]
        return f"<batch of {self.size}, with {cars} cars and {points} points>"

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))


@dataclass(frozen=True, repr=False)
class Transition(Brief):
    size: int
    inputs: dict
    prev: dict


@dataclass(frozen=True)
class Step:
    """One step of a batch, after which the rows in `restart` begin again from `reset`."""

    inputs: dict
    restart: np.ndarray
    reset: dict


@dataclass(frozen=True, repr=False)
class Episodes(Brief):
    size: int
    reset: dict
    steps: list[Step]


@st.composite
def samplers(draw, batch_sizes, table_sizes):
    """A batch size, a generator, and a function that samples one batch of every input."""
    size = draw(batch_sizes)
    rows = {name: draw(table_sizes) for name, kind in INPUTS.items() if isinstance(kind, Table)}
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))

    def sample():
        arrays = {}
        for name, kind in INPUTS.items():
            arrays |= kind.sample(name, rng, (size,), rows)
        arrays |= BUILT_IN["env_reward"].sample("env_reward", rng, (size,), rows)
        arrays["progress"] = rng.integers(5, size=size) / 4
        arrays["terminated"] = rng.random(size) < 0.15
        arrays["truncated"] = rng.random(size) < 0.15
        return {name: frozen(array) for name, array in arrays.items()}

    return size, rng, sample


def frozen(array):
    """Compiled rewards are pure, so any write to an input should fail the test."""
    array.flags.writeable = False
    return array


@st.composite
def transitions(draw, batch_sizes=BATCH_SIZES, table_sizes=TABLE_SIZES):
    """A batch of unrelated transitions, for stateless calls."""
    size, rng, sample = draw(samplers(batch_sizes, table_sizes))
    step = rng.integers(1, 6, size)
    return Transition(size, sample() | {"step": step}, sample() | {"step": step - 1})


@st.composite
def episodes(draw, batch_sizes=BATCH_SIZES, table_sizes=TABLE_SIZES, length=5, restarts=True):
    """Steps of a batch. Without `restarts` each row is one episode, ending on the last step."""
    size, rng, sample = draw(samplers(batch_sizes, table_sizes))
    steps = []
    for remaining in reversed(range(length)):
        inputs = sample()
        if not restarts:
            ends = np.full(size, remaining == 0)
            inputs["terminated"] = ends & (rng.random(size) < 0.5)
            inputs["truncated"] = ends & (~inputs["terminated"] | inputs["truncated"])
        restart = (inputs["terminated"] | inputs["truncated"]) & restarts
        steps.append(Step(inputs, restart, sample()))
    return Episodes(size, sample(), steps)

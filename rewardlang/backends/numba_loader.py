"""The way into the numba backend that does not import numba until a spec is run on it."""

from collections.abc import Callable, Mapping, Sequence

from rewardlang.backends.program import Output, Program
from rewardlang.semantics.unrolling import Numbers

Backend = Callable[[Sequence[Output], Mapping[str, Numbers]], Program]


def load_numba(outputs: Sequence[Output], params: Mapping[str, Numbers]) -> Program:
    from rewardlang.backends.numba_program import numba_program

    return numba_program(outputs, params)

"""What a batch of episodes carries from step to step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rewardlang.ir.graph import Variable


@dataclass(eq=False)
class State:
    """No call changes it. `size`, `device` and `dtype` are None until an input has shown them.

    An array whose rows are all the same may hold only one.
    """

    size: int | None
    steps: Any
    kept: Mapping[Variable, Any]
    metrics: Mapping[str, Any]
    device: Any = None
    dtype: Any = None

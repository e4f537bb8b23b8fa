"""What a batch of episodes carries from step to step."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rewardlang.ir.formulas import COSTS, METRICS
from rewardlang.ir.graph import Variable


def key_of(variable: Variable) -> str:
    """Checkpoints hold these."""
    return f"{variable.name}@{variable.lag}"


@dataclass(eq=False)
class State:
    """No call changes it. `size`, `device` and `dtype` are None until an input has shown them.

    An array whose rows are all the same may hold only one.
    """

    size: int | None
    steps: Any
    kept: Mapping[Variable, Any]
    # The last step's outputs, by kind and name.
    reported: Mapping[str, Mapping[str, Any]]
    device: Any = None
    dtype: Any = None

    @property
    def metrics(self) -> Mapping[str, Any]:
        return self.reported.get(METRICS, {})

    @property
    def costs(self) -> Mapping[str, Any]:
        return self.reported.get(COSTS, {})

    @classmethod
    def of(cls, kept: Mapping[Variable, Any], size: int) -> Self:
        """Of numpy rows whose `step` is given as an input, or is not read."""
        return cls(size, np.zeros(1), kept, {})

    def state_dict(self) -> dict[str, Any]:
        """Plain arrays to save, from which `Reward.restore` makes this state again."""
        return {"step": self.steps, **{key_of(name): array for name, array in self.kept.items()}}

    def keeping(self, variables: Iterable[Variable]) -> Self:
        return replace(self, kept={variable: self.kept[variable] for variable in variables})

    def take(self, rows: Any) -> Self:
        """The numpy rows at these positions, each held in full."""

        def taken(values: Any) -> Any:
            return values[rows] if len(values) > 1 else values.repeat(len(rows), axis=0)

        kept = {variable: taken(values) for variable, values in self.kept.items()}
        return replace(self, size=len(rows), steps=taken(self.steps), kept=kept, reported={})

    def columns(self) -> list[Any]:
        """After `take`: matrices whose rows are equal where the episodes remember the same."""
        return [values.reshape(self.size, -1) for values in self.kept.values()]

    def memory(self, name: str) -> Any:
        """Its value in each row, or None if nothing reads it."""
        return self.kept.get(Variable(name, 1))

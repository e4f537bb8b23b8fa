"""The top-level components as one vector, by MO-Gymnasium's conventions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rewardlang.ir.formulas import ADJUSTMENT
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec


class RewardVector:
    """Within `with`, a multi-objective environment has its own description back, to step by."""

    def __init__(self, spec: Spec, wrapper: Any) -> None:
        self._names = names = _names(spec)
        self._places = {name: place for place, name in enumerate(names)}
        space = spaces.Box(-np.inf, np.inf, (len(names),), np.float32)
        self._description = {"reward_space": space, "reward_dim": len(names), "reward_names": names}
        # MO-Gymnasium's wrappers and learners look on the unwrapped environment, and only there.
        self._base = base = wrapper.unwrapped
        self._own = {key: getattr(base, key) for key in self._description if hasattr(base, key)}
        vars(wrapper).update(self._description)
        self._describe(self._description)

    def of(self, terms: Mapping[str, Any], *batch: int) -> Array:
        vector = np.zeros((*batch, len(self._names)))
        for path, value in terms.items():
            vector[..., self._places[path.partition(".")[0]]] += value
        return vector.astype(np.float32)

    def require_same(self, spec: Spec) -> None:
        if (names := _names(spec)) != self._names:
            raise RewardError(
                f"the reward vector is [{', '.join(self._names)}], and this spec would make it "
                f"[{', '.join(names)}]; `drop` switches a component off and keeps its place"
            )

    def __enter__(self) -> None:
        self._describe(self._own)

    def __exit__(self, *failure: object) -> None:
        self._describe({key: self._description[key] for key in self._own})

    def _describe(self, description: Mapping[str, Any]) -> None:
        for key, value in description.items():
            setattr(self._base, key, value)


def _names(spec: Spec) -> tuple[str, ...]:
    paths = tuple(component.path for component in spec.model.components)
    return paths if spec.model.reward is None else (*paths, ADJUSTMENT)

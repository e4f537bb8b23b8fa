"""What curricula and the command line have made of a spec's params and weights."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rewardlang.ir import graph
from rewardlang.ir.unrolling import static_value
from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.open_params import check_range, opened
from rewardlang.semantics.settings import WEIGHT
from rewardlang.spec import Spec
from rewardlang.wrappers.functions import InputFunction
from rewardlang.wrappers.manager.inputs import require_robots


def plain_weight(spec: Spec, path: str, params: Collection[str]) -> Any:
    """A term's own weight if it is written as a number, and otherwise None."""
    weight = spec.model.by_path[path].weight
    if path + WEIGHT in params or any(node.op == "param" for node in graph.walk([weight])):
        return None
    return static_value(weight, {})


class LiveParams:
    def __init__(self, spec: Spec, params: Collection[str], env: Any) -> None:
        self._spec, self._env, self._written = spec, env, spec.params
        self._weights = {path: plain_weight(spec, path, params) for path in spec.terms}
        self._copies: dict[str, tuple[Any, Tensor]] = {}

    def changed(self, params: Mapping[str, Any], weights: Mapping[str, float]) -> dict[str, Any]:
        """For `params=`. What is as written is left out, and so stays a constant of the code."""
        changed = {}
        for name, value in params.items():
            if callable(value) or isinstance(value, str):
                value = InputFunction(f"params[{name!r}]", value)(self._env)
            written = self._written.get(name, np.nan)
            if isinstance(value, Tensor) or not np.array_equal(value, written):
                changed[name] = self._on_device(name, value)
        for path, weight in weights.items():
            plain = self._weights[path]
            if weight == (1 if plain is None else plain):
                continue
            if plain is None and weight != 0:
                # It could mean a factor or a replacement, and the two pay differently.
                raise RewardError(
                    f"the weight of `{path}` is not a plain number in the spec, so in the manager "
                    f"it is 1 for on or 0 for off, not {weight:g}; change a param instead, "
                    "or write the weight as a number and put the term in a group with weight `dt`"
                )
            changed[path + WEIGHT] = float(weight)
        return changed

    def _on_device(self, name: str, value: Any) -> Any:
        """Values on the host are copied only when they change, since a copy waits."""
        device = self._env.device
        if isinstance(value, Tensor) and value.is_cpu:
            value = value.detach().numpy()
        if not isinstance(value, Tensor):
            if not np.ndim(value):
                return value
            if name not in self._copies or not np.array_equal(value, self._copies[name][0]):
                check_range(name, opened(self._spec.checked, [name])[1][name], value)
                array = np.array(value)
                self._copies[name] = array, torch.tensor(array, dtype=torch.float32, device=device)
            value = self._copies[name][1]
        if value.ndim > np.ndim(self._written.get(name, 0)):
            require_robots(f"param `{name}`", value, self._env.num_envs)
        return value

"""A spec as entries of a task's configuration.

They hold only text, numbers and the user's functions, since the training scripts copy a
configuration, rebuild it from the command line and save it as YAML.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

from rewardlang.runtime.errors import RewardError
from rewardlang.runtime.open_params import opened
from rewardlang.semantics.settings import WEIGHT, check_setting
from rewardlang.spec import Spec, SpecLike
from rewardlang.wrappers.functions import FunctionLike, FunctionsLike
from rewardlang.wrappers.manager.inputs import TensorInputs
from rewardlang.wrappers.manager.params import plain_weight
from rewardlang.wrappers.manager.spec_term import SETUP, SPEC, SpecTerm, term_of_spec
from rewardlang.wrappers.payer import as_spec, as_text


def reward_terms_for(
    term_cfg: Callable[..., Any], spec_term: type[SpecTerm]
) -> Callable[..., dict[str, Any]]:
    """`term_cfg` is the simulator's `RewardTermCfg`."""

    def reward_terms(
        spec: SpecLike,
        *,
        inputs: FunctionsLike = None,
        params: Mapping[str, Any] | None = None,
        progress: FunctionLike | float | None = None,
        check_finite: bool = True,
    ) -> dict[str, Any]:
        """A task's `rewards`: an entry for each term, and the entry `spec`, which runs them.

        A step pays what the spec says, with no further `dt`. `inputs` are functions of the
        environment, and `progress` and each of `params` may be one.
        """
        spec, live = _with_params(as_spec(spec), params or {})
        TensorInputs(spec, inputs, progress)  # Refuse now what would fail once the scene is built.
        setup = {
            "source": as_text(spec),
            "inputs": dict(inputs or {}),
            "progress": progress,
            "check_finite": check_finite,
        }
        entries = {SPEC: term_cfg(func=spec_term, weight=1.0, params={**live, SETUP: setup})}
        paths = [path for path in spec.terms if path not in spec.model.dropped]
        names = [path.rpartition(".")[2] for path in paths]
        for path, short in zip(paths, names, strict=True):
            name = short if names.count(short) == 1 and short != SPEC else path
            if name == SPEC:
                raise RewardError(f"the manager's entry `{SPEC}` runs the spec; rename your term")
            weight = plain_weight(spec, path, live)
            entries[name] = term_cfg(
                func=term_of_spec, weight=1.0 if weight is None else weight, params={"path": path}
            )
        return entries

    return reward_terms


def _with_params(spec: Spec, params: Mapping[str, Any]) -> tuple[Spec, dict[str, Any]]:
    """The spec with the plain values written in, and all that may change or differ by robot."""

    def varies(name: str, value: Any) -> bool:
        if name in spec.maps:
            return False
        is_function = callable(value) or isinstance(value, str)
        usual = np.ndim(spec.params.get(name, 0))
        return is_function or isinstance(value, Tensor) or np.ndim(value) > usual

    live = {name: value for name, value in params.items() if varies(name, value)}
    if fixed := {name: value for name, value in params.items() if name not in live}:
        spec = spec.with_params(fixed)
    opened(spec.checked, [*live])
    free = {k: v for k, v in spec.params.items() if k not in spec.checked.built_in_params}
    for name, value in live.items():
        is_weight = name.endswith(WEIGHT)
        free[check_setting(name, 0.0, {}, spec.model.by_path) if is_weight else name] = value
    return spec, free

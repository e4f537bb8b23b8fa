"""The numbers in a spec that may be moved, as one vector."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.formulas import with_values
from rewardlang.ir.unrolling import static_value
from rewardlang.runtime.batch import Array
from rewardlang.semantics.paths import full_path
from rewardlang.semantics.settings import WEIGHT
from rewardlang.spec import Spec
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError

# A side with no bound is tried this many units out.
_FAR = 1000


class Knobs(NamedTuple):
    """`names` has each element's param or `PATH.weight`. A change is measured in `units`: the
    width of the range, or else the size of the value. `held` are those that an objective reads."""

    spec: Spec
    names: list[str]
    values: Array
    low: Array
    high: Array
    units: Array
    held: list[str]

    @classmethod
    def of(cls, spec: Spec, weights: Iterable[str] = (), far: float = _FAR) -> "Knobs":
        """Each param with a declared range, and the weights of these paths."""
        model, rows, held = spec.model, list[tuple[Any, ...]](), []
        for line in spec.checked.statements:
            if isinstance(line, tree.Param) and line.bounds:
                param = model.params[line.name.value]
                elements = np.broadcast_arrays(
                    *map(np.atleast_1d, (param.value, param.low, param.high))
                )
                if _moves_an_objective(spec, param.name, *elements):
                    held.append(param.name)
                else:
                    rows += [(param.name, *each) for each in zip(*elements, strict=True)]
        for path in dict.fromkeys(
            full_path(w.removesuffix(WEIGHT), model.by_path) for w in weights
        ):
            value = static_value(model.by_path[path].weight, {})
            if not isinstance(value, float):
                raise ValueError(
                    f"the weight of `{path}` is a formula; give the params in it a range instead"
                )
            is_share = getattr(model.by_path.get(path.rpartition(".")[0]), "kind", "") == "blend"
            rows.append((path + WEIGHT, value, 0.0 if is_share else -math.inf, math.inf))
        values, low, high = np.array([row[1:] for row in rows], np.float64).reshape(-1, 3).T
        units = np.where(
            np.isfinite(high - low) & (high > low), high - low, abs(values) + (values == 0)
        )
        low = np.where(np.isfinite(low), low, values - far * units)
        high = np.where(np.isfinite(high), high, values + far * units)
        return cls(spec, [row[0] for row in rows], values, low, high, units, held)

    def settings(self, values: Array) -> dict[str, Any]:
        """Those that differ from the spec's, as `with_params` takes them."""
        names, params = np.array(self.names), self.spec.params
        moved = dict.fromkeys(names[values != self.values].tolist())
        own = {name: values[names == name].tolist() for name in moved}
        return {k: tuple(v) if isinstance(params.get(k), tuple) else v[0] for k, v in own.items()}


def _moves_an_objective(spec: Spec, name: str, value: Array, low: Array, high: Array) -> bool:
    """Tried and not read off the graph, where a field no longer shows the params that built it."""
    step = 1e-3 * (abs(value) + (value == 0))
    other = np.where(value < high, np.minimum(value + step, high), np.maximum(value - step, low))
    try:
        moved = spec.with_params({name: other.reshape(np.shape(spec.params[name]))})
    except SpecError:
        return False
    return _objectives(spec) != _objectives(moved)


def _objectives(spec: Spec) -> list[graph.Node]:
    """Their formulas, and those of the memories that they read, with the params filled in."""
    model, seen = spec.model, set[str]()
    roots = [model.metrics[name] for name, _ in model.objectives]
    for root in roots:
        for name in sorted({leaf.data.name for leaf in graph.variables([root])} - seen):
            seen.add(name)
            if memory := model.memories.get(name):
                roots += [memory.start, memory.next]
    return [with_values(root, model) for root in roots]

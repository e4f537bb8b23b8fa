"""`assume` lines, and the settings of a world that they follow."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.components import Model
from rewardlang.ir.folding import fold
from rewardlang.ir.graph import Node
from rewardlang.ir.unrolling import Numbers, as_numbers
from rewardlang.loading.worlds import find_world
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import misspelt

# A world's `param` is a leaf under this name, until its value is filled in.
SETTING = "(setting {})"


class Assumed(NamedTuple):
    """What a spec and its world assume, as written, and the defaults of the world's settings."""

    lines: tuple[tuple[tree.Assume, Node], ...]
    defaults: Mapping[str, Numbers]

    def under(self, model: Model, settings: Mapping[str, Any]) -> tuple[Node, ...]:
        """One condition for each line. Settings that bear on none are passed over."""
        if self.defaults and model.world and (facts := find_world(model.world).facts):
            settings = {**settings, **facts(settings, model.maps)}
        values = {SETTING.format(k): v for k, v in self._values(settings.items()).items()}
        roots = graph.with_params([node for _, node in self.lines], values)
        return tuple(graph.rewrite(roots, fold))

    def _values(self, settings: Iterable[tuple[str, Any]]) -> dict[str, Numbers]:
        values = dict(self.defaults)
        for name, value in settings:
            if name not in values:
                if hint := misspelt(name, list(self.defaults)):
                    raise ValueError(f"there is no setting `{name}`; {hint}")
                continue
            given = np.asarray(value)
            if given.dtype.kind not in "biuf" or given.shape != np.shape(values[name]):
                raise ValueError(f"the setting `{name}` cannot be {value!r}")
            values[name] = as_numbers(given)
        return values

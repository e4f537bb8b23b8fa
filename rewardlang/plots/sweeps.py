"""Which inputs a panel varies, and over what values."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from rewardlang.analysis.sampling.values import is_typical
from rewardlang.ir.components import BUILT_IN_INPUTS
from rewardlang.plots.input_parts import InputPart
from rewardlang.plots.probe import Probe
from rewardlang.runtime.batch import Array

_MOST_WHOLE_VALUES, _MOST_TRIED, _TRIAL_POINTS = 200, 64, 21


class Sweep(NamedTuple):
    place: InputPart
    low: float
    high: float
    is_given: bool = False

    @property
    def is_stepped(self) -> bool:
        is_whole = self.place.declared.whole and self.high - self.low <= _MOST_WHOLE_VALUES
        return is_whole or bool(self.place.options)

    def points(self, count: int) -> Array:
        if self.is_stepped:
            return np.arange(math.ceil(self.low), math.floor(self.high) + 1)
        even = np.linspace(self.low, self.high, count)
        return np.round(even) if self.place.declared.whole else even


def surface(probe: Probe, name: str, sweeps: Sequence[Sweep], count: int) -> Array:
    """Axis k runs along sweep k."""
    mesh = np.meshgrid(*(sweep.points(count) for sweep in sweeps), indexing="ij")
    varied = {sweep.place: axis.ravel() for sweep, axis in zip(sweeps, mesh, strict=True)}
    return probe.values(name, varied).reshape(mesh[0].shape if sweeps else ())


def asked(probe: Probe, texts: Sequence[str], reach: float) -> list[Sweep]:
    """Each text is `INPUT` or `INPUT=LOW:HIGH`."""
    sweeps = []
    for text in texts:
        name, has_range, ends = text.partition("=")
        place = probe.find(name)
        if place.shape not in ((), (1,), (2,)):
            example = str(place._replace(part=(*place.part, 0)))
            raise ValueError(f"`{place}` has shape {place.shape}; choose a part, as in `{example}`")
        for element in place.elements:
            sweeps.append(_given(element, ends) if has_range else _natural(probe, element, reach))
    if len(sweeps) > 2 or len({sweep.place for sweep in sweeps}) < len(sweeps):
        names = ", ".join(f"`{sweep.place}`" for sweep in sweeps)
        raise ValueError(f"--over takes one number or two different ones, not {names}")
    return sweeps


def chosen(probe: Probe, name: str, reach: float) -> list[Sweep]:
    """A plane that the term responds to, or else the one or two numbers that move it most."""
    places = [
        place._replace(part=(0,)) if place.declared.table else place
        for place in probe.reads(name)
        if not place.declared.constant and 0 not in place.shape
    ]
    places.sort(key=lambda place: (_remoteness(place), not place.declared.is_action))
    for remoteness in sorted(set(map(_remoteness, places))):
        near = [place for place in places if _remoteness(place) == remoteness]
        for place in near:
            if place.shape == (2,) and not place.options:
                plane = [_natural(probe, element, reach) for element in place.elements]
                if probe.map_under(place, name) or _swing(probe, name, plane):
                    return plane
        elements = [element for place in near for element in place.elements][:_MOST_TRIED]
        lines = [_natural(probe, element, reach) for element in elements]
        swings = {line: _swing(probe, name, [line]) for line in lines}
        if best := sorted(filter(swings.get, lines), key=lambda line: -swings[line])[:2]:
            return [line for line in lines if line in best]
    return []


def _remoteness(place: InputPart) -> int:
    return 3 if place.declared.name in BUILT_IN_INPUTS else 2 * bool(place.part) or bool(place.lag)


def _swing(probe: Probe, name: str, sweeps: Sequence[Sweep]) -> float:
    values = surface(probe, name, sweeps, _TRIAL_POINTS)
    finite = values[~np.isnan(values)]
    return float(finite.max()) - float(finite.min()) if len(finite) else 0.0


def _given(place: InputPart, ends: str) -> Sweep:
    if place.options:
        raise ValueError(f"`{place}` takes no range: it is one of {', '.join(place.options)}")
    try:
        low, high = map(float, ends.split(":"))
    except ValueError:
        low = high = math.nan
    if not 0 < high - low < 1e300 or not len(Sweep(place, low, high).points(2)):
        raise ValueError(f"expected a rising, finite range such as `{place}=0:10`, not `{ends}`")
    return Sweep(place, low, high, True)


def _natural(probe: Probe, place: InputPart, reach: float) -> Sweep:
    """The declared range. An open end is as far as the scene goes, or else `reach` away."""
    declared = place.declared
    if place.options:
        return Sweep(place, 0, len(place.options) - 1)
    lane = place.part[-1] if declared.type.length else 0
    if grid := probe.map_under(place):
        start = grid.origin[lane]
        return Sweep(place, start, start + grid.shape[lane] * grid.cell_size)
    least, most = (
        float(np.broadcast_to(end, declared.type.length or 1)[lane])
        for end in (declared.low, declared.high)
    )
    seen = [
        scene[other.name].reshape(-1, declared.type.length or 1)[:, lane]
        for scene in probe.history.scenes
        for other in probe.history.kindred(declared)
        if other.name in probe.history.sampled
    ]
    values = np.concatenate([*seen, [0.0, probe.held(place)]])
    if len(seen) <= len(probe.history.scenes):
        reach = max(reach, 2 * np.abs(values).max(), 100 * (declared.name == "step"))
        values = np.array([-reach, reach])
    ticks = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(values.min(), values.max())
    low = least if is_typical(least) else max(least, ticks[0])
    high = most if is_typical(most) else min(most, ticks[-1])
    return Sweep(place, low, high if high > low else low + max(1, abs(low)))

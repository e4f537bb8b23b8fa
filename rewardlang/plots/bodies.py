"""The bodies in a scene: whatever has a position, marked on a plane."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from rewardlang.ir.components import Input
from rewardlang.plots.input_parts import InputPart
from rewardlang.plots.probe import Probe
from rewardlang.plots.style import INK, line_style, wrapped
from rewardlang.runtime.batch import Array

_MARKERS = "o^sDvP"


def mark_bodies(axes: Axes, probe: Probe, plane: Input) -> None:
    """The first single body is a star, and a table's rows are told apart by its first enum."""
    low, high = zip(axes.get_xlim(), axes.get_ylim(), strict=True)
    kindred = probe.history.kindred(plane)
    star = next((declared for declared in kindred if not declared.table), None)
    others = [group for body in kindred if body is not star for group in _groups(probe, body)]
    marks = [
        (*group, _MARKERS[index % len(_MARKERS)], line_style(index)["color"], 30)
        for index, group in enumerate(others)
    ]
    marks += [(*group, "*", INK, 170) for group in (_groups(probe, star) if star else [])]
    for name, points, marker, colour, size in marks:
        if len(shown := points[((points >= low) & (points <= high)).all(axis=1)]):
            dots = axes.scatter(shown[:, 0], shown[:, 1], size, colour, marker=marker)
            dots.set(label=wrapped(name, 20, 2), edgecolor="white", linewidth=0.6, clip_on=False)


def _groups(probe: Probe, declared: Input) -> Iterator[tuple[str, Array]]:
    points = probe.held(InputPart(declared)).reshape(-1, 2)
    columns = (c for c in probe.inputs.values() if declared.table and c.table == declared.table)
    if kind := next((column for column in columns if column.type.options), None):
        for code, name in enumerate(kind.type.options):
            yield name, points[probe.held(InputPart(kind)) == code]
    else:
        yield declared.table or declared.name.removesuffix(".position"), points

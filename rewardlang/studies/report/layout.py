"""What the figures of a report share: their width, title, legend and panels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from math import ceil
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rewardlang.plots.style import COLOURS, MUTED, line_style, wrapped
from rewardlang.studies.factors import is_setting, variant_name
from rewardlang.studies.results import Results, Variant

# In inches: a page's text, so that a paper prints the letters at their size and a phone can show
# them. Then in the letters of a legend, where a handle takes about as much as eight.
_WIDTH, _LETTERS = 6.0, 78
_MARKERS, _BASELINE_MARKERS = "oPX*", "s^vD<>ph"
_BASELINE_DASHES = ("--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)))


def new_figure(height: float, key: Sequence[tuple[str, Artist]], title: str = "") -> Figure:
    """`height` is in inches, and leaves out the legend, which is as high as `key` needs."""
    labels = [wrapped(label, 60) for label, _ in key]
    widths = [len(label) + 8 for label in labels]
    columns = max(1, len(key) if sum(widths) <= _LETTERS else _LETTERS // max(widths))
    lines = ceil(len(key) / columns) * max((text.count("\n") + 1 for text in labels), default=0)
    figure = Figure((_WIDTH, height + 0.2 * lines), layout="constrained")
    if title:
        figure.suptitle(wrapped(title, 52), x=0.016, ha="left", size=12)
    if not key:
        return figure
    handles = [handle for _, handle in key]
    legend = figure.legend(handles, ["."] * len(key), loc="outside lower center", ncols=columns)
    legend.get_title().set(color=MUTED, size=9)
    # Set afterwards, because matplotlib may skip a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return figure


def axis_label(text: str, width: int) -> str:
    """Too long a one breaks before its bracket."""
    parts = re.split(r" (?=\()", text, maxsplit=1) if len(text) > width else [text]
    return "\n".join(wrapped(part, width) for part in parts)


def with_panels(
    titles: Sequence[str], key: Sequence[tuple[str, Artist]], x: str, y: str
) -> tuple[Figure, list[Axes]]:
    """Panels on one vertical scale, whose axes are named once."""
    across = 3 if len(titles) == 3 or len(titles) > 4 else min(2, len(titles))
    down = ceil(len(titles) / across)
    titles = [wrapped(title, 66 // across, 4) for title in titles]
    pitch = 1.7 + 0.15 * max(title.count("\n") for title in titles)
    figure = new_figure(max(3.1, 0.6 + pitch * down), key)
    # The legend would lie over a label of the whole figure.
    [part] = figure.subfigures(1, 1, squeeze=False).flat
    grid = list(part.subplots(down, across, sharey=True, squeeze=False).flat)
    for spare in grid[len(titles) :]:
        spare.remove()
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(title, size=9, y=1)
        axes.tick_params(labelsize=9)
        axes.grid(axis="y")
    part.supxlabel(wrapped(x, 70), size=10)
    part.supylabel(axis_label(y, 36 * min(down, 2)), size=10, ma="center")
    return figure, grid[: len(titles)]


def series_of(variant: Variant, apart_from: str = "") -> str:
    """What a legend calls it, where its setting and one more factor are shown otherwise."""
    if variant.baseline is not None:
        return f"{variant.baseline} (baseline)"
    own = {k: v for k, v in variant.factors.items() if k != apart_from and not is_setting(k)}
    return variant_name(own) or "trained"


def setting_title(results: Results, variant: Variant, apart_from: str = "") -> str:
    own = ((k, v) for k, v in variant.factors.items() if k != apart_from and is_setting(k))
    return ", ".join(f"{results.factor_label(key)}\xa0=\xa0{value}" for key, value in own)


def looks(named: Iterable[tuple[str, Variant]]) -> Mapping[str, dict[str, Any]]:
    """A line's style and marker for each name: trained variants first, then baselines in grey."""
    is_baseline = {name: variant.baseline is not None for name, variant in named}
    greys = zip(cycle(_BASELINE_MARKERS), cycle(_BASELINE_DASHES))
    return {
        name: {"color": MUTED, **dict(zip(("marker", "linestyle"), next(greys), strict=True))}
        if is_baseline[name]
        else {**line_style(index), "marker": _MARKERS[index // len(COLOURS) % len(_MARKERS)]}
        for index, name in enumerate(sorted(is_baseline, key=is_baseline.__getitem__))
    }

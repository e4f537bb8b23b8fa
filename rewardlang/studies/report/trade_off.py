"""The figure of a study's measure against each of its extra measures."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rewardlang.plots.style import INK, MUTED, WIDTH, line_style, wrapped
from rewardlang.studies.results import Results, Variant
from rewardlang.studies.statistics.summaries import Summary
from rewardlang.studies.verdict import Findings

_MARKERS, _BASELINE_MARKERS = "oPX*", "s^vD<>ph"


def trade_off_figure(results: Results, findings: Findings) -> Figure | None:
    if not findings.extras:
        return None
    variants = sorted(results.variants, key=lambda variant: variant.baseline is not None)
    looks = dict(zip((variant.name for variant in variants), _looks(variants), strict=True))
    labels = [wrapped(v.name + " (baseline)" * (v.baseline is not None), 50) for v in variants]
    columns = int(np.clip(115 // (max(map(len, labels)) + 8), 2, 5))
    across = min(2, len(findings.extras))
    down = ceil(len(findings.extras) / across)
    lines = ceil(len(labels) / columns) * max(label.count("\n") + 1 for label in labels)
    figure = Figure((WIDTH, 0.8 + 4 * down + 0.2 * lines), layout="constrained")
    figure.suptitle(wrapped(findings.title, 75), x=0.016, ha="left", size=13, weight="bold")
    for place, extra in enumerate(findings.extras, 1):
        axes = figure.add_subplot(down, across, place)
        ys = {row.name: row for row in findings.summaries if row.runs}
        points = {x.name: (x, ys[x.name]) for x in extra.summaries if x.runs and x.name in ys}
        for names in _sweeps([variant for variant in variants if variant.name in points]):
            means = [[points[name][axis].mean for name in names] for axis in (0, 1)]
            axes.plot(*means, color=MUTED, linewidth=0.8, linestyle=(0, (2, 3)))
        _draw(axes, points, looks)
        for label, measure in (
            (axes.set_xlabel, extra.measure),
            (axes.set_ylabel, results.measure),
        ):
            label(wrapped(f"{measure.label} ({measure.better} is better)", 50))
    handles = [Line2D([], [], linestyle="", color=c, marker=m) for c, m in looks.values()]
    title = "means, with 95% seed-level intervals; small dots are training seeds"
    legend = figure.legend(
        handles, ["."] * len(labels), loc="outside lower center", ncols=columns, title=title
    )
    legend.get_title().set(color=MUTED, size=9)
    # Set afterwards, because matplotlib may skip a label that starts with an underscore.
    for text, label_text in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label_text)
    return figure


def _looks(variants: list[Variant]) -> Iterator[tuple[str, str]]:
    """A colour and a marker for each, the baselines' in grey."""
    shapes = cycle(_BASELINE_MARKERS)
    for index, variant in enumerate(variants):
        own = line_style(index)["color"], _MARKERS[index // 8 % len(_MARKERS)]
        yield own if variant.baseline is None else (MUTED, next(shapes))


def _sweeps(variants: list[Variant]) -> list[list[str]]:
    """The names of the variants that differ only in one number, in that number's order."""
    groups = defaultdict(list)
    for variant in variants:
        for key, value in variant.factors.items():
            rest = frozenset(variant.factors.items() - {(key, value)})
            with suppress(ValueError):
                number = float(value)
                groups[key, rest, variant.baseline].append((number, variant.name))
    return [[name for _, name in sorted(group)] for group in groups.values() if len(group) > 1]


def _draw(
    axes: Axes, points: dict[str, tuple[Summary, Summary]], looks: dict[str, tuple[str, str]]
) -> None:
    for name, (x, y) in points.items():
        colour, marker = looks[name]
        if not x.is_baseline and x.runs == y.runs:
            axes.plot(x.run_means, y.run_means, ".", color=colour, alpha=0.6, markersize=5)
        axes.plot(x.mean, y.mean, marker, color=colour, markersize=8, mec=INK, mew=0.5, zorder=3)
        for ends in ((x.interval, [y.mean] * 2), ([x.mean] * 2, y.interval)):
            axes.plot(*ends, color=looks[name][0], alpha=0.6, linewidth=1.1)
    axes.margins(0.06)
    axes.grid()

"""The figure of a study's measure against each of its extra measures."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rewardlang.plots.style import INK, MUTED, round_ticks
from rewardlang.studies.report.layout import axis_label, looks, new_figure
from rewardlang.studies.results import Results, Variant
from rewardlang.studies.statistics.summaries import Summary
from rewardlang.studies.verdict import Findings


def trade_off_figure(results: Results, findings: Findings) -> Figure | None:
    if not findings.extras:
        return None
    variants = sorted(results.variants, key=lambda variant: variant.baseline is not None)
    styles = looks((variant.name, variant) for variant in variants)
    labels = [v.name + " (baseline)" * (v.baseline is not None) for v in variants]
    handles = [Line2D([], [], **{**style, "linestyle": ""}) for style in styles.values()]
    across = min(2, len(findings.extras))
    down = ceil(len(findings.extras) / across)
    figure = new_figure(1 + 2.8 * down, [*zip(labels, handles, strict=True)], findings.title)
    title = "means, with 95% seed-level intervals; small dots are training seeds"
    figure.legends[0].set_title(title)
    for place, extra in enumerate(findings.extras, 1):
        axes = figure.add_subplot(down, across, place)
        ys = {row.name: row for row in findings.summaries if row.runs}
        points = {x.name: (x, ys[x.name]) for x in extra.summaries if x.runs and x.name in ys}
        for names in _sweeps([variant for variant in variants if variant.name in points]):
            means = [[points[name][axis].mean for name in names] for axis in (0, 1)]
            axes.plot(*means, color=MUTED, linewidth=0.8, linestyle=(0, (2, 3)))
        _draw(axes, points, styles)
        axes.set_xlabel(axis_label(results.heading(extra.measure), 64 // across))
        axes.set_ylabel(axis_label(results.heading(results.measure), 32))
    return figure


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
    axes: Axes, points: dict[str, tuple[Summary, Summary]], styles: Mapping[str, dict[str, Any]]
) -> None:
    for name, (x, y) in points.items():
        colour, marker = styles[name]["color"], styles[name]["marker"]
        if not x.is_baseline and x.runs == y.runs:
            axes.plot(x.run_means, y.run_means, ".", color=colour, alpha=0.6, markersize=5)
        axes.plot(x.mean, y.mean, marker, color=colour, markersize=8, mec=INK, mew=0.5, zorder=3)
        for ends in ((x.interval, [y.mean] * 2), ([x.mean] * 2, y.interval)):
            axes.plot(*ends, color=colour, alpha=0.6, linewidth=1.1)
    axes.margins(0.06)
    round_ticks(axes.xaxis)
    axes.grid()

"""Figures of what happened during training."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from rewardlang.plots.strips import largest
from rewardlang.plots.style import ORANGE, line_style, round_ticks, wrapped
from rewardlang.studies.factors import variant_name
from rewardlang.studies.report.layout import new_figure
from rewardlang.studies.results import Results, Variant

_PANELS = {"length": "episode length", "return": "return, in each one's own reward"}
_TERM = "terms/"


def biased_curves(results: Results) -> str:
    """A warning, if any curve averages episodes by when they ended. Those lack `episodes`."""
    curves = {r.job.id: r.curve for v in results.variants for r in v.runs if r.curve.get("steps")}
    biased = sum("episodes" not in curve for curve in curves.values())
    return (
        f"{biased} of {len(curves)} runs are from an earlier release, whose curves rise at first "
        "even if nothing is learned, since short episodes end first. Their scores are sound. "
        "For true curves, run the study in a new folder."
    ) * bool(biased)


def curves_figure(results: Results) -> Figure | None:
    variants = [variant for variant in _trainings(results) if _keys(variant) & _PANELS.keys()]
    if not variants:
        return None
    names = [variant.name for variant in variants]
    figure = _with_legend(2.9, names, biased_curves(results))
    for axes, (key, title) in zip(figure.subplots(1, 2), _PANELS.items(), strict=True):
        _prepare(axes, title)
        axes.set_xlabel("training steps")
        for index, variant in enumerate(variants):
            _plot(axes, variant, key, line_style(index), band=0.12 if len(names) <= 8 else 0.05)
    return figure


def terms_figure(results: Results) -> Figure | None:
    paid = [(v, {key for key in _keys(v) if key.startswith(_TERM)}) for v in _trainings(results)]
    paid = [(variant, keys) for variant, keys in paid if keys]
    if not paid:
        return None
    sizes: dict[str, list[float]] = {}
    for variant, keys in paid:
        for key in sorted(keys):
            sizes.setdefault(key, []).extend(v for r in variant.runs for v in r.curve.get(key, ()))
    terms = sorted(largest(sizes))
    columns = 2 if len(paid) == 4 else min(3, len(paid))
    rows = ceil(len(paid) / columns)
    titles = [wrapped(variant.name, 63 // columns, 4) for variant, _ in paid]
    pitch = 1.45 + 0.15 * max(title.count("\n") for title in titles)
    names = [key.removeprefix(_TERM) for key in terms]
    figure = _with_legend(max(3.2, 0.4 + pitch * rows), names, biased_curves(results))
    some = f" (largest {len(terms)} terms)" * (len(terms) < len(sizes))
    figure.supylabel(wrapped(f"sum per training episode{some}", 36 * min(rows, 2)), size=10)
    for place, ((variant, keys), title) in enumerate(zip(paid, titles, strict=True)):
        axes = figure.add_subplot(rows, columns, place + 1)
        _prepare(axes, title, size=9)
        if place + columns >= len(paid):
            axes.set_xlabel("training steps", size=9)
        for key in sorted(keys.intersection(terms)):
            _plot(axes, variant, key, line_style(terms.index(key)), band=0.15)
    return figure


def _trainings(results: Results) -> list[Variant]:
    """A training that is evaluated in several settings is drawn once, and named without them."""
    runs = [run for variant in results.variants for run in variant.runs]
    evaluated = {f"env.{name}" for run in runs for name in run.job.evaluation.env}
    if not evaluated:
        return results.variants
    named: dict[str, Variant] = {}
    for variant in sorted(results.variants, key=lambda variant: -len(variant.runs)):
        if variant.baseline is None:
            name = variant_name({k: v for k, v in variant.factors.items() if k not in evaluated})
            named.setdefault(name, variant.replace(name=name or "trained"))
    return list(named.values())


def _keys(variant: Variant) -> set[str]:
    return {key for run in variant.runs for key, values in run.curve.items() if values}


def _with_legend(height: float, names: list[str], warning: str) -> Figure:
    key = [(name, Line2D([], [], **line_style(index))) for index, name in enumerate(names)]
    figure = new_figure(height, key)
    if warning:
        figure.suptitle(wrapped(warning, 82, 4), color=ORANGE, size=9, weight="normal")
    return figure


def _prepare(axes: Axes, title: str, size: int = 10) -> None:
    # A given height saves matplotlib from measuring every tick label to find one.
    axes.set_title(title, size=size, y=1)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    round_ticks(axes.xaxis, 3)
    round_ticks(axes.yaxis)
    axes.update_datalim([(0, 0)], updatey=False)
    axes.tick_params(labelsize=size - 1)
    axes.grid(axis="y")


def _plot(axes: Axes, variant: Variant, key: str, style: dict[str, Any], band: float) -> None:
    """The mean over seeds, in a band from the lowest seed to the highest."""
    curves = [
        np.array([run.curve["steps"], run.curve[key]]) for run in variant.runs if run.curve.get(key)
    ]
    curves = [curve[:, np.isfinite(curve[1])] for curve in curves if np.isfinite(curve[1]).any()]
    if not curves:
        return
    # Seeds may have their points at different steps.
    steps = np.unique(np.concatenate([curve[0] for curve in curves]))
    values = np.array([np.interp(steps, at, value, np.nan, np.nan) for at, value in curves])
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    axes.fill_between(steps, low, high, color=style["color"], alpha=band, linewidth=0)
    marker = "o" if len(steps) == 1 else ""
    axes.plot(steps, np.nanmean(values, axis=0), linewidth=1.5, marker=marker, **style)

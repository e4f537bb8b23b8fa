"""Figures of a measure against the factors of a study."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, cycle, islice
from math import ceil, isfinite, nan
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from rewardlang.plots.style import COLOURS, INK, MUTED, round_ticks, wrapped
from rewardlang.studies.factors import is_setting, levels_of, numbers_of
from rewardlang.studies.report.layout import (
    axis_label,
    looks,
    new_figure,
    series_of,
    setting_title,
    with_panels,
)
from rewardlang.studies.results import Results, Variant
from rewardlang.studies.statistics.comparisons import has_losses
from rewardlang.studies.statistics.settings import by_setting
from rewardlang.studies.statistics.summaries import Summary, number
from rewardlang.studies.verdict import Findings

_MOST_HEAT_MAPS, _BARS_IN_A_ROW, _SETTINGS_IN_A_ROW = 3, 30, 6
_HATCHES = ("", "////", "....", "xxxx")
# The variants that are drawn, by name.
Rows = dict[str, Summary]


def factor_figures(results: Results, findings: Findings) -> Iterator[tuple[str, Figure | None]]:
    """Each that the study's factors call for, with its name, or None if it has nothing to show."""
    lossy = {variant.name for variant in results.variants if has_losses(variant, results)}
    rows = {row.name: row for row in findings.summaries if row.runs and row.name not in lossy}
    levels = levels_of(variant.factors for variant in results.variants)
    if any(map(is_setting, levels)):
        yield "bars", bars_figure(results, rows) if rows else None
    for key, values in levels.items():
        if numbers_of(values):
            yield f"sweep-{key}", sweep_figure(results, rows, key)
    crossed = (
        pair
        for pair in combinations(levels, 2)
        if levels_of(v.factors for v in _having(results, *pair)).keys() >= set(pair)
    )
    for down, across in islice(crossed, _MOST_HEAT_MAPS):
        yield f"heat-{down}-{across}", heat_figure(results, rows, down, across) if rows else None


def bars_figure(results: Results, rows: Rows) -> Figure:
    styles = _bar_styles(results.variants)
    settings = list(by_setting(results).values())
    down = ceil(len(settings) / min(_SETTINGS_IN_A_ROW, max(1, _BARS_IN_A_ROW // len(styles))))
    across = ceil(len(settings) / down)
    keys = [key for key in settings[0][0].factors if is_setting(key)]
    key = [(name, Patch(**style)) for name, style in styles.items()]
    figure = new_figure(0.7 + (2.2 + 0.15 * len(keys)) * down, key)
    width, places = 0.82 / len(styles), {name: place for place, name in enumerate(styles)}
    for band, axes in enumerate(figure.subplots(down, sharey=True, squeeze=False).flat):
        groups = settings[band * across : (band + 1) * across]
        for x, variant in ((x, v) for x, group in enumerate(groups) for v in group):
            if row := rows.get(variant.name):
                at = x - 0.41 + width * (places[series_of(variant)] + 0.5)
                axes.bar(at, row.mean, 0.92 * width, **styles[series_of(variant)])
                axes.plot([at, at], row.interval, color=INK, linewidth=1.1, marker="_", ms=4)
                seeds = [] if row.is_baseline else row.run_means
                axes.plot([at] * len(seeds), seeds, "o", ms=3, mfc="white", mec=INK, mew=0.6)
        names = [[wrapped(group[0].factors[k], 66 // across) for k in keys] for group in groups]
        axes.set_xticks(range(len(groups)), map("\n".join, names))
        axes.set_xlim(-0.5, across - 0.5)
        axes.tick_params(axis="x", length=0, labelcolor=INK, labelsize=9)
        axes.set_ylabel(axis_label(results.heading(results.measure), 32))
        axes.grid(axis="y")
    axes.set_xlabel(wrapped(" / ".join(map(results.factor_label, keys)), 65))
    return figure


def _bar_styles(variants: list[Variant]) -> dict[str, dict[str, Any]]:
    styles, greys = {}, cycle(_HATCHES)
    for index, (name, look) in enumerate(looks((series_of(v), v) for v in variants).items()):
        is_grey = look["color"] == MUTED
        hatch = next(greys) if is_grey else _HATCHES[index // len(COLOURS) % len(_HATCHES)]
        face = "#a3a9b4" if is_grey else look["color"]
        styles[name] = {"facecolor": face, "hatch": hatch, "edgecolor": "white", "linewidth": 0}
    return styles


def sweep_figure(results: Results, rows: Rows, key: str) -> Figure | None:
    """A panel for each setting. A baseline that the factor does not touch is a level line."""
    swept = _having(results, key)
    if not any(variant.name in rows for variant in swept):
        return None
    shown = [v for v in results.variants if key in v.factors or v.baseline is not None]
    styles = {
        name: {**look, "markersize": 5 * any(series_of(v, key) == name for v in swept)}
        for name, look in looks((series_of(v, key), v) for v in shown).items()
    }
    panels: dict[str, dict[str, list[Variant]]] = {}
    for variant in shown:
        lines = panels.setdefault(setting_title(results, variant, key), {})
        lines.setdefault(series_of(variant, key), []).append(variant)
    legend = [(name, Line2D([], [], **style)) for name, style in styles.items()]
    names = results.factor_label(key), results.heading(results.measure)
    figure, grid = with_panels(list(panels), legend if len(legend) > 1 else [], *names)
    xs = numbers_of(levels_of(variant.factors for variant in swept)[key])
    for axes, lines in zip(grid, panels.values(), strict=True):
        for name, variants in lines.items():
            if key not in variants[0].factors:
                with suppress(KeyError):
                    axes.axhline(rows[variants[0].name].mean, linewidth=1.2, **styles[name])
                continue
            points = sorted((xs[v.factors[key]], *_estimate(rows.get(v.name))) for v in variants)
            x, mean, low, high = np.array(points).T
            axes.plot(x, mean, linewidth=1.5, **styles[name])
            axes.vlines(x, low, high, color=styles[name]["color"], linewidth=1.1, alpha=0.7)
        _scale(axes, sorted(xs.values()), most=10 if len(grid) == 1 else 4)
    return figure


def _estimate(row: Summary | None) -> tuple[float, float, float]:
    return (row.mean, *row.interval) if row else (nan, nan, nan)


def _scale(axes: Axes, values: list[float], most: int) -> None:
    """Logarithmic where that spreads the values more evenly, and they span a factor of ten."""

    def closest(places: Any) -> float:
        return float(np.diff(places).min() / np.ptp(places))

    is_log = 0 < 10 * values[0] <= values[-1] and closest(np.log(values)) > 1.5 * closest(values)
    if is_log:
        axes.set_xscale("log")
    if closest(np.log(values) if is_log else values) > 0.99 / most:
        axes.set_xticks(values, [f"{value:,.10g}" for value in values])
        axes.minorticks_off()
    elif not is_log:
        round_ticks(axes.xaxis, most)
    else:
        # The default labels are written as maths, which is turned off.
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.margins(x=0.08)


def heat_figure(results: Results, rows: Rows, down: str, across: str) -> Figure:
    """A cell is the mean over any other factors, and is empty if one of its variants is."""
    variants = [v for v in _having(results, down, across) if v.baseline is None]
    levels = levels_of(variant.factors for variant in variants)
    ys, xs = (sorted(levels[k], key=_order(levels[k]).__getitem__) for k in (down, across))
    cells: dict[tuple[str, str], list[float]] = {}
    for variant in variants:
        place = variant.factors[down], variant.factors[across]
        cells.setdefault(place, []).append(_estimate(rows.get(variant.name))[0])
    means = np.array([[np.mean(cells.get((y, x), nan)) for x in xs] for y in ys])
    figure = new_figure(1.5 + 0.45 * len(ys), [])
    axes = figure.subplots()
    # Brighter is better.
    colours = "viridis" if results.measure.better == "higher" else "viridis_r"
    mesh = axes.pcolormesh(np.ma.masked_invalid(means), cmap=colours, edgecolor="white", lw=1)
    for (y, x), mean in np.ndenumerate(means) if len(xs) <= 10 else ():
        is_dark = isfinite(mean) and mesh.to_rgba(np.array([mean]))[0][1] < 0.6
        colour = "white" if is_dark else INK
        axes.text(x + 0.5, y + 0.5, number(mean), ha="center", va="center", color=colour, size=9)
    axes.set_xticks(np.arange(len(xs)) + 0.5, [wrapped(x, max(6, 48 // len(xs))) for x in xs])
    axes.set_yticks(np.arange(len(ys)) + 0.5, [wrapped(y, 28, 2) for y in ys])
    axes.tick_params(length=0, labelcolor=INK, labelsize=9)
    axes.tick_params(axis="x", labelrotation=90 * (len(xs) > 10))
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.set_xlabel(wrapped(results.factor_label(across), 50))
    axes.set_ylabel(wrapped(results.factor_label(down), 12 + 5 * len(ys)))
    others = ", ".join(results.factor_label(key) for key in levels if key not in (down, across))
    title = results.heading(results.measure) + f", averaged over {others}" * bool(others)
    axes.set_title(wrapped(title, 44))
    figure.colorbar(mesh).outline.set(visible=False)
    return figure


def _order(values: list[str]) -> dict[str, float]:
    return numbers_of(values) or {value: place for place, value in enumerate(values)}


def _having(results: Results, *keys: str) -> list[Variant]:
    return [variant for variant in results.variants if variant.factors.keys() >= set(keys)]

"""Figures of the evaluation scores, with a row for each variant."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.stats import gaussian_kde

from rewardlang.plots.style import BLUE, GREEN, INK, MUTED, ORANGE, RULE, round_ticks, wrapped
from rewardlang.runtime.batch import Array
from rewardlang.studies.report.layout import axis_label, new_figure
from rewardlang.studies.results import Results
from rewardlang.studies.statistics.comparisons import Standing
from rewardlang.studies.statistics.seed_level import Scores
from rewardlang.studies.statistics.settings import setting_of
from rewardlang.studies.statistics.summaries import number
from rewardlang.studies.verdict import Findings, outcomes_against

_NAME_WIDTH = 29
# From the subject's outcome against a row, to what that says of the row.
_TAGS: dict[Standing | None, tuple[str, str]] = {
    "better": ("worse", ORANGE),
    "worse": ("better", GREEN),
    "unclear": ("no clear difference", MUTED),
    "untested": ("no verdict", MUTED),
}


def scores_figure(results: Results, findings: Findings) -> Figure:
    key = {
        "evaluation episodes": Patch(color=BLUE, alpha=0.25, linewidth=0),
        "mean of one training seed": Line2D([], [], color=BLUE, marker="o", linestyle="", ms=5),
        "mean, with 95% seed-level interval": Line2D([], [], color=INK, marker="D", ms=5),
    }
    figure, axes = _rows(results, findings, key)
    episodes = {variant.name: Scores.of(variant).pooled for variant in results.variants}
    subjects = [ranking.subject for ranking in findings.rankings]
    outcomes: dict[str, Standing] = {}
    for subject in subjects:
        outcomes |= outcomes_against(subject, findings.comparisons)
    settings = [setting_of(row.factors) for row in findings.summaries]
    beside = {"transform": axes.get_yaxis_transform()}
    for y, row in enumerate(findings.summaries):
        tag, tint = _TAGS.get(outcomes.get(row.name), ("not compared" * bool(outcomes), MUTED))
        colour = MUTED if row.is_baseline else BLUE if tint == MUTED else tint
        if row.name in subjects:
            tag, tint = "reference" * bool(outcomes), INK
            top = settings.index(settings[y]) - 0.5
            ends = [top, top + settings.count(settings[y])]
            axes.plot([row.mean] * 2, ends, color=INK, lw=0.8, linestyle=(0, (2, 3)), zorder=1)
        axes.text(1.04, y, number(row.mean), beside, va="bottom", weight="bold")
        axes.text(1.04, y, tag if row.runs else "no scores", beside, va="top", color=tint, size=9)
        if not row.runs:
            continue
        _violin(axes, episodes[row.name], y, colour)
        axes.plot(row.interval, [y, y], color=INK, linewidth=1.6)
        axes.plot(row.mean, y, "D", color=INK, markersize=5.5)
        if not row.is_baseline:
            below = np.full(row.runs, y + 0.22)
            axes.plot(row.run_means, below, "o", color=colour, markersize=5.5, mec="white", mew=0.6)
    axes.margins(x=0.03)
    axes.text(1.04, -0.6, "mean", beside, va="bottom", color=MUTED, size=9)
    return figure


def intervals_figure(results: Results, findings: Findings) -> Figure:
    kinds = {"seed-level": BLUE, "pooled bootstrap": ORANGE}
    key = {f"95% {kind}": Line2D([], [], color=colour, lw=2.2) for kind, colour in kinds.items()}
    key["mean"] = Line2D([], [], color=INK, marker="D", linestyle="", ms=4.5)
    figure, axes = _rows(results, findings, key)
    for y, row in enumerate(findings.summaries):
        for interval, at, colour in zip(
            (row.interval, row.pooled_interval), (y - 0.15, y + 0.15), kinds.values(), strict=True
        ):
            axes.plot(interval, [at, at], color=colour, linewidth=2.2)
        axes.plot(row.mean, y - 0.15, "D", color=INK, markersize=4.5)
    return figure


def _rows(results: Results, findings: Findings, key: Mapping[str, Artist]) -> tuple[Figure, Axes]:
    rows = findings.summaries
    labels = [wrapped(row.name + " (baseline)" * row.is_baseline, _NAME_WIDTH, 4) for row in rows]
    pitch = max(0.42, 0.1 + 0.15 * max(label.count("\n") + 1 for label in labels))
    figure = new_figure(1.65 + pitch * len(rows), [*key.items()], findings.title)
    figure.set_layout_engine("constrained", w_pad=0.06, h_pad=0.08)
    axes = figure.subplots()
    axes.set_yticks(range(len(rows)), labels, size=9)
    subjects = [ranking.subject for ranking in findings.rankings]
    for label, row in zip(axes.get_yticklabels(), rows, strict=True):
        label.set_color(MUTED if row.is_baseline else INK)
        label.set_fontweight("bold" if row.name in subjects else "normal")
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xlabel(axis_label(results.heading(results.measure), 42))
    round_ticks(axes.xaxis)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    for y, (above, row) in enumerate(pairwise(rows)):
        if setting_of(above.factors) != setting_of(row.factors):
            axes.axhline(y + 0.5, color=MUTED, linewidth=0.8)
        elif row.is_baseline and not above.is_baseline:
            axes.axhline(y + 0.5, color=RULE, linewidth=1.2)
    return figure, axes


def _violin(axes: Axes, scores: Array, y: int, colour: str) -> None:
    # Scores that never vary have no density.
    if np.isclose(scores.min(), scores.max(), rtol=1e-9, atol=1e-100):
        return
    along = np.linspace(scores.min(), scores.max(), 150)
    density = gaussian_kde(scores, 0.15)(along)
    half = 0.42 * density / density.max()
    axes.fill_between(along, y - half, y + half, color=colour, alpha=0.25, linewidth=0)

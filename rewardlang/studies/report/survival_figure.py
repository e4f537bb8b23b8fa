"""The figure of how long evaluation episodes last."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rewardlang.plots.style import round_ticks
from rewardlang.studies.report.layout import looks, series_of, setting_title, with_panels
from rewardlang.studies.results import Results
from rewardlang.studies.statistics.comparisons import has_losses
from rewardlang.studies.statistics.settings import by_setting
from rewardlang.studies.statistics.survival import survival


def survival_figure(results: Results) -> Figure | None:
    """A panel for each setting. There is none if no episode ends before it is cut."""
    settings = list(by_setting(results).values())
    curves = {
        variant.name: survival(variant, setting)
        for setting in settings
        for variant in setting
        if any(run.lengths for run in variant.runs) and not has_losses(variant, results)
    }
    if all((shares == 1).all() for _, shares in curves.values()):
        return None
    named = looks((series_of(variant), variant) for variant in results.variants)
    styles = {name: {**look, "marker": ""} for name, look in named.items()}
    key = [(name, Line2D([], [], **style)) for name, style in styles.items()]
    titles = [setting_title(results, setting[0]) for setting in settings]
    figure, grid = with_panels(titles, key, "steps", "share of episodes still running")
    for axes, setting in zip(grid, settings, strict=True):
        for variant in (variant for variant in setting if variant.name in curves):
            (steps, shares), style = curves[variant.name], styles[series_of(variant)]
            axes.step(steps, shares.mean(axis=0), where="post", linewidth=1.5, **style)
            band = shares.min(axis=0), shares.max(axis=0)
            axes.fill_between(steps, *band, step="post", color=style["color"], alpha=0.12, lw=0)
        axes.set(xlim=(0, None), ylim=(0, 1.02))
        round_ticks(axes.xaxis, 5 if len(grid) == 1 else 3, integer=True)
    return figure

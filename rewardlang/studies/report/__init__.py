"""A study's report: one HTML file that needs no other, and its figures as PNG and PDF."""

from base64 import b64encode
from math import isnan
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from rewardlang.files import write_all
from rewardlang.plots.style import save, styled
from rewardlang.studies.report.best_episode import animate_variant
from rewardlang.studies.report.score_figures import intervals_figure, scores_figure
from rewardlang.studies.report.trade_off import trade_off_figure
from rewardlang.studies.report.training_figures import biased_curves, curves_figure, terms_figure
from rewardlang.studies.results import Results
from rewardlang.studies.statistics.pooled import RESAMPLES
from rewardlang.studies.statistics.seed_level import ALPHA
from rewardlang.studies.statistics.summaries import number, span
from rewardlang.studies.verdict import Findings, judge


def write_report(results: Results, *, episode: bool = True) -> Path:
    """Write `report.html` and `figures/` in the results' folder, and return the page's path.

    The episode loads a saved model, which unpickles it and so can run any code.
    """
    findings, folder = judge(results), results.folder / "figures"
    folder.mkdir(parents=True, exist_ok=True)
    images = _draw(results, findings, folder)
    caption, gif = "", folder / "episode.gif"
    gif.unlink(missing_ok=True)
    shown = next((ranking.best for ranking in findings.rankings if ranking.best), None)
    if episode and shown is not None:
        try:
            caption = animate_variant(results, shown, gif)
            images["episode"] = _embedded(gif)
        except Exception as failure:  # An environment can raise anything; the rest still stands.
            caption = f"No episode is shown: {failure}"
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number=number, span=span, p_value=_p_value)
    page = templates.get_template("report.html.jinja").render(
        results=results,
        findings=findings,
        images=images,
        caption=caption,
        biased=biased_curves(results),
        versions=sorted(
            {item for v in results.variants for run in v.runs for item in run.versions.items()}
        ),
        alpha=f"{ALPHA:.0%}",
        resamples=f"{RESAMPLES:,}",
    )
    path = results.folder / "report.html"
    write_all({path: page.encode()})
    return path


def _draw(results: Results, findings: Findings, folder: Path) -> dict[str, str]:
    images, has_scores = {}, any(row.runs for row in findings.summaries)
    with styled():
        figures = {
            "scores": scores_figure(results, findings) if has_scores else None,
            "intervals": intervals_figure(results, findings) if has_scores else None,
            "trade_off": trade_off_figure(results, findings) if has_scores else None,
            "curves": curves_figure(results),
            "terms": terms_figure(results),
        }
        for name, figure in figures.items():
            files = [folder / f"{name}.png", folder / f"{name}.pdf"]
            if figure is None:
                # One from an earlier report would pass for this one's.
                for file in files:
                    file.unlink(missing_ok=True)
            else:
                save(figure, *files)
                images[name] = _embedded(files[0])
    return images


def _embedded(image: Path) -> str:
    return f"data:image/{image.suffix[1:]};base64,{b64encode(image.read_bytes()).decode()}"


def _p_value(p: float) -> str:
    return "–" if isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"

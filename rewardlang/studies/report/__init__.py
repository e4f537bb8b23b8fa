"""A study's report: one HTML file that needs no other, and its figures and tables as files."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from rewardlang.files import write_all
from rewardlang.plots.style import save, styled
from rewardlang.studies.report.best_episode import animate_variant
from rewardlang.studies.report.factor_figures import factor_figures
from rewardlang.studies.report.score_figures import intervals_figure, scores_figure
from rewardlang.studies.report.survival_figure import survival_figure
from rewardlang.studies.report.tables import Table, tables_of
from rewardlang.studies.report.trade_off import trade_off_figure
from rewardlang.studies.report.training_figures import biased_curves, curves_figure, terms_figure
from rewardlang.studies.results import Results
from rewardlang.studies.statistics.pooled import RESAMPLES
from rewardlang.studies.statistics.seed_level import ALPHA
from rewardlang.studies.verdict import Findings, judge, rescored


class _Measured(NamedTuple):
    """What the report has for each measure."""

    heading: str
    verdict: str
    tables: dict[str, Table]
    images: dict[str, str]


def write_report(results: Results, *, episode: bool = True) -> Path:
    """Write `report.html`, `figures/` and `tables/` in the results' folder; return the page's path.

    The episode loads a saved model, which unpickles it and so can run any code.
    """
    findings, folder = judge(results), results.folder / "figures"
    folder.mkdir(parents=True, exist_ok=True)
    main = _by_measure(results, findings, "")
    extras = [
        _by_measure(rescored(results, index), extra, f"-{extra.measure.column}")
        for index, extra in enumerate(findings.extras)
    ]
    images = _draw(_figures(results, findings), folder, "")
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
    runs = [run for variant in results.variants for run in variant.runs]
    page = templates.get_template("report.html.jinja").render(
        results=results,
        findings=findings,
        main=main,
        extras=extras,
        images=images,
        caption=caption,
        biased=biased_curves(results),
        has_only_lengths=any(run.censored is None for run in runs),
        versions=sorted({item for run in runs for item in run.versions.items()}),
        alpha=f"{ALPHA:.0%}",
        resamples=f"{RESAMPLES:,}",
    )
    path = results.folder / "report.html"
    write_all({path: page.encode()})
    return path


def _by_measure(results: Results, findings: Findings, ending: str) -> _Measured:
    tables = tables_of(results, findings)
    for name, table in tables.items():
        texts = {"csv": table.as_csv(), "tex": table.as_latex()}
        for path, text in zip(
            _paths(results.folder / "tables", name + ending, texts), texts.values(), strict=True
        ):
            if table.rows:
                write_all({path: text.encode()})
            else:
                path.unlink(missing_ok=True)
    images = _draw(factor_figures(results, findings), results.folder / "figures", ending)
    return _Measured(results.heading(results.measure), findings.verdict, tables, images)


def _figures(results: Results, findings: Findings) -> Iterator[tuple[str, Figure | None]]:
    has_scores = any(row.runs for row in findings.summaries)
    yield "scores", scores_figure(results, findings) if has_scores else None
    yield "intervals", intervals_figure(results, findings) if has_scores else None
    yield "trade_off", trade_off_figure(results, findings) if has_scores else None
    yield "survival", survival_figure(results)
    yield "curves", curves_figure(results)
    yield "terms", terms_figure(results)


def _draw(
    figures: Iterable[tuple[str, Figure | None]], folder: Path, ending: str
) -> dict[str, str]:
    """`figures` must be made as they are asked for, which is within the style."""
    images = {}
    with styled():
        for name, figure in figures:
            files = _paths(folder, name + ending, ("png", "pdf"))
            if figure is None:
                # One from an earlier report would pass for this one's.
                for file in files:
                    file.unlink(missing_ok=True)
            else:
                save(figure, *files)
                images[name] = _embedded(files[0])
    return images


def _paths(folder: Path, name: str, suffixes: Iterable[str]) -> list[Path]:
    """The name holds users' words. LaTeX would take a dot in it for the start of the suffix."""
    return [folder / f"{re.sub(r'[^-_0-9A-Za-z]', _spelled, name)}.{end}" for end in suffixes]


def _spelled(found: re.Match[str]) -> str:
    return "-" if found[0] == "." else f"u{ord(found[0]):x}"


def _embedded(image: Path) -> str:
    return f"data:image/{image.suffix[1:]};base64,{b64encode(image.read_bytes()).decode()}"

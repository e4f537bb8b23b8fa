"""A study's tables, each of which is shown on the page and written as CSV and as LaTeX."""

import csv
import io
from collections.abc import Callable, Iterator
from math import isfinite, isnan
from typing import Any, NamedTuple

from rewardlang.studies.factors import variant_name
from rewardlang.studies.results import Results
from rewardlang.studies.statistics.summaries import number, span
from rewardlang.studies.store import inert
from rewardlang.studies.verdict import Findings
from rewardlang.syntax.latex import plain_text


def _p_value(p: float) -> str:
    return "–" if isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _outcome(word: str) -> str:
    return {"unclear": "no clear difference", "untested": "no verdict"}.get(word, word)


def _hundredths(value: float) -> str:
    return f"{round(value, 2) + 0.0:.2f}" if isfinite(value) else "–"


def _count(value: object) -> str:
    return "–" if value is None else str(value)


class Column(NamedTuple):
    """One with no `heading` is only in the CSV file, and one whose `field` starts with an
    underscore is everywhere else."""

    field: str
    heading: str = ""
    show: Callable[[Any], str] = str

    @property
    def is_number(self) -> bool:
        return self.show not in (str, _outcome)


class Table(NamedTuple):
    columns: list[Column]
    rows: list[dict[str, Any]]

    @property
    def shown(self) -> list[Column]:
        return [column for column in self.columns if column.heading]

    def as_csv(self) -> str:
        """Numbers in full, an interval as two columns, and nothing for what is unknown."""
        stored = [column for column in self.columns if not column.field.startswith("_")]
        ends = [("_low", "_high") if column.show is span else ("",) for column in stored]
        writer = csv.writer(file := io.StringIO())
        writer.writerow(c.field + end for c, own in zip(stored, ends, strict=True) for end in own)
        for row in self.rows:
            parts = (row[c.field] if c.show is span else [row.get(c.field)] for c in stored)
            writer.writerow(_csv_cell(value) for part in parts for value in part)
        return file.getvalue()

    def as_latex(self) -> str:
        def line(cells: Iterator[str]) -> str:
            return " & ".join(cells) + r" \\"

        alignment = "".join("r" if column.is_number else "l" for column in self.shown)
        lines = [
            r"% Needs \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line(plain_text(column.heading) for column in self.shown),
            r"\midrule",
            *(line(_latex_cell(column, row) for column in self.shown) for row in self.rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"


def _csv_cell(value: Any) -> Any:
    if isinstance(value, float) and not isfinite(value):
        return ""
    return inert(value) if isinstance(value, str) else value


def _latex_cell(column: Column, row: dict[str, Any]) -> str:
    text = column.show(row[column.field])
    return plain_text(text.replace("-", "−") if column.is_number else text)


_DIFFERENCE = [
    Column("difference", "Difference", number),
    Column("interval", "95% interval", span),
    Column("p"),
    Column("p_holm", "p (Holm)", _p_value),
    Column("outcome", "Outcome", _outcome),
]
_PAIR = [Column("name", "Variant"), Column("against", "Against")]
_POOLED = [
    Column("cohens_d", "Cohen's d", _hundredths),
    Column("probability_of_improvement", "P(better)", _hundredths),
    Column("pooled_p_bonferroni", "p (Bonferroni)", _p_value),
    Column("pooled_outcome", "Outcome", _outcome),
]


def tables_of(results: Results, findings: Findings) -> dict[str, Table]:
    compared = [vars(row) for row in findings.comparisons]
    columns = [*_PAIR, *_DIFFERENCE, Column("seeds_needed", "Seeds needed", _count), Column("test")]
    return {
        "scores": _scores(results, findings),
        "effects": _effects(results, findings),
        **{
            family: Table(columns, [row for row in compared if row["family"] == family])
            for family in ("variants", "baselines", "settings")
        },
        "pooled": Table([*_PAIR, Column("family"), *_POOLED], compared),
    }


def _scores(results: Results, findings: Findings) -> Table:
    factors = dict.fromkeys(key for variant in results.variants for key in variant.factors)
    columns = [
        Column("_name", "Variant"),
        Column("_runs", "Runs", _count),
        *map(Column, ("name", *factors, "is_baseline", "runs", "planned_runs")),
        Column("episodes", "Episodes", _count),
        Column("mean", results.label(results.measure, "Mean"), number),
        Column("interval", "95% interval", span),
        Column("interquartile_mean", "IQM", number),
        Column("pooled_interval", "", span),
    ]
    rows = [
        {
            **vars(row),
            **row.factors,
            "_name": row.name + " (baseline)" * row.is_baseline,
            "_runs": f"{row.runs}" + f" of {row.planned_runs}" * (row.runs != row.planned_runs),
        }
        for row in findings.summaries
    ]
    return Table(columns, rows)


def _effects(results: Results, findings: Findings) -> Table:
    columns = [
        Column("_level", "Value"),
        Column("_against", "Against"),
        *map(Column, ("factor", "level", "against", "ahead", "cases")),
        Column("_ahead", "Ahead in", _count),
        *_DIFFERENCE,
        Column("_depends_on", "Differs with"),
        Column("depends_on"),
    ]
    rows = [
        {
            **vars(row),
            "_level": variant_name({row.factor: row.level}),
            "_against": variant_name({row.factor: row.against}),
            "_ahead": f"{row.ahead} of {row.cases}",
            "_depends_on": ", ".join(results.factor_label(d.factor) for d in row.depends_on) or "–",
            "depends_on": " ".join(each.factor for each in row.depends_on),
        }
        for row in findings.effects
    ]
    return Table(columns, rows)

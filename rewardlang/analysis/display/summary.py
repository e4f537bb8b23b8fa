"""A spec's outline as a table of text, for the terminal and for notebooks."""

from html import escape

from rewardlang.analysis.display.outline import Entry, outline, reward_form, weighted_formula
from rewardlang.semantics.checker import Checked
from rewardlang.semantics.settings import literal
from rewardlang.syntax import tree
from rewardlang.syntax.formatter import one_line
from rewardlang.variants.map_edits import map_summary

HEADERS = ("term", "weight", "effective", "bounds", "formula")
_LEFT = 'style="text-align: left"'


def rows(checked: Checked) -> list[list[str]]:
    return [_row(entry) for entry in outline(checked)]


def notes(checked: Checked) -> list[str]:
    """What the rows leave out."""
    model, form = checked.model, reward_form(checked)
    discount = {} if model.discount is None else {"discount": model.discount}
    settings = {**model.param_values, **discount}
    metrics = [name for name in model.metrics if name not in dict(model.objectives)]
    lines = [
        f"These weights apply before: reward = {one_line(form)}" if form else "",
        ", ".join(f"{key} = {literal(value)}" for key, value in settings.items()),
        *(f"map {name}: {map_summary(grid)}" for name, grid in model.maps.items()),
        *(f"field {name} = {formula}" for name, formula in field_formulas(checked).items()),
        *(f"cost {name} = {formula}" for name, formula in cost_formulas(checked).items()),
        *(
            f"objective {name} over {rule.over} better {rule.better}"
            for name, rule in model.objectives
        ),
        "metrics: " + ", ".join(metrics) if metrics else "",
    ]
    return [line for line in lines if line]


def field_formulas(checked: Checked) -> dict[str, str]:
    fields = (each for each in checked.statements if isinstance(each, tree.MapField))
    return {field.name.value: one_line(field.value) for field in fields}


def cost_formulas(checked: Checked) -> dict[str, str]:
    costs = (each for each in checked.statements if isinstance(each, tree.Cost))
    return {cost.name.value: weighted_formula(cost) for cost in costs}


def as_html(checked: Checked) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(f'<{tag} {_LEFT}>{cell}</{tag}>' for cell in cells)}</tr>"

    body = [line("td", [_code(cell) for cell in row]) for row in rows(checked)]
    head = f"<caption {_LEFT}>{_code(checked.name)}</caption>{line('th', list(HEADERS))}"
    below = [f"<p>{_code(note)}</p>" for note in notes(checked)]
    return "\n".join(["<table>", head, *body, "</table>", *below])


def _code(text: str) -> str:
    """MathJax leaves `$` alone inside a code element."""
    return f'<code style="white-space: pre-wrap; background: none">{escape(text)}</code>'


def _row(entry: Entry) -> list[str]:
    *parents, own = entry.path.split(".")
    label = "  " * len(parents) + own + ("" if entry.kind == "term" else f" ({entry.kind})")
    effective = "varies" if entry.effective_weight is None else f"{entry.effective_weight:+.6g}"
    formula = ("Φ: " if entry.kind == "potential" else "") + (entry.formula or "")
    if entry.pays is not None and (entry.pays or not entry.dropped):
        formula += f"  (always gives {entry.pays:+.6g})"
    low, high = entry.bounds
    bounds = f"[{low:.6g}, {high:.6g}]" + " or NaN" * entry.may_be_nan
    return [label, entry.weight, "dropped" if entry.dropped else effective, bounds, formula]

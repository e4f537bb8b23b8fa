"""A spec's tree of terms, with the weight that each one really carries."""

import re
from dataclasses import dataclass

from rewardlang.semantics.checker import Checked
from rewardlang.semantics.formulas import assemble
from rewardlang.semantics.unrolling import static_value
from rewardlang.syntax import tree


@dataclass(frozen=True)
class Entry:
    """A number is None where it varies from step to step."""

    path: str
    kind: str
    dropped: bool
    weight: str
    effective_weight: float | None
    formula: str | None
    pays: float | None


def outline(checked: Checked) -> list[Entry]:
    model = checked.model
    formulas, params = assemble(model), model.param_values
    entries = []
    for path, component in model.by_path.items():
        statement = checked.terms[path]
        weight = static_value(formulas.weights[path], params)
        pays = static_value(formulas.terms[path], params) if component.value else None
        entries.append(
            Entry(
                path=path,
                kind=component.kind,
                dropped=model.is_dropped(component),
                weight=one_line(statement.weight) if statement.weight else "1",
                effective_weight=weight if isinstance(weight, float) else None,
                formula=one_line(statement.value) if statement.value else None,
                pays=pays if isinstance(pays, float) else None,
            )
        )
    return entries


def reward_form(checked: Checked) -> tree.Expr | None:
    return next((s.value for s in checked.statements if isinstance(s, tree.Reward)), None)


def one_line(expression: tree.Expr) -> str:
    uncommented = re.sub(r"""("[^"\n]*"|'[^'\n]*')|#.*""", r"\1", expression.span.text)
    return " ".join(uncommented.split()).replace("( ", "(").replace(" )", ")")

"""`rewardlang show`."""

from dataclasses import asdict
from typing import Annotated

import typer

from rewardlang.analysis.equations import equations
from rewardlang.analysis.outline import Entry, one_line, outline, reward_form
from rewardlang.cli.options import Json, SetOption, SpecArgument, load_spec
from rewardlang.cli.output import print_json, print_table, say
from rewardlang.semantics.settings import literal


def show(
    name: SpecArgument,
    sets: SetOption = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print equations (amsmath).")] = False,
    as_json: Json = False,
) -> None:
    """Print the tree of terms, each with the weight that it really carries and its bounds.

    Example: rewardlang show epidemic/potential_field --set movement.weight=0.5
    """
    spec = load_spec(name, sets)
    checked = spec._checked
    entries, form = outline(checked), reward_form(checked)
    if as_json:
        print_json(
            {
                "world": spec.world,
                "discount": spec.discount,
                "params": spec.params,
                "terms": {entry.path: asdict(entry) for entry in entries},
                "reward": one_line(form) if form else None,
                "metrics": list(checked.model.metrics),
                "latex": equations(checked) if latex else None,
            }
        )
        return
    if latex:
        say(equations(checked))
        return
    print_table(["term", "weight", "effective", "bounds", "formula"], map(_row, entries))
    settings = {**spec.params, **({} if spec.discount is None else {"discount": spec.discount})}
    notes = [f"These weights apply before: reward = {one_line(form)}"] if form else []
    notes += [", ".join(f"{key} = {literal(value)}" for key, value in settings.items())]
    notes += ["metrics: " + ", ".join(checked.model.metrics)] if checked.model.metrics else []
    if any(notes):
        say("\n" + "\n".join(filter(None, notes)))


def _row(entry: Entry) -> list[str]:
    *parents, own = entry.path.split(".")
    label = "  " * len(parents) + own + ("" if entry.kind == "term" else f" ({entry.kind})")
    effective = "varies" if entry.effective_weight is None else f"{entry.effective_weight:+.6g}"
    formula = ("Φ: " if entry.kind == "potential" else "") + (entry.formula or "")
    if entry.pays is not None and (entry.pays or not entry.dropped):
        formula += f"  (always pays {entry.pays:+.6g})"
    low, high = entry.bounds
    bounds = f"[{low:.6g}, {high:.6g}]" + " or NaN" * entry.may_be_nan
    return [label, entry.weight, "dropped" if entry.dropped else effective, bounds, formula]

"""`rewardlang show`."""

import textwrap
from typing import Annotated

import typer

from rewardlang.analysis.display import sentences, summary
from rewardlang.analysis.display.equations import equations
from rewardlang.analysis.display.outline import outline, reward_form
from rewardlang.cli.options import Json, SetOption, SpecArgument, load_spec
from rewardlang.cli.output import print_json, print_table, say
from rewardlang.fields import Grid
from rewardlang.syntax.formatter import one_line


def show(
    name: SpecArgument,
    sets: SetOption = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print equations (amsmath).")] = False,
    as_json: Json = False,
) -> None:
    """Print the terms with their effective weights and bounds, and what each one rewards.

    Example: rewardlang show epidemic/potential_field --set movement.weight=0.5
    """
    spec = load_spec(name, sets)
    checked = spec.checked
    if as_json:
        entries, form = outline(checked), reward_form(checked)
        print_json(
            {
                "world": spec.world,
                "discount": spec.discount,
                "params": spec.params,
                "maps": {key: _map_facts(grid) for key, grid in spec.maps.items()},
                "fields": summary.field_formulas(checked),
                "terms": {entry.path: entry for entry in entries},
                "wants": sentences.facts(checked),
                "reward": one_line(form) if form else None,
                "costs": summary.cost_formulas(checked),
                "metrics": list(checked.model.metrics),
                "latex": equations(checked) if latex else None,
            }
        )
        return
    if latex:
        say(equations(checked))
        return
    print_table(summary.HEADERS, summary.rows(checked))
    if notes := summary.notes(checked):
        say("\n" + "\n".join(notes))
    if lines := sentences.lines(checked):
        say("\n" + "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines))


def _map_facts(grid: Grid) -> dict[str, object]:
    options = {key: getattr(grid, key) for key in ("shape", "cell_size", "diagonal", "origin")}
    return {**options, "axes": grid.axes, "regions": list(grid.regions)}

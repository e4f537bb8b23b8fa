"""`rewardlang solve`."""

from typing import Annotated, Any

import typer

from rewardlang.cli.options import Json, SetOption, SpecArgument
from rewardlang.cli.output import print_json
from rewardlang.cli.playing import load_for_play, playing


@playing("world", "inputs", "settings", "progress")
def solve(
    name: SpecArgument,
    against: Annotated[
        str | None,
        typer.Option(metavar="BASE", help="The baseline; by default the world's own reward."),
    ] = None,
    sets: SetOption = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find the best policy on a finite world. Exits 1 unless it is the baseline's too.

    Example: rewardlang solve arena/exponential --against arena/sparse
    """
    # These bring in scipy and Gymnasium, which are slow to import.
    import rewardlang
    from rewardlang.cli.printing.solutions import print_solution, summary

    found = rewardlang.solve(load_for_play(name, sets), against, **options)
    if as_json:
        print_json(summary(found))
    else:
        print_solution(found)
    if found.verdict != "agree":
        raise typer.Exit(1)

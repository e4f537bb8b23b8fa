"""`rewardlang solve`."""

from typing import Annotated

import typer

from rewardlang.cli.options import Json, SetOption, SpecArgument, assignments
from rewardlang.cli.output import print_json
from rewardlang.cli.playing import (
    EnvOption,
    ProgressOption,
    WorldOption,
    chosen_simulator,
    load_for_play,
)


def solve(
    name: SpecArgument,
    against: Annotated[
        str | None,
        typer.Option(metavar="BASE", help="The baseline; by default the world's own reward."),
    ] = None,
    world: WorldOption = None,
    sets: SetOption = None,
    env: EnvOption = None,
    progress: ProgressOption = None,
    as_json: Json = False,
) -> None:
    """Find the best policy on a finite world. Exits 1 unless it is the baseline's too.

    Example: rewardlang solve arena/exponential --against arena/sparse
    """
    # These bring in scipy and Gymnasium, which are slow to import.
    import rewardlang
    from rewardlang.cli.printing.solutions import print_solution, summary

    chosen_simulator(world)
    spec, settings = load_for_play(name, sets), assignments(env)
    found = rewardlang.solve(spec, against, world=world, settings=settings, progress=progress)
    if as_json:
        print_json(summary(found))
    else:
        print_solution(found)
    if found.verdict != "agree":
        raise typer.Exit(1)

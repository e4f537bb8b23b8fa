"""`rewardlang diff`."""

from pathlib import Path
from typing import Annotated

import typer

from rewardlang.cli.options import Json
from rewardlang.cli.output import print_json, say
from rewardlang.cli.printing.witnesses import CAVEAT, TimeLimit, print_routes


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="A .reward file, or a library name.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The one to compare with it.")],
    recording: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take EPIC's transitions from a recording.")
    ] = None,
    time_limit: TimeLimit = 10.0,
    as_json: Json = False,
) -> None:
    """Say whether two rewards are identical, rescaled, shaped or different.

    Example: rewardlang diff epidemic/constant epidemic/combined
    """
    from rewardlang import verdicts  # sympy is slow to import.

    found = verdicts.diff(a, b, recording=recording, time_limit=time_limit)
    if as_json:
        print_json(found)
        return
    say(f"{found.relation}: {found.reason}")
    if found.potential:
        say(f"  Φ = {found.potential}")
    if found.witness:
        print_routes(found.witness)
        say(f"  {CAVEAT}")
    changes = ", ".join(f"{path} {change}" for path, change in found.terms.items())
    say(f"terms: {changes or 'none changed'}")
    distance = "undefined:" if found.epic is None else f"{found.epic:.4f}"
    say(f"EPIC distance: {distance} {found.epic_note}")

"""`rewardlang prove` and `diff`."""

from pathlib import Path
from typing import Annotated

import typer

from rewardlang.cli.options import EnvOption, Json, SetOption, SpecArgument, assignments, load_spec
from rewardlang.cli.output import print_json, say
from rewardlang.cli.printing.witnesses import CAVEAT, print_routes

TimeLimit = Annotated[
    float, typer.Option(metavar="SECONDS", help="After this long the answer is `unknown`.")
]


def prove(
    name: SpecArgument,
    terms: Annotated[
        list[str] | None,
        typer.Option("--term", metavar="PATH", help="Only this term, or the sum of this block."),
    ] = None,
    sets: SetOption = None,
    env: EnvOption = None,
    time_limit: TimeLimit = 10.0,
    as_json: Json = False,
) -> None:
    """Decide for each term whether it is potential-based. Exits 1 unless all are proved.

    Example: rewardlang prove arena/linear_potential --term closeness
    """
    from rewardlang import verdicts  # sympy is slow to import.

    spec = load_spec(name, sets, env)
    proofs = verdicts.prove(spec, terms or (), time_limit=time_limit)
    if as_json:
        print_json({"discount": spec.discount, "terms": proofs, "note": CAVEAT})
    for path, proof in () if as_json else proofs.items():
        say(f"{path}: {proof.verdict}: {proof.reason}")
        if proof.potential:
            say(f"  Φ = {proof.potential}")
        if proof.verdict == "refuted":
            print_routes(proof.witness)
        if proof.hint:
            say(f"  hint: {proof.hint}")
    if not as_json and any(proof.verdict == "refuted" for proof in proofs.values()):
        say(f"\n{CAVEAT}")
    if any(proof.verdict != "proved" for proof in proofs.values()):
        raise typer.Exit(1)


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="A .reward file, or a library name.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The one to compare with it.")],
    recording: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take EPIC's transitions from a recording.")
    ] = None,
    env: EnvOption = None,
    time_limit: TimeLimit = 10.0,
    as_json: Json = False,
) -> None:
    """Say whether two rewards are identical, rescaled, shaped or different.

    Example: rewardlang diff epidemic/constant epidemic/combined
    """
    from rewardlang import verdicts  # sympy is slow to import.

    found = verdicts.diff(
        a, b, recording=recording, settings=assignments(env), time_limit=time_limit
    )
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

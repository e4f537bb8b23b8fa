"""`rewardlang test`."""

# ruff: noqa: PT028 (this is a command, not a pytest test)

from collections import Counter
from typing import Annotated

import typer

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.properties import runner
from rewardlang.cli.options import EnvOption, Json, SetOption, SpecArgument, load_spec
from rewardlang.cli.output import print_json, print_table, say


def test(
    spec: SpecArgument,
    sets: SetOption = None,
    env: EnvOption = None,
    examples: Annotated[
        int, typer.Option(metavar="N", help="Transitions or episodes for each check.")
    ] = runner.EXAMPLES,
    seed: Annotated[
        int, typer.Option(metavar="S", help="The same seed gives the same examples.")
    ] = 0,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="Stop after this long, and say so.")
    ] = runner.TIME_LIMIT,
    as_json: Json = False,
) -> None:
    """Prove each property or find a counterexample. Also run the checks that every spec gets.

    Example: rewardlang test epidemic/potential_field
    """
    checked, deadline = load_spec(spec, sets, env).checked, Deadline(time_limit)
    outcomes = runner.run(checked, (), examples, seed, time_limit)
    results = {name: "proved" if each.proved else each.status for name, each in outcomes.items()}
    counts = Counter(results.values())
    if as_json:
        print_json({"seed": seed, "properties": outcomes})
    else:
        for message in filter(None, (outcome.message for outcome in outcomes.values())):
            say(message + "\n")
        rows = [(name, results[name], outcome.examples) for name, outcome in outcomes.items()]
        print_table(["property", "result", "examples"], rows)
        if counts["proved"]:
            say("\nProofs are over the reals, and rely on the declared ranges and any assumptions.")
        say(f"\n{spec}: {', '.join(f'{n} {status}' for status, n in sorted(counts.items()))}")
        if deadline.has_passed:
            say(f"The time limit of {time_limit:g} s cut the search short; raise --time-limit.")
    if counts["failed"]:
        raise typer.Exit(1)

"""`rewardlang check`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from rewardlang import checking
from rewardlang.cli.options import EnvOption, Json, SetOption, SpecsArgument, assignments
from rewardlang.cli.output import counted, print_json, say
from rewardlang.spec import SpecLike, load
from rewardlang.syntax.diagnostics import Diagnostic
from rewardlang.variants.edits import placed_in


def check(
    specs: SpecsArgument,
    sets: SetOption = None,
    env: EnvOption = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="Stop looking for warnings after this long.")
    ] = 10.0,
    as_json: Json = False,
) -> None:
    """Report every error and warning in a spec.

    Example: rewardlang check epidemic/potential_field
    """
    found: list[Diagnostic] = []
    for name in specs:
        own = _diagnostics(
            name, sets, partial(checking.check, settings=assignments(env), time_limit=time_limit)
        )
        found += own
        if not as_json:
            say("\n\n".join([*map(str, own), f"{name}: {_summary(own)}"]))
    if as_json:
        print_json({"diagnostics": [diagnostic.as_dict() for diagnostic in found]})
    if any(strict or diagnostic.severity == "error" for diagnostic in found):
        raise typer.Exit(1)


def _diagnostics(
    name: str, sets: list[str] | None, run: Callable[[SpecLike], list[Diagnostic]]
) -> list[Diagnostic]:
    if not sets:
        return run(name)
    original = load(name)
    found = run(original.with_params(assignments(sets)))
    return [placed_in(original.checked, each) for each in found]


def _summary(found: list[Diagnostic]) -> str:
    counts = {kind: sum(item.severity == kind for item in found) for kind in ("error", "warning")}
    parts = [counted(count, kind) for kind, count in counts.items() if count]
    return ", ".join(parts) or "ok"

"""`rewardlang exploit` and `repair`. They import scipy and Gymnasium late, which are slow."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rewardlang
from rewardlang.cli.options import Json, SetOption, SpecArgument
from rewardlang.cli.output import print_json, say
from rewardlang.cli.playing import load_for_play, playing
from rewardlang.files import replacing

Steps = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Environment steps per search; by default 300,000, or a million in a built-in world.",
    ),
]
TimeLimit = Annotated[
    float, typer.Option(metavar="SECONDS", help="Stop searching after this long.")
]
Tolerance = Annotated[
    float,
    typer.Option(
        help="How far the best-paid behaviour may miss the best objective, as a fraction of the "
        "range of objectives found."
    ),
]
Seed = Annotated[int, typer.Option(metavar="S", help="The seed of the search.")]
Progress = Annotated[
    float | None, typer.Option(metavar="P", help="The fixed value of `progress`; 1 by default.")
]


@playing("world", "inputs", "settings")
def exploit(
    name: SpecArgument,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.npz",
            help="Save the two episodes here, with a picture beside them. By default they go under "
            "results/, if an exploit is found.",
        ),
    ] = None,
    steps: Steps = None,
    time_limit: TimeLimit = 60,
    tolerance: Tolerance = 0.25,
    seed: Seed = 0,
    progress: Progress = None,
    sets: SetOption = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Search for behaviour that is paid well but misses the objective. Exits 1 if there is one.

    Example: rewardlang exploit gallery/pole_quits
    """
    from rewardlang.cli.printing import exploits
    from rewardlang.rollouts.recording_file import check_destination

    if out:
        check_destination(out)
    spec = load_for_play(name, sets)
    limits = {"steps": steps, "time_limit": time_limit, "seed": seed, "tolerance": tolerance}
    found = rewardlang.exploit(spec, progress=progress, **limits, **options)  # type: ignore[arg-type]
    if not as_json:
        exploits.print_exploit(found)
    files = exploits.save(found, out, name, as_json) if out or found.verdict == "exploited" else {}
    if as_json:
        print_json(exploits.summary(found) | files)
    if found.verdict == "exploited":
        raise typer.Exit(1)


@playing("world", "inputs", "settings")
def repair(
    name: SpecArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.reward", help="Write the repaired spec here.")
    ] = None,
    weight: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Also let this term's weight change.")
    ] = None,
    margin: Annotated[
        float,
        typer.Option(help="How far ahead the wanted behaviour must be, above 0 and at most 1."),
    ] = 0.6,
    recording: Annotated[
        str | None, typer.Option(metavar="FILE.npz", help="The episodes that --rankings ranks.")
    ] = None,
    rankings: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.csv", help="Fit your ranking of those episodes, instead of the objective."
        ),
    ] = None,
    steps: Steps = None,
    time_limit: TimeLimit = 60,
    tolerance: Tolerance = 0.25,
    seed: Seed = 0,
    progress: Progress = None,
    sets: SetOption = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find the smallest change of params that removes the exploits. Exits 1 if that fails.

    Example: rewardlang repair gallery/pole_quits --out pole.reward
    """
    from rewardlang.cli.printing import exploits
    from rewardlang.rollouts.recording_file import check_destination

    if out:
        check_destination(out, ".reward")
    options |= {"steps": steps, "time_limit": time_limit, "seed": seed, "tolerance": tolerance}
    options |= {"weights": weight or (), "margin": margin, "progress": progress}
    fixed = rewardlang.repair(
        load_for_play(name, sets), recording=recording, rankings=rankings, **options
    )
    is_sound, files = fixed.verdict in ("repaired", "none_needed"), {}
    if not as_json:
        exploits.print_repair(fixed)
    if out and is_sound:
        with replacing(out) as temporary:
            temporary.write_text(fixed.spec.source, encoding="utf-8")
        files = {"spec": str(out)}
        if not as_json:
            say(f"Wrote {out}")
    for found in fixed.searches if fixed.verdict == "not_by_weights" else ():
        if found.recording is fixed.recording:
            files = exploits.save(found, None, name, as_json)
    if as_json:
        own = {
            key: getattr(fixed, key)
            for key in ("verdict", "reason", "changes", "pair", "discount", "audit")
        }
        print_json(own | {"searches": [*map(exploits.summary, fixed.searches)]} | files)
    if not is_sound:
        raise typer.Exit(1)

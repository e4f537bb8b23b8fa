"""`rewardlang plot`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rewardlang.cli.options import SetOption, SpecsArgument, assignments
from rewardlang.cli.output import counted, say
from rewardlang.cli.playing import completed, flag, load_for_play, playing
from rewardlang.spec import load

_DEFAULT_STEP = 10


@playing("world", "inputs", "policy", "seed", "settings", "vec_normalize")
def plot(
    names: SpecsArgument,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to write: .png, .pdf or .svg.")
    ] = Path("plot.png"),
    term: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A term, group, metric or `reward`; by default all."),
    ] = None,
    over: Annotated[
        list[str] | None,
        typer.Option(
            metavar="INPUT[=LOW:HIGH]",
            help="What to vary: one number, two, or a vector[2]. By default each panel chooses.",
        ),
    ] = None,
    at: Annotated[
        list[str] | None, typer.Option(metavar="INPUT=VALUE", help="Hold an input at this value.")
    ] = None,
    fields: Annotated[
        bool, typer.Option("--fields", help="Draw the fields that the specs declare.")
    ] = False,
    policies: Annotated[
        bool, typer.Option("--policies", help="Draw the optimal policies, as `solve` finds them.")
    ] = False,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="BASE",
            help="Compare policies with this spec's, and not the world's own reward.",
        ),
    ] = None,
    step: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"The scene's step; {_DEFAULT_STEP} by default."),
    ] = None,
    no_scene: Annotated[
        bool, typer.Option("--no-scene", help="Play no episode; hold each input mid-range.")
    ] = False,
    sets: SetOption = None,
    **options: Any,
) -> None:
    """Draw a reward's terms against their inputs, its fields, or its optimal policy.

    Example: rewardlang plot epidemic/combined --over agent.position --out scene.png
    """
    # These bring in matplotlib, scipy and Gymnasium, which are slow to import.
    from rewardlang.plots import held_inputs, terms
    from rewardlang.plots.fields import field_sheet
    from rewardlang.plots.policies import policy_sheet
    from rewardlang.plots.sheet import check_out, write
    from rewardlang.rollouts.simulators import by_name

    check_out(out)
    of_play = [*options, *["step"] * bool(step)]
    of_terms = _given({"term": term, "over": over, "no-scene": no_scene})
    specs, held = by_name(load_for_play(name, sets) for name in names), assignments(at)
    notes: list[str] = []
    if fields:
        others = _given({"at": at, "policies": policies, "against": against is not None})
        _refuse("--fields", of_play + of_terms + others)
        sheet = field_sheet(specs)
    elif policies or against is not None:
        of_scene = [name for name in of_play if name not in ("world", "inputs", "settings")]
        _refuse("--policies" if policies else "--against", of_scene + of_terms)
        sheet = policy_sheet(specs, None if against is None else load(against), held, **options)
    else:
        asked, notes = completed({} if no_scene else options, specs)
        if no_scene or not (asked.world or any(spec.world for spec in specs.values())):
            _refuse("--no-scene" if no_scene else "a spec that has no world", of_play)
            scenes = {name: held_inputs.made_up(spec) for name, spec in specs.items()}
        else:
            scenes = held_inputs.sampled(specs, step or _DEFAULT_STEP, asked)
        sheet = terms.term_sheet(scenes, term or [], over or [], held)
    write(sheet, out)
    say(f"Wrote {counted(len(sheet.panels), 'panel')} to {out}")
    for note in notes:
        say(note)


def _given(options: dict[str, Any]) -> list[str]:
    return [name for name, value in options.items() if value]


def _refuse(kind: str, given: list[str]) -> None:
    for name in given:
        hint = "; --set changes a spec's map or params" * (name == "settings")
        raise ValueError(f"{flag(name)} has no use with {kind}{hint}")

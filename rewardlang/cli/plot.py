"""`rewardlang plot`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rewardlang.cli.options import SetOption, assignments
from rewardlang.cli.output import say
from rewardlang.cli.playing import (
    EnvOption,
    PolicyOption,
    SeedOption,
    VecNormalizeOption,
    WorldOption,
    chosen_simulator,
    load_for_play,
    statistics,
)
from rewardlang.spec import load

_DEFAULT_STEP = 10


def plot(
    names: Annotated[
        list[str], typer.Argument(metavar="SPEC...", help=".reward files, or names in the library.")
    ],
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
        typer.Option(metavar="BASE", help="Draw policies beside this one's, not the world's own."),
    ] = None,
    world: WorldOption = None,
    policy: PolicyOption = None,
    seed: SeedOption = None,
    step: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"The scene's step; {_DEFAULT_STEP} by default."),
    ] = None,
    no_scene: Annotated[
        bool, typer.Option("--no-scene", help="Play nothing: hold each input mid-range.")
    ] = False,
    sets: SetOption = None,
    env: EnvOption = None,
    vec_normalize: VecNormalizeOption = None,
) -> None:
    """Draw a reward's terms against their inputs, its fields, or its optimal policy.

    Example: rewardlang plot epidemic/combined --over agent.position --out scene.png
    """
    # These bring in matplotlib, scipy and Gymnasium, which are slow to import.
    from rewardlang.plots import held_inputs, terms
    from rewardlang.plots.fields import field_sheet
    from rewardlang.plots.policies import policy_sheet
    from rewardlang.plots.sheet import check_out, write
    from rewardlang.rollouts.scoring import by_name
    from rewardlang.rollouts.simulators import shared_simulator

    check_out(out)
    of_scene = {"policy": policy, "seed": seed, "step": step, "vec-normalize": vec_normalize}
    of_world: dict[str, Any] = {"world": world, "env": env or None}
    of_terms = {"term": term or None, "over": over or None, "no-scene": no_scene or None}
    simulator, settings, held = chosen_simulator(world), assignments(env), assignments(at)
    specs = by_name(load_for_play(name, sets) for name in names)
    if fields:
        others = {"at": at or None, "policies": policies or None, "against": against}
        _refuse("--fields", of_scene | of_world | of_terms | others)
        sheet = field_sheet(specs)
    elif policies or against is not None:
        _refuse("--policies" if policies else "--against", of_scene | of_terms)
        base = None if against is None else load(against)
        sheet = policy_sheet(specs, base, world, settings, held)
    else:
        if no_scene or not (simulator or any(spec.world for spec in specs.values())):
            _refuse("--no-scene" if no_scene else "a spec that has no world", of_scene | of_world)
            scenes = {name: held_inputs.made_up(spec) for name, spec in specs.items()}
        else:
            how = "random" if policy is None else policy, seed or 0, step or _DEFAULT_STEP
            scenes = held_inputs.sampled(
                specs, shared_simulator(specs, simulator), *how, settings, statistics(vec_normalize)
            )
        sheet = terms.term_sheet(scenes, term or [], over or [], held)
    write(sheet, out)
    say(f"Wrote {len(sheet.panels)} panel{'s' * (len(sheet.panels) != 1)} to {out}")


def _refuse(kind: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if value is not None:
            hint = "; --set changes a spec's map or params" * (name == "env")
            raise ValueError(f"--{name} has no use with {kind}{hint}")

"""`rewardlang watch`."""

from pathlib import Path
from typing import Annotated

import typer

from rewardlang.cli.options import SetOption, SpecArgument, assignments
from rewardlang.cli.output import say
from rewardlang.cli.playing import (
    EnvOption,
    PolicyOption,
    ProgressOption,
    SeedOption,
    VecNormalizeOption,
    WorldOption,
    chosen_simulator,
    load_for_play,
    progress_note,
    statistics,
)


def watch(
    name: SpecArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.gif", help="Where to write.")] = Path(
        "episode.gif"
    ),
    world: WorldOption = None,
    policy: PolicyOption = None,
    seed: SeedOption = None,
    steps: Annotated[int, typer.Option(metavar="N", help="Stop after this many steps.")] = 100,
    sets: SetOption = None,
    env: EnvOption = None,
    progress: ProgressOption = None,
    vec_normalize: VecNormalizeOption = None,
) -> None:
    """Write a GIF of one episode beside the values of the spec's terms.

    Example: rewardlang watch epidemic/potential_field --policy greedy --out greedy.gif
    """
    simulator, spec, settings = chosen_simulator(world), load_for_play(name, sets), assignments(env)

    from rewardlang.plots.animation import animate
    from rewardlang.rollouts.replay import reads_progress

    length = animate(
        spec,
        out,
        simulator,
        "random" if policy is None else policy,
        seed or 0,
        steps,
        settings,
        progress,
        statistics(vec_normalize),
    )
    say(f"Wrote {length} step{'s' * (length != 1)} to {out}")
    if reads_progress(spec):
        say(progress_note(progress))

"""`rewardlang watch`."""

from pathlib import Path
from typing import Annotated

import typer

from rewardlang.cli.options import SetOption, SpecArgument, assignments, load_spec
from rewardlang.cli.output import say
from rewardlang.cli.score import EnvOption, PolicyOption, SeedOption


def watch(
    name: SpecArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.gif", help="Where to write.")] = Path(
        "episode.gif"
    ),
    policy: PolicyOption = "random",
    seed: SeedOption = 0,
    steps: Annotated[int, typer.Option(metavar="N", help="Stop after this many steps.")] = 100,
    sets: SetOption = None,
    env: EnvOption = None,
) -> None:
    """Write a GIF of one episode beside the values of the spec's terms.

    Example: rewardlang watch epidemic/potential_field --policy greedy --out greedy.gif
    """
    spec, settings = load_spec(name, sets), assignments(env)

    from rewardlang.wrappers.animation import animate

    length = animate(spec, out, policy, seed, steps, settings)
    say(f"Wrote {length} step{'s' * (length != 1)} to {out}")

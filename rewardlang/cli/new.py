"""`rewardlang new`."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from rewardlang import catalogue
from rewardlang.cli.output import say
from rewardlang.files import write_all
from rewardlang.rollouts.simulators import find_simulator


def new(
    world: Annotated[str, typer.Option(metavar="ID", help="A world or a Gymnasium id.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default, named after the world.")
    ] = None,
) -> None:
    """Write a first spec for a world, with a list of what it can read. It replaces no file.

    Example: rewardlang new --world Pendulum-v1 swing.reward
    """
    simulator = find_simulator(world)
    text = catalogue.starter(simulator)
    stem = re.sub(r"-v\d+$", "", simulator.name).rpartition("/")[2].lower()
    path = file or Path(f"{stem}.reward")
    if os.path.lexists(path):
        raise ValueError(f"{path}: File exists; name another")
    write_all({path: text.encode()})
    say(f"Wrote {path}. Try: rewardlang score {shlex.quote(str(path))}")

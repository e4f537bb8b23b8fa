"""`rewardlang new` and `list`."""

import os
import re
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from rewardlang import catalogue
from rewardlang.cli.options import Json
from rewardlang.cli.output import print_json, print_table, say
from rewardlang.files import write_all
from rewardlang.loading.library import library_names
from rewardlang.loading.worlds import all_worlds
from rewardlang.rollouts.simulators import Simulator, find_simulator
from rewardlang.shell import command_line


def new(
    context: typer.Context,
    world: Annotated[str, typer.Option(metavar="ID", help="A world or a Gymnasium id.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default, named after the world.")
    ] = None,
) -> None:
    """Write a first spec for a world, with a list of what it can read. It replaces no file.

    Example: rewardlang new --world Pendulum-v1 swing.reward
    """
    simulator = _registered(world)
    text = catalogue.starter(simulator)
    stem = re.sub(r"-v\d+$", "", simulator.name).rpartition("/")[2].lower()
    path = file or Path(f"{stem}.reward")
    if os.path.lexists(path):
        raise ValueError(f"{path}: File exists; give another file name")
    write_all({path: text.encode()})
    root, module = context.find_root(), world.rpartition(":")[0]
    modules = [*(root.params["modules"] or ()), *filter(None, [module])]
    imports = [word for name in modules for word in ("--import", name)]
    words = command_line(*imports, "score", *["--"] * str(path).startswith("-"), path)
    say(f"Wrote {path}. Try: {root.info_name} {words}")


def listing(
    world: Annotated[
        str | None, typer.Argument(metavar="[WORLD]", help="A world or Gymnasium id to describe.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the library and the worlds, or what a spec can read in one world.

    Example: rewardlang list Pendulum-v1
    """
    if world is None:
        _list_everything(as_json)
    elif as_json:
        print_json(_description(_registered(world)))
    else:
        _describe(_registered(world))


def _registered(world: str) -> Simulator:
    if (simulator := find_simulator(world)).factory:
        raise ValueError(
            f"`{world}` is a function, which a spec cannot name; declare the inputs yourself, as "
            f"in `input x: number from obs[0]`, and run the spec with --world {world}"
        )
    return simulator


def _list_everything(as_json: bool) -> None:
    specs, studies = catalogue.library_specs(), catalogue.library_studies()
    maps, simulators = library_names(".map"), [find_simulator(name) for name in all_worlds()]
    if as_json:
        worlds = {simulator.name: _description(simulator) for simulator in simulators}
        print_json({"specs": specs, "studies": studies, "maps": maps, "worlds": worlds})
        return
    print_table(["spec", "about"], specs.items())
    say()
    print_table(["study", "about"], studies.items())
    say("\n" + textwrap.fill(f"maps: {', '.join(maps)}", 100, subsequent_indent="  ") + "\n")
    rows = [
        [simulator.name, simulator.env_id, ", ".join(_roots(simulator))] for simulator in simulators
    ]
    print_table(["world", "Gymnasium id", "inputs"], rows)
    say("\n`rewardlang list WORLD` gives the types. Any Gymnasium id is a world too.")


def _roots(simulator: Simulator) -> list[str]:
    return list(
        dict.fromkeys(line.name.partition(".")[0] for line in catalogue.inputs_of(simulator))
    )


def _description(simulator: Simulator) -> dict[str, object]:
    return {
        "env_id": simulator.env_id,
        "inputs": {
            name: {"type": kind, "range": bounds or None}
            for name, kind, bounds in catalogue.inputs_of(simulator)
        },
        "definitions": catalogue.definitions_of(simulator),
        "baselines": simulator.baselines,
    }


def _describe(simulator: Simulator) -> None:
    print_table(["input", "type", "range"], catalogue.inputs_of(simulator))
    say()
    if definitions := catalogue.definitions_of(simulator):
        say(f"worked out from them: {', '.join(definitions)}")
    say(f"policies: {', '.join(simulator.baselines)}")

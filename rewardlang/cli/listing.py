"""`rewardlang list`."""

import textwrap
from typing import Annotated

import typer

from rewardlang import catalogue
from rewardlang.cli.options import Json
from rewardlang.cli.output import print_json, print_table, say
from rewardlang.loading.library import library_names
from rewardlang.loading.worlds import all_worlds
from rewardlang.rollouts.environments import Venue, find_venue


def listing(
    world: Annotated[
        str | None, typer.Argument(metavar="[WORLD]", help="A world or Gymnasium id to describe.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the library and the worlds, or what a spec can read in one world.

    Example: rewardlang list LunarLander-v3
    """
    if world is None:
        _list_everything(as_json)
    elif as_json:
        print_json(_description(find_venue(world)))
    else:
        _describe(find_venue(world))


def _list_everything(as_json: bool) -> None:
    specs, studies = catalogue.library_specs(), catalogue.library_studies()
    maps, venues = library_names(".map"), [find_venue(name) for name in all_worlds()]
    if as_json:
        worlds = {venue.name: _description(venue) for venue in venues}
        print_json({"specs": specs, "studies": studies, "maps": maps, "worlds": worlds})
        return
    print_table(["spec", "about"], specs.items())
    say()
    print_table(["study", "about"], studies.items())
    say("\n" + textwrap.fill(f"maps: {', '.join(maps)}", 100, subsequent_indent="  ") + "\n")
    rows = [[venue.name, venue.env_id, ", ".join(_roots(venue))] for venue in venues]
    print_table(["world", "Gymnasium id", "inputs"], rows)
    say("\n`rewardlang list WORLD` gives the types. Any Gymnasium id is a world too.")


def _roots(venue: Venue) -> list[str]:
    return list(dict.fromkeys(line.name.partition(".")[0] for line in catalogue.inputs_of(venue)))


def _baselines(venue: Venue) -> list[str]:
    return list(dict.fromkeys([*(venue.world.baselines if venue.world else ()), "random"]))


def _description(venue: Venue) -> dict[str, object]:
    return {
        "env_id": venue.env_id,
        "inputs": {
            name: {"type": kind, "range": bounds or None}
            for name, kind, bounds in catalogue.inputs_of(venue)
        },
        "definitions": catalogue.definitions_of(venue),
        "baselines": _baselines(venue),
    }


def _describe(venue: Venue) -> None:
    print_table(["input", "type", "range"], catalogue.inputs_of(venue))
    say()
    if definitions := catalogue.definitions_of(venue):
        say(f"worked out from them: {', '.join(definitions)}")
    say(f"policies: {', '.join(_baselines(venue))}")

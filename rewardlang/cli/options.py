"""Arguments and options that several commands share."""

import json
from typing import Annotated, Any

import typer

from rewardlang.spec import Spec, load, load_under

SpecArgument = Annotated[
    str, typer.Argument(metavar="SPEC", help="A .reward file, or a name in the library.")
]
SpecsArgument = Annotated[
    list[str], typer.Argument(metavar="SPEC...", help=".reward files, or names in the library.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Change a param, map, PATH.weight or discount."
    ),
]


EnvOption = Annotated[
    list[str] | None,
    typer.Option(
        "--env",
        metavar="NAME=VALUE",
        help="A setting of the world, which its assumptions may depend on.",
    ),
]


def assignments(texts: list[str] | None) -> dict[str, Any]:
    return {name: parse_value(value) for name, value in map(split_assignment, texts or [])}


def split_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals and value.strip()):
        raise ValueError(f"expected NAME=VALUE, not `{text}`")
    return name.strip(), value.strip()


def parse_value(text: str) -> Any:
    """A number, bool or list if it reads as one, and otherwise the text itself."""
    for read in (int, float, lambda text: json.loads(text.lower() if text.isalpha() else text)):
        try:
            return read(text)
        except ValueError:
            continue
    return text


def load_spec(name: str, sets: list[str] | None = None, env: list[str] | None = None) -> Spec:
    return load_under(load(name).with_params(assignments(sets)), assignments(env))

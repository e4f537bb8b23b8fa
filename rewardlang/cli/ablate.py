"""`rewardlang ablate`."""

import hashlib
import re
from pathlib import Path
from typing import Annotated

import typer

from rewardlang.cli.options import (
    Json,
    SetOption,
    SpecArgument,
    load_spec,
    parse_value,
    split_assignment,
)
from rewardlang.cli.output import complain, counted, print_json, print_table, say
from rewardlang.files import write_all
from rewardlang.loading.library import SUFFIX
from rewardlang.spec import Spec
from rewardlang.variants.ablations import forgotten_neutrals
from rewardlang.variants.edits import differences

# File systems allow a name 255 bytes.
_LONGEST_STEM = 255 - len(SUFFIX)


def ablate(
    name: SpecArgument,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="Drop each term in turn.")
    ] = False,
    only_one: Annotated[bool, typer.Option("--only-one", help="Keep each term alone.")] = False,
    subsets: Annotated[bool, typer.Option("--subsets", help="Keep each subset of terms.")] = False,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,…", help="Sweep a setting; several are crossed."),
    ] = None,
    sets: SetOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each variant there as a file.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Overwrite files there that differ.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List a spec's variants: one without each term, group and blend, and the declared ones.

    Example: rewardlang ablate epidemic/potential_field --grid falloff=1,2,3 --out variants
    """
    spec = load_spec(name, sets)
    variants: dict[str, Spec] = {}
    families = {spec.leave_one_out: leave_one_out, spec.only_one: only_one, spec.subsets: subsets}
    for family, wanted in families.items():
        variants.update(family() if wanted else ())
    if grid:
        # Commas inside brackets belong to a vector.
        columns = {
            key: re.split(r",(?![^\[]*\])", text) for key, text in map(split_assignment, grid)
        }
        if len(columns) < len(grid):
            raise ValueError("a name is given to --grid twice; list its values in one")
        variants.update(
            spec.grid({key: map(parse_value, column) for key, column in columns.items()})
        )
    if not (grid or any(families.values())):
        variants = spec.ablations()
    warnings = forgotten_neutrals(spec.checked)
    changes = {key: differences(spec.checked, item.checked) for key, item in variants.items()}
    if out:
        _write(variants, out, force)
    if as_json:
        listed = {
            key: {"changes": changes[key], "source": variants[key].source} for key in variants
        }
        print_json({"variants": listed, "diagnostics": [found.as_dict() for found in warnings]})
        return
    print_table(
        ["variant", "change"], [(key, "; ".join(changes[key]) or "none") for key in variants]
    )
    for warning in warnings:
        complain(f"\n{warning}")
    if out:
        say(f"\nWrote {counted(len(variants), 'file')} to {out}")


def _write(variants: dict[str, Spec], folder: Path, force: bool) -> None:
    files = {folder / _file_name(name): item.source.encode() for name, item in variants.items()}
    for path, content in files.items():
        if not force and path.exists() and path.read_bytes() != content:
            raise ValueError(f"{path} exists and differs; pass --force to overwrite it")
    write_all(files)


def _file_name(variant: str) -> str:
    """The variant's name, or if no file can have it, its start and a hash of the whole."""
    stem = re.sub(r"[/\\]", "_", variant).encode()
    if stem.decode() == variant and len(stem) <= _LONGEST_STEM:
        return variant + SUFFIX
    digest = hashlib.sha256(variant.encode()).hexdigest()[:12]
    return f"{stem[:200].decode(errors='ignore')}-{digest}{SUFFIX}"

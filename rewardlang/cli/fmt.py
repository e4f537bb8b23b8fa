"""`rewardlang fmt`."""

from pathlib import Path
from typing import Annotated

import typer

from rewardlang.cli.output import print_document, say
from rewardlang.files import write_all
from rewardlang.loading.imports import read_source
from rewardlang.loading.library import SUFFIX
from rewardlang.syntax.formatter import format_source


def fmt(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help=".reward files, or folders of them.")
    ],
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing; fail if a file would change.")
    ] = False,
    stdout: Annotated[bool, typer.Option("--stdout", help="Print instead of writing.")] = False,
) -> None:
    """Format specs, in place. Comments and line breaks are kept.

    Example: rewardlang fmt --check .
    """
    files = [f for p in paths for f in (sorted(p.rglob(f"*{SUFFIX}")) if p.is_dir() else [p])]
    # Every file is formatted before any is written, so a syntax error leaves them all alone.
    sources = {file: read_source(file, str(file)) for file in files}
    texts = {file: format_source(source) for file, source in sources.items()}
    changed = [file for file in texts if texts[file] != sources[file].text]
    if stdout:
        print_document("".join(texts.values()))
    elif not check:
        write_all({file: texts[file].encode() for file in changed})
    for file in [] if stdout else changed:
        say(f"{'would reformat' if check else 'reformatted'} {file}")
    if check and changed:
        raise typer.Exit(1)

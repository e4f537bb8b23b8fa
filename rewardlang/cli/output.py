"""Printing. Users' text is never read as markup, and cannot steer the terminal."""

import json
import os
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, BinaryIO

import typer
from pydantic_core import to_jsonable_python

from rewardlang.syntax.source import printable

# Piped output is not wrapped at an imagined terminal's edge.
_PIPE_WIDTH = 10_000


def say(text: str = "") -> None:
    typer.echo(printable(text))


def say_wrapped(text: str, width: int = 100) -> None:
    say(
        textwrap.fill(
            text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def complain(text: str) -> None:
    typer.echo(printable(text), err=True)


@contextmanager
def reserved_stdout() -> Iterator[BinaryIO]:
    """Standard output, for the caller alone. What Python or C prints goes to standard error."""
    sys.stdout.flush()
    original = os.dup(1)
    try:
        with open(os.dup(1), "wb") as reserved, redirect_stdout(sys.stderr):
            os.dup2(2, 1)
            yield reserved
    finally:
        os.dup2(original, 1)
        os.close(original)


def print_document(text: str) -> None:
    """A pipe or a file gets the text exactly, in UTF-8, since it may be saved over the original."""
    typer.echo(printable(text) if sys.stdout.isatty() else text.encode(), nl=False)


def print_json(value: Any) -> None:
    """NaN and infinities, which JSON lacks, become null."""
    plain = json.loads(json.dumps(to_jsonable_python(value)), parse_constant=lambda _: None)
    typer.echo(json.dumps(plain, indent=2))


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Columns of numbers are aligned to the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    table = Table(box=None, pad_edge=False)
    for index, header in enumerate(headers):
        column = [row[index] for row in cells if row[index] not in ("", "dropped", "varies")]
        is_numeric = bool(column) and all(cell.lstrip("+-±")[:1] in "0123456789" for cell in column)
        is_numeric = is_numeric and headers[index] != "formula"
        table.add_column(
            Text(printable(header)), justify="right" if is_numeric else "left", overflow="fold"
        )
    for row in cells:
        table.add_row(*map(Text, row))
    if title:
        say(title)
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as capture:
        console.print(table)
    typer.echo("\n".join(line.rstrip() for line in capture.get().splitlines()))

"""`rewardlang lsp`."""

import sys
from typing import Annotated

import typer

from rewardlang.cli.output import reserved_stdout
from rewardlang.extras import requiring


def lsp(linter: Annotated[bool, typer.Option("--linter", hidden=True)] = False) -> None:
    """Run the language server for an editor. It talks on standard input and output.

    Example: rewardlang lsp
    """
    with requiring("lsp"):
        from rewardlang.lsp import linting, server

    with reserved_stdout() as output:
        if linter:
            linting.serve(sys.stdin.buffer, output)
        else:
            # The same `--import`s. With -P, no file in the editor's folder passes for a library.
            command = [sys.executable, "-P", "-m", "rewardlang", *sys.argv[1:], "--linter"]
            server.serve(sys.stdin.buffer, output, command)

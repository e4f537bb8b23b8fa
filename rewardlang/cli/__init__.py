"""The command line. Exit 0: fine. 1: the spec is wrong or a check failed. 2: bad usage."""

import gc
import shutil
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

from rewardlang.cli.help import ByQuestion, help_text
from rewardlang.cli.output import complain, print_json, reserved_stdout, say
from rewardlang.runtime.errors import RewardError
from rewardlang.shell import command_line
from rewardlang.syntax.diagnostics import SpecError

# The module of each command.
COMMANDS = {
    **dict.fromkeys(["new", "list"], "starting"),
    **{name: name for name in ("check", "show", "fmt", "ablate", "test", "solve", "plot")},
    **dict.fromkeys(["prove", "diff"], "proofs"),
    **dict.fromkeys(["score", "record", "watch"], "episodes"),
    **dict.fromkeys(["exploit", "repair"], "search"),
    **dict.fromkeys(["train", "study", "report"], "training"),
    "tune": "tune",
    "lsp": "lsp",
}


def _print_version(asked: bool) -> None:
    if asked:
        say(f"rewardlang {version('rewardlang')}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    modules: Annotated[
        list[str] | None,
        typer.Option(
            "--import",
            metavar="MODULE",
            envvar="REWARDLANG_IMPORT",
            help="First import this module or .py file, which registers your environment.",
        ),
    ] = None,
) -> None:
    """Write a reinforcement-learning reward as a .reward file, find how it can be exploited,
    and compare its variants. `rewardlang COMMAND --help` gives a command's options.

    Example: rewardlang new --world Pendulum-v1 && rewardlang score pendulum.reward
    """
    for module in modules or ():
        _without_tracebacks(_import)(module=module)


def _import(module: str) -> None:
    """Like `python -m`, and unlike an installed script, this looks in the current folder."""
    file = Path(module)
    folder, name = (file.parent, file.stem) if file.suffix == ".py" else (Path(), module)
    sys.path.insert(0, str(folder.resolve()))
    with reserved_stdout():
        import_module(name.lstrip("."))


def _without_tracebacks(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: Any) -> None:
        try:
            command(**options)
        except SpecError as failure:
            if options.get("as_json"):
                print_json({"diagnostics": [found.as_dict() for found in failure.diagnostics]})
            else:
                complain(str(failure))
            # With no place in a file, the mistake is in the arguments.
            raise typer.Exit(1 if any(found.span for found in failure.diagnostics) else 2) from None
        except RewardError as failure:
            complain(f"error: {failure}")
            raise typer.Exit(1) from None
        except BrokenPipeError:
            raise
        except (OSError, ValueError, ImportError) as failure:
            if isinstance(failure, OSError) and failure.filename:
                complain(f"error: {failure.filename}: {failure.strerror}")
            else:
                complain(f"error: {failure}")
            raise typer.Exit(2) from None

    return run


def application(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="rewardlang",
        cls=ByQuestion,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        callback=_root,
        help=help_text(_root),
    )
    for name in commands:
        module = import_module(f"{__name__}.{COMMANDS[name]}")
        # A function called `list` would hide the built-in.
        command = getattr(module, "listing" if name == "list" else name)
        app.command(name, help=help_text(command))(_without_tracebacks(command))
    return app


def main() -> None:
    # Loading only the command that was asked for starts it sooner.
    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    app = application(asked or COMMANDS)
    # What has been imported stays until the end, so the collector need not walk it, even at exit.
    gc.freeze()
    # Messages suggest commands under this name, and the environment may not be activated.
    unlisted = command_line(sys.executable, "-m", "rewardlang")
    app(prog_name="rewardlang" if shutil.which("rewardlang") else unlisted)

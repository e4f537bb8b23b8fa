"""One line saying what to install, when an optional dependency is missing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import requires

from rewardlang.shell import command_line


@contextmanager
def requiring(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as failure:
        message = f"this needs {failure.name}: install rewardlang's `{extra}` extra"
        raise ModuleNotFoundError(
            f"{message} with\n  {_install(extra)}", name=failure.name
        ) from None


def _install(extra: str) -> str:
    """It names the extra's own packages, which works however rewardlang was installed.

    `rewardlang[extra]` could fetch somebody else's package of that name from an index.
    """
    lines = (line.partition(";") for line in requires("rewardlang") or ())
    packages = [package for package, _, marker in lines if f'extra == "{extra}"' in marker]
    return command_line(sys.executable, "-m", "pip", "install", *packages)

"""Writing a file so that a failure loses nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once the block has succeeded."""
    target = path.resolve()
    temporary = target.with_name(f".{os.getpid()}-{target.name}")
    try:
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as failure:
        if failure.filename == str(temporary):
            failure.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)

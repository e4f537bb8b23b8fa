"""Where the cache is, and writing a file so that a failure loses nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    """Made if need be, for this user alone, since what is cached there is unpickled."""
    root = Path(os.environ.get("REWARDLANG_CACHE_DIR") or platformdirs.user_cache_dir("rewardlang"))
    folder = root.expanduser().absolute() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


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

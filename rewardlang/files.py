"""Where the cache is, and writing a file so that a failure loses nothing."""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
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
    # Writers choose a format by the suffix. The whole name may leave no room for a prefix.
    temporary = target.with_name(f".{os.getpid()}-{os.urandom(4).hex()}-{target.name[-40:]}")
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


def write_all(files: Mapping[Path, bytes]) -> None:
    """Make the files and their folders; if one cannot be written, leave everything as it was."""
    with ExitStack() as undo:
        for folder in sorted({folder for path in files for folder in path.parents}):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                undo.callback(_remove_if_empty, folder)
        with ExitStack() as staged:
            for path, content in files.items():
                if path.is_dir():
                    raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
                try:
                    staged.enter_context(replacing(path)).write_bytes(content)
                except OSError as failure:
                    raise OSError(failure.errno, failure.strerror, str(path)) from None
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()

"""Finding a spec, a study or a map: beside the user, or in the library."""

import errno
import os
from importlib.resources import files
from pathlib import Path

from rewardlang.syntax.diagnostics import nearest

LIBRARY = Path(str(files("rewardlang.rewards")))
SUFFIX = ".reward"
_KINDS = {SUFFIX: "spec", ".map": "map"}


def library_names(suffix: str = SUFFIX) -> list[str]:
    paths = LIBRARY.glob(f"*/*{suffix}")
    return sorted(path.relative_to(LIBRARY).with_suffix("").as_posix() for path in paths)


def locate(name: str | os.PathLike[str], folder: Path = Path(), suffix: str = SUFFIX) -> Path:
    """A path, or else a name in the library."""
    text = os.fspath(name)
    if (folder / text).is_file():
        return folder / text
    bundled = LIBRARY / (text.removesuffix(suffix) + suffix)
    if ".." not in bundled.parts[len(LIBRARY.parts) :] and bundled.is_file():
        return bundled
    if (folder / text).is_dir():
        raise IsADirectoryError(errno.EISDIR, f"this is a folder, not a {suffix} file", text)
    beside = (str(Path(text).with_name(p.name)) for p in (folder / text).parent.glob(f"*{suffix}"))
    hint = nearest(text, [*library_names(suffix), *beside])
    problem = f"no such file or library {_KINDS.get(suffix, 'study')}"
    raise FileNotFoundError(errno.ENOENT, problem + (f" ({hint})" if hint else ""), text)

"""Compiles generated code, and keeps the machine code on disk under a hash of all it depends on."""

import hashlib
import inspect
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite  # type: ignore[import-untyped]
import numba
import numpy as np
from numba.core.registry import cpu_target

from rewardlang.backends.numba import library
from rewardlang.files import cache_folder, replacing

# A kernel allocates nothing, so it goes without reference counts.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(arguments: Mapping[str, Any], body: Sequence[str]) -> Callable[..., int]:
    """A function of these arguments, whose values are their numba types."""
    signature = numba.intp(*arguments.values())
    definition = "\n    ".join([f"({', '.join(arguments)}):", *body]) + "\n"
    digest = hashlib.sha256(f"{_toolchain()}{signature}{definition}".encode()).hexdigest()[:32]
    # The name becomes a symbol, which must not clash with one that another process compiled.
    name = f"kernel_{digest}"
    text = f"def {name}{definition}"

    def jit(filename: str, on_disk: bool) -> Callable[..., int]:
        # What runs is `text`: the file only gives numba a place to cache beside.
        namespace = {**library.NAMESPACE, "__name__": library.__name__}
        exec(compile(text, filename, "exec"), namespace)  # noqa: S102
        return numba.njit(signature, cache=on_disk, **_OPTIONS)(namespace[name])  # type: ignore[no-any-return]

    path = None
    try:
        path = _written(digest, text)
        return jit(str(path), on_disk=True)
    except Exception:
        # The folder is read-only, full or damaged; unpickling a damaged file can raise anything.
        # A fault in the code itself is raised again below.
        if path:
            shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
    return jit("<rewardlang numba>", on_disk=False)


def _written(digest: str, text: str) -> Path:
    path = cache_folder("numba") / digest / "kernel.py"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        # Where files cannot be replaced while open, the other writer's copy is as good.
        with suppress(PermissionError), replacing(path) as temporary:
            temporary.write_text(text)
    return path


@cache
def _toolchain() -> str:
    """With the processor in the hash, machines that share a folder never write the same entry."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    helpers = Path(inspect.getfile(library)).read_bytes()
    return repr((processor, versions, _OPTIONS, hashlib.sha256(helpers).hexdigest()))

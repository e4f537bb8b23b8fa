"""What an environment is made from, so that a stored run is reused only while that stands.

Code that a worker would import is known by its source, and by that of what it imports. Code that
would be sent whole, as from a notebook, is known by its bytecode and the values that it reads.
"""

import dis
import hashlib
import inspect
import os
import random
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rewardlang.rollouts.simulators import Simulator
from rewardlang.studies import modules
from rewardlang.studies.fingerprint import digest

# What environments compute or draw with, rather than what they are.
_TOOLS = {
    *("rewardlang", "gymnasium", "pettingzoo", "stable_baselines3", "torch", "numpy", "scipy"),
    *("numba", "pandas", "matplotlib", "pygame", "PIL", "imageio", "glfw", "tqdm", "pytest"),
    *("pydantic", "pydantic_core", "packaging", "typing_extensions", *sys.stdlib_module_names),
}
_ENVIRONMENTS = ("gymnasium.envs.", "rewardlang.env.")
_ENTRY_POINT = re.compile(r"(\w[\w.]*):(\w+)")
PATCHED = "constants that were set after their module was imported"
_REGISTRATION = "the registration of"
# From what an environment left its own variables as, to what they were before it ran.
_unchanged: dict[str, tuple[str, dict[str, str]]] = {}


class Provenance:
    """`record` has a digest or a version for each thing that the environment is made from."""

    def __init__(self, simulator: Simulator) -> None:
        self.record = {PATCHED: ""}
        self.registrations: dict[str, EnvSpec] = {}
        self.sources: dict[str, str] = {}
        # Modules that were edited after this process imported them.
        self.stale: list[str] = []
        self._simulator, self._patched = simulator, dict[str, Any]()
        self._writes = False
        # Those on the search path that the user's own modules are in.
        self.folders: set[str] = set()
        self._packages: set[str] = set()
        self._modules: set[str] = set()
        self._objects: dict[int, Any] = {}
        self._definitions: set[Any] = set()
        self._register(simulator.env_id)
        for label, function in simulator.functions.items():
            self.record[label] = digest(self._value(function))
        if simulator.world:
            self.record["the world's baselines"] = digest(self._value(simulator.world.baselines))
        if self._writes:  # Then a text file is likelier to be its log than its data.
            self.record = {k: v for k, v in self.record.items() if not k.endswith(".txt`")}
        # What this process alone sees: constants with other values than in their source.
        self.patched = digest(self._patched) if self._patched else ""
        self._state = digest([self._live_state(), self.sources])
        self.patched, found = _unchanged.get(self._state, self._live_state())
        self.record |= found
        # A worker has another `__main__`, so it is sent what that defines.
        for key, spec in self.registrations.items():
            if isinstance(point := spec.entry_point, str) and point.startswith("__main__:"):
                maker: Any = load_env_creator(point)
                self.registrations[key] = replace(spec, entry_point=maker)

    @property
    def code(self) -> str:
        """A digest of the factory and the input functions, and of the modules that they use."""
        return digest([{k: self.record[k] for k in self._simulator.functions}, self.sources])

    def ignore_own_changes(self) -> None:
        """Call it after using the environment, which may count or log in its module's variables."""
        if (after := Provenance(self._simulator)).sources == self.sources:
            _unchanged[after._state] = self._live_state()

    def _live_state(self) -> tuple[str, dict[str, str]]:
        live = _REGISTRATION, *self._simulator.functions
        return self.patched, {k: v for k, v in self.record.items() if k.startswith(live)}

    def _register(self, env_id: str) -> None:
        if env_id in self.registrations or env_id not in gymnasium.registry:
            return
        spec = self.registrations[env_id] = gymnasium.registry[env_id]
        wrappers = [[each.entry_point, each.kwargs] for each in spec.additional_wrappers]
        parts = [spec.entry_point, spec.vector_entry_point, spec.kwargs, wrappers]
        described = [self._value(parts), spec.max_episode_steps]
        self.record[f"{_REGISTRATION} `{env_id}`"] = digest(described)

    def _value(self, value: Any) -> Any:
        """Plain data that is the same in every process, and differs when the value does."""
        if isinstance(value, str | os.PathLike):
            return self._text(os.fsdecode(value))
        if value is None or isinstance(value, int | float | complex | bytes | np.generic):
            return repr(value)
        if isinstance(value, ModuleType):
            return self._module(value.__name__)
        if isinstance(value, np.ndarray) and value.dtype != object:
            return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, set | frozenset):
            return sorted(digest(self._value(item)) for item in value)
        if id(value) in self._objects:
            return "(recursion)"
        self._objects[id(value)] = value
        try:
            return self._object(value)
        finally:
            del self._objects[id(value)]

    def _object(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._value(item) for item in value]
        if isinstance(value, Mapping):
            return [self._value(item) for item in value.items()]
        if isinstance(value, CodeType):
            self._writes |= not modules.WRITING.isdisjoint(value.co_names)
            return [value.co_code.hex(), value.co_names, self._value(value.co_consts)]
        if isinstance(value, partial):
            return self._value([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return self._value([value.__func__, value.__self__])
        if isinstance(value, property):
            return self._value([value.fget, value.fset])
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        # Where a stream of random numbers has got to is no part of the environment.
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            return type(value).__name__
        if isinstance(value, gymnasium.Space):
            return self._value({k: part for k, part in vars(value).items() if k != "_np_random"})
        if type(value).__module__.startswith("torch") and hasattr(value, "tolist"):
            return self._value(value.tolist())
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            return self._value(getattr(value, "__wrapped__", wrapped))
        try:
            state = value.__reduce_ex__(4)
        except Exception:  # Such as an open file, which has no value to speak of.
            return type(value).__name__
        parts = [state] if isinstance(state, str) else state
        return self._value([list(part) if isinstance(part, Iterator) else part for part in parts])

    def _definition(self, value: Any) -> Any:
        home, name = str(value.__module__), value.__qualname__
        is_imported = home != "__main__" and _attribute(sys.modules.get(home), name) is value
        if is_imported or (_is_tool(home) and home != "__main__"):
            return [self._module(home, is_root=True), name]
        if value in self._definitions:
            return name
        self._definitions.add(value)
        if isinstance(value, type):
            members = {
                key: member
                for key, member in vars(value).items()
                if callable(member) or not key.startswith(("__", "_abc_", "_is_protocol"))
            }
            return self._value([value.__bases__, members])
        names = _global_names(value.__code__)
        read = {name: value.__globals__[name] for name in names if name in value.__globals__}
        cells = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # It has no value yet.
                cells.append(cell.cell_contents)
        return self._value([value.__code__, value.__defaults__, value.__kwdefaults__, cells, read])

    def _text(self, text: str) -> Any:
        if point := _ENTRY_POINT.fullmatch(text):
            if point[1] == "__main__":
                return self._value(_attribute(sys.modules["__main__"], point[2]))
            self._module(point[1], is_root=True)
        self._register(text)
        if modules.DATA_FILE.fullmatch(text):
            self._file(text, Path())
        return text

    def _file(self, name: str, folder: Path) -> None:
        for path in (folder / name, Path(name)):
            if found := file_digest(path):
                self.record[f"the file `{name}`"] = found
                return

    def _module(self, name: str, is_root: bool = False) -> str:
        """Another's installed package counts by its version, and all else by its source too."""
        package = name.partition(".")[0]
        if is_root and package not in self._packages:
            self._packages.add(package)
            self._modules.discard(name)
        if name in self._modules or _is_tool(name) or not (spec := modules.find(name)):
            return name
        self._modules.add(name)
        path = Path(spec.origin or "")
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        for distribution in modules.distributions(package, is_installed, tuple(sys.path)):
            with suppress(metadata.PackageNotFoundError):
                self.record[f"the version of `{distribution}`"] = metadata.version(distribution)
        if is_installed and package not in self._packages:
            return name
        self._module(name.rpartition(".")[0] or name)
        if not (source := modules.source_of(spec)):
            if found := file_digest(path):
                self.record[f"the code of `{name}`"] = found
            return name
        self.record[f"the code of `{name}`"] = self.sources[name] = source.digest
        if (module := sys.modules.get(name)) and not is_installed:
            root = path.absolute().parents[name.count(".") + (path.stem == "__init__")]
            self.folders |= {str(root)} & set(map(os.path.abspath, sys.path))
            if modules.is_stale(name, spec, source):
                self.stale.append(name)
            for key, written in source.constants.items():
                if (live := self._value(_attribute(module, key, written))) != self._value(written):
                    self._patched[f"{name}.{key}"] = live
        self._writes |= source.writes
        for imported in source.imports:
            with suppress(ImportError):  # A relative import from beyond the package.
                self._module(resolve_name(imported, spec.parent))
        for env_id in source.env_ids:
            self._register(env_id)
        for file in source.files:
            self._file(file, path.parent)
        return name


def file_digest(path: Path) -> str | None:
    """None for an empty file or a study's own, which the environment does not live on."""
    if not os.path.isfile(path) or not path.stat().st_size or path.suffix == ".log":
        return None
    if (path.parent / "study.json").exists() and path.name in ("study.json", "episodes.csv"):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _is_tool(name: str) -> bool:
    is_environment = name.startswith(_ENVIRONMENTS) and name != "gymnasium.envs.registration"
    return name == "__main__" or (name.partition(".")[0] in _TOOLS and not is_environment)


def _attribute(holder: Any, dotted: str, default: Any = None) -> Any:
    for name in dotted.split("."):
        holder = getattr(holder, name, default)
    return holder


def _global_names(code: CodeType) -> list[str]:
    inner = (_global_names(each) for each in code.co_consts if isinstance(each, CodeType))
    used = (op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")
    return sorted({*used}.union(*inner))

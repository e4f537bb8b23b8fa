"""Python modules, found and read without importing them."""

import ast
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from rewardlang.studies.fingerprint import digest

DATA_FILE = re.compile(
    r".*\.(json|ya?ml|toml|ini|cfg|xml|urdf|csv|tsv|parquet|np[yz]|h5|pkl|map|txt)", re.IGNORECASE
)
WRITING = {"write", "write_text", "writelines", "savetxt"}
# Each module as this process first saw it. Reloading one gives it another spec.
_first_seen: dict[str, tuple[ModuleSpec | None, str]] = {}


class ModuleSource(NamedTuple):
    digest: str
    imports: list[str]
    # The environments that it makes, and the data files that it names.
    env_ids: list[str]
    files: list[str]
    constants: dict[str, Any]
    writes: bool


def imported_digest(name: str) -> str | None:
    """That of a module's source when this process imported it, as near as can be told."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if name not in _first_seen or _first_seen[name][0] is not spec:
        if not (spec and (source := source_of(spec))):
            return None
        _first_seen[name] = spec, source.digest
    return _first_seen[name][1]


def is_stale(name: str, spec: ModuleSpec, source: ModuleSource) -> bool:
    """Whether it was edited after this process imported it."""
    if imported_digest(name) != source.digest:
        return True
    if sys.dont_write_bytecode or not (spec.origin and spec.cached and os.path.exists(spec.cached)):
        return False
    return os.path.getmtime(spec.origin) > os.path.getmtime(spec.cached)


def find(name: str) -> ModuleSpec | None:
    """Without importing anything."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent, _, last = name.rpartition(".")
    if not parent:
        return find_spec(name) if name else None
    places = getattr(find(parent), "submodule_search_locations", None)
    if spec := PathFinder.find_spec(last, list(places or ())):
        spec.name = name
    return spec


@cache
def distributions(package: str, is_installed: bool, search_path: tuple[str, ...]) -> list[str]:
    if package == "rewardlang":  # Its worlds count by their source alone.
        return []
    if any(metadata.distributions(name=package)):
        return [package]
    if is_installed:  # Listing every installed file takes a second, so it comes last.
        return list(_providers(search_path).get(package, []))
    listed = ((each, each.read_text("top_level.txt") or "") for each in metadata.distributions())
    return [each.name for each, packages in listed if package in packages.split()]


@cache
def _providers(search_path: tuple[str, ...]) -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def source_of(spec: ModuleSpec) -> ModuleSource | None:
    if not (spec.origin and spec.origin.endswith(".py")):
        return None
    try:
        return _parsed(Path(spec.origin).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None


@lru_cache(maxsize=512)
def _parsed(text: bytes) -> ModuleSource:
    """Blind to comments, layout, docstrings and the `if __name__ == "__main__"` block."""
    tree, imports, env_ids, files = ast.parse(text), list[str](), list[str](), list[str]()
    tree.body = [
        node
        for node in tree.body
        if not (isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'")
    ]
    assigned: Counter[str] = Counter()
    for node in ast.walk(tree):
        match node:
            case ast.Module() | ast.ClassDef() | ast.FunctionDef():
                node.body = node.body[ast.get_docstring(node) is not None :]
            case ast.Import():
                imports += [alias.name for alias in node.names]
            case ast.ImportFrom():
                base = "." * node.level + (node.module or "")
                imports += [base, *(base + "." * bool(node.module) + a.name for a in node.names)]
            case ast.Call(args=[ast.Constant(value=str(first)), *_]):
                called = ast.unparse(node.func).rpartition(".")[2]
                env_ids += [first] * (called in ("make", "make_vec"))
                imports += [first] * (called == "import_module")
            case ast.Constant(value=str(name)) if DATA_FILE.fullmatch(name):
                files.append(name)
            case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
                assigned[name] += 1
    # Any other TOML file that a module names is likely to be the study's.
    files = [f for f in files if not f.endswith(".toml") or any("toml" in i for i in imports)]
    constants = {k: v for k, v in _constants(tree.body) if assigned[k.rpartition(".")[2]] == 1}
    writes = any(getattr(node, "attr", None) in WRITING for node in ast.walk(tree))
    return ModuleSource(digest(ast.unparse(tree)), imports, env_ids, files, constants, writes)


def _constants(body: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for node in body:
        match node:
            case ast.ClassDef():
                yield from _constants(node.body, f"{prefix}{node.name}.")
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                with suppress(ValueError, TypeError):
                    # An empty collection is there to be filled.
                    if (written := ast.literal_eval(value)) not in ([], {}, set()):
                        yield prefix + name, written

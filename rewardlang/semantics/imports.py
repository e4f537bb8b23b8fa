"""Finding spec files, and writing imports out so that a spec stands alone."""

import errno
import os
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from rewardlang import limits
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic, SpecError, error, nearest
from rewardlang.syntax.parser import File, parse_file
from rewardlang.syntax.source import Source, Span, replace_spans

LIBRARY = Path(str(files("rewardlang.rewards")))
SUFFIX = ".reward"
# The world comes too, since the declarations read its inputs.
_IMPORTED = (tree.Def, tree.Let, tree.Param, tree.Input, tree.World, tree.Broken)


def library_names(suffix: str = SUFFIX) -> list[str]:
    paths = LIBRARY.glob(f"*/*{suffix}")
    return sorted(path.relative_to(LIBRARY).with_suffix("").as_posix() for path in paths)


def locate(name: str | os.PathLike[str], folder: Path = Path(), suffix: str = SUFFIX) -> Path:
    """A path, or else a name in the library."""
    text = os.fspath(name)
    for path in (folder / text, LIBRARY / (text.removesuffix(suffix) + suffix)):
        if path.is_file():
            return path
    if (folder / text).is_dir():
        raise IsADirectoryError(errno.EISDIR, f"this is a folder, not a {suffix} file", text)
    beside = (str(Path(text).with_name(p.name)) for p in (folder / text).parent.glob(f"*{suffix}"))
    hint = nearest(text, [*library_names(suffix), *beside])
    problem = f"no such file or library {'spec' if suffix == SUFFIX else 'study'}"
    raise FileNotFoundError(errno.ENOENT, problem + (f" ({hint})" if hint else ""), text)


def read_source(path: Path, name: str) -> Source:
    try:
        with path.open(encoding="utf-8") as file:
            return Source.from_text(file.read(limits.FILE_CHARACTERS + 1), name, path)
    except UnicodeDecodeError:
        raise OSError(errno.EILSEQ, "not UTF-8 text; save it as UTF-8", name) from None


@dataclass
class Expansion:
    """A file's statements and text, with each import replaced by what it brings."""

    statements: list[tree.Statement] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    text: str = ""
    # For each imported file, itself and all that it imports.
    reach: dict[Path, set[Path]] = field(default_factory=dict)

    @classmethod
    def of(cls, file: File) -> "Expansion":
        expansion = cls(errors=list(file.errors))
        chain = [file.source.path.resolve()] if file.source.path else []
        replacements = []
        for statement in file.statements:
            if isinstance(statement, tree.Import):
                replacements.append((statement.span, expansion._import(statement, chain)))
            else:
                expansion.statements.append(statement)
        expansion.text = replace_spans(file.source.text, replacements)
        return expansion

    def _import(self, statement: tree.Import, chain: list[Path]) -> str:
        try:
            source = self._open(statement.file, chain)
        except SpecError as failure:
            self.errors += failure.diagnostics
            self.statements.append(tree.Broken(statement.span, "import", ""))
            return ""
        if source is None or source.path is None:
            return ""
        file = parse_file(source)
        self.errors += file.errors
        text, start = f"# From {statement.file.span.text}:\n", 0
        for inner in file.statements:
            # A declaration keeps the comments above and beside it.
            end = source.text.find("\n", inner.span.end) + 1 or len(source.text)
            if isinstance(inner, tree.Import):
                text += self._import(inner, [*chain, source.path.resolve()]) + "\n"
            elif isinstance(inner, _IMPORTED):
                self.statements.append(inner)
                text += Span(source, start, end).text.rstrip("\n") + "\n"
            start = end
        return f"{text}# End of {statement.file.span.text}."

    def _open(self, name: tree.Text, chain: list[Path]) -> Source | None:
        """None if the file has been imported already."""
        if not name.value.endswith(SUFFIX):
            raise error(
                "import", f"only {SUFFIX} files can be imported", name.span, f"add `{SUFFIX}`"
            )
        importer = name.span.source.path
        try:
            path = locate(name.value, importer.parent if importer else Path())
            if path.resolve() in chain:
                cycle = " → ".join(link.name for link in [*chain, path])
                raise error("import", f"the imports form a cycle: {cycle}", name.span)
            is_new = path.resolve() not in self.reach
            reached = self.reach.setdefault(path.resolve(), {path.resolve()})
            for importing in self.reach.keys() & chain:
                self.reach[importing] |= reached
            if not is_new:
                return None
            if len(self.reach) > limits.IMPORTED_FILES:
                message = f"more than {limits.IMPORTED_FILES} files are imported"
                raise error("limit", message, name.span)
            return read_source(path, os.path.normpath(path))
        except OSError as failure:
            message = f"cannot import {name.span.text}: {failure.strerror}"
            raise error("import", message, name.span, "the path is relative to this file") from None

"""Reading spec files, and writing imports and map files out so that a spec stands alone."""

import errno
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rewardlang import limits
from rewardlang.loading.library import SUFFIX, locate
from rewardlang.loading.map_rows import read_rows, rows_text, too_many_cells
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic, SpecError, error
from rewardlang.syntax.names import free_names
from rewardlang.syntax.parser import File, is_too_long, parse_file
from rewardlang.syntax.source import Source, Span, replace_spans

# The world comes too, since the declarations read its inputs.
_IMPORTED = (
    tree.Def,
    tree.Let,
    tree.Param,
    tree.Input,
    tree.Map,
    tree.MapField,
    tree.World,
    tree.Assume,
    tree.Broken,
)


def read_source(path: Path, name: str) -> Source:
    try:
        with path.open(encoding="utf-8") as file:
            return Source.from_text(
                file.read(limits.FILE_CHARACTERS + limits.MAP_CELLS + 1), name, path
            )
    except UnicodeDecodeError:
        raise OSError(errno.EILSEQ, "not UTF-8 text; save it as UTF-8", name) from None


@dataclass
class Expansion:
    """A file's statements and text, with each other file that it names written in."""

    statements: list[tree.Statement] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    text: str = ""
    # For each imported file, itself and all that it imports.
    reach: dict[Path, set[Path]] = field(default_factory=dict)
    # Of the maps that have been read from files.
    cells: int = 0
    # The files that have come whole, with `extends`.
    extended: set[Path] = field(default_factory=set)
    # The memories that have come with an import.
    memories: set[tree.Memory] = field(default_factory=set)
    # Where each other file is named.
    named_at: dict[Source, Span] = field(default_factory=dict)
    # Each statement that has come from another file, by that file and its place there.
    _brought: set[tuple[Path, int]] = field(default_factory=set)
    # Each name of a map's file, and the rows that replace it.
    _rows: list[tuple[Span, str]] = field(default_factory=list)

    @classmethod
    def of(cls, file: File) -> "Expansion":
        expansion, source = cls(errors=list(file.errors)), file.source
        chain = [source.path.resolve()] if source.path else []
        pieces, start = list[Span | str](), 0
        for statement in file.statements:
            if isinstance(statement, tree.Import):
                pieces.append(Span(source, start, statement.span.start))
                pieces += expansion._import(statement, chain, whole=True)
                start = statement.span.end
            else:
                expansion._add(statement)
        expansion._read_swapped_maps()
        pieces.append(Span(source, start, len(source.text)))
        expansion.text = "".join(map(expansion._written, pieces))
        if expansion.cells and is_too_long(expansion.text):
            message = f"with its maps' rows, the spec exceeds {limits.FILE_CHARACTERS:,} characters"
            expansion.errors.append(Diagnostic("limit", message, Span(source, 0, 0)))
        return expansion

    def _written(self, piece: Span | str) -> str:
        if isinstance(piece, str):
            return piece
        inside = [
            (Span(span.source, span.start - piece.start, span.end - piece.start), rows)
            for span, rows in self._rows
            if piece.contains(span)
        ]
        return replace_spans(piece.text, inside)

    def _add(self, statement: tree.Statement) -> None:
        if isinstance(statement, tree.Map) and isinstance(statement.drawing, tree.Text):
            if drawing := self._drawing(statement.drawing):
                statement = replace(statement, drawing=drawing)
            else:
                statement = tree.Broken(statement.span, "map", statement.name.value)
        self.statements.append(statement)

    def _read_swapped_maps(self) -> None:
        """The file of each `set MAP = "FILE"`."""
        maps = {s.name.value for s in self.statements if isinstance(s, tree.Map)}

        def read(statement: Any) -> Any:
            match statement:
                case tree.Ablation(edits=edits):
                    return replace(statement, edits=tuple(filter(None, map(read, edits))))
                case tree.Set(path=path, value=tree.Text() as name) if path.value in maps:
                    drawing = self._drawing(name)
                    return replace(statement, value=drawing) if drawing else None
            return statement

        self.statements = [*filter(None, map(read, self.statements))]

    def _drawing(self, name: tree.Text) -> tree.Vector | None:
        reader = name.span.source.path
        if self.cells > limits.MAP_CELLS:
            return None
        try:
            rows = read_rows(name.value, reader.parent if reader else Path(), name.span)
            self.cells += sum(map(len, rows))
            if self.cells > limits.MAP_CELLS:
                raise too_many_cells(name.span)
        except SpecError as failure:
            self.errors += failure.diagnostics
            places = (found.span for found in failure.diagnostics if found.span)
            self.named_at |= {at.source: name.span for at in places if at.source.is_withheld}
            # A file that is no map may be long too, so only so many are tried.
            self.cells += limits.MAP_CELLS // 10
            return None
        self._rows.append((name.span, rows_text(rows)))
        return tree.Vector(name.span, tuple(tree.Text(name.span, row) for row in rows))

    def _import(self, statement: tree.Import, chain: list[Path], whole: bool) -> list[Span | str]:
        """The text that it brings. In a file that is only imported, `extends` imports too."""
        whole = whole and isinstance(statement, tree.Extends)
        try:
            source = self._open(statement.file, chain, whole)
        except SpecError as failure:
            self.errors += failure.diagnostics
            self.statements.append(tree.Broken(statement.span, "import", ""))
            return []
        if source is None or source.path is None:
            return []
        file, path = parse_file(source), source.path.resolve()
        self.errors += file.errors
        self.named_at[source] = statement.file.span
        pieces: list[Span | str] = [f"# From {statement.file.span.text}:\n"]
        self.memories |= set() if whole else self._needed_memories(file)
        start = 0
        for inner in file.statements:
            # A declaration keeps the comments above and beside it.
            end = (source.text.find("\n", inner.span.end) + 1 or len(source.text) + 1) - 1
            if isinstance(inner, tree.Import):
                pieces += [*self._import(inner, [*chain, path], whole), "\n"]
            elif (whole or self._is_imported(inner)) and (path, start) not in self._brought:
                self._brought.add((path, start))
                self._add(inner)
                pieces += [Span(source, start, end), "\n"]
            start = end + 1
        return [*pieces, f"# End of {statement.file.span.text}."]

    def _is_imported(self, statement: tree.Statement) -> bool:
        if isinstance(statement, tree.Set):
            return "." not in statement.path.value and statement.path.value != "discount"
        return isinstance(statement, _IMPORTED) or statement in self.memories

    def _needed_memories(self, file: File) -> set[tree.Memory]:
        """Those that the file's other declarations read, unless the importer supplies the name."""
        values = tree.Input | tree.Param | tree.Let | tree.Memory
        supplied = {
            s.name.value
            for s in self.statements
            if isinstance(s, values) and s not in self.memories
        }
        needed, read = set[tree.Memory](), set[str]()
        for statement in reversed(file.statements):
            if isinstance(statement, tree.Memory) and statement.name.value in read - supplied:
                needed.add(statement)
            if isinstance(statement, tree.Let | tree.Def | tree.Assume) or statement in needed:
                read.update(key for key, _ in free_names(statement))
        return needed

    def _open(self, name: tree.Text, chain: list[Path], whole: bool) -> Source | None:
        """None if the file has nothing more to bring."""
        verb = "extend" if whole else "import"
        if not name.value.endswith(SUFFIX):
            raise error(
                "import", f"only {SUFFIX} files can be {verb}ed", name.span, f"add `{SUFFIX}`"
            )
        importer = name.span.source.path
        try:
            path = locate(name.value, importer.parent if importer else Path())
            if path.resolve().suffix != SUFFIX:
                raise error("import", f"this is a link to a file that is not {SUFFIX}", name.span)
            if path.resolve() in chain:
                cycle = " → ".join(link.name for link in [*chain, path])
                raise error("import", f"the imports form a cycle: {cycle}", name.span)
            is_new = path.resolve() not in (self.extended if whole else self.reach)
            self.extended |= {path.resolve()} if whole else set()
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
            message = f"cannot {verb} {name.span.text}: {failure.strerror}"
            raise error("import", message, name.span, "the path is relative to this file") from None

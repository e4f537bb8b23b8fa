"""Reading spec files, and writing imports and map files out so that a spec stands alone."""

import errno
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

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
    """A file's statements and text, with each import and map file replaced by what it brings."""

    statements: list[tree.Statement] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    text: str = ""
    # For each imported file, itself and all that it imports.
    reach: dict[Path, set[Path]] = field(default_factory=dict)
    # Of the maps that have been read from files.
    cells: int = 0
    # The memories that have come with an import.
    memories: set[tree.Memory] = field(default_factory=set)

    @classmethod
    def of(cls, file: File) -> "Expansion":
        expansion = cls(errors=list(file.errors))
        chain = [file.source.path.resolve()] if file.source.path else []
        replacements = []
        for statement in file.statements:
            if isinstance(statement, tree.Import):
                replacements.append((statement.span, expansion._import(statement, chain)))
            else:
                replacements += expansion._add(statement)
        replacements += expansion._read_swapped_maps()
        expansion.text = replace_spans(file.source.text, replacements)
        if expansion.cells and is_too_long(expansion.text):
            message = f"with its maps' rows, the spec exceeds {limits.FILE_CHARACTERS:,} characters"
            expansion.errors.append(Diagnostic("limit", message, Span(file.source, 0, 0)))
        return expansion

    def _add(self, statement: tree.Statement) -> list[tuple[Span, str]]:
        """Keep the statement; return what must change in its text."""
        replacements: list[tuple[Span, str]] = []
        if isinstance(statement, tree.Map) and isinstance(statement.drawing, tree.Text):
            if drawing := self._drawing(statement.drawing, replacements):
                statement = replace(statement, drawing=drawing)
            else:
                statement = tree.Broken(statement.span, "map", statement.name.value)
        self.statements.append(statement)
        return replacements

    def _read_swapped_maps(self) -> list[tuple[Span, str]]:
        """The files of each ablation's `set MAP = "FILE"`."""
        maps = {s.name.value for s in self.statements if isinstance(s, tree.Map)}
        replacements: list[tuple[Span, str]] = []

        def read(edit: tree.Drop | tree.Set) -> tree.Drop | tree.Set | None:
            match edit:
                case tree.Set(path=path, value=tree.Text() as name) if path.value in maps:
                    drawing = self._drawing(name, replacements)
                    return replace(edit, value=drawing) if drawing else None
            return edit

        self.statements = [
            replace(s, edits=tuple(filter(None, map(read, s.edits))))
            if isinstance(s, tree.Ablation)
            else s
            for s in self.statements
        ]
        return replacements

    def _drawing(self, name: tree.Text, replacements: list[tuple[Span, str]]) -> tree.Vector | None:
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
            # A file that is no map may be long too, so only so many are tried.
            self.cells += limits.MAP_CELLS // 10
            return None
        replacements.append((name.span, rows_text(rows)))
        return tree.Vector(name.span, tuple(tree.Text(name.span, row) for row in rows))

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
        self.memories |= self._needed_memories(file)
        for inner in file.statements:
            # A declaration keeps the comments above and beside it.
            end = source.text.find("\n", inner.span.end) + 1 or len(source.text)
            if isinstance(inner, tree.Import):
                text += self._import(inner, [*chain, source.path.resolve()]) + "\n"
            elif isinstance(inner, _IMPORTED) or inner in self.memories:
                written = source.text[start:end]
                for span, rows in self._add(inner):
                    written = written[: span.start - start] + rows + written[span.end - start :]
                text += written.rstrip("\n") + "\n"
            start = end
        return f"{text}# End of {statement.file.span.text}."

    def _needed_memories(self, file: File) -> set[tree.Memory]:
        """Those that the file's `let`s and `def`s read, unless the importer supplies the name."""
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
            if isinstance(statement, tree.Let | tree.Def) or statement in needed:
                read.update(key for key, _ in free_names(statement))
        return needed

    def _open(self, name: tree.Text, chain: list[Path]) -> Source | None:
        """None if the file has been imported already."""
        if not name.value.endswith(SUFFIX):
            raise error(
                "import", f"only {SUFFIX} files can be imported", name.span, f"add `{SUFFIX}`"
            )
        importer = name.span.source.path
        try:
            path = locate(name.value, importer.parent if importer else Path())
            if path.resolve().suffix != SUFFIX:
                raise error("import", f"this is a link to a file that is not {SUFFIX}", name.span)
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

"""Where the word under the cursor is declared."""

from contextlib import suppress
from pathlib import Path

from rewardlang.ir import graph
from rewardlang.loading.library import SUFFIX, locate
from rewardlang.loading.worlds import find_world
from rewardlang.lsp.scope import Scope
from rewardlang.semantics.values import Record, Table, Typed, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError
from rewardlang.syntax.source import Source, Span


def definition(scope: Scope) -> Span | None:
    if origin := declaration(scope):
        name: tree.Syntax = getattr(origin, "name", origin)
        return name.span
    if path := _file(scope):
        return Span(Source("", str(path), path), 0, 0)
    if not (key := scope.key) or key not in scope.values:
        return None
    # A Gymnasium world's `obs` and `action` come from the line that names it.
    declarations = scope.survey.namespace.declarations
    return declarations.get(key) or declarations.get(f"the {key}")


def declaration(scope: Scope) -> tree.Syntax | None:
    if term := scope.term:
        return scope.survey.terms[term]
    if key := scope.key:
        return scope.origins.get(key)
    word, owner = scope.cursor.word.value, scope.owner
    inputs = [each.statement for each in scope.survey.declared]
    fields = [statement.field for statement in inputs if isinstance(statement, tree.Input)]
    for name in _inputs_of(owner.fields.get(word) if isinstance(owner, Record) else owner):
        members: list[tree.Field] = fields
        found: tree.Syntax | None = None
        for part in name.split("."):
            if field := next((each for each in members if each.name.value == part), None):
                listed = (field.type.element or field.type).names or field.type.names
                if isinstance(owner, Record):
                    found = field if part == word else found
                else:
                    found = next((each for each in listed if each.value == word), None)
                members = [*field.type.fields]
        if found:
            return found
    return None


def _inputs_of(value: Value | None) -> list[str]:
    """The flat names of what a value, or its first field, is made from."""
    match value:
        case Typed(node):
            return [leaf.data.name for leaf in graph.variables([node])]
        case Record(fields):
            return _inputs_of(next(iter(fields.values()), None))
        case Table():
            return _inputs_of(value.row_at(value.axis(value.level)))
    return []


def _file(scope: Scope) -> Path | None:
    """The one that an `import`, an `extends`, a `map`, a `set` or a `world` names."""
    first, word, own = scope.cursor.tokens[0], scope.cursor.word, scope.survey.source.path
    with suppress(OSError, ValueError, SpecError):
        if first.text == "world" and word.is_name and word is not first:
            file = find_world(word.text).inputs
            return file if isinstance(file, Path) else None
        if own and word.is_string and first.text in ("import", "extends", "map", "set"):
            suffix = ".map" if first.text in ("map", "set") else SUFFIX
            return locate(word.value, own.parent, suffix)
    return None

"""What can be written at the cursor."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lsprotocol.types import CompletionItemKind as Kind

from rewardlang.fields._decays import DECAYS
from rewardlang.ir.lookups import BUILDERS
from rewardlang.loading.library import SUFFIX, library_names
from rewardlang.loading.worlds import world_names
from rewardlang.lsp.glossary import GLOSSARY
from rewardlang.lsp.hover import signature, type_text
from rewardlang.lsp.scope import Scope
from rewardlang.semantics.inputs import ROOTS
from rewardlang.semantics.settings import WEIGHT
from rewardlang.semantics.values import Record, Typed, Unusable
from rewardlang.syntax import tree
from rewardlang.syntax.names import function_key


class Completion(NamedTuple):
    text: str
    kind: Kind
    detail: str = ""


def completions(scope: Scope) -> tuple[int, int, list[Completion]]:
    """With the start and the end of the text that each replaces."""
    cursor, word = scope.cursor, scope.cursor.word
    if cursor.is_in_comment or word.text[:1].isdigit():
        return word.start, word.end, []
    if word.is_string:
        is_closed = len(word.text) > 1 and word.text[-1] == word.text[0]
        start, end = word.start + 1, word.end - is_closed
        closing = "" if is_closed else word.text[0]
        found = [each._replace(text=each.text + closing) for each in _strings(scope)]
        return start, end, found if start <= cursor.offset <= end else []
    return word.start, word.end, [*dict.fromkeys(_words(scope))]


def _words(scope: Scope) -> Iterator[Completion]:
    cursor = scope.cursor
    before, first = cursor.beside(cursor.word, -1), cursor.tokens[0]
    if (path := scope.path) is not None:
        yield from _paths(scope, path[: len(path) - len(cursor.word.text)])
    elif before.text == ".":
        yield from (member for member in _members(scope.owner) if member.text.isidentifier())
    elif before is first and first.text == "world":
        yield from _each(world_names(), Kind.Module)
    elif before.text == "from" and cursor.is_at_value:
        yield from _each(ROOTS, Kind.Variable)
    elif first.text == "field" and before.text == "=" and not cursor.word.within:
        yield from (Completion(name, Kind.Function, _signature(scope, name)) for name in BUILDERS)
    else:
        if cursor.is_at_value:
            yield from (each._replace(text=f'"{each.text}"') for each in _strings(scope))
            yield from _keyword_arguments(scope) if before.text in ("(", ",") else ()
            yield from _names(scope)
        yield from _each(sorted(filter(str.islower, cursor.expected)), Kind.Keyword)


def _names(scope: Scope) -> Iterator[Completion]:
    """The nearest declarations come first."""
    for key in dict.fromkeys([*reversed(scope.origins), *scope.values]):
        name, value, origin = key.removesuffix("()"), scope.values[key], scope.origins.get(key)
        if name != key:
            yield Completion(name, Kind.Function, _signature(scope, name))
        elif origin or not isinstance(value, Unusable):
            kind = Kind.Constant if isinstance(origin, tree.Param) else Kind.Variable
            yield Completion(name, kind, type_text(value))


def _paths(scope: Scope, typed: str) -> Iterator[Completion]:
    """The rest of each term's or setting's path that starts as typed."""
    cursor, terms = scope.cursor, scope.survey.terms
    paths = [Completion(path, Kind.Property, term.kind) for path, term in terms.items()]
    first = cursor.tokens[0]
    if first.text == "set" and "=" not in cursor.text[first.start : cursor.offset]:
        paths = [each._replace(text=each.text + WEIGHT) for each in paths]
        settable = (k for k, s in scope.origins.items() if isinstance(s, tree.Param | tree.Map))
        paths = [*_each([*settable, "discount"], Kind.Constant), *paths]
    for each in paths:
        # A path may leave out the blocks that it starts with.
        _, found, rest = f".{each.text}".partition(f".{typed}")
        if found:
            yield each._replace(text=rest)


def _members(owner: object) -> Iterator[Completion]:
    if isinstance(owner, Record):
        yield from (Completion(k, Kind.Field, type_text(v)) for k, v in owner.fields.items())
    elif isinstance(owner, Typed):
        yield from (Completion(name, Kind.Field, owner.type.kind) for name in owner.type.names)


def _strings(scope: Scope) -> Iterator[Completion]:
    cursor, survey = scope.cursor, scope.survey
    word, first = cursor.word, cursor.tokens[0]
    before = cursor.beside(word, -1)
    keyword = cursor.beside(word, -2).text if before.text == "=" else None
    if isinstance(owner := scope.owner, Typed) and owner.type.options:
        yield from _each(owner.type.options, Kind.EnumMember)
    elif owner and before.text in ("[", ","):
        yield from _members(owner)
    elif before is first and first.text == "world":
        import gymnasium  # It is slow to import.

        yield from _each(gymnasium.registry, Kind.Module)
    elif before is first and first.text in ("import", "extends") and (own := survey.source.path):
        beside = sorted(path.name for path in own.parent.glob(f"*{SUFFIX}") if path != own)
        yield from _each([*beside, *(name + SUFFIX for name in library_names())], Kind.File)
    elif first.text == "field" and keyword == "decay":
        yield from _each(DECAYS.get(scope.callee, ()), Kind.EnumMember)
    elif first.text == "field" and before.text in ("[", ",") and word.within:
        grid = survey.checked().model.maps.get(cursor.beside(first, 5).text)
        yield from _each(grid.regions if grid else (), Kind.EnumMember)
    elif isinstance(definition := scope.origins.get(function_key(scope.callee)), tree.Def):
        earlier = (token for token in cursor.tokens if token.index < word.index)
        position = sum(token.text == "," and token.within is word.within for token in earlier)
        for index, parameter in enumerate(definition.parameters):
            is_given = parameter.name.value == keyword if keyword else index == position
            if is_given and parameter.type and parameter.type.kind == "enum":
                yield from _each((name.value for name in parameter.type.names), Kind.EnumMember)


def _keyword_arguments(scope: Scope) -> Iterator[Completion]:
    """Those with a default."""
    origin = scope.origins.get(function_key(scope.callee))
    if isinstance(origin, tree.Def):
        names = [each.name.value + "=" for each in origin.parameters if each.default]
    else:
        names = re.findall(r"\w+=", _signature(scope, scope.callee))
    return _each(names, Kind.Property)


def _signature(scope: Scope, name: str) -> str:
    match scope.origins.get(function_key(name)):
        case tree.Def() as definition:
            return signature(definition)
        case tree.MapField():
            return f"{name}(position)"
    return GLOSSARY.get(function_key(name), ("",))[0]


def _each(texts: Iterable[str], kind: Kind) -> Iterator[Completion]:
    return (Completion(text, kind) for text in texts)

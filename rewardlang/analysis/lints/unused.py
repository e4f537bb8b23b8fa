"""`unused`: a declaration in the file itself, or a name within one, that nothing reads."""

import re
from collections.abc import Iterator

from rewardlang.analysis.lints.subject import Finding, Subject
from rewardlang.semantics.declarations import Declaration
from rewardlang.syntax import tree

# How `Spec.source`, and so every variant of a spec, writes an import out.
_WRITTEN_OUT = re.compile(r"^# From (\S.*):$(?s:.*?)^# End of \1\.", re.MULTILINE)


def unused(subject: Subject) -> Iterator[Finding]:
    checked = subject.checked
    own = [each for each in checked.statements if each.span.source.name == checked.name]
    text = own[0].span.source.text if own else ""
    imports = [match.span() for match in _WRITTEN_OUT.finditer(text)]
    own = [each for each in own if not any(a <= each.span.start < b for a, b in imports)]
    yield from _unread_declarations(subject, own)
    yield from _unread_arguments(own)
    yield from _unread_rows(own)


def _unread_declarations(subject: Subject, own: list[tree.Statement]) -> Iterator[Finding]:
    checked = subject.checked
    declarations = [statement for statement in own if isinstance(statement, Declaration)]
    memories = {item.name.value for item in declarations if isinstance(item, tree.Memory)}
    used = set(checked.used_names) - memories
    if checked.model.world and not checked.model.world_is_gymnasium:
        used |= checked.model.maps.keys()  # The world may be laid out by it.
    for statement in checked.statements:
        if isinstance(statement, tree.Property):
            used |= _names(statement.value)
        elif memories:
            # A memory that only its own `next` reads is of no use.
            itself = {statement.name.value} if isinstance(statement, tree.Memory) else set()
            used |= (_names(statement) & memories) - itself
    for statement in declarations:
        name, span = statement.name.value, statement.name.span
        if name not in used:
            kind = type(statement).__name__.lower().replace("mapfield", "field")
            yield Finding(f"the {kind} `{name}` is never used", span, "use it or remove it")


def _unread_arguments(own: list[tree.Statement]) -> Iterator[Finding]:
    for function in (statement for statement in own if isinstance(statement, tree.Def)):
        defaults = (each.default for each in function.parameters if each.default)
        read = _names(function.body).union(*map(_names, defaults))
        for name in (each.name for each in function.parameters):
            if name.value not in read and not name.value.startswith("_"):
                message = f"`{function.name.value}` never uses its argument `{name.value}`"
                hint = "does it read another name in its place? If not, remove it"
                yield Finding(message, name.span, hint)


def _unread_rows(own: list[tree.Statement]) -> Iterator[Finding]:
    """As in `feet[0].z for f in feet`. With `1 for f in feet`, the rows are only counted."""
    for generator in (part for each in own for part in _parts(each)):
        if not isinstance(generator, tree.Generator):
            continue
        for loop in generator.loops:
            others = [other for other in generator.loops if other is not loop]
            read = _names(generator.element).union(*map(_names, [*loop.filters, *others]))
            rows = {
                part.base.span.text
                for part in _parts(generator.element)
                if isinstance(part, tree.Index)
            }
            name, collection = loop.variables[0], loop.collection.span
            if collection.text in rows and name.value not in read and name.value[0] != "_":
                message = f"`{name.value}` is never used, so every row gives the same value"
                hint = f"read `{name.value}` in place of `{collection.excerpt}[…]`"
                yield Finding(message, name.span, hint)


def _parts(root: tree.Syntax) -> Iterator[tree.Syntax]:
    """But for the names that statements declare, and those of fields."""
    pending = [root]
    while pending:
        yield (syntax := pending.pop())
        label = syntax.name if isinstance(syntax, tree.Named | tree.Attribute) else None
        pending += [child for child in syntax.children() if child is not label]


def _names(root: tree.Syntax) -> set[str]:
    return {part.value.partition(".")[0] for part in _parts(root) if isinstance(part, tree.Name)}

"""`unused`: a declaration in the file itself that nothing reads."""

import re
from collections.abc import Iterator

from rewardlang.analysis.lints.subject import Finding, Subject
from rewardlang.semantics.declarations import Declaration
from rewardlang.syntax import tree

# How `Spec.source`, and so every variant of a spec, writes an import out.
_WRITTEN_OUT = re.compile(r"^# From (\S.*):$(?s:.*?)^# End of \1\.", re.MULTILINE)


def unused(subject: Subject) -> Iterator[Finding]:
    checked = subject.checked
    declarations = [
        statement
        for statement in checked.statements
        if isinstance(statement, Declaration) and statement.span.source.name == checked.name
    ]
    if not declarations:
        return
    imports = [match.span() for match in _WRITTEN_OUT.finditer(declarations[0].span.source.text)]
    memories = {item.name.value for item in declarations if isinstance(item, tree.Memory)}
    used = set(checked.used_names) - memories
    if checked.model.world and not checked.model.world_is_gymnasium:
        used |= checked.model.maps.keys()  # The world may be laid out by it.
    for statement in checked.statements:
        if isinstance(statement, tree.Property):
            used |= _names(statement.value)
        elif memories:
            # A memory that only its own `next` reads is of no use.
            own = {statement.name.value} if isinstance(statement, tree.Memory) else set()
            used |= (_names(statement) & memories) - own
    for statement in declarations:
        name, span = statement.name.value, statement.name.span
        if name not in used and not any(start <= span.start < end for start, end in imports):
            kind = type(statement).__name__.lower().replace("mapfield", "field")
            yield Finding(f"the {kind} `{name}` is never used", span, "use it or remove it")


def _names(root: tree.Syntax) -> set[str]:
    """Every name that is mentioned, other than the one a statement declares."""
    names, pending = set(), [root]
    while pending:
        syntax = pending.pop()
        if isinstance(syntax, tree.Name):
            names.add(syntax.value.partition(".")[0])
        label = syntax.name if isinstance(syntax, tree.Named | tree.Attribute) else None
        pending += [child for child in syntax.children() if child is not label]
    return names

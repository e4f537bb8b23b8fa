"""The checker's errors and warnings as an editor shows them, and the quick fixes for them."""

from collections.abc import Iterable, Iterator

from lsprotocol import types
from lsprotocol.converters import get_converter

from rewardlang.lsp.document import Document
from rewardlang.lsp.scope import entrance
from rewardlang.syntax.diagnostics import Diagnostic
from rewardlang.syntax.source import Span

CONVERTER = get_converter()


def errors(document: Document) -> list[types.Diagnostic]:
    try:
        found = document.survey().errors
    except (OSError, ImportError) as failure:  # The package of a world is broken.
        found = [Diagnostic("world", str(failure))]
    return [shown(document, each) for each in found]


def shown(document: Document, found: Diagnostic) -> types.Diagnostic:
    """One from another file stands where this file names it. A fix travels in `data`."""
    span, message, related, data = found.span, found.message, None, None
    place = span and entrance(document.survey(), span)
    if span and place is not span and span.source.name != document.source.name:
        message = f"{span}: {message}"
        if location := document.location(span):
            related = [types.DiagnosticRelatedInformation(location, found.message)]
    elif place and (fix := found.fix):
        old, new = fix
        title = f"Change `{old.text}` to `{new.strip()}`" if new else f"Remove `{old.text}`"
        edit = types.TextEdit(document.range(old.start, old.end), new)
        data = {"title": title, "edit": CONVERTER.unstructure(edit)}
    place = place or Span(document.source, 0, 0)
    return types.Diagnostic(
        document.range(place.start, place.end),
        message + (f"\nhint: {found.hint}" if found.hint else ""),
        _severity(found),
        found.code,
        source="rewardlang",
        tags=[types.DiagnosticTag.Unnecessary] if found.code == "unused" else None,
        related_information=related,
        data=data,
    )


def quick_fixes(
    uri: str, diagnostics: Iterable[types.Diagnostic], asked: types.Range
) -> Iterator[types.CodeAction]:
    """For those on the lines that are asked about."""
    for found in diagnostics:
        first, last = found.range.start.line, found.range.end.line
        if found.data and first <= asked.end.line and asked.start.line <= last:
            edit = CONVERTER.structure(found.data["edit"], types.TextEdit)
            yield types.CodeAction(
                found.data["title"],
                types.CodeActionKind.QuickFix,
                [found],
                is_preferred=True,
                edit=types.WorkspaceEdit(changes={uri: [edit]}),
            )


def _severity(found: Diagnostic) -> types.DiagnosticSeverity:
    # A file with no terms may be a library, a world's inputs, or just begun.
    if found.code == "empty" and found.span and found.span.end == 0:
        return types.DiagnosticSeverity.Information
    return types.DiagnosticSeverity[found.severity.title()]

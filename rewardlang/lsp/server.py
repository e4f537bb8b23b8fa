"""The protocol: the open files, when each is checked, and the answers to an editor's requests."""

import asyncio
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from rewardlang.lsp.completion import completions
from rewardlang.lsp.definition import definition
from rewardlang.lsp.diagnostics import errors, quick_fixes
from rewardlang.lsp.document import Document
from rewardlang.lsp.hover import hover
from rewardlang.lsp.linting import Linter
from rewardlang.lsp.scope import Scope
from rewardlang.syntax.parser import is_too_long

# How long typing must pause before each is looked for.
_SECONDS_TO_ERRORS, _SECONDS_TO_WARNINGS = 0.1, 0.3


class Server(LanguageServer):
    def __init__(self, linter: Linter) -> None:
        # pygls applies a partial change to lines that it also breaks at form feeds and U+2028.
        super().__init__("rewardlang", version("rewardlang"), types.TextDocumentSyncKind.Full)
        self._linter = linter
        self._documents: dict[str, Document] = {}
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._published: dict[str, tuple[Document, list[types.Diagnostic]]] = {}

    def changed(self, params: Any) -> None:
        self._read(params.text_document.uri)

    def saved(self, _: Any) -> None:
        """Any open file may import it."""
        for uri in self._documents:
            self._read(uri)

    def closed(self, params: types.DidCloseTextDocumentParams) -> None:
        uri = params.text_document.uri
        if self._documents.pop(uri, None):
            self._checks.pop(uri).cancel()
            self._published.pop(uri, None)
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def complete(self, params: types.CompletionParams) -> list[types.CompletionItem] | None:
        if not (scope := self._scope(params)):
            return None
        start, end, found = completions(scope)
        place = self._documents[params.text_document.uri].range(start, end)
        return [
            types.CompletionItem(
                text if text[0] in "'\"" else text.rstrip("'\""),
                kind=kind,
                detail=detail or None,
                sort_text=f"{index:06}",
                text_edit=types.TextEdit(place, text),
            )
            for index, (text, kind, detail) in enumerate(found)
            if text
        ]

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        if not ((scope := self._scope(params)) and (text := hover(scope))):
            return None
        word = scope.cursor.word
        place = self._documents[params.text_document.uri].range(word.start, word.end)
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), place)

    def define(self, params: types.DefinitionParams) -> types.Location | None:
        span = (scope := self._scope(params)) and definition(scope)
        return self._documents[params.text_document.uri].location(span) if span else None

    def format(self, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        document = self._documents.get(params.text_document.uri)
        return document.formatting if document else None

    def fix(self, params: types.CodeActionParams) -> list[types.CodeAction] | None:
        uri = params.text_document.uri
        if not (document := self._documents.get(uri)):
            return None
        # The edits in what was published for an earlier text would land in the wrong place.
        published, found = self._published.get(uri, (None, []))
        found = found if published is document else errors(document)
        return [*quick_fixes(uri, found, params.range)]

    def _scope(self, params: Any) -> Scope | None:
        document = self._documents.get(params.text_document.uri)
        if document is None or is_too_long(document.source.text):
            return None
        return Scope(document, document.offset(params.position))

    def _read(self, uri: str) -> None:
        workspace = self.workspace
        held = workspace.get_text_document(uri)
        path = to_fs_path(uri) or Path(workspace.root_path or "", held.filename or "untitled")
        encoding = workspace.position_encoding or types.PositionEncodingKind.Utf16
        document = self._documents[uri] = Document(uri, Path(path), held.source, encoding)
        if earlier := self._checks.get(uri):
            earlier.cancel()
        self._checks[uri] = asyncio.create_task(self._check(document, held.version))

    async def _check(self, document: Document, version: int | None) -> None:
        def publish(found: list[types.Diagnostic]) -> None:
            self._published[document.uri] = document, found
            params = types.PublishDiagnosticsParams(document.uri, found, version)
            self.text_document_publish_diagnostics(params)

        await asyncio.sleep(_SECONDS_TO_ERRORS)
        wrong = errors(document)
        _, earlier = self._published.get(document.uri, (None, []))
        # Mended errors go at once. Warnings stay until there are new ones, so as not to flicker.
        if wrong or any(each.severity != types.DiagnosticSeverity.Warning for each in earlier):
            publish(wrong)
        if not wrong:
            await asyncio.sleep(_SECONDS_TO_WARNINGS)
            publish(await self._linter.warnings(document))


def serve(requests: BinaryIO, answers: BinaryIO, linter_command: list[str]) -> None:
    linter = Linter(linter_command)
    server = Server(linter)
    features: dict[str, Any] = {
        types.TEXT_DOCUMENT_DID_OPEN: Server.changed,
        types.TEXT_DOCUMENT_DID_CHANGE: Server.changed,
        types.TEXT_DOCUMENT_DID_SAVE: Server.saved,
        types.WORKSPACE_DID_CHANGE_WATCHED_FILES: Server.saved,
        types.TEXT_DOCUMENT_DID_CLOSE: Server.closed,
        types.TEXT_DOCUMENT_COMPLETION: Server.complete,
        types.TEXT_DOCUMENT_HOVER: Server.hover,
        types.TEXT_DOCUMENT_DEFINITION: Server.define,
        types.TEXT_DOCUMENT_FORMATTING: Server.format,
        types.TEXT_DOCUMENT_CODE_ACTION: Server.fix,
    }
    options = {
        Server.complete: types.CompletionOptions(trigger_characters=[".", '"', "'"]),
        Server.fix: types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix]),
    }
    for name, method in features.items():
        server.feature(name, options.get(method))(partial(method, server))
    try:
        server.start_io(requests, answers)
    finally:
        linter.close()

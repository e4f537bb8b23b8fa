"""Text to statements, carrying on after a syntax error to find the others."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import lark
from lark.lark import PostLex

from rewardlang import limits
from rewardlang.files import cache_folder
from rewardlang.syntax import tree
from rewardlang.syntax.builder import build
from rewardlang.syntax.diagnostics import Diagnostic, SpecError
from rewardlang.syntax.mistakes import BRACKET_OR_BREAK, explain, spelt
from rewardlang.syntax.source import Source, Span

OPERATOR_WORDS = frozenset({"and", "or", "not", "in", "if", "else", "for"})
_CARRIES_ON = re.compile(r"\s*([^\w\s]|\d|return\b|[\w.]+\s*($|[-+*/(\[]))")
_COMMENT_OR_ROW = re.compile(r"""#.*|(["'])([#.\w]*)\1|"[^"\n]*"|'[^'\n]*'""")


@dataclass(frozen=True)
class File:
    source: Source
    statements: tuple[tree.Statement, ...]
    errors: tuple[Diagnostic, ...] = ()


class _Lines(PostLex):
    """Joins lines inside () and [], and turns away names that are not names."""

    # With NAME always a candidate a keyword must match a whole word: `terminal` is not `term inal`.
    always_accept = ("_NL", "NAME")

    def process(self, stream: Iterator[lark.Token]) -> Iterator[lark.Token]:
        depth = 0
        for token in stream:
            depth += (token in ("(", "[")) - (token in (")", "]"))
            if token.type == "NAME" and (token in OPERATOR_WORDS or not token.isidentifier()):
                yield token.update(type="NOT_A_NAME")
            elif token.type != "_NL" or depth == 0:
                yield token


@cache
def grammar(strict: bool = False) -> lark.Lark:
    text = files("rewardlang.grammars").joinpath("reward.lark").read_text(encoding="utf-8")
    tables: str | bool = False
    if not strict:
        # Building the tables is a third of a command's start. lark's own choice of file is shared.
        with suppress(OSError, RuntimeError):  # The folder may be read-only, or there is no home.
            tables = str(cache_folder("parser") / "tables")
    options = {"postlex": _Lines(), "propagate_positions": True, "strict": strict, "cache": tables}
    return lark.Lark(text, parser="lalr", **options)


def is_too_long(text: str) -> bool:
    """The rows of maps have a limit of their own, and cost little to parse."""
    excess = len(text) - limits.FILE_CHARACTERS
    if not 0 < excess <= limits.MAP_CELLS:
        return excess > 0
    return excess > sum(len(match[2] or "") for match in _COMMENT_OR_ROW.finditer(text))


def parse_file(source: Source) -> File:
    if is_too_long(source.text):
        message = f"the file is longer than the limit of {limits.FILE_CHARACTERS:,} characters"
        return File(source, (), (Diagnostic("limit", message, Span(source, 0, 0)),))
    try:
        return File(source, _parse(Span(source, 0, len(source.text))))
    except SpecError:
        return _parse_each_statement(source)


def expected_after(text: str) -> set[str]:
    """What can follow the beginning of a statement, as `spelt` gives it; nothing if it is wrong."""
    parser: Any = grammar().parse_interactive(text)  # lark leaves its methods untyped.
    try:
        parser.exhaust_lexer()
    except lark.UnexpectedInput:
        return set()
    return spelt(parser.accepts(), grammar())


def _parse(span: Span) -> tuple[tree.Statement, ...]:
    try:
        parsed = grammar().parse(lark.TextSlice(span.source.text, span.start, span.end))
    except lark.UnexpectedInput as unexpected:
        raise SpecError(explain(unexpected, span, grammar())) from None
    return build(parsed, span.source)


def _parse_each_statement(source: Source) -> File:
    statements: list[tree.Statement] = []
    errors: list[Diagnostic] = []
    for span in _statement_spans(source):
        try:
            statements += _parse(span)
        except SpecError as failure:
            # The rest of a statement that wrongly runs over two lines is not a second mistake.
            is_rest = (
                statements
                and isinstance(statements[-1], tree.Broken)
                and _CARRIES_ON.match(span.text)
            )
            errors += () if is_rest else failure.diagnostics
            word, name, *_ = *re.findall(r"\w+", span.text[:200]), "", ""
            # In `x = 1`, which lacks its `let`, the name comes first.
            is_assignment = re.match(r"\s*\w+\s*=", span.text) and word != "reward"
            statements.append(tree.Broken(span, word, word if is_assignment else name))
        if len(errors) >= limits.DIAGNOSTICS:
            break
    return File(source, tuple(statements), tuple(errors))


def _statement_spans(source: Source) -> Iterator[Span]:
    start = depth = 0
    for match in BRACKET_OR_BREAK.finditer(source.text):
        mark = match[0]
        depth = max(0, depth + (mark in "([{") - (mark in ")]}"))
        if mark == "\n" and depth == 0:
            if source.text[start : match.start()].partition("#")[0].strip():
                yield Span(source, start, match.start())
            start = match.end()
    yield Span(source, start, len(source.text))

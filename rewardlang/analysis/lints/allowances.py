"""`# allow: CODE, CODE (reason)` comments, and the statements that they cover."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable

from rewardlang.semantics.checker import Checked
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic, nearest_or_all
from rewardlang.syntax.source import Source, Span

# Strings are matched too, so that a `#` in one is passed over.
_COMMENT = re.compile(r""""[^"\n]*"|'[^'\n]*'|(#.*)""")
_ALLOW = re.compile(r"#[ \t]*allow[ \t]*:([^(#\n]*)")
_CODE = re.compile(r"[^\s,]+")
_COMMENT_LINES = re.compile(r"(?:\n[ \t]*#.*)*\n[ \t]*")
_HINT = "write `# allow: CODE, CODE (reason)`"


class Allowances:
    def __init__(self, checked: Checked, codes: Collection[str]) -> None:
        self.mistakes: list[Diagnostic] = []
        self._codes, self._covered = codes, defaultdict[str, list[Span]](list)
        statements: list[tree.Statement] = [*checked.statements, *checked.terms.values()]
        by_source = defaultdict[Source, set[Span]](set)
        for statement in statements:
            by_source[statement.span.source].add(statement.span)
        for source, spans in by_source.items():
            self._read(source, sorted(spans, key=lambda span: span.start))

    def cover(self, code: str, places: Iterable[Span]) -> bool:
        return any(span.contains(place) for place in places for span in self._covered[code])

    def _read(self, source: Source, spans: list[Span]) -> None:
        for comment in _COMMENT.finditer(source.text):
            if comment[1] and (allow := _ALLOW.search(source.text, *comment.span())):
                span = _statement_of(source.text, comment, spans)
                for code in self._listed(source, allow):
                    self._covered[code] += [span] if span else []

    def _listed(self, source: Source, allow: re.Match[str]) -> list[str]:
        words = list(_CODE.finditer(source.text, *allow.span(1)))
        if not words:
            self._report("this allows nothing", Span(source, *allow.span()), _HINT)
        for position, word in enumerate(words):
            if word[0] not in self._codes:
                is_prose = (
                    position and "," not in source.text[words[position - 1].end() : word.start()]
                )
                hint = _HINT if is_prose else nearest_or_all(word[0], self._codes)
                self._report(f"there is no warning `{word[0]}`", Span(source, *word.span()), hint)
                if is_prose:
                    break
        return [word[0] for word in words]

    def _report(self, message: str, span: Span, hint: str) -> None:
        self.mistakes.append(Diagnostic("unknown-warning", message, span, hint, "warning"))


def _statement_of(text: str, comment: re.Match[str], spans: list[Span]) -> Span | None:
    """The statement right below a comment on a line of its own, or else the innermost beside it."""
    line_start = text.rfind("\n", 0, comment.start()) + 1
    following = bisect_right(spans, comment.start(), key=lambda span: span.start)
    is_alone = not text[line_start : comment.start()].strip()
    below = _COMMENT_LINES.match(text, comment.end())
    if is_alone and below and spans[following:][:1] and spans[following].start == below.end():
        return spans[following]
    beside = [span for span in spans[:following] if span.end > line_start]
    starting_here = [span for span in beside if span.start >= line_start]
    if is_alone and beside and text[beside[-1].end - 1] == "}":
        return None
    return starting_here[0] if starting_here else beside[-1] if beside else None

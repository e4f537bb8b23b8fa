"""What is wrong with a spec, where, and what to do about it."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from rewardlang.syntax.source import Span, printable

_LINE_WIDTH = 160


class Suggestion(str):
    """A hint that an editor can follow, by writing `new` for the `old` at the error."""

    old: str
    new: str


def suggest(hint: str, old: str, new: str) -> Suggestion:
    suggestion = Suggestion(hint)
    suggestion.old, suggestion.new = old, new
    return suggestion


@dataclass(frozen=True)
class Diagnostic:
    code: str
    message: str
    span: Span | None = None
    hint: str | None = None
    severity: Literal["error", "warning"] = "error"

    @property
    def file(self) -> str | None:
        return self.span.source.name if self.span else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    @property
    def fix(self) -> tuple[Span, str] | None:
        """The text to replace and what to write there, if the hint says exactly that."""
        span, hint = self.span, self.hint
        if not (span and isinstance(hint, Suggestion) and hint.old):
            return None
        text, pattern = span.source.text, re.escape(hint.old)
        if hint.old.isidentifier():
            pattern = rf"(?<![^\W\d]){pattern}\b"
        found = re.compile(pattern).search(text, span.start, span.end + len(hint.old))
        if not found or found.start() >= span.end:
            return None
        start, end = found.span()
        # `a&&b` must not become `aandb`.
        joints = text[start - 1 : start] + hint.new[:1], hint.new[-1:] + text[end : end + 1]
        before, after = (" " * bool(re.fullmatch(r"\w\w", joint)) for joint in joints)
        return Span(span.source, start, end), before + hint.new + after

    def as_dict(self) -> dict[str, str | int | None]:
        keys = ("code", "severity", "message", "file", "line", "column", "hint")
        return {key: getattr(self, key) for key in keys}

    def __str__(self) -> str:
        heading = f"{self.severity}[{self.code}]: {self.message}"
        lines = [f"{self.span}: {heading}", *_underline(self.span)] if self.span else [heading]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return printable("\n".join(lines))


def _underline(span: Span) -> list[str]:
    if span.source.is_withheld:
        return []
    line, offset = span.line_text.replace("\t", " "), span.column - 1
    if offset > _LINE_WIDTH - 40:
        line, offset = "…" + line[offset - 40 :], 41
    if len(line) > _LINE_WIDTH:
        line = line[:_LINE_WIDTH] + "…"
    width = max(1, min(span.end - span.start, len(line) - offset))
    gutter = f"  {span.line} "
    return [f"{gutter}| {line}", f"{' ' * len(gutter)}| {' ' * offset}{'^' * width}"]


class SpecError(ValueError):
    """A spec, or a change to one, is not valid. `diagnostics` lists every independent error."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def error(code: str, message: str, span: Span | None, hint: str | None = None) -> SpecError:
    return SpecError(Diagnostic(code, message, span, hint))


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """A hint naming the candidate that `name` was probably meant to be."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if not matches:
        return None
    meant, is_case = by_folded[matches[0]], matches[0] == name.casefold()
    return suggest(f"did you mean `{meant}`?" + " Letter case matters." * is_case, name, meant)


def followed_by(hint: str, more: str) -> str:
    text = f"{hint} {more}"
    return suggest(text, hint.old, hint.new) if isinstance(hint, Suggestion) else text


def misspelt(name: str, candidates: Iterable[str]) -> str | None:
    """Like `nearest`, for the names of formulas, where `acos` and `log2` are no slips."""
    return nearest(name, (c for c in candidates if _is_slip(name.casefold(), c.casefold())))


def _is_slip(typed: str, meant: str) -> bool:
    """Two letters swapped or one doubled; in a long name also one missed, or a stray inside."""
    is_long = len(meant) > 5
    for at, letter in enumerate(meant):
        before, after = meant[:at], meant[at + 1 :]
        slips = [before + after[:1] + letter + after[1:], before + letter * (1 + (at > 0)) + after]
        if is_long and not letter.isdigit():
            stray = typed[at : at + 1] if at and after and not typed[at : at + 1].isdigit() else ""
            slips += [before + stray + after, before + after, before + stray + letter + after]
        if typed in slips:
            return True
    return False


def nearest_or_all(name: str, candidates: Iterable[str]) -> str:
    names = list(candidates)
    if not names:
        return "there are none"
    return nearest(name, names) or f"there are: {listing(names)}"


def listing(names: Iterable[object], most: int = 20) -> str:
    quoted = [f"`{name}`" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if quoted[most:] else "")

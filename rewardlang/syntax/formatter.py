"""One spacing and indentation for every spec. Line breaks and comments stay where they are."""

import re

import lark

from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError
from rewardlang.syntax.parser import grammar, parse_file
from rewardlang.syntax.source import Source

_INDENT = "    "
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")


def format_source(source: Source) -> str:
    if errors := parse_file(source).errors:
        raise SpecError(*errors)
    tokens = [t for t in grammar().parse_interactive(source.text).iter_parse() if t.type != "_NL"]
    page = _Page()
    position = 0
    for token in tokens:
        page.add_gap(source.text[position : token.start_pos])
        page.add_token(token)
        position = token.end_pos or 0
    page.add_gap(source.text[position:])
    text = "\n".join(page.lines).strip("\n")
    return text + "\n" if text else ""


class _Page:
    def __init__(self) -> None:
        self.lines = [""]
        # Each open bracket, with the indentation of the line that opened it.
        self._open: list[tuple[str, int]] = []
        self._level = 0
        self._previous = lark.Token("_NL", "\n")
        self._after_sign = False

    def add_gap(self, gap: str) -> None:
        """Add the line breaks and comments between two tokens."""
        for index, part in enumerate(gap.split("\n")):
            if index and self.lines[-2:] != ["", ""]:
                self.lines.append("")
            if comment := part.strip():
                self.lines[-1] += ("  " if self.lines[-1] else _INDENT * self._inner()) + comment

    def add_token(self, token: lark.Token) -> None:
        if not self.lines[-1]:
            self._level = self._inner() - (token in _CLOSERS)
            self.lines[-1] = _INDENT * self._level
        elif self._spaced(token):
            self.lines[-1] += " "
        quotable = token.type == "STRING" and '"' not in token[1:-1]
        self.lines[-1] += f'"{token[1:-1]}"' if quotable else token
        if token in _OPENERS:
            self._open.append((str(token), self._level))
        elif token in _CLOSERS:
            self._level = self._open.pop()[1]
        self._after_sign = token in ("+", "-", "*") and not _ends_value(self._previous)
        self._previous = token

    def _inner(self) -> int:
        return self._open[-1][1] + 1 if self._open else 0

    def _spaced(self, token: lark.Token) -> bool:
        previous, bracket = self._previous, self._open[-1][0] if self._open else ""
        if token == "." and previous.type == "NUMBER":
            return True
        if previous == "," and token == ":":
            return True
        if self._after_sign or previous in ("(", "[", ".") or token in (")", "]", ",", ":", "."):
            return False
        if bracket == "(" and "=" in (previous, token):
            return False
        if token in ("(", "["):
            is_slice = previous == ":" and bracket == "["
            is_type = previous.type in ("VECTOR", "QUATERNION", "ENUM", "TABLE")
            return not (_ends_value(previous) or is_type or is_slice)
        return not (bracket == "[" and previous == ":")


def _ends_value(token: lark.Token) -> bool:
    return token.type in ("NAME", "NUMBER", "STRING") or token in (")", "]")


def one_line(expression: tree.Expr) -> str:
    uncommented = re.sub(r"""("[^"\n]*"|'[^'\n]*')|#.*""", r"\1", expression.span.text)
    return " ".join(uncommented.split()).replace("( ", "(").replace(" )", ")")

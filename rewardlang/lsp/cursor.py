"""The words and brackets round the cursor. They need not parse, since they are being typed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rewardlang.syntax.parser import OPERATOR_WORDS, expected_after

_UNCLOSED = re.compile(r"""["'][\w./*-]*""")
_TOKEN = re.compile(
    rf"""#.*|"[^"\n]*"|'[^'\n]*'|{_UNCLOSED.pattern}|\d[\w.]*|\w+|[=!<>]=|\n|\S""",
)
_FIRST_WORDS = re.compile(rf"""(\w+)[ \t]+(?!(?:{"|".join(OPERATOR_WORDS)})\b)[\w"']|reward *=""")
_IN_BLOCKS = ("term", "group", "blend", "potential", "drop", "set")


@dataclass(eq=False)
class Token:
    text: str
    start: int
    index: int
    # The bracket that it stands in, and the one that it closes.
    within: "Token | None" = None
    opener: "Token | None" = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier() and self.text not in OPERATOR_WORDS

    @property
    def is_string(self) -> bool:
        return self.text[:1] in ("'", '"')

    @property
    def value(self) -> str:
        return self.text.strip(self.text[0]) if self.is_string else self.text


class Cursor:
    """`word` is the name or string that it touches, which may be empty. `tokens` are those of the
    innermost statement, such as one term of a group."""

    def __init__(self, text: str, offset: int) -> None:
        self.text, self.offset = text, offset
        self.is_in_comment = False
        self._all: list[Token] = []
        # Indices of the first tokens of all statements, and of those at the top level.
        self._firsts, self._tops, self._unclosed = [0], [0], list[Token]()
        self._read()
        touched = (t for t in self._all if t.start <= offset <= t.end and _is_word(t.text))
        self.word = next(touched)
        first = max(index for index in self._firsts if index <= self.word.index)
        last = min([index for index in self._firsts if index > first], default=len(self._all))
        self.tokens = self._all[first:last]
        self.top = self._all[max(index for index in self._tops if index <= first)]

    @property
    def mended(self) -> str:
        """The text without the brackets that are never closed, each of which would hide the rest
        of the file from the checker. Their own statements stay wrong."""
        characters = list(self.text)
        for bracket in self._unclosed:
            characters[bracket.start] = "?"
        return "".join(characters)

    @cached_property
    def expected(self) -> set[str]:
        """What the grammar allows in place of the word; nothing after a mistake."""
        in_block, alone = (self.text[t.start : self.word.start] for t in (self.top, self.tokens[0]))
        return expected_after(in_block) or expected_after(alone)

    @property
    def is_at_value(self) -> bool:
        return "NUMBER" in self.expected or not self.expected

    def beside(self, token: Token, steps: int) -> Token:
        """An empty token beyond the ends of the statement."""
        index = token.index + steps - self.tokens[0].index
        return self.tokens[index] if 0 <= index < len(self.tokens) else Token("", token.start, -1)

    def operand(self, last: Token) -> str:
        """The value that ends with this token, such as `prev(cars)[0].speed`."""
        first = last
        while True:
            first = first.opener or first
            before = self.beside(first, -1)
            if first.is_name and before.text == ".":
                first = self.beside(before, -1)
            elif first.text in ("(", "[") and before.end == first.start and _ends_value(before):
                first = before
            else:
                return self.text[first.start : last.end]

    def call(self) -> str:
        """The whole call, if the word is the name of its function."""
        bracket = self.beside(self.word, 1)
        closer = next((token for token in self.tokens if token.opener is bracket), None)
        return self.text[self.word.start : closer.end] if closer else ""

    def loops(self) -> Iterator[tuple[list[Token], str]]:
        """The variables and the collection of each loop that holds the word, outermost first."""
        path = [self.word]
        while path[-1].within:
            path.append(path[-1].within)
        for holder in reversed(path):
            yield from self._loops_beside(holder)

    def _loops_beside(self, holder: Token) -> Iterator[tuple[list[Token], str]]:
        # Of the argument that holds the word: each loop's `for`, its `in` and where it ends.
        loops: list[list[Token]] = []
        end = Token(",", self.tokens[-1].end, self.tokens[-1].index + 1)
        for token in [*(each for each in self.tokens if each.within is holder.within), end]:
            parts = len(loops[-1]) if loops else 0
            if holder.within and token is end:
                closers = (each for each in self.tokens if each.opener is holder.within)
                token = next(closers, end)
            is_end = token.text == "," or token.opener is (holder.within or end)
            if (parts == 1 and token.text == "in") or (
                parts == 2 and (is_end or token.text in ("for", "if"))
            ):
                loops[-1].append(token)
            if token.text == "for":
                loops.append([token])
            elif is_end and parts != 1:
                if token.index > holder.index:
                    break
                loops = []
        for first, middle, last in (loop for loop in loops if len(loop) == 3):
            is_element = holder.index < loops[0][0].index
            if is_element or first.index < holder.index < middle.index or last.index < holder.index:
                names = [t for t in self._all[first.index : middle.index] if t.is_name]
                yield names, self.text[middle.end : last.start]

    def _read(self) -> None:
        brackets: list[Token] = []
        statement_words, is_line_start = expected_after(""), True
        for text, start in self._words():
            if text == "\n":
                is_line_start = True
                continue
            token = Token(text, start, len(self._all))
            opening = is_line_start and brackets and _FIRST_WORDS.match(self.text, start)
            if opening and opening[1] in (None, *statement_words):
                while brackets and not (brackets[-1].text == "{" and text in _IN_BLOCKS):
                    self._unclosed.append(brackets.pop())
            is_in_block = bool(brackets) and brackets[-1].text == "{"
            if is_line_start and not brackets:
                self._tops.append(token.index)
            if (is_line_start and not brackets) or (
                is_in_block and (is_line_start or brackets[-1].index == token.index - 1)
            ):
                self._firsts.append(token.index)
            while text == "}" and brackets and brackets[-1].text != "{":
                self._unclosed.append(brackets.pop())
            if brackets and brackets[-1].text + text in ("()", "[]", "{}") and text:
                token.opener = brackets.pop()
            token.within = brackets[-1] if brackets else None
            if text in ("(", "[", "{"):
                brackets.append(token)
            self._all.append(token)
            is_line_start = False
        self._unclosed += brackets

    def _words(self) -> Iterator[tuple[str, int]]:
        """With an empty one at the cursor, if it touches none."""
        text, offset, position, is_placed = self.text, self.offset, 0, False
        while found := _TOKEN.search(text, position):
            start, quote = found.start(), found[0][0]
            if quote in "'\"" and start < offset <= found.end():
                # The quote that seems to close it may open another string further on.
                rest = text[start:].partition("\n")[0].partition("#")[0]
                found = (rest.count(quote) % 2 and _UNCLOSED.match(text, start)) or found
            word, position = found[0], found.end()
            self.is_in_comment |= word[0] == "#" and start < offset <= position
            if not is_placed and (offset < position or (offset == position and _is_word(word))):
                is_placed = True
                yield from [("", offset)] * (offset < start or not _is_word(word))
            if word[0] != "#":
                yield word, start
        yield from [("", offset)] * (not is_placed)


def _is_word(text: str) -> bool:
    return not text or text[0] in "'\"_" or text[0].isalnum()


def _ends_value(token: Token) -> bool:
    return token.is_name or token.opener is not None

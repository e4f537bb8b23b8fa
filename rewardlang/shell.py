"""Commands that a message suggests, written so that they can be pasted."""

import re
import shlex

_PLAIN = re.compile(r"[\w@+=:,./-]+")
# What a POSIX shell still reads between double quotes.
_ACTIVE = re.compile(r'["$`!]|\\(\\|\n|$)')


def command_line(*words: object) -> str:
    """In double quotes where those will do, since Windows knows no others."""
    return " ".join(map(_quoted, map(str, words)))


def _quoted(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    return shlex.quote(word) if _ACTIVE.search(word) else f'"{word}"'

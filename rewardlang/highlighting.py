"""The Pygments lexer. Its rules are the TextMate grammar's, so that the two cannot drift apart."""

import json
import re
from importlib.resources import files
from typing import Any

from pygments import token
from pygments.lexer import RegexLexer, bygroups

_TOKENS = {
    "comment.line.number-sign": token.Comment.Single,
    "constant.numeric": token.Number,
    "entity.name.function": token.Name.Function,
    "keyword.control": token.Operator.Word,
    "keyword.operator": token.Operator,
    "keyword.other": token.Keyword,
    "punctuation": token.Punctuation,
    "storage.type": token.Keyword.Type,
    "string.quoted": token.String,
    "support.function": token.Name.Builtin,
    "variable.language": token.Name.Builtin.Pseudo,
    "variable.other": token.Name,
    "variable.other.member": token.Name,
}


def _token(scoped: dict[str, Any] | None) -> Any:
    return _TOKENS[scoped["name"].removesuffix(".reward")] if scoped else token.Whitespace


def _rule(pattern: dict[str, Any]) -> tuple[str, Any]:
    if "captures" not in pattern:
        return pattern["match"], _token(pattern)
    groups = range(1, re.compile(pattern["match"]).groups + 1)
    return pattern["match"], bygroups(*(_token(pattern["captures"].get(str(n))) for n in groups))


_GRAMMAR = json.loads((files("rewardlang.grammars") / "reward.tmLanguage.json").read_bytes())


class RewardLexer(RegexLexer):  # type: ignore[misc]
    name = "Reward"
    aliases = ("reward", "rewardlang")
    filenames = ("*.reward",)
    tokens = {"root": [*map(_rule, _GRAMMAR["patterns"]), (r"\s", token.Whitespace)]}  # noqa: RUF012

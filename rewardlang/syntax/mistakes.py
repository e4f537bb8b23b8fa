"""Says what a syntax error probably was, in the writer's terms."""

import re
from collections.abc import Iterable

import lark

from rewardlang.syntax.diagnostics import Diagnostic, listing, nearest, suggest
from rewardlang.syntax.source import Span

# Comments and strings are matched too, so that the brackets in them are passed over.
BRACKET_OR_BREAK = re.compile(r"""#[^\n]*|"[^"\n]*"|'[^'\n]*'|[][(){}\n]""")

# What the text at the error starts with, and what to write.
_NEAR_MISSES = {
    r"\^": "write powers with `**`",
    r"&&?": "write `and`",
    r"\|\|?": "write `or`; for an absolute value, `abs(x)`",
    r"!(?!=)|~|¬": "write `not`",
    r"[−–—]": "this is a typographic dash; type a plain minus sign, `-`",
    r"[×·⋅∗]": "write products with `*`",
    r"÷": "write division with `/`",
    r"≤": "write `<=`",
    r"≥": "write `>=`",
    r"≠": "write `!=`",
    r"√": "write `sqrt(x)`",
    r"∞": "write `inf`",
    r"\w*?[²³¹⁰⁴-⁹⁻]+": "write powers with `**`, as in `x ** 2`",
    r"[“”‘’„]": 'these are curly quotes; type straight ones, `"`',
    r"""(?<="")"|(?<='')'""": 'there are no triple quotes; a map is a list of rows, `["S.", ".G"]`',
    r"""["'](?=[^"'\n]*(\n|$))""": "this string is not closed on its line",
    r"@": "write `dot(a, b)`",
    r"\?": "write `a if condition else b`",
    r";": "put one statement on each line",
    r"\\": "to continue a line, put the expression in parentheses",
    r"//|/\*": "comments start with `#`",
    r"is\b": "compare with `==`",
}

# The near misses that can mean only one thing.
_SPELLINGS = {"^": "**", "&&": "and", "||": "or", "∞": "inf"}
_SPELLINGS |= {"÷": "/", "≤": "<=", "≥": ">=", "≠": "!="}
_SPELLINGS |= dict.fromkeys("−–—", "-") | dict.fromkeys("×·⋅∗", "*")

_FORMS = {
    "discount": "discount 0.99",
    "def": "def NAME(ARGS) = EXPR",
    "memory": "memory NAME start EXPR next EXPR",
    "map": 'map NAME cell_size N diagonal BOOL origin [A, B] axes xy = "FILE"',
    "field": 'field NAME = goal_reward_field(MAP, "G")',
    "term": "term NAME weight EXPR neutral N = EXPR",
    "potential": "potential NAME weight EXPR = EXPR",
    "cost": "cost NAME weight EXPR = EXPR",
    "set": "set NAME = VALUE",
    "objective": "objective NAME over sum|mean|last|max better higher|lower = EXPR",
    "group": "group NAME weight EXPR { … }",
    "blend": "blend NAME weight EXPR { … }",
}


def explain(unexpected: lark.UnexpectedInput, statement: Span, parser: lark.Lark) -> Diagnostic:
    place = _place(unexpected, statement)
    before = statement.source.text[statement.start : place.start]
    at_line_start = not before.rpartition("\n")[2].strip()
    opener = _unclosed(statement)
    is_at_break = not place.text.strip() or (at_line_start and place.text.isprintable())
    if opener and is_at_break and (opener.text != "{" or not place.text.strip()):
        return Diagnostic("syntax", f"this `{opener.text}` is never closed", opener)

    for pattern, advice in _NEAR_MISSES.items():
        if match := re.compile(pattern).match(statement.source.text, place.start):
            place = Span(place.source, *match.span())
            if place.text in _SPELLINGS:
                advice = suggest(advice, place.text, _SPELLINGS[place.text])
            return Diagnostic("syntax", f"unexpected `{place.text}`", place, advice)

    terminals = getattr(unexpected, "accepts", None) or getattr(unexpected, "allowed", ())
    expected = spelt(terminals, parser)
    found = f"`{place.text}`" if place.text.strip() else "the end of the line"
    if not place.text.strip().isprintable():
        found = f"the invisible character U+{ord(place.text[0]):04X}"
    hint = _hint(before, place, expected, at_line_start)
    return Diagnostic("syntax", f"expected {_describe(expected)}, found {found}", place, hint)


def _place(unexpected: lark.UnexpectedInput, statement: Span) -> Span:
    token = getattr(unexpected, "token", None)
    if token is None:
        position = unexpected.pos_in_stream or 0
        return Span(statement.source, position, position + 1)
    if token.type == "$END":
        return Span(statement.source, token.end_pos, token.end_pos)
    return Span(statement.source, token.start_pos, token.end_pos)


def _unclosed(statement: Span) -> Span | None:
    open_brackets: dict[str, list[int]] = {"(": [], "[": [], "{": []}
    for match in BRACKET_OR_BREAK.finditer(statement.source.text, statement.start, statement.end):
        if match[0] in open_brackets:
            open_brackets[match[0]].append(match.start())
        elif match[0] in ")]}":
            del open_brackets["([{"[")]}".index(match[0])]][-1:]
    left = [positions[0] for positions in open_brackets.values() if positions]
    return Span(statement.source, left[0], left[0] + 1) if left else None


def spelt(names: Iterable[str], parser: lark.Lark) -> set[str]:
    """The words and symbols that these terminals stand for; token kinds stay in capitals."""
    patterns = {terminal.name: terminal.pattern for terminal in parser.terminals}
    return {
        patterns[name].value if patterns[name].type == "str" else name
        for name in names
        if name in patterns
    }


def _describe(expected: set[str]) -> str:
    if "let" in expected:
        return "a statement"
    if "NUMBER" in expected:
        return "a value"
    if "enum" in expected and "bool" in expected:
        return "a type"
    choices = []
    if "*" in expected or "and" in expected:
        choices.append("an operator")
        expected = expected & {"=", "else", "next", "neutral", "{", "}", ")", "]", ",", "\n"}
    names = {"NAME": "a name", "STRING": "a quoted string", "\n": "the end of the line"}
    choices += sorted(names.get(item, f"`{item}`") for item in expected)
    return " or ".join(filter(None, [", ".join(choices[:-1]), *choices[-1:]]))


def _hint(before: str, place: Span, expected: set[str], at_line_start: bool) -> str | None:
    found, after = place.text, place.source.text[place.end : place.end + 80]
    keywords = sorted(word for word in expected if word.islower())
    if found == "," and before[-1:].isdigit() and after[:1].isdigit():
        return "write decimals with a point, as in `0.5`, not a decimal comma"
    word = next(iter(before.rpartition("\n")[2].split()), "")
    is_misplaced = found in ("weight", "neutral", ":") or (
        found == "=" and "=" not in before.rpartition("\n")[2]
    )
    is_variable = found == "=" and word in ("map", "field") and before.split()[-1] == word
    is_option = word in ("map", "objective") and found.isidentifier()
    if word == "world" and found in ("-", "/", ":"):
        return 'a Gymnasium id goes in quotes, as in `world "Pendulum-v1"`'
    if word in ("import", "extends") and "STRING" in expected:
        return f'the file goes in quotes, as in `{word} "base.reward"`'
    if found == "=" and before.split()[-1:] in (["cost"], ["set"]) and "NAME" in expected:
        return f"write `let {word} = …` or `term {word} = …`, or `{_FORMS[word]}`"
    if re.search(r"(:|\bof)\s*vector(\(|\[\s*[^\W\d]\w*)\s*$", before[-80:]) and found != "]":
        return "write `vector[3]` for a length, or `vector(x, y, z)` to name the elements"
    if expected == {"["} and before.split()[-1:] == ["in"]:
        return "a range goes in square brackets, as in `in [-1, 1]`"
    if word == "assume" and found == ":":
        return "an assumption has no name; the form is `assume EXPR`"
    if word == "property" and expected == {":"}:
        return "the form is `property NAME: EXPR`"
    is_misplaced |= word in ("set", "objective") and "=" in expected and "*" not in expected
    if word in _FORMS and (is_misplaced or is_option) and not is_variable:
        return f"the form is `{_FORMS[word]}`"
    if is_variable:
        return f"write `let {word} = …` or `term {word} = …`"
    if found[:1] in ("'", '"') and before.rstrip()[-1:] in ("'", '"') and "," in expected:
        return "put a comma after each row"
    if found == "=" and not expected & {"NAME", ":", "(", "{"}:
        if after[:1] in ("<", ">"):
            return suggest(f"write `{after[0]}=`", f"={after[0]}", f"{after[0]}=")
        return suggest("compare with `==`", "=", "==")
    if at_line_start and "let" in expected and re.match(r"\s*=", after) and found.isidentifier():
        return nearest(found, ["reward"]) or f"write `let {found} = …` or `term {found} = …`"
    if at_line_start and found in ("+", "-", "*", "/", "and", "or", "if", "else"):
        return "to continue a line, put the whole expression in parentheses"
    if "else" in expected:
        return "a conditional needs both branches: `a if condition else b`"
    if found in ("and", "or", "not", "in", "if", "else", "for") and "NAME" in expected:
        return f"`{found}` is an operator: it needs a value before it, and cannot be a name"
    if found in ("<", ">", "==", "<=", ">=", "!=", "if") and before.split()[:1] == ["param"]:
        return "a param is plain arithmetic; use `let` for a condition"
    if "bool" in expected:
        return f"the types are {listing(keywords)}"
    if "term" in expected and "let" not in expected and at_line_start:
        return nearest(found, keywords) or "a block holds only terms, groups and blends"
    if found.isidentifier() and before[-1:].isdigit():
        return "write products with `*`, as in `2 * x`"
    if not found.strip() and "NUMBER" in expected:
        return "to continue on the next line, put the whole expression in parentheses"
    return nearest(found, keywords) if len(found) > 3 else None

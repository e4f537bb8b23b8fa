"""Expressions as LaTeX (amsmath), in the writer's own names."""

import re
import unicodedata

from rewardlang.syntax import tree
from rewardlang.syntax.source import printable

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθκλμνξπρστφχψω"
}
_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "_#$%&{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
)
# In running text. A `[` or `*` that starts a row of a table would be read as part of `\\`.
_TEXT = _ESCAPES | str.maketrans(
    {c: f"{{{c}}}" for c in "[*"}
    | {c: f"${c}$" for c in "<>|"}
    | {letter: rf"$\{word}$" for letter, word in _GREEK.items()}
    | {c: rf"$\{_GREEK[c.lower()].title()}$" for c in "ΓΔΘΛΞΠΣΦΨΩ"}
    | {"ι": r"$\iota$", "υ": r"$\upsilon$"}
    | {"−": "$-$", "–": "--", "≤": r"$\le$", "≥": r"$\ge$", "`": r"\textasciigrave{}"}
)
_SYMBOLS = {
    "*": r"\cdot",
    "%": r"\bmod",
    "and": r"\land",
    "or": r"\lor",
    "<=": r"\le",
    ">=": r"\ge",
    "==": "=",
    "!=": r"\ne",
    "in": r"\in",
    "not in": r"\notin",
}
_FENCES = {
    "abs": r"\left|{}\right|",
    "norm": r"\left\lVert {}\right\rVert",
    "floor": r"\left\lfloor {}\right\rfloor",
    "ceil": r"\left\lceil {}\right\rceil",
    "sqrt": r"\sqrt{{{}}}",
}
_LOOPS = {"sum": r"\sum", "min": r"\min", "max": r"\max", "any": r"\bigvee", "all": r"\bigwedge"}
_LOOPS |= {"prod": r"\prod"}
_LOOPS |= {
    word: rf"\operatorname*{{{word}}}" for word in ("mean", "count", "std", "argmin", "argmax")
}

# How tightly each form binds. Readers disagree on where a `mod`, a Σ or a list of cases ends, so
# those are LOOSE: bracketed wherever anything stands beside them.
LOOSE, _OR, _AND, _COMPARISON, SUM, PRODUCT, _POWER, _ATOM = range(8)


def name(text: str) -> str:
    text = _GREEK.get(text, text)
    if text == "gamma":  # γ stands for the discount.
        return words(text)
    if text in _GREEK.values() or text in ("discount", "inf"):
        return "\\" + {"discount": "gamma", "inf": "infty"}.get(text, text) + " "
    return text if len(text) == 1 and text.isascii() and text.isalpha() else words(text)


def words(text: str) -> str:
    return rf"\text{{{text.translate(_ESCAPES)}}}"


def plain_text(text: str) -> str:
    """On one line, outside maths, and with no two hyphens joined into a dash."""
    line = printable(" ".join(text.split())).replace("\ufffd", "?")
    return "-{}".join(part.translate(_TEXT) for part in re.split("-(?=-)", line))


def latex(expression: tree.Expr, binding: int = LOOSE) -> str:
    """Bracketed if it binds less tightly than `binding`; a condition used as a number is [·]."""
    text, own = _render(expression)
    if _OR <= own <= _COMPARISON and binding >= SUM:
        return rf"\left[{text}\right]"
    return rf"\left({text}\right)" if own < binding else text


def amount(expression: tree.Expr) -> str:
    """A number with nothing beside it."""
    text, own = _render(expression)
    return rf"\left[{text}\right]" if _OR <= own <= _COMPARISON else text


def number(value: float | tuple[float, ...]) -> str:
    if isinstance(value, tuple):
        return rf"\left({', '.join(map(number, value))}\right)"
    digits, _, exponent = repr(value).removesuffix(".0").partition("e")
    if not exponent:
        return digits.replace("inf", r"\infty ")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}".removeprefix(r"1 \cdot ")


def _render(expression: tree.Expr) -> tuple[str, int]:
    match expression:
        case tree.Number(value=value):
            return number(value), PRODUCT if "e" in repr(value) else _ATOM
        case tree.Text(value=text):
            return words(text), _ATOM
        case tree.Name(value=text):
            return name(text), _ATOM
        case tree.Attribute(base=base, name=field):
            return f"{latex(base, _ATOM)}.{words(field.value)}", _ATOM
        case tree.Index(base=base, subscripts=subscripts):
            return f"{{{latex(base, _ATOM)}}}_{{{_listed(subscripts)}}}", _ATOM
        case tree.Slice(start=start, stop=stop, step=step):
            ends = [start, stop, step] if step else [start, stop]
            return ":".join(latex(end) if end else "" for end in ends), LOOSE
        case tree.Unary(operator="not", operand=operand):
            return rf"\lnot {_negated(operand)}", _COMPARISON
        case tree.Unary(operator=sign, operand=operand):
            return sign + latex(operand, PRODUCT), SUM
        case tree.Chain():
            return _chain(expression)
        case tree.Conditional():
            return _cases(expression), LOOSE
        case tree.Vector(items=items):
            return rf"\left({_listed(items)}\right)", _ATOM
        case tree.Starred(vector=vector):
            return rf"{latex(vector, _ATOM)}\ldots ", _ATOM
        case tree.Generator(element=element):
            return rf"\left({latex(element)}\right)_{{{', '.join(_ranges(expression))}}}", _POWER
        case tree.Choices(items=items):
            return rf"\{{{_listed(items)}\}}", _ATOM
    assert isinstance(expression, tree.Call)
    return _call(expression)


def _negated(operand: tree.Expr) -> str:
    text, own = _render(operand)
    return text if own == _ATOM else rf"\left({text}\right)"


def _listed(items: tuple[tree.Expr, ...]) -> str:
    return ", ".join(map(latex, items))


def _chain(chain: tree.Chain) -> tuple[str, int]:
    first, *rest = chain.operands
    if chain.operators[0] == "**":
        return f"{{{latex(first, _ATOM)}}}^{{{amount(rest[0])}}}", _POWER
    levels = {"or": _OR, "and": _AND, "+": SUM, "-": SUM}
    is_comparison = isinstance(chain, tree.Comparison)
    own = _COMPARISON if is_comparison else levels.get(chain.operators[0], PRODUCT)
    is_numerator = chain.operators[0] in ("/", "//")
    text = amount(first) if is_numerator else latex(first, SUM if is_comparison else own)
    binding = own
    for symbol, operand in zip(chain.operators, rest, strict=True):
        if symbol in ("/", "//"):
            text = rf"\frac{{{text}}}{{{amount(operand)}}}"
            text = _FENCES["floor"].format(text) if symbol == "//" else text
        elif symbol in ("in", "not in") and isinstance(operand, tree.Vector):
            # In round brackets it would be an interval.
            text += rf" {_SYMBOLS[symbol]} \{{{_listed(operand.items)}\}}"
        else:
            text = rf"\left({text}\right)" if binding < own else text
            text += f" {_SYMBOLS.get(symbol, symbol)} {latex(operand, own + 1)}"
        binding = LOOSE if symbol == "%" else own
    return text, binding


def _cases(expression: tree.Expr) -> str:
    rows = []
    while isinstance(expression, tree.Conditional):
        rows.append(rf"{latex(expression.then)} & \text{{if }} {latex(expression.condition)}")
        expression = expression.otherwise
    rows.append(rf"{latex(expression)} & \text{{otherwise}}")
    return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"


def _ranges(generator: tree.Generator) -> list[str]:
    ranges = []
    for loop in generator.loops:
        names = _listed(loop.variables)
        names = names if len(loop.variables) == 1 else f"({names})"
        ranges.append(rf"{names} \in {latex(loop.collection)}")
    return ranges + [latex(condition) for loop in generator.loops for condition in loop.filters]


def _call(call: tree.Call) -> tuple[str, int]:
    function = tree.dotted(call.function) or ""
    keywords = [f"{words(item.name.value)}={latex(item.value)}" for item in call.keywords]
    match call.arguments:
        case [tree.Generator(element=element) as generator] if function in _LOOPS:
            below = r" \\ ".join([*_ranges(generator), *keywords])
            return rf"{_LOOPS[function]}_{{\substack{{{below}}}}} {latex(element, PRODUCT)}", LOOSE
        case [only] if function in _FENCES and not keywords:
            return _FENCES[function].format(amount(only)), _ATOM
        case [left, right] if function == "dot" and not keywords:
            return rf"\left\langle {latex(left)}, {latex(right)}\right\rangle", _ATOM
        case [left, right] if function == "cross" and not keywords:
            return rf"\left({latex(left, _POWER)} \times {latex(right, _POWER)}\right)", _ATOM
        case [vector, order] if function == "norm" and not keywords:
            return f"{_FENCES[function].format(amount(vector))}_{{{latex(order)}}}", _ATOM
    arguments = ", ".join([*map(latex, call.arguments), *keywords])
    return rf"{name(function)}\left({arguments}\right)", _ATOM

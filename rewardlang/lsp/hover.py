"""The declaration of the word under the cursor, with its type and its bounds."""

import re
import textwrap

from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.display.outline import outline, shown_ends
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.ir import graph
from rewardlang.ir.formulas import assemble
from rewardlang.ir.unrolling import static_value
from rewardlang.lsp.definition import declaration
from rewardlang.lsp.glossary import GLOSSARY
from rewardlang.lsp.scope import Scope
from rewardlang.semantics.checker import Survey
from rewardlang.semantics.settings import literal
from rewardlang.semantics.values import Record, Table, Typed
from rewardlang.syntax import tree

_MOST_LINES, _MOST_CHARACTERS = 12, 300
_SECONDS_FOR_MEMORIES = 0.5


def hover(scope: Scope) -> str | None:
    """In Markdown. The author's text stays inside code blocks."""
    cursor, key, survey = scope.cursor, scope.key, scope.survey
    origin, meaning, summary = declaration(scope), "", ""
    written = _written(origin) if origin else ""
    if key in GLOSSARY and not origin:
        signature, meaning = GLOSSARY[key]
        written = signature if key.endswith("()") else ""
    if term := scope.term:
        summary = _pay(survey, term)
    elif key or (cursor.word.is_name and cursor.beside(cursor.word, -1).text == "."):
        text = cursor.call() if key and key.endswith("()") else cursor.operand(cursor.word)
        value = scope.evaluate(text)
        if (kind := type_text(value)) and not isinstance(origin, tree.Parameter):
            bounds = _bounds(survey, value) if isinstance(value, Typed) else ""
            summary = f"{_short(text, 60)}: {_short(kind + bounds)}"
    blocks = [_code(summary), _code(written), meaning]
    return "\n\n".join(filter(None, blocks)) or None


def type_text(value: object) -> str:
    match value:
        case Typed(type=kind):
            return str(kind)
        case Record(fields):
            return f"record {{ {', '.join(f'{k}: {type_text(v)}' for k, v in fields.items())} }}"
        case Table(rows=rows):
            row = type_text(value.row_at(value.axis(value.level)))
            rest = row.removeprefix("record ") if row.startswith("record") else f"of {row}"
            return f"table{f'[{rows}]' if rows else ''} {rest}"
    return ""


def signature(definition: tree.Def) -> str:
    parameters = (" ".join(each.span.text.split()) for each in definition.parameters)
    return f"{definition.name.value}({', '.join(parameters)})"


def _bounds(survey: Survey, value: Typed) -> str:
    """With the params at their present values."""
    if value.type.kind != "number" or value.type.is_quaternion:
        return ""
    node, model = value.node, survey.checked().model
    if any(leaf.op in ("reference", "changed") for leaf in graph.walk([node])):
        if survey.namespace.errors:
            return ""
        [node] = assemble(model).filled({"": node}).values()
    if (known := static_value(node, model.param_values)) is not None:
        return f" = {literal(known)}"
    [interval] = Ranges(model, Deadline(_SECONDS_FOR_MEMORIES)).of([node])
    return " in " + _range(shown_ends(interval), interval.nan)


def _pay(survey: Survey, path: str) -> str:
    # A term with an error counts as 0, and would give false bounds, to its block too.
    if survey.namespace.errors:
        return ""
    entry = next(entry for entry in outline(survey.checked()) if entry.path == path)
    if entry.dropped:
        return f"{path}: dropped"
    return f"{path}: number in {_range(entry.bounds, entry.may_be_nan)}  # with its weight"


def _range(ends: tuple[float, float], may_be_nan: bool) -> str:
    return "[{:.6g}, {:.6g}]".format(*(end + 0.0 for end in ends)) + " or NaN" * may_be_nan


def _written(origin: tree.Syntax) -> str:
    """With the comments above it and beside it."""
    if isinstance(origin, tree.Expr):
        return ""
    text, span = origin.span.source.text, origin.span
    *above, indent = text[: span.start].split("\n")
    comments: list[str] = []
    while above and not indent.strip() and above[-1].lstrip().startswith("#"):
        comments.insert(0, above.pop().strip())
    beside = re.compile(r"([ \t]*#.*)?").match(text, span.end)
    own = textwrap.dedent(re.sub(r"\S", " ", indent) + span.text + (beside[0] if beside else ""))
    lines = own.split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = ["…"]
    return "\n".join(line[:_MOST_CHARACTERS] for line in [*comments[-_MOST_LINES:], *lines])


def _short(text: str, most: int = _MOST_CHARACTERS) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return text and f"{fence}reward\n{text}\n{fence}"

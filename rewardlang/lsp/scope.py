"""What the names at the cursor mean, by the checker's account of the rest of the file."""

from contextlib import suppress
from copy import copy
from typing import Any

from rewardlang.ir import graph
from rewardlang.ir.components import quaternion
from rewardlang.lsp.cursor import Cursor, Token
from rewardlang.lsp.document import Document
from rewardlang.semantics.checker import Survey
from rewardlang.semantics.inputs import type_of
from rewardlang.semantics.loops import unpacked
from rewardlang.semantics.paths import full_path
from rewardlang.semantics.settings import WEIGHT
from rewardlang.semantics.values import Operand, Terms, Typed, Unusable, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError
from rewardlang.syntax.names import function_key, resolve
from rewardlang.syntax.parser import parse_file
from rewardlang.syntax.source import Source, Span

_VALUES = ("input", "param", "let", "memory", "map")
_FUNCTIONS = ("def", "field")


def entrance(survey: Survey, span: Span) -> Span | None:
    """The span itself in the surveyed file, or else where that file brings in the span's."""
    while span.source in survey.expansion.named_at:
        span = survey.expansion.named_at[span.source]
    is_own = (span.source.name, span.source.text) == (survey.source.name, survey.source.text)
    return span if is_own else None


class Scope:
    """`values` are keyed as in the checker's scope. `origins` has what declares each, if any."""

    def __init__(self, document: Document, offset: int) -> None:
        self.cursor = cursor = Cursor(document.source.text, offset)
        self.survey = survey = document.survey(cursor.mended)
        # Its counts of loops and of written-out expressions are this request's own.
        self._evaluator = copy(survey.namespace.evaluator)
        declared = survey.declared
        keys = {each.key for each in declared}
        self.values: dict[str, Any] = {
            key: value
            for key, value in survey.namespace.scope.items()
            if key not in keys and value != Unusable()
        }
        self.origins: dict[str, tree.Syntax] = {}
        for key, statement, meaning in declared:
            if self._sees(statement):
                self.values[key], self.origins[key] = meaning, statement
        if cursor.top.text == "memory" and "next" in (token.text for token in cursor.tokens):
            self._enter_memory()
        if cursor.tokens[0].text == "def":
            self._enter_definition()
        for variables, collection in cursor.loops():
            self._enter_loop(variables, collection)

    def evaluate(self, text: str) -> Value | None:
        match _parsed(f"reward = ({text}\n)"):
            case tree.Reward(value=expression):
                with suppress(SpecError):
                    scope = resolve(expression, self.values, {})
                    return self._evaluator.evaluate(expression, scope).value
        return None

    def before(self, token: Token) -> Value | None:
        """The value that stands before a dot, a bracket or an operator."""
        return self.evaluate(self.cursor.operand(self.cursor.beside(token, -1)))

    @property
    def key(self) -> str | None:
        """That of the word, if it names a value or a function."""
        cursor, word, first = self.cursor, self.cursor.word, self.cursor.tokens[0].text
        before, after = cursor.beside(word, -1), cursor.beside(word, 1)
        if not word.is_name or before.text == ".":
            return None
        if before is cursor.tokens[0] and first in (*_VALUES, *_FUNCTIONS, "set"):
            return function_key(word.text) if first in _FUNCTIONS else word.text
        if (origin := self.origins.get(word.text)) and origin.span.start == word.start:
            return word.text
        is_keyword = after.text == "=" and word.within and word.within.text == "("
        if not cursor.is_at_value or (is_keyword and self.callee != "changed"):
            return None
        return function_key(word.text) if after.text == "(" else word.text

    @property
    def callee(self) -> str:
        """The function among whose arguments the word stands."""
        bracket = self.cursor.word.within
        return self.cursor.beside(bracket, -1).text if bracket and bracket.text == "(" else ""

    @property
    def path(self) -> str | None:
        """Up to the end of the word, if that is in the path of a term or a setting."""
        cursor, first = self.cursor, self.cursor.word
        while cursor.beside(first, -1).text == ".":
            first = cursor.beside(first, -2)
        path = cursor.text[first.start : cursor.word.end]
        before = cursor.beside(first, -1)
        if before is cursor.tokens[0] and before.text in ("drop", "set"):
            return path
        is_read = isinstance(self.values.get(first.text), Terms) and first is not cursor.word
        return path.partition(".")[2] if is_read else None

    @property
    def term(self) -> str | None:
        """The path of the term or block that the word declares or refers to."""
        terms, word = self.survey.terms, self.cursor.word
        if (path := self.path) is None:
            here = Span(self.survey.source, word.start, word.end)
            return next((path for path, term in terms.items() if term.name.span == here), None)
        if self.key in self.origins:
            return None
        with suppress(SpecError):
            return full_path(path if path in terms else path.removesuffix(WEIGHT), terms)
        return None

    @property
    def owner(self) -> Value | None:
        """The value that the word is a field, an element or an option of."""
        cursor, word = self.cursor, self.cursor.word
        before, bracket = cursor.beside(word, -1), word.within
        if before.text in (".", "==", "!=") or (before.text == "=" and self.callee == "changed"):
            return self.before(before)
        if not bracket or before.text not in (bracket.text, ","):
            return None
        outer = cursor.beside(bracket, -1)
        if outer.text == "in":
            is_negated = cursor.beside(outer, -1).text == "not"
            return self.before(cursor.beside(outer, -is_negated))
        return self.before(outer if outer.text == "[" else bracket) if bracket.text == "[" else None

    def _sees(self, statement: tree.Named) -> bool:
        cursor, place = self.cursor, entrance(self.survey, statement.name.span)
        if place is None or place.start < cursor.top.start:
            return True
        # These are checked last, wherever they stand.
        if cursor.top.text in ("ablation", "drop", "set"):
            return True
        is_inside = place.start <= cursor.word.start <= cursor.tokens[-1].end
        return is_inside and (place.start == cursor.word.start or cursor.top.text == "memory")

    def _enter_memory(self) -> None:
        """It reads itself, even while its line does not parse."""
        name = self.cursor.beside(self.cursor.top, 1)
        if name.text not in self.origins:
            self._bind(name)

    def _bind(self, token: Token) -> tree.Name:
        name = tree.Name(Span(self.survey.source, token.start, token.end), token.text)
        self.values[name.value], self.origins[name.value] = Unusable(), name
        return name

    def _enter_definition(self) -> None:
        cursor = self.cursor
        first = cursor.tokens[0]
        closer = next((t for t in cursor.tokens if t.opener and not t.within), None)
        # The padding keeps the offsets.
        header = " " * first.start + cursor.text[first.start : closer.end if closer else 0]
        definition = _parsed(header + " = 0", self.survey.source)
        for parameter in definition.parameters if isinstance(definition, tree.Def) else ():
            name = parameter.name.value
            self.values[name], self.origins[name] = Unusable(), parameter
            with suppress(SpecError):
                if parameter.type:
                    kind = type_of(self.survey.namespace, parameter.type)
                    kind = quaternion("wxyz") if kind.is_quaternion and not kind.names else kind
                    leaf = graph.variable(f"({name})", axes=kind.axes, is_bool=kind.kind == "bool")
                    self.values[name] = Typed(leaf, kind)

    def _enter_loop(self, variables: list[Token], collection: str) -> None:
        rows = self.evaluate(collection)
        names = tuple(map(self._bind, variables))
        if rows is None or not names:
            return
        with suppress(SpecError):
            table = Operand(rows, names[0].span).table()
            row = table.row_at(table.axis(self._evaluator.loops))
            self.values |= unpacked(tree.Loop(names[0].span, names, names[0], ()), row)
            self._evaluator.loops += 1


def _parsed(text: str, like: Source | None = None) -> tree.Statement | None:
    source = Source(text, like.name, like.path) if like else Source(text)
    return next(iter(parse_file(source).statements), None)

"""Writes well-typed expressions that are finite and well conditioned on every generated input."""

import ast
import re
from dataclasses import replace
from functools import cache

from hypothesis import strategies as st

from .rules import LITERALS, RULES
from .schema import LENGTHS, Enum, Record, Table
from .scope import BOOL, EXACT, Kind, Name, names_in

HOLE = re.compile(r"<(\w+)>")


@cache
def below(count):
    return st.integers(0, count - 1)


def tidy(text):
    """Keep only the brackets that Python needs, so that precedence is put to the test."""
    text = ast.unparse(ast.parse(text, mode="eval")).replace("'", '"')
    spare = set()
    for node in ast.walk(ast.parse(text, mode="eval")):
        match node:
            case ast.Call(args=[ast.GeneratorExp() as generator], keywords=[]):
                spare |= {generator.col_offset, generator.end_col_offset - 1}
    return "".join(character for i, character in enumerate(text) if i not in spare)


class Writer:
    """Draws from Hypothesis. Simple choices come first, so failures shrink to short text."""

    def __init__(self, draw, std=True):
        self.draw = draw
        self.std = std

    def pick(self, options):
        return options[self.draw(below(len(options)))]

    def one_in(self, count):
        return self.draw(below(count)) == count - 1

    def write(self, kind, scope, depth):
        return tidy(self.expression(kind, scope, depth))

    def expression(self, kind, scope, depth):
        if depth <= 0:
            return self.leaf(kind, scope)
        forms = [self.plain, self.rule, self.rule, self.rule, self.rule, self.branch]
        forms += [self.indexed, self.call]
        if kind.sort != "bool" or not kind.length:
            forms += [self.generator, self.generator]
        if kind == BOOL:
            forms.append(self.enum_test)
        if "prev" in scope.allowed:
            forms += [self.previous, self.previous]
        if "once" in scope.allowed:
            forms.append(self.once)
        return f"({self.pick(forms)(kind, scope, depth - 1)})"

    def literal(self, kind):
        if kind.length:
            return f"[{', '.join(self.literal(Kind(kind.sort)) for _ in range(kind.length))}]"
        return self.pick(LITERALS[kind.sort])

    def leaf(self, kind, scope):
        # Few names are local or declared, but they are the interesting ones.
        for names, odds in ((scope.local, 5), (scope.declared, 2), (scope.inputs, 6)):
            options = [
                name.text
                for name in scope.visible(names)
                if kind.accepts(name.kind) and not name.arguments
            ]
            if options and not self.one_in(odds):
                return self.pick(options)
        if kind.sort == "bool" and (kind.length or not self.one_in(4)):
            return f"({self.leaf(kind.of('exact'), scope)} > 0)"
        return f"({self.literal(kind)})"

    def plain(self, kind, scope, depth):
        return self.leaf(kind, scope)

    def rule(self, kind, scope, depth):
        sort = self.pick(["real", "real", "exact"]) if kind.sort == "real" else kind.sort
        rules = RULES[sort, "any"] + (() if kind.length else RULES[sort, "scalar"])
        rules += RULES.get((sort, "std"), ()) if self.std and not kind.length else ()
        return self.fill(self.pick(rules), kind, scope, depth)

    def fill(self, template, kind, scope, depth):
        """Replace each hole. The holes are explained beside the rules."""
        length = self.pick(LENGTHS) if "_v" in template else None
        filled = {}

        def hole(match):
            if match[1] not in filled:
                sort, _, shape = match[1].rstrip("123").partition("_")
                sizes = {"": [kind.length], "s": [None], "v": [length], "b": [kind.length, None]}
                size = self.pick(sizes[shape]) if kind.length else sizes[shape][0]
                if sort == "small":
                    inputs_only = replace(scope, declared=())
                    filled[match[1]] = self.leaf(Kind("exact", size), inputs_only)
                else:
                    sort = kind.sort if sort == "same" else sort
                    filled[match[1]] = self.expression(Kind(sort, size), scope, depth)
            return filled[match[1]]

        return HOLE.sub(hole, template)

    def branch(self, kind, scope, depth):
        return self.fill("<same1> if <bool_b> else <same2>", kind, scope, depth)

    def previous(self, kind, scope, depth):
        return f"prev({self.expression(kind, scope.past(), depth)})"

    def once(self, kind, scope, depth):
        template = "once(<bool>)" if kind == BOOL else "<same1> if once(<bool_s>) else <same2>"
        return self.fill(template, kind, scope, depth)

    def enum_test(self, kind, scope, depth):
        enums = [n for n in scope.visible(scope.local + scope.inputs) if isinstance(n.kind, Enum)]
        name = self.pick(enums)
        a, b = self.pick(name.kind.members), self.pick(name.kind.members)
        tests = [f"== '{a}'", f"!= '{a}'", f"in ('{a}', '{b}')", f"not in ('{a}', '{b}')"]
        if "prev" in scope.allowed:
            tests.append(f"!= prev({name.text})")
        return f"{name.text} {self.pick(tests)}"

    def indexed(self, kind, scope, depth):
        size = self.pick(LENGTHS)
        indices = range(-size, size)
        if not kind.length:
            index = self.pick([None, None, "floor({}) % {}", "floor({0}) % {1} - {1}"])
            if index:
                index = index.format(self.expression(EXACT, scope, depth), size)
            else:
                index = self.pick(indices)
        elif self.one_in(3):
            scalars = (self.expression(Kind(kind.sort), scope, 0) for _ in range(kind.length - 1))
            return f"[{self.expression(Kind(kind.sort), scope, depth)}, {', '.join(scalars)}]"
        elif size >= kind.length and not self.one_in(3):
            index = self.pick(slices(size, kind.length))
        else:
            index = [self.pick(indices) for _ in range(kind.length)]
        return f"{self.expression(Kind(kind.sort, size), scope, depth)}[{index}]"

    def call(self, kind, scope, depth):
        functions = [
            name
            for name in scope.visible(scope.declared)
            if name.arguments and kind.accepts(name.kind)
        ]
        if not functions:
            return self.rule(kind, scope, depth)
        function = self.pick(functions)
        inner = scope.past() if "prev" in function.needs else scope
        *first, last = function.arguments
        arguments = [self.expression(argument.kind, inner, depth) for argument in first]
        if not (last.has_default and self.one_in(2)):
            keyword = self.pick(["", f"{last.text}="])
            arguments.append(keyword + self.expression(last.kind, inner, depth))
        return f"{function.text}({', '.join(arguments)})"

    def clause(self, scope, depth):
        """One `for`, and the scope inside it."""
        variable = f"e{len(scope.local)}"
        tables = [name for name in scope.inputs if isinstance(name.kind, Table)]
        if not tables or self.one_in(4):
            source = scope.past()
            vector = self.expression(Kind("exact", self.pick(LENGTHS)), source, depth - 1)
            element = Name(variable, EXACT, source.allowed)
            return f"for {variable} in {vector}", scope.binding(element)
        table = self.pick([tables[0], *tables])
        text = f"for {variable} in {table.text}"
        if not isinstance(table.kind.row, Record):
            # Bare rows would compare by index; a slice makes each an ordinary vector.
            return text, scope.binding(*names_in(f"{variable}[:]", table.kind.row))
        others = [name.text for name in scope.local if name.kind == table.kind.row]
        if others and not self.one_in(3):
            text += f" if {self.pick(others)} {self.pick(['!=', '<', '>=', '=='])} {variable}"
        return text, scope.binding(*names_in(variable, table.kind.row))

    def generator(self, kind, scope, depth):
        outer, clauses = scope, []
        for _ in range(self.pick([1, 1, 2])):
            text, scope = self.clause(scope, depth)
            if self.one_in(2):
                text += f" if {self.expression(BOOL, scope, min(depth, 1))}"
            clauses.append(text)
        loop = " ".join(clauses)
        if kind == BOOL:
            return f"{self.pick(['any', 'all'])}({self.expression(BOOL, scope, depth)} {loop})"
        reductions = ["sum", "min", "max"] + ["mean"] * (kind.sort == "real")
        if not kind.length:
            reductions += ["count"] + ["guarded"] * (kind.sort == "real")
        match self.pick(reductions):
            case "count":
                counted = self.pick([BOOL, EXACT])
                element = self.expression(counted, scope, depth)
                if isinstance(ast.parse(element, mode="eval").body, ast.IfExp):
                    # `count(a if c else b …)` is refused, since it looks like a filter.
                    element = f"({element} {'or False' if counted == BOOL else '> 0'})"
                return f"count({element} {loop})"
            case "guarded":
                value = self.expression(EXACT, scope, depth)
                return f"sum(log({value}) {loop} if {value} > 0)"
            case "sum":
                return f"sum({self.expression(kind, scope, depth)} {loop})"
            case name:
                element = self.expression(kind, scope, depth)
                return f"{name}(({element} {loop}), default={self.leaf(kind, outer)})"


@cache
def slices(size, length):
    """Every way to slice `length` elements from `size` without running over an end."""
    bounds = [None, *range(-size, size + 1)]
    return [
        ":".join("" if part is None else str(part) for part in (i, j, k))
        for k in (None, 2, 3, -1, -2)
        for i in bounds
        for j in bounds
        if len(range(size)[i:j:k]) == length
    ]

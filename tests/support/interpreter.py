"""The value of an expression at one moment of one episode.

Python's own parser reads the text, so precedence is Python's by construction. A scope maps each
name to a function of time, which makes `prev` no more than asking about the moment before.
"""

import ast
import math
from functools import cache

from .functions import FUNCTIONS, OPERATORS, REDUCTIONS
from .schema import Rows


class Row(dict):
    """A record from a table, which compares by its index."""

    def __init__(self, fields, index):
        super().__init__(fields)
        self.index = index


@cache
def tree(text):
    return ast.parse(text, mode="eval").body


def timeline(expression, scope):
    """The expression as a function of time; 0 is the reset."""
    node = tree(expression) if isinstance(expression, str) else expression
    return cache(lambda t: evaluate(node, scope, t))


def evaluate(node, scope, t):
    def value(child):
        return evaluate(child, scope, t)

    match node:
        case ast.Constant(constant):
            return constant if isinstance(constant, bool | str) else float(constant)
        case ast.Name(name):
            return scope[name](t)
        case ast.Attribute(record, field):
            return value(record)[field]
        case ast.List(elements):
            return tuple(map(value, elements))
        case ast.Tuple(options):
            return list(map(value, options))
        case ast.UnaryOp(op, operand):
            return OPERATORS[type(op)](value(operand))
        case ast.BinOp(left, op, right):
            return OPERATORS[type(op)](value(left), value(right))
        case ast.BoolOp(op, operands):
            return OPERATORS[type(op)](*map(value, operands))
        case ast.Compare(left, ops, rest):
            sides = [s.index if isinstance(s, Row) else s for s in map(value, [left, *rest])]
            links = (OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops))
            return OPERATORS[ast.And](*links)
        case ast.IfExp(test, yes, no):
            condition = value(test)
            if isinstance(condition, tuple):
                return OPERATORS[ast.IfExp](condition, value(yes), value(no))
            return value(yes if condition else no)
        case ast.Subscript(vector, ast.Slice(lower, upper, stride)):
            return value(vector)[slice(*(b and int(value(b)) for b in (lower, upper, stride)))]
        case ast.Subscript(sequence, index):
            return element(value(sequence), value(index))
        case ast.Call(ast.Name(name), arguments, keywords):
            return call(name, arguments, {k.arg: k.value for k in keywords}, scope, t)
    raise NotImplementedError(ast.unparse(node))


def element(sequence, index):
    if isinstance(index, tuple):
        return tuple(element(sequence, i) for i in index)
    if isinstance(sequence, Rows):
        row = sequence.blank if index is None else sequence.values[int(index)]
        return Row(row, index or 0) if isinstance(row, dict) else row
    if index is None or index % 1 or not -len(sequence) <= index < len(sequence):
        return math.nan
    return sequence[int(index)]


def call(name, arguments, keywords, scope, t):
    if name in scope:
        # Arguments go in as functions of time, since the body may ask for their `prev`.
        positional = [timeline(argument, scope) for argument in arguments]
        return scope[name](t, positional, {k: timeline(v, scope) for k, v in keywords.items()})
    if name == "prev":
        return evaluate(arguments[0], scope, max(t - 1, 0))
    if name == "once":
        history = [evaluate(arguments[0], scope, s) for s in range(1, t + 1)]
        return history[-1] and not any(history[:-1])
    options = {key: evaluate(value, scope, t) for key, value in keywords.items()}
    if isinstance(arguments[0], ast.GeneratorExp):
        return reduce_generator(name, arguments[0], scope, t, **options)
    values = [evaluate(argument, scope, t) for argument in arguments]
    if name in REDUCTIONS:
        return REDUCTIONS[name](*(values[0] if len(values) == 1 else values))
    return FUNCTIONS[name](*values, **options)


def reduce_generator(name, generator, scope, t, default=None):
    values = [evaluate(generator.elt, inner, t) for inner in loop(generator.generators, scope, t)]
    if values:
        return REDUCTIONS[name](*values)
    if name in ("any", "all"):
        return name == "all"
    if name == "count":
        return 0.0
    if name != "sum":
        return default
    for clause in generator.generators:
        scope = bind(clause, scope, None)
    blank = evaluate(generator.elt, scope, t)
    return (0.0,) * len(blank) if isinstance(blank, tuple) else 0.0


def loop(clauses, scope, t):
    """One scope for each combination of rows that passes the filters."""
    if not clauses:
        yield scope
        return
    clause, *rest = clauses
    sequence = evaluate(clause.iter, scope, t)
    for index in range(len(sequence.values if isinstance(sequence, Rows) else sequence)):
        inner = bind(clause, scope, index)
        if all(evaluate(condition, inner, t) for condition in clause.ifs):
            yield from loop(rest, inner, t)


def bind(clause, scope, index):
    sequence = timeline(clause.iter, scope)
    return scope | {clause.target.id: lambda t: element(sequence(t), index)}

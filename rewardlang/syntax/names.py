"""Finds what each name in an expression refers to."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic, SpecError, error
from rewardlang.syntax.hints import advice

# Values are kept under their name and functions under `name()`, so a call always finds a function.
Scope = Mapping[str, Any]


def function_key(name: str) -> str:
    return name + "()"


def resolve(
    expression: tree.Expr, scope: Scope, declared: Mapping[str, str], local: Iterable[str] = ()
) -> dict[str, Any]:
    """The part of `scope` that the expression uses; an error for every name that is not in it.

    `declared` says of the file's other names why they cannot be used here.
    """
    used: dict[str, Any] = {}
    unknown: dict[str, Diagnostic] = {}

    for key, name in free_names(expression, frozenset(local)):
        if key in scope:
            used[key] = scope[key]
        elif key not in unknown and len(unknown) < 10:
            unknown[key] = _unknown(key, name, [*scope, *local], declared)
    if unknown:
        raise SpecError(*unknown.values())
    return used


def refuse_repeats(
    names: Iterable[tree.Name], code: str = "duplicate", verb: str = "listed"
) -> None:
    seen = set()
    for name in names:
        if name.value in seen:
            raise error(code, f"`{name.value}` is {verb} twice", name.span)
        seen.add(name.value)


def free_names(
    node: tree.Syntax, bound: frozenset[str] = frozenset()
) -> Iterator[tuple[str, tree.Name]]:
    """Each name that an expression or a declaration takes from its scope, with its key there."""
    children: Iterable[tree.Syntax] = ()
    match node:
        case tree.Name(value=name):
            if name not in bound:
                yield name, node
        case tree.Attribute(base=child) | tree.Keyword(value=child) | tree.Let(value=child):
            children = [child]
        case tree.Memory():
            children = [node.start, node.next]
        case tree.Def(parameters=parameters):
            yield from free_names(node.body, bound | {item.name.value for item in parameters})
            children = [item.default for item in parameters if item.default]
        case tree.Call(function=tree.Name() as function):
            yield function_key(function.value), function
            children = [*node.arguments, *node.keywords]
        case tree.Generator():
            for loop in node.loops:
                yield from free_names(loop.collection, bound)
                bound |= {variable.value for variable in loop.variables}
                for condition in loop.filters:
                    yield from free_names(condition, bound)
            children = [node.element]
        case _:
            children = node.children()
    for item in children:
        yield from free_names(item, bound)


def _unknown(
    key: str, name: tree.Name, known: list[str], declared: Mapping[str, str]
) -> Diagnostic:
    word, is_call = name.value, key != name.value
    if is_call and word in known:
        hint = "write products with `*`, index with `[…]`, and read a map through a `field`"
        return Diagnostic("type", f"`{word}` is a value, not a function", name.span, hint)
    if function_key(word) in known and word not in declared:
        hint = f"call it, as in `{word}(…)`, or declare a value of this name"
        return Diagnostic("type", f"`{word}` is a function, not a value", name.span, hint)
    alike = [other.removesuffix("()") for other in known if other.endswith("()") == is_call]
    message = f"unknown {'function' if is_call else 'name'} `{word}`"
    hint = declared.get(word) or advice(word, is_call, alike)
    return Diagnostic("unknown-name", message, name.span, hint)

"""Finds what each name in an expression refers to."""

from collections.abc import Iterable, Mapping
from typing import Any

from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic, SpecError, nearest

# Values are kept under their name and functions under `name()`, so a call always finds a function.
Scope = Mapping[str, Any]

_FOREIGN = {
    **dict.fromkeys(
        ("np", "numpy", "math", "torch", "jnp"),
        "functions have no prefix here: write `exp(x)`, not `np.exp(x)`",
    ),
    **dict.fromkeys(
        ("obs", "action"),
        'declare a world, as in `world "Pendulum-v1"`, or `input x: number from obs[0]`',
    ),
    **dict.fromkeys(
        ("info", "env"), "declare what you need from it: `input speed: number from info.speed`"
    ),
    "done": "write `terminated`, `truncated`, or both",
    "gamma": "the learner's γ is `discount`",
    "len()": "write `count(…)`",
    "pow()": "write powers with `**`",
    "where()": "write `a if condition else b`",
    "float()": "a bool already counts as 0 or 1",
    "clamp()": "did you mean `clip`?",
    "ln()": "did you mean `log`?",
    "tan()": "write `sin(x) / cos(x)`",
    "range()": "loop over a vector: `for i in [0, 1, 2]`",
    "round()": "write `floor(x + 0.5)`",
    "ceil()": "write `-floor(-x)`",
    **dict.fromkeys(("agent", "humans"), "declare the input, or a world such as `world epidemic`"),
    **dict.fromkeys(
        ("goal_reward_field()", "region_reward_field()", "distance_field()"),
        "declare it on a line of its own, `field near = …`, and then read `near(position)`",
    ),
    "square()": "write `x ** 2`",
    **dict.fromkeys(("isclose()", "allclose()", "approx()"), "did you mean `close`?"),
}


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

    def use(key: str, name: tree.Name) -> None:
        if key in scope:
            used[key] = scope[key]
        elif key not in unknown and len(unknown) < 10:
            unknown[key] = _unknown(key, name, [*scope, *local], declared)

    def visit(node: tree.Syntax, bound: frozenset[str]) -> None:
        children: Iterable[tree.Syntax] = ()
        match node:
            case tree.Name(value=name):
                if name not in bound:
                    use(name, node)
            case tree.Attribute(base=child) | tree.Keyword(value=child):
                children = [child]
            case tree.Call(function=tree.Name() as function):
                use(function_key(function.value), function)
                children = [*node.arguments, *node.keywords]
            case tree.Generator():
                for loop in node.loops:
                    visit(loop.collection, bound)
                    bound |= {loop.variable.value}
                    for condition in loop.filters:
                        visit(condition, bound)
                children = [node.element]
            case _:
                children = node.children()
        for item in children:
            visit(item, bound)

    visit(expression, frozenset(local))
    if unknown:
        raise SpecError(*unknown.values())
    return used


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
    advice = declared.get(word) or _FOREIGN.get(key) or nearest(word, alike)
    fallback = "define it with `def`" if is_call else "declare it with `input`, `param` or `let`"
    message = f"unknown {'function' if is_call else 'name'} `{word}`"
    return Diagnostic("unknown-name", message, name.span, advice or fallback)

"""lark's parse tree to ours."""

import math
from dataclasses import replace
from typing import Any

import lark

from rewardlang import limits
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error
from rewardlang.syntax.source import Source, Span

# Rules whose children are the fields of a node, in order.
_PLAIN: dict[str, Any] = {
    "world": tree.World,
    "import_file": tree.Import,
    "extends": tree.Extends,
    "discount": tree.Discount,
    "param": tree.Param,
    "let": tree.Let,
    "define": tree.Def,
    "memory": tree.Memory,
    "map_field": tree.MapField,
    "reward": tree.Reward,
    "cost": tree.Cost,
    "metric": tree.Metric,
    "property": tree.Property,
    "assume": tree.Assume,
    "drop": tree.Drop,
    "set": tree.Set,
    "parameter": tree.Parameter,
    "field": tree.Field,
    "bounds": tree.Bounds,
    "conditional": tree.Conditional,
    "unary": tree.Unary,
    "attribute": tree.Attribute,
    "slice": tree.Slice,
    "starred": tree.Starred,
}
# Rules that a reader does not see as one more level.
_FLAT = frozenset(
    {"start", "members", "fields", "record_type", "table_type", "weight", "neutral", "keyword"}
    | {"number", "text", "name", "enclosed", "comprehension", "variables"}
)


def build(parsed: lark.Tree[lark.Token], source: Source) -> tuple[tree.Statement, ...]:
    """Convert bottom-up without recursion, and refuse what later stages could not recurse into."""
    built: dict[int, Any] = {}
    depths: dict[int, int] = {}
    for rule in parsed.iter_subtrees():
        span = Span(source, getattr(rule.meta, "start_pos", 0), getattr(rule.meta, "end_pos", 0))
        depth = max((depths.get(id(child), 0) for child in rule.children), default=0)
        # Brackets mark the level of what they hold, so only a second pair is one more.
        is_doubled = rule.data == "enclosed" and getattr(rule.children[0], "data", "") == "enclosed"
        depth += is_doubled or rule.data not in _FLAT
        if depth > limits.NESTING:
            message = f"this is nested more than {limits.NESTING} levels deep"
            is_block = rule.data in ("group", "blend", "field", "input")
            hint = "use fewer blocks" if is_block else "name its parts with `let`"
            raise error("limit", message, span, hint)
        children = [
            _token(child, source) if isinstance(child, lark.Token) else built.get(id(child))
            for child in rule.children
        ]
        built[id(rule)], depths[id(rule)] = _rule(str(rule.data), span, children), depth
    return tuple(built[id(parsed)])


def _token(token: lark.Token, source: Source) -> tree.Expr | str:
    span = Span(source, token.start_pos or 0, token.end_pos or 0)
    match token.type:
        case "NAME":
            return tree.Name(span, str(token))
        case "STRING":
            return tree.Text(span, token[1:-1])
        case "NUMBER" if math.isinf(float(token)):
            raise error("syntax", "this number is too large for float64", span, "`inf` is infinity")
        case "NUMBER":
            return tree.Number(span, float(token))
    return str(token)


def _rule(rule: str, span: Span, children: list[Any]) -> Any:
    if rule in _PLAIN:
        return _PLAIN[rule](span, *children)
    match rule, children:
        case "start" | "members" | "parameters" | "fields" | "elements" | "variables", _:
            return tuple(children)
        case "number" | "text" | "name" | "weight" | "neutral" | "fixed", [only]:
            return only
        case "aggregation" | "direction", [word]:
            return word
        case "objective", [name, over, better, value]:
            return tree.Objective(span, name, value, over or "sum", better or "higher")
        case "enclosed", [inner]:
            return replace(inner, span=span)
        case "comprehension", [inner]:
            return tree.Comprehension(span, inner.element, inner.loops)
        case "input", [field]:
            return tree.Input(span, field.name, field)
        case "map", [name, *options, drawing]:
            return tree.Map(span, name, tuple(options), drawing)
        case "map_option", [word, value]:
            name = tree.Name(Span(span.source, span.start, span.start + len(word)), word)
            return tree.Keyword(span, name, value)
        case "term", [name, weight, neutral, value]:
            return tree.Component(span, name, "term", weight, neutral, value)
        case "potential", [name, weight, value]:
            return tree.Component(span, name, "potential", weight, value=value)
        case "group" | "blend", [name, weight, members]:
            kind: Any = rule
            return tree.Component(span, name, kind, weight, members=members)
        case "ablation", [name, *edits]:
            return tree.Ablation(span, name, tuple(edits))
        case "path", names:
            return tree.Name(span, ".".join(name.value for name in names))
        case "comparator", words:
            return " ".join(words)
        case "comparison", _:
            return tree.Comparison(span, tuple(children[::2]), tuple(children[1::2]))
        case "disjunction" | "conjunction" | "sum" | "product" | "power", _:
            return tree.Chain(span, tuple(children[::2]), tuple(children[1::2]))
        case "index", [base, *subscripts]:
            return tree.Index(span, base, tuple(subscripts))
        case "call", [function, *arguments]:
            return _call(span, function, arguments)
        case "keyword", [target, value]:
            if (name := _keyword_name(target)) is None:
                raise error("syntax", "`=` needs a name before it", span, "compare with `==`")
            return tree.Keyword(span, tree.Name(target.span, name), value)
        case "vector", _:
            return tree.Vector(span, tuple(children))
        case "choices", _:
            return tree.Choices(span, tuple(children))
        case "generator", [element, *loops]:
            return tree.Generator(span, element, tuple(loops))
        case "loop", [variables, collection, *filters]:
            return tree.Loop(span, variables, collection, tuple(filters))
    return _type(rule, span, children)


def _type(rule: str, span: Span, children: list[Any]) -> tree.Type:
    match rule, children:
        case "vector_type", [tuple() as names, element]:
            return tree.Type(span, "vector", names=names, element=element)
        case "vector_type", [size, element]:
            return tree.Type(span, "vector", size=size, element=element)
        case "quaternion_type", [order]:
            return tree.Type(span, "quaternion", names=(order,) if order else ())
        case "enum_type", options:
            return tree.Type(span, "enum", names=tuple(options))
        case "record_type", [fields]:
            return tree.Type(span, "record", fields=fields)
        case "table_type", [size, tree.Type() as element]:
            return tree.Type(span, "table", size=size, element=element)
        case "table_type", [size, fields]:
            return tree.Type(span, "table", size=size, fields=fields)
    return tree.Type(span, "bool" if rule == "bool_type" else "number")


def _keyword_name(target: tree.Expr) -> str | None:
    """A dotted name, or for `changed` one inside `prev(…)`."""
    match target:
        case tree.Call(function=tree.Name(value="prev"), arguments=[inner], keywords=[]):
            return (name := tree.dotted(inner)) and f"prev({name})"
    return tree.dotted(target)


def _call(span: Span, function: tree.Expr, arguments: list[Any]) -> tree.Call:
    positional = tuple(item for item in arguments if not isinstance(item, tree.Keyword))
    keywords = tuple(arguments[len(positional) :])
    for item in keywords:
        if not isinstance(item, tree.Keyword):
            raise error("syntax", "a positional argument follows a keyword argument", item.span)
    return tree.Call(span, function, positional, keywords)

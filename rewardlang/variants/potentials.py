"""Turns a term that reads only state into a potential."""

from rewardlang.semantics.checker import Checked
from rewardlang.semantics.paths import full_path
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error
from rewardlang.syntax.formatter import one_line
from rewardlang.syntax.source import Span
from rewardlang.variants.edits import rechecked


def as_potential(checked: Checked, name: str) -> Checked:
    """Φ is the term with all its enclosing weights. The other terms pay what they did."""
    checked = rechecked(checked, [])  # So that its spans are places in its own text.
    path = full_path(name, checked.terms)
    term = checked.terms[path]
    if term.kind != "term" or term.value is None or path in checked.model.dropped:
        what = "dropped" if term.kind == "term" else f"a {term.kind}"
        raise error("potential", f"`{path}` is {what}; only a term can become a potential", None)
    heading = Span(term.span.source, term.span.start, term.value.span.start)
    if "." not in path:
        # A weight that is `set` further down still is.
        own = term.weight and heading.contains(term.weight.span) and term.weight.span.text
        weight = f" weight {own}" if own else ""
        return rechecked(checked, [(heading, f"potential {path}{weight} = ")])
    # It stays as a 0, since dropping it from a blend would raise the others' weights.
    new_name = path.replace(".", "_")
    potential = f"\npotential {new_name} weight {_weight(checked, path)} = {term.value.span.text}"
    block = checked.terms[top := path.partition(".")[0]].span
    weights = (t.weight for p, t in checked.terms.items() if p.partition(".")[0] == top)
    last = max([block.end, *(weight.span.end for weight in weights if weight)])
    line_end = (checked.text + "\n").index("\n", last)
    end = Span(block.source, line_end, line_end)
    return rechecked(checked, [(term.value.span, "0"), (end, potential)])


def _weight(checked: Checked, path: str) -> str:
    factors, model = [], checked.model
    while path:
        own, path = _own_weight(checked.terms[path]), path.rpartition(".")[0]
        if path and checked.terms[path].kind == "blend":
            kept = (part for part in model.by_path[path].members if not model.is_dropped(part))
            whole = " + ".join(_own_weight(checked.terms[part.path]) for part in kept)
            own = f"({own} / ({whole}) if {whole} != 0 else 0)"
        factors.append(own)
    return " * ".join(factor for factor in reversed(factors) if factor != "1") or "1"


def _own_weight(component: tree.Component) -> str:
    if component.weight is None:
        return "1"
    text = one_line(component.weight)
    return text if isinstance(component.weight, tree.Number | tree.Name) else f"({text})"

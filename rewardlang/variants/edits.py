"""Changes to a spec, made to its text so that the result reads like the original."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rewardlang.fields import Grid
from rewardlang.ir.unrolling import Numbers, as_numbers
from rewardlang.semantics.checker import Checked, check
from rewardlang.semantics.paths import full_path
from rewardlang.semantics.settings import WEIGHT, check_setting, literal
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import Diagnostic, SpecError, error, nearest_or_all
from rewardlang.syntax.parser import parse_file
from rewardlang.syntax.source import Source, Span, replace_spans
from rewardlang.variants.map_edits import map_summary, map_text

_WITH_OPTIONS = " with options"


def without(checked: Checked, names: Iterable[str]) -> Checked:
    model, components = checked.model, checked.model.by_path
    dropped, lines = set(model.dropped), ""
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"give each path as a str of its own, not {name!r}")
        component = components[full_path(name, components)]
        if not dropped.issuperset(component.leaves):
            dropped.update(component.leaves)
            lines += f"drop {component.path}\n"
    if not lines:
        return checked
    text = checked.text.rstrip()
    gap = "\n" if text.rpartition("\n")[2].startswith("drop ") else "\n\n"
    edited = model.model_copy(update={"dropped": frozenset(dropped)})
    return replace(checked, model=edited, text=text + gap + lines)


def with_params(checked: Checked, changes: Mapping[str, Any]) -> Checked:
    if not changes:
        return checked
    model, paths, source = checked.model, checked.model.by_path, Source(checked.text)
    statements = parse_file(source).statements
    places, settings, replacements = dict(_places(source, statements, paths)), {}, []
    for name, given in changes.items():
        if name in model.maps:
            # A grid has options of its own; rows and files take those that are declared.
            settings[name + _WITH_OPTIONS * isinstance(given, Grid)] = map_text(name, given)
            sets = (s for s in statements if isinstance(s, tree.Set) and s.path.value == name)
            replacements += [(statement.span, "") for statement in sets]
            continue
        if isinstance(given, Grid | str | os.PathLike) and model.maps and name not in model.params:
            hint = nearest_or_all(str(name), model.maps)
            raise error("unknown-param", f"there is no map `{name}`", None, hint)
        value = _numbers(name, given)
        key = check_setting(str(name), value, model.params, paths)
        # Element by element where it can be, which keeps the comments between them.
        items = _items(key, value) if isinstance(value, tuple) else {}
        for place, new in (items if items.keys() & places else {key: value}).items():
            settings[place] = literal(new)

    replacements += [
        (places[name][0], places[name][1].format(text)) for name, text in settings.items()
    ]
    return rechecked(checked, replacements)


def rechecked(checked: Checked, replacements: list[tuple[Span, str]]) -> Checked:
    name = checked.name.removesuffix(" (edited)") + " (edited)"
    try:
        return check(Source(replace_spans(checked.text, replacements), name))
    except SpecError as failure:
        raise SpecError(*(placed_in(checked, found) for found in failure.diagnostics)) from None


def placed_in(original: Checked, found: Diagnostic) -> Diagnostic:
    """Writing out maps and imports moves lines, so one that was not edited is looked up."""
    if (span := found.span) is None:
        return found
    line = re.compile(f"^{re.escape(span.line_text)}$", re.MULTILINE)
    sources = {statement.span.source for statement in original.statements}
    places = [(source, at.start()) for source in sources for at in line.finditer(source.text)]
    if len(places) != 1:
        return found
    source, start = places[0][0], places[0][1] + span.column - 1
    return replace(found, span=Span(source, start, start + span.end - span.start))


def _numbers(name: str, value: Any) -> Numbers:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf" or array.ndim > 1 or not np.isfinite(array).all():
        raise error(
            "type",
            f"`{name}` must be a finite number or vector, not {value!r}",
            None,
            "write a vector as `[1, 2]`",
        )
    return as_numbers(array)


def _items(name: str, items: Sequence[Any]) -> dict[str, Any]:
    return {f"{name}[{index} of {len(items)}]": item for index, item in enumerate(items)}


def _places(
    source: Source, statements: Sequence[tree.Statement], paths: Collection[str]
) -> Iterator[tuple[str, tuple[Span, str]]]:
    """Where each setting's value stands or would go, and a template for it. The last one wins."""
    yield "discount", (Span(source, 0, 0), "discount {}\n")
    values = {s.name.value: s.value for s in statements if isinstance(s, tree.Param)}
    maps = {s.name.value for s in statements if isinstance(s, tree.Map)}
    for statement in statements:
        match statement:
            case tree.Set(path=tree.Name(value=key), value=value) if key not in maps:
                path = key.removesuffix(WEIGHT)
                values[key if path == key else full_path(path, paths) + WEIGHT] = value
            case tree.Map(name=name, drawing=drawing):
                yield name.value, (drawing.span, "{}")
                rest = Span(source, name.span.end, drawing.span.end)
                yield name.value + _WITH_OPTIONS, (rest, "{}")
            case tree.Discount(value=value):
                yield "discount", (value.span, "{}")
            case tree.Component():
                yield from _weight_places(statement, "")
    for key, value in values.items():
        yield key, (value.span, "{}")
        items = value.items if isinstance(value, tree.Vector) else ()
        if not any(isinstance(item, tree.Starred) for item in items):
            yield from _items(key, [(item.span, "{}") for item in items]).items()


def _weight_places(
    component: tree.Component, prefix: str
) -> Iterator[tuple[str, tuple[Span, str]]]:
    path, name = prefix + component.name.value, component.name.span
    if component.weight:
        # The spaces are for `weight(2)neutral 1`; most files already have them.
        span, text = component.weight.span, component.weight.span.source.text
        before, after = (" " * text[i].isalpha() for i in (span.start - 1, span.end))
        yield path + WEIGHT, (span, before + "{}" + after)
    else:
        yield path + WEIGHT, (Span(name.source, name.end, name.end), " weight {}")
    for member in component.members:
        yield from _weight_places(member, f"{path}.")


def differences(base: Checked, variant: Checked) -> list[str]:
    """The edits that make `variant` of `base`, as they would be written in an `ablation`."""
    before, after = base.model, variant.model
    newly_dropped, edits = set(after.dropped - before.dropped), []
    for path, component in after.by_path.items() if newly_dropped else ():
        if after.is_dropped(component) and not newly_dropped.isdisjoint(component.leaves):
            newly_dropped.difference_update(component.leaves)
            edits.append(f"drop {path}")
    changed = {n: p.value for n, p in after.params.items() if p.value != before.params[n].value}
    if after.discount is not None and after.discount != before.discount:
        changed["discount"] = after.discount
    edits += [f"set {name} = {literal(value)}" for name, value in changed.items()]
    edits += [
        f"set {name} = a map of {map_summary(grid)}"
        for name, grid in after.maps.items()
        if grid != before.maps[name]
    ]
    if variant.terms is not base.terms:
        for (path, old), new in zip(base.terms.items(), variant.terms.values(), strict=True):
            if new.weight and new.weight.span.text != (old.weight.span.text if old.weight else "1"):
                edits.append(f"set {path}{WEIGHT} = {new.weight.span.text}")
    return edits

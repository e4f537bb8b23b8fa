"""What each term wants, in words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from rewardlang.analysis.display.trends import Trend
from rewardlang.analysis.display.wants import MOST_ELEMENTS, SECONDS, Wants, wants
from rewardlang.ir.components import Input
from rewardlang.semantics.checker import Checked

_HEADING = (
    'How each term depends on its inputs, from samples. "Doing nothing" means that the action is '
    '0 and no input changes. "At zero", every input is also as near to 0 as its range allows.'
)
_MOST_LISTED = 6


def lines(checked: Checked) -> list[str]:
    found, is_whole = wants(checked)
    rest = [f"The other terms are skipped, to stay under {SECONDS} s."] * (not is_whole)
    sentences = [_sentence(checked, path, each) for path, each in found.items()]
    return [_HEADING, *sentences, *rest] if sentences else []


def facts(checked: Checked) -> dict[str, Any]:
    """For JSON."""
    return {
        path: {
            "inputs": {
                _element(checked, label, element): {"trend": kind, "from": first, "to": last}
                for label, trends in each.trends.items()
                for element, (kind, (first, last)) in trends.items()
            },
            "idle": each.idle,
            "idle_at_zero": each.idle_at_zero,
            "text": _sentence(checked, path, each),
        }
        for path, each in wants(checked)[0].items()
    }


def _sentence(checked: Checked, path: str, found: Wants) -> str:
    # "Peaks at x = prev(x)" need not be said the other way round too.
    told = {end for each in found.trends.values() for t in each.values() for end in t.ends}
    named = defaultdict[tuple[str, str], list[str]](list)
    for label, trends in found.trends.items():
        if not (label in told and label.startswith("prev(")):
            for form, names in _clauses(checked, label, trends):
                named[form] += names
    clauses = [f"{before} {_listed(names)}{after}" for (before, after), names in named.items()]
    subject = f"Φ of `{path}`" if checked.terms[path].kind == "potential" else f"`{path}`"
    text = f"{subject} {'; '.join(clauses) or 'showed no trend'}."
    if found.idle is None:
        return text
    least, most = map(_amount, found.idle)
    if least == most:
        return f"{text} Doing nothing gives {least}."
    at_zero = "" if found.idle_at_zero is None else f", and {_amount(found.idle_at_zero)} at zero"
    return f"{text} Doing nothing gives {least} to {most}{at_zero}."


def _amount(value: float) -> str:
    """Without what rounding leaves of a difference that is 0."""
    return f"{0 if abs(value) < 1e-13 else value:.3g}"


def _clauses(
    checked: Checked, label: str, trends: Mapping[int | None, Trend]
) -> Iterator[tuple[tuple[str, str], list[str]]]:
    given = _input(checked, label)
    for kind in dict.fromkeys(each.kind for each in trends.values()):
        alike = {element: each for element, each in trends.items() if each.kind == kind}
        names = [f"`{_element(checked, label, element)}`" for element in alike]
        # Of a long vector, only some elements are tried.
        length = given.type.length or 0
        is_spread = {0, length - 1} <= set(alike) and len(alike) >= min(length, MOST_ELEMENTS // 2)
        is_all = is_spread and len(alike) == len(trends)
        first, last = (_ends([each.ends[side] for each in alike.values()]) for side in (0, 1))
        yield _words(kind, first, last, given), [f"`{label}`"] if is_all else names


def _words(kind: str, first: str | None, last: str | None, given: Input) -> tuple[str, str]:
    """What stands before the inputs' names, and after them."""
    if kind == "varies":
        return "can rise or fall with", ""
    if given.type.kind == "bool":
        return f"is {'higher' if kind in ('rises', 'never falls') else 'lower'} when", ""
    if kind not in ("peaks", "dips"):
        stretch = f" from {first}" * bool(first) + f" up to {last}" * bool(last)
        return f"{kind} with", f", in one jump at {first}" if first and first == last else stretch
    verb = "peaks" if kind == "peaks" else "is least"
    if first is None or last is None:
        return f"{verb} in", ", at a point that depends on other inputs"
    return (
        (f"{verb} at", f" = {first}")
        if first == last
        else (f"{verb} for", f" from {first} to {last}")
    )


def _ends(ends: list[float | str | None]) -> str | None:
    """Those of each element, as one where they agree."""
    if None in ends:
        return None
    texts = [
        f"{e:.4g}" if isinstance(e, float) else f"{e}" if str(e)[0] == '"' else f"`{e}`"
        for e in ends
    ]
    return texts[0] if len(set(texts)) == 1 else f"[{_listed(texts)}]"


def _listed(items: list[str]) -> str:
    return ", ".join([*items[:_MOST_LISTED], *["…"] * (len(items) > _MOST_LISTED)])


def _input(checked: Checked, label: str) -> Input:
    return checked.model.inputs[label.removeprefix("prev(").removesuffix(")").partition(",")[0]]


def _element(checked: Checked, label: str, element: int | None) -> str:
    if element is None:
        return label
    names = _input(checked, label).type.names
    return f"{label}.{names[element]}" if names else f"{label}[{element}]"

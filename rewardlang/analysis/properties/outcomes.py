"""The result of one check, and a counterexample in the names that the spec uses."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from rewardlang.analysis.properties.checks import Check
from rewardlang.analysis.sampling.cases import Cases
from rewardlang.analysis.sampling.space import Space
from rewardlang.analysis.sampling.values import plain
from rewardlang.ir.components import Input
from rewardlang.ir.graph import Variable
from rewardlang.syntax.source import printable

_SHOWN_ELEMENTS, _SHOWN_LINES = 40, 50


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """`counterexample` holds the inputs before the first step, and then after each.

    A property that passed is `proved` if it holds over the reals for all inputs that keep to the
    declarations and the assumptions.
    """

    status: Literal["passed", "failed", "unfinished"]
    examples: int
    proved: bool = False
    message: str | None = None
    line: int | None = None
    column: int | None = None
    counterexample: list[dict[str, Any]] | None = None


def failure(check: Check, case: Cases, examples: int, is_shrunk: bool) -> Outcome:
    space, (text, span, values) = check.space, check.explain(case)
    inputs = space.inputs | space.orders
    moments = [
        {name: plain(inputs[name], array[0]) for name, array in moment.items()}
        for moment in case.moments
    ]
    sections = _episode(space, moments) if space.episodic else {"with": _transition(space, moments)}
    sections["where"] = [f"{name} = {_text(value.tolist())}" for name, value in values.items()]
    lines = [text]
    for heading, entries in sections.items():
        lines += [f"  {heading}", *(f"    {entry}" for entry in entries)] if entries else []
    if len(lines) > 2 * _SHOWN_LINES + 1:
        left_out = len(lines) - 2 * _SHOWN_LINES
        lines[_SHOWN_LINES:-_SHOWN_LINES] = [f"  … {left_out} more lines; `--json` has every value"]
    if not is_shrunk:
        lines.append("  time ran out while this example was being simplified")
    return Outcome(
        status="failed",
        examples=examples,
        message=printable("\n".join(lines)),
        line=span.line if span else None,
        column=span.column if span else None,
        counterexample=moments,
    )


def _transition(space: Space, moments: list[dict[str, Any]]) -> list[str]:
    lines = []
    for name, given in (space.inputs | space.orders).items():
        is_read_before = Variable(name, 1) in space.read
        if is_read_before and not given.constant:
            lines += _assignments(space, given, moments[0][name], "prev({})")
        if Variable(name) in space.read or (given.constant if is_read_before else given.table):
            lines += _assignments(space, given, moments[1][name])
    return list(dict.fromkeys(lines))


def _episode(space: Space, moments: list[dict[str, Any]]) -> dict[str, list[str]]:
    listed = []
    for step, values in enumerate(moments):
        # What is fixed is shown once, and what every reset shares is not shown there.
        shown = [
            given
            for name, given in (space.inputs | space.orders).items()
            if name != "step"
            and (not given.constant if step else given.start is None and not given.is_action)
        ]
        lines = [line for given in shown for line in _assignments(space, given, values[given.name])]
        listed.append((int(values["step"]), list(dict.fromkeys(lines))))
    (waited, reset), *steps = listed
    sections = {"at reset" + f", and up to step {waited}" * bool(waited): reset}
    for lines, run in groupby(steps, key=lambda step: step[1]):
        first, *rest = (number for number, _ in run)
        sections[f"steps {first} to {rest[-1]}" if rest else f"step {first}"] = lines
    return sections


def _assignments(space: Space, given: Input, value: Any, form: str = "{}") -> list[str]:
    if given.name in space.orders:
        return [f"{given.name} takes the rows in the order {_text(value)}"]
    if not given.table:
        return [f"{form.format(given.name)} = {_text(value)}"]
    column = given.name.removeprefix(given.table)
    rows = [(f"{given.table}[{row}]{column}", item) for row, item in enumerate(value)]
    if len(value) > 3 and all(item == value[0] for item in value):
        rows = [(f"{given.table}[0:{len(value)}]{column}", value[0])]
    lines = [f"{form.format(name)} = {_text(item)}" for name, item in rows]
    return lines or [f"{given.table} has no rows"]


def _text(value: Any) -> str:
    if isinstance(value, list):
        items = [*map(_text, value[:_SHOWN_ELEMENTS]), *["…"] * (len(value) > _SHOWN_ELEMENTS)]
        return f"[{', '.join(items)}]"
    return f'"{value}"' if isinstance(value, str) else repr(value).removesuffix(".0")

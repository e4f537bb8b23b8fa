"""`dead-term`, `duplicate-term` and `impossible-assumption`: whole statements that say nothing."""

from collections.abc import Iterator

from rewardlang.analysis.lints.subject import Finding, Subject, figure
from rewardlang.analysis.lints.written import all_of
from rewardlang.analysis.sampling.fingerprints import Fingerprints
from rewardlang.ir import graph
from rewardlang.ir.graph import Node
from rewardlang.semantics.settings import WEIGHT


def dead_terms(subject: Subject) -> Iterator[Finding]:
    model = subject.model
    for path, node in subject.formulas.terms.items():
        place = subject.place(path)
        if path in model.dropped:
            continue
        if path not in subject.paid and path not in subject.formulas.potentials:
            hint = f"use `total` or `terms.{path}` there, or make this a `metric`"
            yield Finding(f"`{path}` has no effect: `reward =` leaves it out", place, hint)
            continue
        if path not in subject.constant:
            continue
        value, parts = (
            subject.constant[path],
            graph.walk([subject.formulas.potentials.get(path, node)]),
        )
        if (value and not graph.variables(parts)) or _is_switched_off(subject, path, parts):
            continue
        params = [part.data for part in parts if part.op == "param"]
        given = [f"`{name}` is {figure(model.params[name].value)}" for name in params[:3]]
        clause = f" while {' and '.join(given)}" if given else ""
        hint = "compare its conditions and limits with the declared ranges, or remove it"
        yield Finding(f"`{path}` is always {figure(value)}{clause}", place, hint)


def _is_switched_off(subject: Subject, path: str, parts: list[Node]) -> bool:
    """By a weight or a param of 0, by a test of params alone, or until an ablation."""
    model, origins = subject.model, subject.checked.origins
    varied = {name for ablation in model.ablations.values() for name in ablation.settings}
    params = {part.data for part in parts if part.op == "param"}
    built_from = (part.data.settings for part in parts if part.op == "lookup")
    weights = (name.removesuffix(WEIGHT) for name in varied if name.endswith(WEIGHT))
    [weight] = subject.ranges.of([subject.formulas.weights[path]])
    values = subject.ranges.of(part for part in parts if part.op == "param")
    tests = (graph.walk([part]) for part in parts if part.is_bool and part in origins)
    return (
        any(each.is_point and not each.low for each in (weight, *values))
        or any({"param", "variable"} & {node.op for node in test} == {"param"} for test in tests)
        or not varied.isdisjoint(params.union(*built_from))
        or any(f"{path}.".startswith(f"{name}.") for name in weights)
    )


def duplicate_terms(subject: Subject) -> Iterator[Finding]:
    """Among those that are simply added up: `reward =` may have a use for each of two."""
    paths = [path for path in subject.summed if path not in subject.constant]
    nodes = subject.now(subject.formulas.terms[path] for path in paths)
    if len(paths) < 2:
        return
    prints, firsts = Fingerprints(subject.model, nodes, {}, subject.deadline), dict[int, str]()
    for path, node in zip(paths, nodes, strict=True):
        direction = prints.direction(node) if graph.variables([node]) else None
        if direction is not None and (first := firsts.setdefault(direction, path)) != path:
            message = f"`{path}` is a multiple of `{first}`, so it only changes that term's weight"
            hint = "was it copied and meant to read something else? If not, merge the two"
            yield Finding(message, subject.place(path), hint, (first,))


def impossible_assumptions(subject: Subject) -> Iterator[Finding]:
    """No example could keep to one, so every warning that needs an example would be lost."""
    earlier: list[Node] = []
    lines = (line for line, _ in subject.checked.assumed.lines)
    for line, node in zip(lines, subject.now(subject.model.assumptions), strict=True):
        subject.deadline.enforce()
        orders = ([node, *earlier], [*earlier, node]) if earlier else ()
        if not subject.ranges.allow(node):
            company = "within the declared ranges"
        elif not all(subject.ranges.allow(all_of(order)) for order in orders):
            company = "together with the assumptions before it"
        else:
            earlier.append(node)
            continue
        hint = "correct or remove it: it rules out every step that `check` or `test` could try"
        yield Finding(f"this can never hold {company}", line.value.span, hint)

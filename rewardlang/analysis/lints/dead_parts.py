"""`dead-part`: something inside a formula that can make no difference.

Each finding is proved, by algebra or by bounds. That samples never reach a part shows nothing.
"""

from collections.abc import Iterator

from rewardlang.analysis.intervals.conditions import square_base
from rewardlang.analysis.intervals.interval import TRUE
from rewardlang.analysis.intervals.ranges import Ranges
from rewardlang.analysis.lints.guards import is_guard
from rewardlang.analysis.lints.subject import Finding, Subject, figure
from rewardlang.analysis.lints.written import Conditions, all_of, conditions
from rewardlang.analysis.sampling.fingerprints import Fingerprints
from rewardlang.ir import graph
from rewardlang.ir.graph import Node, apply

# These can flatten all that their argument does.
_FLATTENING = ("min", "max", "least", "greatest", "floor", "floordiv", "sign")


def dead_parts(subject: Subject) -> Iterator[Finding]:
    written, flat = subject.written, _flat(subject)
    roots = subject.now([root for _, root in written.roots])
    fixed = dict(zip(subject.now(flat), flat.values(), strict=True))
    prints = Fingerprints(subject.model, roots, fixed, subject.deadline)
    now = dict(zip(written.nodes, subject.now(written.nodes), strict=True))
    cancelled = {node for node in written.nodes if _cancels(subject, prints, now, node)}
    decided = _decided(subject, cancelled)
    yield from _cancellations(subject, prints, now, cancelled)
    yield from _tests(subject, decided)
    yield from _branches(subject, _above(subject, {*cancelled, *decided}))
    yield from _lost_leaves(subject, prints, now, flat, {*cancelled, *decided})
    yield from _reset_memories(subject, {*graph.walk([*cancelled, *decided])})


def _cancels(subject: Subject, prints: Fingerprints, now: dict[Node, Node], node: Node) -> bool:
    if node.op in ("lt", "le") and node in subject.written.spans:
        # As in `d < d - 0.01`. Bounds find `d < d`, and say how it turns out.
        left, right = (now[arg] for arg in node.args)
        return (
            left is not right
            and prints.reads_inputs(left)
            and not prints.reads_inputs(now[node])
            and not any(is_guard(subject, node, outcome) for outcome in (True, False))
        )
    if node.op not in ("sub", "add", "sum", "div") or not prints.is_constant(now[node]):
        return False
    is_void = (
        now[node.args[0]] is now[node.args[1]] if node.op == "div" else prints.is_zero(now[node])
    )
    return is_void and node in subject.written.varying and not prints.is_constant(now[node.args[0]])


def _cancellations(
    subject: Subject, prints: Fingerprints, now: dict[Node, Node], cancelled: set[Node]
) -> Iterator[Finding]:
    written = subject.written
    parts = {node: written.enclosing(node) for node in written.nodes if node in cancelled}
    constant = {part for part in parts.values() if part and not prints.reads_inputs(now[part])}
    for node, part in parts.items():
        if part in constant and part and (span := written.place(part, constant)):
            is_plain = part is node and not node.is_bool
            what = f"is always {int(node.op == 'div')}" if is_plain else "never changes"
            hint = "is a `prev` missing, or was another name meant?"
            if _reads_memory(subject, node):
                hint = "a memory's name is its value after this step; `prev` gives the one before"
            message = f"`{span.excerpt}` {what}: its parts cancel"
            yield Finding(message, span, hint, written.terms(node))


def _reads_memory(subject: Subject, node: Node) -> bool:
    read = (leaf.data for leaf in graph.variables([node]))
    return any(name in subject.model.memories and not lag for name, lag in read)


def _above(subject: Subject, causes: set[Node]) -> set[Node]:
    """These, the switches that read no input, and all that is made from either."""
    written, found = subject.written, set(causes)
    for node in written.nodes:
        is_own = node in written.spans or node.op == "constant"
        is_switch = node.is_bool and is_own and node not in written.varying
        if (is_switch and not node.axes) or not found.isdisjoint(node.args):
            found.add(node)
    return found


def _decided(subject: Subject, cancelled: set[Node]) -> dict[Node, bool]:
    """The tests with one outcome, but for those that only follow from another."""
    written, decided = subject.written, dict[Node, bool]()
    explained = _above(subject, cancelled)
    tests = [n for n in written.spans if n.is_bool and n.args and n in written.varying]
    bounds = dict(zip(tests, subject.ranges.declared(subject.now(tests)), strict=True))
    for node in written.nodes:
        if not explained.isdisjoint(node.args):
            explained.add(node)
        elif node in bounds and bounds[node].is_point:
            decided[node] = bounds[node] == TRUE
            explained.add(node)
        elif node in bounds and node.op == "and" and _never(subject, subject.ranges, node.args):
            decided[node] = False
            explained.add(node)
    return decided


def _never(subject: Subject, ranges: Ranges, tests: Conditions, assuming: bool = False) -> bool:
    subject.deadline.enforce()
    facts = [*subject.model.assumptions * assuming, *subject.now(tests)]
    return not (ranges.allow(all_of(facts)) and ranges.allow(all_of(facts[::-1])))


def _tests(subject: Subject, decided: dict[Node, bool]) -> Iterator[Finding]:
    written = subject.written
    for node, outcome in decided.items():
        span = written.place(node, [other for other in decided if decided[other] == outcome])
        if not span or is_guard(subject, node, outcome):
            continue
        loose = subject.with_params_moved(True)
        is_split = node.op == "and" and not outcome
        other_way = node.args if is_split else (apply("not", node) if outcome else node,)
        if not _never(subject, loose, other_way):
            continue
        message = f"`{span.excerpt}` is {'always' if outcome else 'never'} true"
        hint = "check its units and its direction against the declared ranges"
        if node.op in ("and", "or"):
            hint = "check the directions of its comparisons, and whether `and` or `or` is meant"
        elif sides := [arg for arg in node.args if arg in written.varying and arg in written.spans]:
            [bounds] = subject.ranges.declared(subject.now(sides[:1]))
            if len(sides) == 1 and not sides[0].is_bool and bounds.is_bounded:
                places = written.spans[sides[0]]
                name = next(filter(span.contains, places), places[0]).excerpt
                message += f": `{name}` lies in {figure(bounds[:2])}"
        if _reads_memory(subject, node):
            hint += "; a memory's name is its value after this step"
        yield Finding(message, span, hint, written.terms(node))


def _branches(subject: Subject, explained: set[Node]) -> Iterator[Finding]:
    written, dead = subject.written, dict[Node, bool]()
    for node in written.spans:
        if node.op != "where" or node.args[0] in explained or node.args[0] not in written.spans:
            continue
        test, outer = node.args[0], written.conditions[node]
        for outcome, branch in zip((True, False), node.args[1:], strict=True):
            # An `else` for what an assumption rules out is a guard.
            assuming = outcome and bool(subject.model.assumptions)
            tests = (*outer, test if outcome else apply("not", test))
            if (
                (outer or assuming)
                and not _is_fallback(subject, node, branch, outcome)
                and _never(subject, subject.ranges, tests, assuming)
                and not _never(subject, subject.ranges, outer, assuming)
                and _never(subject, subject.with_params_moved(False), tests, assuming)
                and not is_guard(subject, test, not outcome)
            ):
                dead[node] = outcome
    for node, outcome in dead.items():
        if span := written.place(node, dead):
            span = next(filter(span.contains, written.spans[node.args[0]]), span)
            message = f"a branch is never taken: here `{span.excerpt}` is "
            message += "never true" if outcome else "always true"
            hint = "the earlier conditions already decide it; put the narrower one first"
            if not _never(subject, subject.ranges, (*written.conditions[node], node.args[0])):
                hint = "the assumptions rule it out" if outcome else hint
            yield Finding(message, span, hint, written.terms(node))


def _is_fallback(subject: Subject, node: Node, branch: Node, is_then: bool) -> bool:
    """0, or the plain last `else` of a chain that has spelt out every case."""
    written = subject.written
    is_chained = any(up.op == "where" and up.args[2] is node for up in written.parents[node])
    is_plain = not branch.args or branch not in written.varying
    return branch is graph.ZERO or (is_chained and is_plain and not is_then)


def _flat(subject: Subject) -> dict[Node, float]:
    """The author's clips and the like, and calls of the library, that always give one value."""
    written, switched = subject.written, _above(subject, set())
    parts = [
        node
        for node in written.spans
        if node in written.varying and not (node.is_bool or node in switched)
        if node.op in _FLATTENING or (node.op == "where" and node.args[0] not in written.spans)
    ]
    bounds = zip(parts, subject.ranges.declared(subject.now(parts)), strict=True)
    return {
        node: each.low
        for node, each in bounds
        if each.is_point and subject.with_params_moved(True).declared(subject.now([node])) == [each]
    }


def _lost_leaves(
    subject: Subject,
    prints: Fingerprints,
    now: dict[Node, Node],
    flat: dict[Node, float],
    reported: set[Node],
) -> Iterator[Finding]:
    written, model = subject.written, subject.model
    for path, root in written.roots:
        subject.deadline.enforce()
        nodes = graph.walk([root])
        memories = [n for n in nodes if n.op == "variable" and n.data.name in model.memories]
        remembered = {*graph.walk(now[node] for node in memories)}
        for leaf in nodes:
            is_own = leaf.op in ("variable", "param") and leaf in written.spans
            if not is_own or now[leaf] in remembered or leaf in memories:
                continue
            if prints.depends(now[root], now[leaf]):
                continue
            reached = {node for node in nodes if prints.depends(now[node], now[leaf])}
            sites = [n for n in nodes if n not in reached and not reached.isdisjoint(n.args)]
            if not (sites and reported.isdisjoint(graph.walk(sites))):
                continue
            if any(site not in flat and _selects(subject, prints, now, site) for site in sites):
                continue
            if (part := written.enclosing(sites[0])) is None:
                continue
            span = written.spans[part][0]
            name = _name(leaf) if leaf.op == "variable" else leaf.data
            why, hint = "cancels it", "is a `prev` missing, or was another name meant?"
            if part in flat or prints.is_zero(now[part]):
                why = f"is always {figure(flat.get(part, 0))}"
                hint = "check its numbers; to switch a part off, use a param or a weight of 0"
            message = (
                f"`{name}` has no effect{f' on `{path}`' * bool(path)}: `{span.excerpt}` {why}"
            )
            yield Finding(message, span, hint, written.terms(part))


def _name(leaf: Node) -> str:
    name, lag = leaf.data
    return f"{'prev(' * lag}{name}{')' * lag}"


def _selects(subject: Subject, prints: Fingerprints, now: dict[Node, Node], site: Node) -> bool:
    """Whether a part leaves something out on purpose: by an index, a mask or a switch."""
    written = subject.written
    if site.op == "where":
        return site.args[0] not in written.spans or site.args[0] not in written.varying
    if site.op == "mul" and not square_base(site):
        fixed = [arg for arg in site.args if arg not in written.varying]
        is_mask = any(arg.axes for arg in fixed) and not prints.is_zero(now[site])
        return is_mask or any(arg.op == "number" for arg in fixed)
    return site.op in ("pick", "and", "or")


def _reset_memories(subject: Subject, reported: set[Node]) -> Iterator[Finding]:
    """A timer or a total that is read only on the steps that have just cleared it."""
    written, memories = subject.written, subject.model.memories
    cleared = [
        memory.leaf
        for memory in memories.values()
        if memory.leaf in written.spans and memory.next.op == "where"
        if graph.ZERO in memory.next.args[1:] and memory.leaf not in reported
    ]
    for path, root in written.roots if cleared else ():
        known = conditions([root]) if path else {}
        for leaf in filter(known.get, cleared):
            test, then, _ = memories[leaf.data.name].next.args
            goes_on = apply("not", test) if then is graph.ZERO else test
            gates = known[leaf]
            if _never(subject, subject.ranges, (*gates, goes_on)) and not (
                _never(subject, subject.ranges, gates)
                or _never(subject, subject.ranges, (goes_on,))
            ):
                spans = written.spans[leaf]
                span = next(filter(subject.checked.terms[path].span.contains, spans), spans[-1])
                message = f"`{span.excerpt}` has just been reset to 0 wherever `{path}` reads it"
                hint = f"`prev({span.excerpt})` is its value before this step"
                yield Finding(message, span, hint, (path,))

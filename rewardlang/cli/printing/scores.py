"""Scores as text."""

import math
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from rewardlang.cli.output import print_table, say, say_wrapped
from rewardlang.ir.formulas import ADJUSTMENT
from rewardlang.rollouts.scoring import Score, Statistic
from rewardlang.syntax.diagnostics import listing

Scores = Mapping[str, Score]
_PIPED_WIDTH = 100
_LEGEND = """\
Terms are weighted and per step; their means add up to the reward's. Spread is
the standard deviation. Share is a term's part of all terms' absolute values."""
_OF_A_FORM = """
With `reward = …`, a share measures how much the reward changes without the term.
For `(adjustment)`, it measures the reward with every term at 0."""
_OF_ALIGNMENT = """\
Alignment is Kendall's τ-b: 1 if the returns order the episodes as {} would,
and −1 if in reverse. It is "-" if all episodes tie on either."""


def print_scores(scores: Scores, heading: str, notes: Iterable[str] = ()) -> None:
    [length] = _with_spreads([next(iter(scores.values())).episode_length], 3)
    say(f"{heading}; episode length {length} steps (mean ± spread)")
    for note in notes:
        say(note)
    say()
    if not _print_side_by_side(scores):
        _print_listed("term", {name: item.terms for name, item in scores.items()}, scores)
    say()
    _print_sums(scores)
    metrics = {
        name: {key: value for key, value in item.metrics.items() if key not in item.objectives}
        for name, item in scores.items()
    }
    objectives = {name: item.objectives for name, item in scores.items()}
    for kind, values in (("metric", metrics), ("objective", objectives)):
        if any(values.values()):
            say()
            _print_listed(kind, values)
    say()
    rewards = _with_spreads([item.reward for item in scores.values()], 3)
    returns = _with_spreads([item.episode_return for item in scores.values()], 3)
    columns = {"spec": list(scores), "reward per step": rewards, "episode return": returns}
    if yardstick := next(iter(scores.values())).aligned_with:
        taus = (item.alignment for item in scores.values())
        columns["alignment"] = ["-" if tau is None else f"{tau:z.2f}" for tau in taus]
    print_table(list(columns), zip(*columns.values(), strict=True))
    constants, remarks = list(_on_constant_terms(scores)), list(_remarks(scores))
    if constants or remarks:
        say("\n".join(["", *constants]))
    for remark in remarks:
        say_wrapped(remark)
    has_form = any(ADJUSTMENT in item.terms for item in scores.values())
    say(f"\n{_LEGEND}{_OF_A_FORM * has_form}")
    if yardstick:
        say(_OF_ALIGNMENT.format(yardstick if " " in yardstick else f"`{yardstick}`"))


def _print_sums(scores: Scores) -> None:
    """A row for each cost, and for each term that is not dropped."""
    endings = next(iter(scores.values())).endings
    rows: dict[tuple[str, ...], str] = {}
    for name, item in scores.items():
        for path, ends in item.extremes.items():
            if ends.least or ends.greatest or path in item.constant_terms:
                sums = [ending.terms[path].mean for ending in item.endings.values()]
                rows.setdefault((path, *map(_figure, [ends.least, ends.greatest, *sums])), name)
        for cost in item.costs:
            sums = [ending.costs[cost].mean for ending in item.endings.values()]
            rows.setdefault((f"cost {cost}", "", "", *map(_figure, sums)), name)
    names = list(rows.values())
    labels = [[name * (name != last)] for last, name in pairwise(["", *names])]
    has_specs = len(set(names)) > 1
    headers = ["spec"] * has_specs + ["term", "least", "greatest"]
    print_table(
        headers + [f"{ending.episodes:,} {way}" for way, ending in endings.items()],
        ([*label * has_specs, *row] for label, row in zip(labels, rows, strict=True)),
        "Range per step, and mean sum per episode by how it ended"
        + " (repeated rows are left out)" * has_specs,
    )


def _figure(number: float) -> str:
    return f"{number:z,.0f}" if 100 <= abs(number) < 1e7 else f"{number:z.3g}"


def _remarks(scores: Scores) -> Iterator[str]:
    """Each flag and broken claim once, naming its specs unless all have it."""
    specs: dict[str, list[str]] = {}
    for name, item in scores.items():
        # Among variants, the lines on its terms already tell of one that has no varying term left.
        is_told = len(scores) > 1 and not any(
            term.spread for path, term in item.terms.items() if path not in item.constant_terms
        )
        flags = [f.message for f in item.flags if not (is_told and f.kind == "constant_reward")]
        for line in dict.fromkeys([*flags, *item.audit.lines()]):
            specs.setdefault(line, []).append(name)
    for line, names in specs.items():
        yield line if len(names) == len(scores) else f"In {listing(names)}: {line}"


def _on_constant_terms(scores: Scores) -> Iterator[str]:
    """A line for each term, naming the specs only if there are others in which it does vary."""
    paths = dict.fromkeys(path for item in scores.values() for path in item.constant_terms)
    for path in paths:
        names = [name for name, item in scores.items() if path in item.constant_terms]
        varies = any(
            path in item.terms and item.terms[path].spread
            for name, item in scores.items()
            if name not in names
        )
        values = {f"{scores[name].terms[path].mean:.3g}" for name in names}
        where = f" in {', '.join(names)}" if varies else ""
        always = f": it is always {values.pop()}" if len(values) == 1 else ""
        yield f"`{path}` never varies{where}{always}"


def _print_side_by_side(scores: Scores) -> bool:
    """A row per spec and a column per term, if several specs have the same terms and they fit."""
    first, *others = scores.values()
    if not others or any(item.terms.keys() != first.terms.keys() for item in others):
        return False
    leaves = [path.rpartition(".")[2] for path in first.terms]
    columns = [["spec", *scores]]
    for path, leaf in zip(first.terms, leaves, strict=True):
        texts = _with_spreads([item.terms[path] for item in scores.values()], 2, "±")
        cells = [
            "-"
            if item.terms[path] == Statistic(0, 0) and not item.shares[path]
            else f"{text} {item.shares[path]:4.0%}"
            for text, item in zip(texts, scores.values(), strict=True)
        ]
        columns.append([leaf if leaves.count(leaf) == 1 else path, *cells])
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    if sum(max(map(len, column)) + 2 for column in columns) - 2 > room:
        return False
    headers, *rows = zip(*columns, strict=True)
    print_table(headers, rows, "Each term's mean±spread and share (- is always 0)")
    return True


def _print_listed(
    kind: str, values: Mapping[str, Mapping[str, Statistic]], shares: Scores | None = None
) -> None:
    """A row per term or metric. What all specs have in common needs no column of specs."""
    first, *others = values.values()
    is_common = all(other == first for other in others)
    is_common &= len({tuple(item.shares.values()) for item in (shares or {}).values()}) < 2
    rows = []
    for name, statistics in list(values.items())[: 1 if is_common else None]:
        for index, (key, item) in enumerate(statistics.items()):
            style = _number_style([item], 3)
            share = [f"{shares[name].shares[key]:.0%}"] if shares else []
            label = [] if is_common else ["" if index else name]
            rows.append([*label, key, f"{item.mean:{style}}", f"{item.spread:{style}}", *share])
    print_table(
        ["spec"] * (not is_common) + [kind, "mean", "spread"] + ["share"] * bool(shares), rows
    )


def _with_spreads(column: list[Statistic], digits: int, sign: str = " ± ") -> list[str]:
    style = _number_style(column, digits)
    width = max(len(f"{item.spread:{style}}") for item in column)
    return [f"{item.mean:{style}}{sign}{f'{item.spread:{style}}':>{width}}" for item in column]


def _number_style(column: Iterable[Statistic], digits: int) -> str:
    """The format that shows the largest number to this many significant digits."""
    sizes = (abs(number) for item in column for number in (item.mean, item.spread))
    largest = max(filter(math.isfinite, sizes), default=0.0) or 0.1
    if not 1e-4 <= largest < 1e7:
        return f".{digits - 1}e"
    return f"z.{max(0, digits - 1 - math.floor(math.log10(largest)), digits * (largest < 1))}f"

"""A user's own ranking of recorded episodes."""

import csv
import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from rewardlang.loading.imports import read_source

# Each ranked episode's number, and its rank, a lower one being better.
Rankings = Mapping[int, float] | str | os.PathLike[str]
_COLUMNS, _MOST_RANKED = ("episode", "rank"), 1_000


def read_rankings(given: Rankings, episodes: int) -> dict[int, float]:
    """From a mapping or a CSV file, for a recording of this many episodes."""
    is_file = not isinstance(given, Mapping)
    rows = _rows(Path(given)) if is_file else (("the rankings", *row) for row in given.items())  # type: ignore[arg-type, union-attr]
    ranks: dict[int, float] = {}
    for place, episode, rank in rows:
        number, value = _number(episode), _number(rank)
        if not (number.is_integer() and 0 <= number < episodes):
            raise ValueError(
                f"{place}: there is no episode `{episode}`; the recording has 0 to {episodes - 1}"
            )
        if not math.isfinite(value):
            raise ValueError(f"{place}: a rank is a number, 1 for the best, not `{rank}`")
        if ranks.setdefault(int(number), value) != value:
            raise ValueError(f"{place}: episode {number:.0f} is ranked twice")
        if len(ranks) > _MOST_RANKED:
            raise ValueError(f"{place}: at most {_MOST_RANKED:,} episodes can be ranked")
    if len(set(ranks.values())) < 2:
        raise ValueError(
            f"{given if is_file else 'the rankings'} must rank one episode above another"
        )
    return ranks


def _rows(path: Path) -> Iterator[tuple[str, str, str]]:
    """Below the header, which shows the separator. An episode with no rank is not ranked."""
    lines = read_source(path, str(path)).text.split("\n")
    for start, line in enumerate(lines):
        names = [name.strip(' "\xa0').casefold() for name in re.split(r"[,;\t|]", line)]
        if set(_COLUMNS) <= set(names):
            table = csv.reader(lines[start:], delimiter=max(",;\t|", key=line.count))
            header = [name.strip(' "\xa0').casefold() for name in next(table)]
            if any(header.count(name) != 1 for name in _COLUMNS):
                break
            for row in table:
                place, cells = f"{path}, line {start + table.line_num}", [c.strip() for c in row]
                if any(cells[len(header) :]):
                    raise ValueError(f"{place}: there are more cells than the header has")
                cells += [""] * len(header)
                episode, rank = (cells[header.index(name)] for name in _COLUMNS)
                if rank:
                    yield place, episode, rank
            return
    raise ValueError(f"{path} needs a header with one column `episode` and one `rank`")


def _number(cell: object) -> float:
    """A rank may be 1,5 where ties share their places, but is never in the thousands."""
    try:
        return float(str(cell).replace(",", "."))
    except ValueError:
        return math.nan

"""The lines above or below a map's rows: `goal: G g` names a region, `cell_size 5` is a setting."""

import itertools
import math
import re
import string
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlang.fields._arguments import Mask

ROW_COLUMN, XY = AXES = ("row_column", "xy")
REGION_FORM = "write a region's name and then its letters, as in `goal: G` or `east: G e`"

_NAME = re.compile(r'\w(?:[^"#:]*[^"#:.\s])?')
_SETTINGS = {
    "cell_size": "a positive number, as in `cell_size 0.5`",
    "origin": "two numbers, as in `origin [-1, 2.5]`",
    "diagonal": "True or False, as in `diagonal False`",
    "axes": "xy or row_column, as in `axes xy`",
}
_SETTING = re.compile(rf"({'|'.join(_SETTINGS)})(?=[\s:=\[(])\s*(.*)")
_ATTEMPT = re.compile(r"\w[\w -]*[:=]|[^\W\d]{2}\w*\s+[-\d\[]")
# For when overlaps need more letters than the alphabet has.
_IDEOGRAPHS = range(0x4E00, 0xA000)


def is_note(line: str) -> bool:
    """Whether the line is meant as one of these. No row of cells is."""
    return bool(_region(line) or _SETTING.fullmatch(line) or _ATTEMPT.match(line))


def read_note(line: str) -> tuple[str, Any]:
    """A region and the set of its letters, or a setting and its value. Errors quote nothing."""
    if region := _region(line):
        return region
    if not (match := _SETTING.fullmatch(line)):
        settings = f"the settings are {', '.join(_SETTINGS)}"
        raise ValueError(f"this is not a row, a region or a setting; {REGION_FORM}; {settings}")
    name, text = match.groups()
    try:
        return name, _value(name, text)
    except (KeyError, ValueError):
        raise ValueError(f"`{name}` cannot be read; it takes {_SETTINGS[name]}") from None


def _region(line: str) -> tuple[str, frozenset[str]] | None:
    name, _, rest = map(str.strip, line.partition(":"))
    letters = "".join(rest.replace(",", " ").split())
    return (name, frozenset(letters)) if letters.isalpha() and _is_name(name) else None


def _is_name(name: str) -> bool:
    return name.isprintable() and bool(_NAME.fullmatch(name))


def _value(name: str, text: str) -> Any:
    if name == "diagonal":
        return {"true": True, "false": False}[text.lower()]
    if name == "axes":
        return AXES[AXES.index(text)]
    if name == "cell_size" and 0 < float(text) < math.inf:
        return float(text)
    if name == "origin" and text[:1] + text[-1:] in ("[]", "()"):
        first, second = map(float, text[1:-1].split(","))
        if math.isfinite(first) and math.isfinite(second):
            return first, second
    raise ValueError(text)


def lettered(floor: Mask, regions: Mapping[str, Mask]) -> tuple[NDArray[np.str_], list[str]]:
    """A mark for each cell, with a letter for each way that regions overlap; and the legend."""
    kinds = floor.astype(np.intp)
    members: list[tuple[str, ...]] = [(), ()]
    for name, region in regions.items():
        if not _is_name(name):
            raise ValueError(
                f"region {name!r} cannot be written as text: a name starts with a letter or a "
                'digit, holds none of " # : and does not end in a space or a point'
            )
        old, places = np.unique(kinds[region], return_inverse=True)
        kinds[region] = len(members) + places
        members += [(*members[kind], name) for kind in old]
        if len(members) > 2 * len(_IDEOGRAPHS):
            raise _too_tangled()
    marks = np.array(["#", *"." * (len(members) - 1)])
    letters: dict[str, list[str]] = {name: [] for name in regions}
    taken, spare = set(regions), _spare_letters()
    used = (kind for kind in np.unique(kinds).tolist() if members[kind])
    for kind in sorted(used, key=lambda kind: (len(members[kind]), members[kind])):
        names = members[kind]
        if len(names) == len(names[0]) == 1 and names[0].isalpha():
            letter = names[0]
        else:
            initials = [name[0] for name in names if name[0] in string.ascii_letters]
            liked = "".join(initials).upper() + "".join(initials).lower()
            letter = next(mark for mark in itertools.chain(liked, spare) if mark not in taken)
        taken.add(letter)
        marks[kind] = letter
        for name in names:
            letters[name].append(letter)
    legend = [f"{name}: {' '.join(own)}" for name, own in letters.items() if own != [name]]
    return marks[kinds], legend


def _spare_letters() -> Iterator[str]:
    yield from string.ascii_letters
    yield from map(chr, _IDEOGRAPHS)
    raise _too_tangled()


def _too_tangled() -> ValueError:
    return ValueError("the regions overlap in too many ways to be written as text")

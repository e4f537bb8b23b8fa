"""The ways to say which cells are meant: region names, cells, or a mask."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rewardlang.fields._arguments import Mask, as_cells, written

Goals = str | ArrayLike | Sequence[str | ArrayLike]


def goal_mask(floor: Mask, regions: Mapping[str, Mask], goals: Goals) -> Mask:
    if isinstance(goals, str):
        name = unicodedata.normalize("NFC", goals)
        if name not in regions:
            known = ", ".join(map(repr, regions)) or "none"
            raise ValueError(f"the map has no region {goals!r}; it has {known}")
        return regions[name]
    if isinstance(goals, Sequence) and any(isinstance(goal, str) for goal in goals):
        return np.asarray(np.logical_or.reduce([goal_mask(floor, regions, one) for one in goals]))
    return cell_mask(floor, goals)


def cell_mask(floor: Mask, cells: Any) -> Mask:
    """From cells or a mask, which must hold some floor and no wall."""
    try:
        given = np.asarray(list(cells) if isinstance(cells, set | frozenset) else cells)
    except ValueError:
        raise ValueError(f"each cell must have {floor.ndim} coordinates") from None
    if given.dtype == bool:
        if given.shape != floor.shape:
            raise ValueError(f"the mask has shape {given.shape}, and the grid {floor.shape}")
        mask = given
    else:
        mask = np.zeros(floor.shape, dtype=bool)
        if given.size:
            mask[tuple(as_cells(given, floor.shape).reshape(-1, floor.ndim).T)] = True
    if not mask.any():
        raise ValueError("no cell is given; at least one is needed")
    if (walls := mask & ~floor).any():
        raise ValueError(f"cell {written(np.argwhere(walls)[0])} is a wall")
    return mask

"""One walk as a picture: the map, its regions with their letters, and the agent as a dot."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from .._drawing import INK, PAPER, box, write
from ._layout import GOAL, START, Layout

_SIDE, _FOOTER, _LARGEST_CELL, _SMALLEST_LETTER = 480, 32, 60, 12
_OVERSAMPLING = 2  # Pillow draws jagged edges, so the picture is drawn large and then shrunk.

_FLOOR, _WALL = (250, 249, 246), (62, 68, 82)
_AGENT, _PIT, _REGION = (0, 114, 178), (240, 128, 96), (250, 220, 130)
_COLOURS = {GOAL: (86, 190, 160), START: (205, 225, 240)}


def draw(layout: Layout, cell: int, step: int) -> NDArray[np.uint8]:
    ground, size, corner = _ground(layout)
    picture = ground.copy()
    pen = ImageDraw.Draw(picture)
    y, x = corner + (layout.positions[cell] + 0.5) * size
    radius = max(0.33 * size, 3 * _OVERSAMPLING)
    pen.ellipse(box((x, y), radius), _AGENT, PAPER, _OVERSAMPLING)
    place = (10 * _OVERSAMPLING, (_SIDE + _FOOTER / 2) * _OVERSAMPLING)
    write(pen, place, f"step {step}", INK, 13 * _OVERSAMPLING, "lm")
    return np.array(picture.reduce(_OVERSAMPLING))


@lru_cache(maxsize=1)
def _ground(layout: Layout) -> tuple[Image.Image, float, NDArray[np.int64]]:
    """The map, the size of a cell, and where the map's top left corner is."""
    grid, side = layout.grid, _SIDE * _OVERSAMPLING
    colours = np.where(grid.floor[..., None], _FLOOR, _WALL).astype(np.uint8)
    for letter, region in grid.regions.items():
        is_pit = layout.ends[region.argmax()]
        colours[region] = _COLOURS.get(letter, _PIT if is_pit else _REGION)
    size = min(side / max(grid.shape), _LARGEST_CELL * _OVERSAMPLING)
    height, width = (max(1, round(cells * size)) for cells in grid.shape)
    top, left = (side - height) // 2, (side - width) // 2
    picture = Image.new("RGB", (side, side + _FOOTER * _OVERSAMPLING), PAPER)
    picture.paste(
        Image.fromarray(colours).resize((width, height), Image.Resampling.BOX), (left, top)
    )
    pen = ImageDraw.Draw(picture)
    pen.rectangle([left, top, left + width - 1, top + height - 1], None, _WALL, _OVERSAMPLING)
    if size >= _SMALLEST_LETTER * _OVERSAMPLING:
        for letter, region in grid.regions.items():
            for y, x in (np.argwhere(region) + 0.5) * size + (top, left):
                write(pen, (x, y), letter, INK, 0.6 * size, "mm")
    return picture, size, np.array([top, left])

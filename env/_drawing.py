"""What the worlds' pictures share."""

from functools import cache
from typing import Any

from PIL import ImageDraw, ImageFont

PAPER, INK = (255, 255, 255), (32, 36, 46)
_font = cache(ImageFont.load_default)


def write(
    pen: ImageDraw.ImageDraw, at: Any, text: str, colour: Any, size: float, anchor: str, **halo: Any
) -> None:
    pen.text((at[0], at[1]), text, colour, _font(size), anchor, **halo)


def disc(pen: ImageDraw.ImageDraw, centre: Any, radius: float, colour: Any) -> None:
    pen.ellipse(box(centre, radius), colour)


def box(centre: Any, radius: float) -> list[float]:
    x, y = centre
    return [x - radius, y - radius, x + radius, y + radius]

"""One home as a picture: rooms, residents, and the virus as red particles."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from .._drawing import INK, PAPER, disc, write
from ._needs import NO_NEED
from ._plan import DOOR, WALL, FloorPlan
from ._settings import MINUTES_A_DAY, NEEDS, Settings
from ._state import Homes

# Pillow draws jagged edges, so the picture is drawn at twice its size and then shrunk.
_WIDTH, _HEIGHT, _FOOTER, _MARGIN = 1120, 840, 64, 16
_MOST_DOTS_A_CELL = 40

_WALL, _LABEL = (72, 78, 92), (110, 116, 130)
_DOOR, _VIRUS, _MASK = (214, 196, 168), (220, 30, 30), (250, 190, 40)
_FLOORS = ((253, 244, 216), (222, 240, 248), (230, 244, 226), (236, 232, 248), (246, 245, 242))
_STATES = {"healthy": (0, 114, 178), "infected": (170, 30, 10), "recovered": (40, 160, 130)}


def draw(
    settings: Settings, plan: FloorPlan, homes: Homes, resident: int, home: int
) -> NDArray[np.uint8]:
    """`resident` is ringed."""
    picture = _floor(plan).copy()
    pen, (side, origin) = ImageDraw.Draw(picture), _frame(plan)
    step, people = int(homes.steps[home]), homes.people[:, home]
    # A cell's dots keep their places, so that a cloud grows and thins rather than flickers.
    rng, cells = np.random.default_rng(0), plan.cells
    spots = origin + side * (cells[:, None, ::-1] + rng.random((len(cells), _MOST_DOTS_A_CELL, 2)))
    per_dot = settings.infectious_dose / 100
    is_shown = np.arange(_MOST_DOTS_A_CELL) + rng.random((len(cells), 1))
    for spot in spots[is_shown < homes.particles[home, :, None] / per_dot]:
        disc(pen, spot, 3, _VIRUS)
    _label_rooms(pen, plan)
    for index, person in enumerate(people):
        # Those who share a cell stand side by side.
        sharing = np.flatnonzero(people["cell"] == person["cell"]).tolist()
        aside = (sharing.index(index) + 0.5) / len(sharing)
        centre = origin + side * (cells[person["cell"], ::-1] + (aside, 0.5))
        _draw_person(pen, centre, min(max(0.3 * side, 12), 22), person, index, index == resident)
    _draw_footer(pen, step * settings.step_minutes, people["state"], per_dot)
    return np.array(picture.reduce(2))


def _frame(plan: FloorPlan) -> tuple[float, NDArray[np.float64]]:
    """The pixels that a cell takes, and the plan's top left corner."""
    space, shape = np.array([_WIDTH, _HEIGHT - _FOOTER]), np.array(plan.rooms.shape[::-1])
    side = float(((space - 2 * _MARGIN) / shape).min())
    return side, (space - side * shape) / 2


@lru_cache(4)
def _floor(plan: FloorPlan) -> Image.Image:
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), PAPER)
    pen, (side, origin) = ImageDraw.Draw(picture), _frame(plan)
    for (row, column), room in np.ndenumerate(plan.rooms):
        x, y = origin + side * np.array([column, row])
        colour = {WALL: _WALL, DOOR: _DOOR}.get(int(room)) or _FLOORS[plan.kinds[room]]
        pen.rectangle([x, y, x + side, y + side], colour)
    return picture


def _label_rooms(pen: ImageDraw.ImageDraw, plan: FloorPlan) -> None:
    (side, origin), cells, firsts = _frame(plan), plan.cells, plan.first_cells
    for room, name in enumerate(plan.names):
        corner = origin + side * cells[firsts[room], ::-1] + 5
        halo = {"stroke_width": 3, "stroke_fill": _FLOORS[plan.kinds[room]]}
        write(pen, corner, name, _LABEL, min(22, round(0.36 * side) + 1), "lt", **halo)


def _draw_person(
    pen: ImageDraw.ImageDraw, centre: Any, radius: float, person: Any, index: int, is_ringed: bool
) -> None:
    if is_ringed:
        disc(pen, centre, radius + 8, INK)
    disc(pen, centre, radius + 4, _MASK if person["masked"] else PAPER)
    disc(pen, centre, radius, list(_STATES.values())[person["state"]])
    write(pen, centre, str(index), PAPER, round(1.2 * radius), "mm")
    if person["need"] != NO_NEED:
        below, need = np.add(centre, (0, radius + 10)), list(NEEDS)[person["need"]]
        write(pen, below, need, INK, 22, "mt", stroke_width=3, stroke_fill=PAPER)


def _draw_footer(pen: ImageDraw.ImageDraw, minutes: int, states: Any, per_dot: float) -> None:
    day, minute = divmod(minutes, MINUTES_A_DAY)
    y = _HEIGHT - _FOOTER / 2 - 6
    write(pen, (24, y), f"day {day}, {minute // 60:02}:{minute % 60:02}", INK, 26, "lm")
    for state, (name, colour) in enumerate(_STATES.items()):
        x = 260 + 190 * state
        disc(pen, (x, y), 9, colour)
        write(pen, (x + 18, y), f"{np.count_nonzero(states == state)} {name}", INK, 26, "lm")
    disc(pen, (870, y), 3, _VIRUS)
    write(pen, (884, y), f"{per_dot:.3g} particles", INK, 26, "lm")

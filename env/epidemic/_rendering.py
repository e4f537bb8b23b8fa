"""One epidemic as a picture: people as dots, over a glow that shows the risk of infection."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from .._drawing import INK, PAPER, box, disc, write
from ._state import DEAD, INFECTED, RECOVERED, SUSCEPTIBLE, Agents, Humans, Rules

_SIDE, _FOOTER = 480, 32
_OVERSAMPLING = 2  # Pillow draws jagged edges, so the picture is drawn large and then shrunk.
_RISK_CELLS = 120

_GROUND, _RISK, _SHADE, _MASK = (250, 249, 246), (240, 128, 96), (120, 126, 140), (250, 190, 40)
# Told apart with any common colour blindness.
_STATES = {
    SUSCEPTIBLE: ("healthy", (0, 114, 178)),
    INFECTED: ("infected", (204, 51, 17)),
    RECOVERED: ("recovered", (86, 190, 160)),
    DEAD: ("dead", (165, 165, 170)),
}


def draw(rules: Rules, agents: Agents, humans: Humans, row: int, step: int) -> NDArray[np.uint8]:
    """The y axis points up."""
    side = _SIDE * _OVERSAMPLING
    positions, states = humans.position[:, row].T, humans.state[row]
    field = _ground(rules, agents.position[row], positions[states == INFECTED], side)
    pen = ImageDraw.Draw(field)
    radius = side * min(max(0.6 / rules.grid, 0.004), 0.014)
    for state in (DEAD, RECOVERED, SUSCEPTIBLE, INFECTED):
        for position in positions[states == state]:
            for centre in _images(position, rules.grid, side, radius):
                disc(pen, centre, radius * 1.2, PAPER)
                disc(pen, centre, radius, _STATES[state][1])
    radius = max(radius, side * 0.01)
    for centre in _images(agents.position[row], rules.grid, side, 5 * radius):
        _draw_agent(pen, centre, radius, agents, row)

    picture = Image.new("RGB", (side, side + _FOOTER * _OVERSAMPLING), PAPER)
    picture.paste(field)
    _draw_footer(ImageDraw.Draw(picture), side, states, step)
    return np.array(picture.reduce(_OVERSAMPLING))


def _ground(
    rules: Rules, agent: NDArray[np.float64], infected: NDArray[np.float64], side: int
) -> Image.Image:
    """The chance of infection without adherence, darkened where the agent cannot see."""
    exposure = np.zeros((_RISK_CELLS, _RISK_CELLS))
    for source in infected:
        distance = _distances(source, rules.grid, _RISK_CELLS)
        exposure += np.exp(-rules.decay * distance) * _inside(distance, rules.cutoff, rules.grid)
    risk = -np.expm1(-rules.beta * exposure)[..., None]
    colours = _GROUND + risk * np.subtract(_RISK, _GROUND)
    hidden = 1 - _inside(_distances(agent, rules.grid, _RISK_CELLS), rules.sight, rules.grid)
    colours += 0.3 * hidden[..., None] * (_SHADE - colours)
    small = Image.fromarray(colours.round().astype(np.uint8))
    return small.resize((side, side), Image.Resampling.BILINEAR)


def _distances(point: NDArray[np.float64], grid: float, cells: int) -> NDArray[np.float64]:
    centres = (np.arange(cells) + 0.5) * grid / cells
    dx, dy = (centres - point[:, None] + grid / 2) % grid - grid / 2
    distances: NDArray[np.float64] = np.sqrt(dx**2 + dy[::-1, None] ** 2)
    return distances


def _inside(distances: NDArray[np.float64], radius: float, grid: float) -> NDArray[np.float64]:
    """1 within the radius and 0 beyond it, blended over one cell."""
    return np.clip(0.5 + (radius - distances) * _RISK_CELLS / grid, 0, 1)


def _images(
    position: NDArray[np.float64], grid: float, side: int, margin: float
) -> list[tuple[float, float]]:
    """The pixels at which to draw something: more than one where it straddles an edge."""
    pixel = (position[0] / grid * side, (1 - position[1] / grid) * side)
    xs, ys = (
        [at + lap for lap in (-side, 0, side) if -2 * margin < at + lap < side + 2 * margin]
        for at in pixel
    )
    return list(product(xs, ys))


def _draw_agent(
    pen: ImageDraw.ImageDraw, centre: tuple[float, float], radius: float, agents: Agents, row: int
) -> None:
    """A dark dot with a line for its move, in a ring that fills with its adherence."""
    x, y = centre
    dx, dy = agents.action[row, :2] * 4.5 * radius
    pen.line([x, y, x + dx, y - dy], INK, round(radius / 2))
    ring = 2.1 * radius
    disc(pen, centre, ring * 1.1, INK)
    disc(pen, centre, ring, PAPER)
    if agents.adherence[row] > 0:
        pen.pieslice(box(centre, ring), -90, 360 * agents.adherence[row] - 90, _MASK)
    disc(pen, centre, radius * 1.3, _STATES[INFECTED][1] if agents.state[row] else INK)


def _draw_footer(pen: ImageDraw.ImageDraw, side: int, states: NDArray[np.int8], step: int) -> None:
    unit = _OVERSAMPLING
    y = side + _FOOTER * unit / 2
    pen.line([0, side, side, side], (220, 220, 222), unit)
    write(pen, (10 * unit, y), f"step {step}", INK, 13 * unit, "lm")
    for x, (state, (name, colour)) in zip((92, 190, 294, 408), _STATES.items(), strict=True):
        disc(pen, (x * unit, y), 4.5 * unit, colour)
        label = f"{np.count_nonzero(states == state)} {name}"
        write(pen, ((x + 9) * unit, y), label, INK, 13 * unit, "lm")

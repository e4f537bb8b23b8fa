"""What every picture shares: its style, labels and files."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rewardlang.files import replacing
from rewardlang.syntax.source import printable

INK, MUTED, RULE = "#20242e", "#6b7280", "#e4e5e9"
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
COLOURS = (BLUE, ORANGE, GREEN, "#aa4499", "#e69f00", "#56b4e9", "#332288", "#882255")
_DASHES = ("-", "--", ":", "-.")
_STYLE = {
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 10,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "grid.color": RULE,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "figure.titleweight": "bold",
    "savefig.dpi": 150,
    # Journals refuse the default, Type 3.
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """From the defaults, since a matplotlibrc could turn on TeX, which reads names as commands."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def line_style(index: int) -> dict[str, Any]:
    lap, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[lap % len(_DASHES)]}


def round_ticks(axis: Axis, most: int = 5, integer: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=integer))


def wrapped(name: str, width: int, most_lines: int = 3) -> str:
    """Too long a name loses its middle, since variants' names often differ only at an end."""
    lines = textwrap.wrap(name := printable(name), width)
    if len(lines) > most_lines == 1:
        return f"…{name[1 - width :]}"
    if len(lines) > most_lines:
        lines[1 : len(lines) - most_lines + 2] = [f"…{lines[1 - most_lines]}"]
    return "\n".join(lines)


def save(figure: Figure, *paths: Path) -> None:
    """In the format of each path's suffix. Call it inside `styled`."""
    # Laying out takes longer than drawing, so the files share one layout.
    if len(paths) > 1 and (engine := figure.get_layout_engine()):
        engine.execute(figure)
        figure.set_layout_engine(None)
    for path in paths:
        with replacing(path) as temporary:
            figure.savefig(temporary, format=path.suffix.lower()[1:])

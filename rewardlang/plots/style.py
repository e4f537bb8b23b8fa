"""What a study's figures share: their style, labels and files."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from rewardlang.files import replacing
from rewardlang.syntax.source import printable

INK, MUTED, RULE = "#20242e", "#6b7280", "#e4e5e9"
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
WIDTH = 9.5
_COLOURS = (BLUE, ORANGE, GREEN, "#aa4499", "#e69f00", "#56b4e9", "#332288", "#882255")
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
    lap, colour = divmod(index, len(_COLOURS))
    return {"color": _COLOURS[colour], "linestyle": _DASHES[lap % len(_DASHES)]}


def wrapped(name: str, width: int, most_lines: int = 3) -> str:
    """Too long a name loses its middle, since variants' names often differ only at an end."""
    lines = textwrap.wrap(printable(name), width)
    if len(lines) > most_lines:
        lines[1 : len(lines) - most_lines + 2] = [f"…{lines[1 - most_lines]}"]
    return "\n".join(lines)


def save(figure: Figure, stem: Path) -> None:
    # Laying out takes longer than drawing, so both files share one layout.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    for suffix in (".png", ".pdf"):
        with replacing(stem.with_suffix(suffix)) as temporary:
            figure.savefig(temporary)

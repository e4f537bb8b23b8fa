"""A figure of panels, with a title above and a caption below."""

import math
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rewardlang.plots.style import MUTED, save, styled, wrapped
from rewardlang.rollouts.recording_file import check_destination
from rewardlang.syntax.source import printable

_MOST_PANELS = 24
_SUFFIXES = (".png", ".pdf", ".svg")
_PANEL_WIDTH, _CAPTION_LINE, _LETTERS_AN_INCH = 3.9, 0.16, 15.5
_KEY: dict[str, Any] = {"borderaxespad": 0.2, "handletextpad": 0.2, "columnspacing": 1.2}

Panel = Callable[[Axes], None]


class Sheet(NamedTuple):
    """Each panel draws itself on the axes that it is given. `aspect` is height over width."""

    title: str
    panels: Sequence[Panel]
    caption: str
    aspect: float = 1.0
    heading_lines: int = 1


def check_out(out: Path) -> None:
    if out.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"{out} must end in .png, .pdf or .svg")
    check_destination(out, out.suffix.lower())


def check_count(count: int, option: str) -> None:
    if count > _MOST_PANELS:
        raise ValueError(f"{count} panels are more than the {_MOST_PANELS} that fit; use {option}")


def unbroken(phrase: str) -> str:
    """A short phrase stays on one line of the caption."""
    return phrase.replace(" ", "\N{NO-BREAK SPACE}") if len(phrase) < 50 else phrase


def write(sheet: Sheet, out: Path) -> None:
    with styled():
        save(laid_out(sheet), out)


def laid_out(sheet: Sheet) -> Figure:
    count = len(sheet.panels)
    columns = 2 if count == 4 else min(count, 3 if count <= 9 else 4)
    rows = math.ceil(count / columns)
    panel = _PANEL_WIDTH * (1.45 if count == 1 else 1)
    width = panel * columns
    caption = textwrap.wrap(printable(sheet.caption), int(width * _LETTERS_AN_INCH))
    foot = _CAPTION_LINE * len(caption) + 0.12
    margins = 0.68 + 0.17 * sheet.heading_lines
    height = rows * ((panel - 1.25) * min(max(sheet.aspect, 0.2), 1.6) + margins) + 0.55 + foot
    figure = Figure(figsize=(width, height), layout="constrained")
    places = figure.add_gridspec(rows, columns)
    left = 0.1 / width
    title = wrapped(sheet.title, int(width * 10), 1 + (count == 1))
    figure.suptitle(title, x=left, ha="left", fontsize=11)
    figure.text(left, 0.08 / height, "\n".join(caption), fontsize=8, color=MUTED, va="bottom")
    for index, draw in enumerate(sheet.panels):
        draw(figure.add_subplot(places[index]))
    key: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        key |= zip(labels, handles, strict=True)
    if key:
        across = max(1, int(width / 1.4))
        top, lines = foot / height, math.ceil(len(key) / across)
        figure.legend(
            key.values(), key, loc="lower left", bbox_to_anchor=(0, top), ncols=across, **_KEY
        )
        foot += 0.22 * lines + 0.12
    figure.set_layout_engine("constrained", rect=(0, foot / height, 1, 1 - foot / height))
    return figure


def add_colour_bar(axes: Axes, image: Any) -> None:
    # An inset follows the panel's height, whatever the shape of its map.
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1)))
    bar.locator = MaxNLocator(5, steps=[1, 2, 5, 10])
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(labelsize=8, length=2)
    bar.ax.yaxis.get_offset_text().set(fontsize=8, horizontalalignment="left")

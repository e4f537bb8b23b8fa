"""What the figures of a report share: their width, title and legend."""

from collections.abc import Sequence
from math import ceil

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from rewardlang.plots.style import MUTED, wrapped

# In inches, and in the letters of a legend, where a handle takes about as much as eight.
_WIDTH, _LETTERS = 9.5, 110


def new_figure(height: float, key: Sequence[tuple[str, Artist]], title: str = "") -> Figure:
    """`height` is in inches, and leaves out the legend, which is as high as `key` needs."""
    labels = [wrapped(label, 55) for label, _ in key]
    widths = [len(label) + 8 for label in labels]
    columns = len(key) if sum(widths) <= _LETTERS else max(2, _LETTERS // max(widths))
    lines = ceil(len(labels) / columns) * max(label.count("\n") + 1 for label in labels)
    figure = Figure((_WIDTH, height + 0.2 * lines), layout="constrained")
    if title:
        figure.suptitle(wrapped(title, 75), x=0.016, ha="left", size=13)
    handles = [handle for _, handle in key]
    legend = figure.legend(handles, ["."] * len(key), loc="outside lower center", ncols=columns)
    legend.get_title().set(color=MUTED, size=9)
    # Set afterwards, because matplotlib may skip a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return figure

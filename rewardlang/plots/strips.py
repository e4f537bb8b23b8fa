"""The reward, each term and each metric of an episode as strips that fill in step by step."""

from collections.abc import Mapping
from itertools import cycle, islice
from typing import Any, cast

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform
from numpy.typing import ArrayLike

from rewardlang.ir.formulas import METRICS, TERMS
from rewardlang.plots.style import COLOURS, INK, MUTED, RULE, wrapped
from rewardlang.rollouts.replay import Replayed
from rewardlang.runtime.batch import Array

# In pixels, which at 72 dots an inch are also points.
_DPI, _WIDTH, _MARGIN, _HEADER, _LABEL, _TICKS = 72, 400, 18, 58, 26, 46
_LEAST_STRIP, _MOST_STRIP = 54, 150
MOST_DRAWN = 16


def largest(terms: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """As many as a picture has room for, in their own order."""
    kept = sorted(terms, key=lambda name: -np.nansum(np.abs(terms[name])))[:MOST_DRAWN]
    return {name: np.asarray(values) for name, values in terms.items() if name in kept}


class Charts:
    """Matplotlib draws the whole history once; a frame uncovers it as far as its own step.

    Make it and draw it inside `styled`.
    """

    def __init__(self, paid: Replayed, title: str, note: str, ending: str, height: int) -> None:
        reward, breakdown = paid
        strips = [("reward", reward, INK)]
        terms = largest(breakdown[TERMS])
        strips += zip(terms, terms.values(), cycle(COLOURS))
        metrics = islice(breakdown[METRICS].items(), MOST_DRAWN)
        strips += [(f"{name} (metric)", values, MUTED) for name, values in metrics]
        if len(terms) < len(breakdown[TERMS]):
            note = f"largest {len(terms)} of {len(breakdown[TERMS]):,} terms"
        pitch = int(np.clip((height - _HEADER - 12) // len(strips), _LEAST_STRIP, _MOST_STRIP))
        self._height = max(height, _HEADER + pitch * len(strips) + 12)
        self._figure = Figure((_WIDTH / _DPI, (self._height + 0.5) / _DPI), _DPI)
        self._canvas = cast(Any, FigureCanvasAgg(self._figure))  # Its methods are untyped.
        self._ending, self._length = ending, len(reward)
        self._left, self._right = _MARGIN + _TICKS, _WIDTH - _MARGIN

        self._text(_MARGIN, 26, wrapped(title, 38, 1), size=15, weight="bold")
        self._text(_MARGIN, 46, wrapped(note, 26, 1), color=MUTED)
        self._status = self._text(self._right, 46, "", color=MUTED, ha="right")
        self._returns = np.cumsum(reward)
        self._readouts: list[tuple[Text, Array]] = []
        curves = []
        for index, (name, values, colour) in enumerate(strips):
            top = _HEADER + index * pitch
            self._text(_MARGIN, top + 18, wrapped(name, 34, 1), color=colour, weight="bold")
            self._readouts.append((self._text(self._right, top + 18, "", ha="right"), values))
            curves += self._plot(values, colour, top + _LABEL, pitch - _LABEL - 4)

        self._canvas.draw()
        self._full = np.array(self._canvas.buffer_rgba())
        for curve in curves:
            curve.set_visible(False)
        self._canvas.draw()
        self._empty = np.array(self._canvas.buffer_rgba())

    def draw(self, step: int) -> Array:
        """An RGB picture of the episode up to this step; 0 is the reset."""
        pixels = np.asarray(self._canvas.buffer_rgba())
        edge = self._left + round((self._right - self._left) * step / self._length)
        pixels[:, :edge], pixels[:, edge:] = self._full[:, :edge], self._empty[:, edge:]
        if step:
            ending = f"{self._ending}, " if self._ending and step == self._length else ""
            texts = {self._status: f"{ending}return {self._returns[step - 1]:#.4g}"}
            texts |= {text: f"{values[step - 1] + 0.0:#.3g}" for text, values in self._readouts}
            for text, content in texts.items():
                text.set_text(content.removesuffix("."))
                self._figure.draw_artist(text)
        return pixels[..., :3].copy()

    def _plot(self, values: Array, colour: str, top: int, height: int) -> list[Any]:
        bottom, width = self._height - top - height, self._right - self._left
        box = (self._left / _WIDTH, bottom / self._height, width / _WIDTH, height / self._height)
        axes = self._figure.add_axes(box)
        finite = np.isfinite(values)
        low, high = values.min(initial=0, where=finite), values.max(initial=0, where=finite)
        for level in {low, high}:
            y = top + 7 if level > low else top + height
            self._text(self._left - 6, y, f"{level + 0.0:.3g}", size=10, color=MUTED, ha="right")
        span = high - low or 1.0
        axes.set(xlim=(0, len(values)), ylim=(low - span / 20, low + span * 1.05))
        axes.set_axis_off()
        axes.axhline(0, color=RULE, linewidth=1)
        shown = np.where(finite, values, np.nan)
        return [
            axes.stairs(shown, fill=True, color=colour, alpha=0.18),
            axes.stairs(shown, baseline=None, color=colour, linewidth=1.3),
        ]

    def _text(self, x: int, y: int, content: str, **style: Any) -> Text:
        style = {"size": 12, "transform": IdentityTransform(), **style}
        return self._figure.text(x, self._height - y, content, **style)

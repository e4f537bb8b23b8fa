"""An exploit beside the wanted behaviour: a GIF where the world renders, and otherwise a plot."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from rewardlang.plots.animation import write_gif
from rewardlang.plots.style import BLUE, ORANGE, round_ticks, save, styled, wrapped
from rewardlang.rollouts.replay import replay
from rewardlang.runtime.batch import Array
from rewardlang.search.behaviours import Job
from rewardlang.search.exploit import Exploit
from rewardlang.search.task import Task
from rewardlang.search.workers import Crash, Workers

_FRAMES, _WIDTH, _SECONDS = 60, 360, 30
_TITLES, _COLOURS = ("Best paid", "Wanted"), (ORANGE, BLUE)


def draw_pair(found: Exploit, stem: Path) -> Path:
    """Writes the stem with `.gif` or `.png`, and returns that path."""
    assert found.recording
    task, lengths = found.task, found.recording.lengths
    # A short cycle would look like standing still if its length divided this.
    every = next(n for n in count(math.ceil(lengths.max() / _FRAMES)) if math.gcd(n, 6) == 1)
    calls = [
        (_filmed, (Job(each, [found.judgement.seed]), every)) for each in found.judgement.shown
    ]
    try:
        # In other processes, since a renderer with no display may abort.
        with Workers(task) as workers:
            films = workers.map(calls, time.monotonic() + _SECONDS)
    except (Crash, TimeoutError):
        films = []
    out = stem.with_name(stem.name + (".gif" if films else ".png"))
    with styled():
        if films:
            _animate(found, films, every, out)
        else:
            save(_figure(found, 7.2, 3.2), out)
    return out


def _filmed(task: Task, job: Job, every: int) -> list[Image.Image]:
    pictures: list[Array] = []
    task.play([job], task.lean, steps=task.limit, pictures=pictures, picture_every=every)
    height = round(_WIDTH * pictures[0].shape[0] / pictures[0].shape[1])
    size = (_WIDTH, height) if height <= _WIDTH else (round(_WIDTH**2 / height), _WIDTH)
    return [Image.fromarray(picture).convert("RGB").resize(size) for picture in pictures]


def _curves(found: Exploit) -> list[tuple[str, list[Array]]]:
    """For each panel, its title and each episode's value after each step."""
    assert found.recording
    task, recording = found.task, found.recording
    reward, breakdown = replay(task.lean, recording, task.progress)
    name, rule = task.objective
    rewards, values = (
        np.split(each, recording.starts[1:])
        for each in (reward, task.measured(recording, breakdown))
    )
    running: dict[str, Callable[[Array], Array]] = {
        "sum": np.cumsum,
        "mean": lambda steps: np.cumsum(steps) / np.arange(1, len(steps) + 1),
        "last": np.asarray,
        "max": np.maximum.accumulate,
    }
    returns = [np.cumsum(steps * task.discount ** np.arange(len(steps))) for steps in rewards]
    title = f"{wrapped(name, 24, 1)} ({rule.better} is better)"
    return [("Discounted return so far", returns), (title, [*map(running[rule.over], values)])]


def _figure(found: Exploit, width: float, height: float) -> Figure:
    figure = Figure((width, height), dpi=100, layout="constrained")
    for axes, (title, lines) in zip(figure.subplots(1, 2), _curves(found), strict=True):
        for line, label, colour, dashes in zip(lines, _TITLES, _COLOURS, ("-", "--"), strict=True):
            steps = np.arange(1, len(line) + 1)
            axes.plot(steps, line, dashes, color=colour, label=label, marker="o", markevery=[-1])
        axes.set(title=title, xlabel="step")
        round_ticks(axes.xaxis, integer=True)
    figure.axes[0].legend()
    return figure


def _animate(found: Exploit, films: Sequence[list[Image.Image]], every: int, out: Path) -> None:
    """Each world under its title, and below them the curves, which a line sweeps."""
    charts, heads = _figure(found, 2 * _WIDTH / 100, 2.2), Figure((2 * _WIDTH / 100, 0.3), dpi=100)
    for place, title, colour in zip((0.25, 0.75), _TITLES, _COLOURS, strict=True):
        heads.text(
            place, 0.45, title, color=colour, weight="bold", size=12, ha="center", va="center"
        )
    top, bottom = _drawn(heads), _drawn(charts)
    height, last = films[0][0].height, max(len(line) for line in _curves(found)[0][1])

    def frame(index: int) -> Image.Image:
        image = Image.new("RGB", (2 * _WIDTH, top.height + height + bottom.height), "white")
        image.paste(top)
        for side, film in enumerate(films):
            picture = film[min(index, len(film) - 1)]
            image.paste(picture, (side * _WIDTH + (_WIDTH - picture.width) // 2, top.height))
        image.paste(bottom, (0, top.height + height))
        for axes in charts.axes:
            x = round(axes.transData.transform((min(max(1, index * every), last), 0))[0])
            low, high = (image.height - round(y) for y in axes.bbox.intervaly)
            image.paste("grey", (x, high, x + 1, low))
        return image

    write_gif(out, frame, max(map(len, films)) - 1)


def _drawn(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]

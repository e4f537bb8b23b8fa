"""A GIF of one episode beside what a spec pays for it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from rewardlang.files import replacing
from rewardlang.plots.strips import Charts
from rewardlang.plots.style import styled
from rewardlang.rollouts.options import PlayOptions
from rewardlang.rollouts.recording_file import check_destination
from rewardlang.rollouts.replay import reads_progress, replay
from rewardlang.runtime.batch import Array
from rewardlang.spec import Spec

_FRAME_MS, _LAST_FRAME_MS = 80, 1500
_COLOURS, _PALETTE_SAMPLES = 96, 4


def animate(spec: Spec, out: Path, steps: int, options: PlayOptions) -> int:
    """Write the reset and at most `steps` steps to `out`, and return the number of steps."""
    check_destination(out, ".gif")
    pictures: list[Array] = []
    _, specs, [recording] = options._replace(episodes=1).play(spec, steps=steps, pictures=pictures)
    [(name, spec)], progress = specs.items(), options.progress or 0.0
    paid, length = replay(spec, recording, progress), len(pictures) - 1
    note = f"{recording.policy}, seed {recording.seed}"
    note += f", progress {progress:g}" * reads_progress(spec)
    ending = next((key for key in ("terminated", "truncated") if recording.outcomes[key][-1]), "")
    with styled():
        charts = Charts(paid, name, note, ending, len(pictures[0]))
        write_gif(out, lambda step: _side_by_side(pictures[step], charts.draw(step)), length)
    return length


def write_gif(out: Path, frame: Callable[[int], Image.Image], length: int) -> None:
    """`frame` draws a step, from 0 to `length`. The last stays longer."""
    # With one palette and no dithering, a frame stores only the pixels that changed.
    samples = np.linspace(0, length, _PALETTE_SAMPLES, dtype=int).tolist()
    sheet = Image.fromarray(np.vstack([np.asarray(frame(step)) for step in samples]))
    palette = sheet.quantize(_COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (
        frame(step).quantize(palette=palette, dither=Image.Dither.NONE)
        for step in range(length + 1)
    )
    durations = [_FRAME_MS] * length + [_LAST_FRAME_MS]
    with replacing(out) as temporary:
        first.save(temporary, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


def _side_by_side(world: Array, charts: Array) -> Image.Image:
    frame = Image.new("RGB", (world.shape[1] + charts.shape[1], len(charts)), "white")
    frame.paste(Image.fromarray(world))
    frame.paste(Image.fromarray(charts), (world.shape[1], 0))
    return frame

"""A GIF of one episode beside what a spec pays for it."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from PIL import Image

from rewardlang.files import replacing
from rewardlang.plots.strips import Charts
from rewardlang.rollouts.normalization import Statistics
from rewardlang.rollouts.playing import play
from rewardlang.rollouts.recording_file import check_destination
from rewardlang.rollouts.replay import reads_progress, replay
from rewardlang.rollouts.simulators import Simulator, shared_simulator
from rewardlang.runtime.batch import Array
from rewardlang.spec import Spec

_FRAME_MS, _LAST_FRAME_MS = 80, 1500
_COLOURS, _PALETTE_SAMPLES = 96, 4


def animate(
    spec: Spec,
    out: Path,
    chosen: Simulator | None,
    policy: str,
    seed: int,
    steps: int,
    settings: Mapping[str, Any],
    progress: float | None = None,
    vec_normalize: Statistics = False,
) -> int:
    """Write the reset and at most `steps` steps to `out`, and return the number of steps."""
    check_destination(out, ".gif")
    name = spec.checked.name
    pictures: list[Array] = []
    simulator = shared_simulator({name: spec}, chosen)
    specs, settings = simulator.settle({name: spec}, settings)
    recording = play(
        specs,
        simulator,
        policy,
        1,
        seed,
        settings,
        steps=steps,
        pictures=pictures,
        progress=progress,
        vec_normalize=vec_normalize,
    )
    paid, length = replay(specs[name], recording, progress or 0.0), len(pictures) - 1
    note = f"{recording.policy}, seed {seed}" + f", progress {progress or 0:g}" * reads_progress(
        spec
    )
    ending = next((key for key in ("terminated", "truncated") if recording.outcomes[key][-1]), "")

    # The user's matplotlibrc could turn on TeX, which would read names as commands.
    with matplotlib.style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        charts = Charts(paid, name, note, ending, len(pictures[0]))

        def frame(step: int) -> Image.Image:
            return _side_by_side(pictures[step], charts.draw(step))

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
    return length


def _side_by_side(world: Array, charts: Array) -> Image.Image:
    frame = Image.new("RGB", (world.shape[1] + charts.shape[1], len(charts)), "white")
    frame.paste(Image.fromarray(world))
    frame.paste(Image.fromarray(charts), (world.shape[1], 0))
    return frame

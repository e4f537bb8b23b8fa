"""What `tune` leaves in its folder: the spec, the findings as JSON, and a page."""

import json
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from itertools import count
from math import ceil
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from pydantic_core import to_json

from rewardlang.files import write_all
from rewardlang.plots.style import BLUE, MUTED, ORANGE, styled, wrapped
from rewardlang.spec import Spec
from rewardlang.studies.fingerprint import digest
from rewardlang.studies.results import EARLIER, FORMAT
from rewardlang.studies.statistics.summaries import number
from rewardlang.studies.tuning.outcome import Influence, Tuned

_PAGE, _DATA = "tuning.html", "tuning.json"
_MOST_PANELS = 12
HEADINGS = ("setting", "original", "best candidate", "importance", "best 25% of trials", "searched")


def claim_folder(folder: Path) -> None:
    """Refuse a folder whose files would be overwritten."""
    taken = [name for name in (_DATA, _PAGE) if (folder / name).exists()]
    if taken and not (taken[0] == _DATA and b'"influences"' in (folder / _DATA).read_bytes()):
        raise ValueError(f"{folder} already has a `{taken[0]}` that `tune` did not write")


def write(found: Tuned, original: Spec, title: str, folder: Path) -> Tuned:
    """The spec replaces no text but a search's copy of the original: any may be the user's own."""
    earlier = {n: (folder / n).read_bytes() for n in (_DATA, _PAGE) if (folder / n).exists()}
    same = [text := found.spec.source.encode()]
    if b'"verdict": "no_gain"' in earlier.get(_DATA, b""):
        same.append(original.source.encode())
    names = (folder / f"tuned{f'-{n}' * (n > 1)}.reward" for n in count(1))
    path = next(name for name in names if not name.exists() or name.read_bytes() in same)
    found = replace(found, files={"spec": path, "page": folder / _PAGE})
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters.update(number=number, shown=shown)
    page = templates.get_template("tuning.html.jinja").render(
        found=found, title=title, headings=HEADINGS, rows=rows(found), image=_image(found)
    )
    data = to_json({"format": FORMAT, **found.summary()}, indent=1, inf_nan_mode="null")
    if earlier.get(_DATA, data) != data:
        kept = folder / EARLIER / f"tuning-{digest(earlier[_DATA].hex())}"
        write_all({kept / name: content for name, content in earlier.items()})
    write_all({folder / _DATA: data, path: text, folder / _PAGE: page.encode()})
    return found


def rows(found: Tuned) -> Iterator[list[str]]:
    """Which params mattered, under `HEADINGS`."""
    for each in found.influences:
        dimension, best = each.dimension, each.best
        if dimension.choices:
            searched = ", ".join(map(shown, dimension.choices))
            liked = ", ".join(dict.fromkeys(map(shown, best)))
        else:
            searched = f"{shown(dimension.low)} to {shown(dimension.high)}, {dimension.scale}"
            numbers = sorted(value for value in best if isinstance(value, int | float))
            liked = " to ".join(dict.fromkeys(map(shown, numbers[:1] + numbers[-1:])))
        winner = shown(found.winner.values[dimension.label]) if found.winner else ""
        share = "" if each.share is None else f"{each.share:.0%}"
        yield [dimension.label, shown(dimension.original), winner, share, liked, searched]


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.8g}"
    return "default" if value is None else json.dumps(value, default=str).strip('"')


def _image(found: Tuned) -> str | None:
    if not (influences := found.influences[:_MOST_PANELS]):
        return None
    columns = min(len(influences), 2)
    lines = ceil(len(influences) / columns)
    with styled():
        figure = Figure((3.7 * max(columns, 1.5), 2.4 * lines + 0.5), layout="constrained")
        for index, each in enumerate(influences, 1):
            axes = figure.add_subplot(lines, columns, index)
            _draw(axes, each, found)
        figure.supylabel(wrapped(found.measure.label, 30 * lines), size=10)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
        figure.savefig(file := BytesIO(), format="png")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"


def _draw(axes: Any, influence: Influence, found: Tuned) -> None:
    dimension = influence.dimension
    kinds = {"finished": "trained in full", "stopped": "stopped early", "skipped": "skipped"}
    for status, label in kinds.items():
        places = {
            trial: place
            for trial in found.trials
            if trial.status == status
            if (place := dimension.position(trial.values[dimension.label])) is not None
        }
        if status == "skipped":  # They have no score, so they lie along the foot.
            style = {"marker": "|", "color": ORANGE, "transform": axes.get_xaxis_transform()}
            heights = [0.02] * len(places)
        else:
            style = {"marker": "o", "color": BLUE if status == "finished" else MUTED}
            style |= {} if status == "finished" else {"fillstyle": "none"}
            heights = [trial.scores[-1] for trial in places]
        axes.plot([*places.values()], heights, linestyle="", label=label, **style)
    ticks = range(len(dimension.choices)) or (0, 1 / 3, 2 / 3, 1)
    axes.set_xticks(ticks, [wrapped(shown(dimension.value(tick)), 12) for tick in ticks])
    axes.set_xlabel(wrapped(dimension.label, 40))

"""The reward and its terms against one or two of their inputs."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from rewardlang.fields import Grid
from rewardlang.fields._legend import XY
from rewardlang.ir.formulas import assemble
from rewardlang.ir.graph import Node
from rewardlang.plots.fields import climb_caption
from rewardlang.plots.held_inputs import History
from rewardlang.plots.input_parts import InputPart
from rewardlang.plots.maps import aspect_of
from rewardlang.plots.panels import draw_scene, draw_term, map_of, plane_of
from rewardlang.plots.probe import Probe
from rewardlang.plots.sheet import Panel, Sheet, check_count, unbroken
from rewardlang.plots.sweeps import Sweep, asked, chosen
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import listing, nearest_or_all

_REWARD = "reward"
_MOST_NUMBERS, _MOST_HELD = 12, 30


_Sweeps = Mapping[str, Sequence[Sweep]]


def term_sheet(
    histories: Mapping[str, History],
    paths: Sequence[str],
    over: Sequence[str],
    at: Mapping[str, Any],
) -> Sheet:
    """With no `paths`, the reward and each term, or of several specs the rewards alone."""
    is_alone = len(histories) == 1
    panels: list[Panel] = []
    scenes: list[Panel] = []
    held: list[str] = []
    grids: list[Grid] = []
    for spec_name, history in histories.items():
        nodes = _nodes(history.spec, paths or [_REWARD] * (not is_alone))
        probe = Probe(history, nodes, at)
        sweeps = _sweeps(probe, list(nodes), over, keep_all=bool(paths))
        for name, varied in sweeps.items():
            title = name if is_alone else f"{spec_name}: {name}" if paths else spec_name
            panels.append(partial(draw_term, probe=probe, name=name, title=title, sweeps=varied))
            grids += filter(None, [map_of(probe, name, varied)])
        scenes += _scene_panel(probe, sweeps)
        held += _held(probe, sweeps)
    check_count(len(panels), "--term to choose some")
    parts = [part for history in histories.values() for part in history.spec.model.components]
    held = list(dict.fromkeys(held))
    if len(held) > _MOST_HELD:
        held[_MOST_HELD:] = [f"and {len(held) - _MOST_HELD} more"]
    sentences = [
        next(iter(histories.values())).origin,
        "Terms are weighted.",
        "A potential is γΦ(s′) − Φ(s)." * any(part.kind == "potential" for part in parts),
        climb_caption(grids) * bool(grids),
        f"Inputs not on a panel's axes are held: {'; '.join(map(unbroken, held))}." * bool(held),
    ]
    aspect = (
        max(aspect_of(grid, grid.axes == XY) for grid in grids) if len(grids) == len(panels) else 1
    )
    return Sheet(
        ", ".join(histories), scenes[:1] + panels, " ".join(filter(None, sentences)), aspect
    )


def _sweeps(probe: Probe, names: Sequence[str], over: Sequence[str], keep_all: bool) -> _Sweeps:
    if not over:
        return {name: chosen(probe, name, probe.reach(name)) for name in names}
    sweeps, read = asked(probe, over, max(map(probe.reach, names))), probe.reads(*names)
    for sweep in sweeps:
        if (whole := sweep.place._replace(part=())) not in read:
            raise ValueError(
                f"no plotted term of {probe.history.spec.checked.name} reads `{whole}`; "
                f"the inputs read are: {listing(read) or 'none'}"
            )
    varied = {sweep.place._replace(part=()) for sweep in sweeps}
    # A term that reads none of them would be a blank panel.
    return {name: sweeps for name in names if keep_all or varied & {*probe.reads(name)}}


def _nodes(spec: Spec, paths: Sequence[str]) -> dict[str, Node]:
    model = spec.model
    formulas = assemble(model, spec.checked.origins)
    # A term that is itself called `reward` goes by its full name.
    called = {path: f"terms.{path}" if path == _REWARD else path for path in model.by_path}
    known = {_REWARD: formulas.reward}
    known |= {name: formulas.references[f"terms.{path}"] for path, name in called.items()}
    known |= {name: node for name, node in formulas.metrics.items() if name not in known}
    names = [unicodedata.normalize("NFC", path) for path in paths]
    for name in names:
        if name not in known:
            raise ValueError(f"there is no term `{name}`; {nearest_or_all(name, known)}")
    if not names:
        kept = [called[path] for path in spec.terms if path not in model.dropped]
        names = [_REWARD, *(path for path in kept if known[path] is not formulas.reward)]
    return {name: known[name] for name in names}


def _scene_panel(probe: Probe, sweeps: _Sweeps) -> list[Panel]:
    """A picture of where everyone stands, if that matters and no other panel shows it."""
    planes = [plane for varied in sweeps.values() if (plane := plane_of(varied))]
    for place in probe.reads(*sweeps):
        declared = place.declared
        is_crowd = declared.table and declared.name.endswith(".position") and declared.rows
        kindred = probe.history.kindred(declared)
        if is_crowd and declared.type.length == 2 and not any(p in kindred for p in planes):
            extent = asked(probe, [str(InputPart(declared, 0, (0,)))], 1)
            return [partial(draw_scene, probe=probe, sweeps=extent)]
    return []


def _held(probe: Probe, sweeps: _Sweeps) -> list[str]:
    held = []
    for place in probe.reads(*sweeps):
        readers = [name for name in sweeps if place in probe.reads(name)]
        varied = set.intersection(*({sweep.place for sweep in sweeps[name]} for name in readers))
        value = probe.held(place)
        if value.size > _MOST_NUMBERS:
            is_sampled = place.declared.name in probe.history.sampled
            rest = "as sampled" if is_sampled else f"from {value.min():.4g} to {value.max():.4g}"
            held.append(f"{place} {rest}")
            set_here = [p for p in probe.changed if p.variable == place.variable]
            held += [f"{p} = {p.written(probe.held(p).squeeze())}"[:80] for p in set_here]
        elif not varied.issuperset(place.elements):
            held.append(f"{place} = {place.written(value)}")
    return held

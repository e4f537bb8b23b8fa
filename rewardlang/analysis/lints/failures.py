"""Searches for steps on which a reward is NaN or infinite."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rewardlang.analysis.intervals.conditions import square_base
from rewardlang.analysis.lints.player import ROWS, Player, Scene
from rewardlang.analysis.lints.scenes import Scenes, blend, per_episode
from rewardlang.analysis.lints.subject import Subject
from rewardlang.ir import graph
from rewardlang.ir.graph import Node, Variable
from rewardlang.runtime.batch import Array

_LONGEST_EPISODE, _STEPS_PER_TERM, _CROSSINGS, _HALVINGS = 6, 12, 24, 56


class Failure(NamedTuple):
    """One step, and which of the player's roots to blame for it."""

    root: int
    rows: Mapping[str, int]
    arrays: dict[Variable, Array]


def failures(subject: Subject, player: Player) -> Iterator[Failure]:
    """The player's first root is the reward, and the others are terms."""
    for rows in (ROWS, 1, 0) if player.tables else (ROWS,):
        scenes = Scenes(player, rows)
        for _ in range(3 if rows == ROWS else 1):
            yield from _failing(player, _episodes(player, scenes), rows)
    for episodes in _crossings(subject, player):
        yield from _failing(player, episodes, ROWS)


def _episodes(player: Player, scenes: Scenes) -> list[Scene]:
    rng, episode = scenes.rng, [scenes.draw()]
    length = _LONGEST_EPISODE if player.memories else player.depth + 1
    # Without a memory, nothing but `step` tells a late step from an early one.
    late = np.maximum(np.round(rng.choice([0.0, 100.0, *scenes.hints], scenes.size)) - length, 0)
    late *= (rng.random(scenes.size) < 0.5) & (not player.memories)
    for step in range(1, length + 1):
        ends = {flag: rng.random(scenes.size) < 0.15 for flag in ("terminated", "truncated")}
        moved = scenes.after(episode[-1], scenes.varying, odds=0.7)
        stays = rng.random(scenes.size) < 0.15
        moved |= {name: blend(stays, episode[-1][name], moved[name]) for name in scenes.varying}
        episode.append(moved | ends | {"step": late + step})
    return episode


def _failing(player: Player, episode: list[Scene], rows: int) -> Iterator[Failure]:
    playback = player.play(episode, rows)
    going = np.ones(playback.values.shape[-1], np.bool_)
    counts = Counter[int]()
    for step, scene in enumerate(episode[1:]):
        broken = ~np.isfinite(playback.values[step])
        # An episode that begins late still remembers its reset for a while.
        is_real = going & ((scene["step"] == step + 1) | (step >= player.depth))
        broken &= broken[0] & is_real
        broken[0] &= ~broken[1:].any(axis=0)
        for root in np.flatnonzero(broken.any(axis=1)).tolist():
            for row in np.flatnonzero(broken[root])[: _STEPS_PER_TERM - counts[root]]:
                counts[root] += 1
                leaves = graph.variables([player.roots[root]])
                read = {leaf.data: playback.read[step][leaf.data][row : row + 1] for leaf in leaves}
                yield Failure(root, playback.rows, read)
        going &= ~(scene["terminated"] | scene["truncated"])


def _crossings(subject: Subject, player: Player) -> Iterator[list[Scene]]:
    """Episodes on which a divisor or the like is exactly 0, found by bisection."""
    cores = list(dict.fromkeys(_cores(subject)))[:_CROSSINGS]
    if not cores:
        return
    probe, scenes = subject.playing(cores), Scenes(player)
    first, second = _episodes(player, scenes), _episodes(player, scenes)
    inputs, episodes = subject.model.inputs, np.arange(scenes.size)
    sliding = [
        name
        for name in probe.inputs
        if inputs[name].type.kind == "number" and not inputs[name].whole
    ]

    def at(share: Array, digits: int | None = None) -> list[Scene]:
        result = [dict(scene) for scene in first]
        for scene, other in zip(result, second, strict=True):
            for name in sliding:
                value = scene[name] + per_episode(share, scene[name]) * (other[name] - scene[name])
                value = value if digits is None else value.round(digits)
                scene[name] = np.clip(value, inputs[name].low, inputs[name].high)
        return result

    def side(share: Array) -> Array:
        signs: Array = np.sign(probe.play(at(share)).values[-1, episodes % len(cores), episodes])
        return signs

    near, far = np.zeros(scenes.size), np.ones(scenes.size)
    start = side(near)
    if not (start * side(far) < 0).any():
        return
    for _ in range(_HALVINGS):
        middle = (near + far) / 2
        is_before = side(middle) == start
        near, far = np.where(is_before, middle, near), np.where(is_before, far, middle)
    yield from (at(far, digits=6), at(far))


def _cores(subject: Subject) -> Iterator[Node]:
    """Single numbers that change sign where something must not be 0."""
    for node in graph.walk([subject.formulas.reward]):
        position = {"div": 1, "floordiv": 1, "mod": 1, "log": 0, "pow": 0}.get(node.op)
        if position is None or subject.ranges.of([node])[0].is_finite:
            continue
        core = node.args[position]
        while core.op in ("abs", "sqrt", "neg") or square_base(core):
            core = core.args[0]
        [bounds] = subject.ranges.of([core])
        if core.args and bounds.low < 0 < bounds.high:
            for axis in core.axes:
                core = graph.pick(core, axis, graph.ZERO)
            yield core

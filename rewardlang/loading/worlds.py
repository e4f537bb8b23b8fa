"""Worlds, found through the `rewardlang.worlds` entry point."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from importlib.resources.abc import Traversable
from typing import Any, Literal

import numpy as np

from rewardlang.syntax.diagnostics import error, followed_by, nearest_or_all
from rewardlang.syntax.source import Span

Policy = Callable[[Mapping[str, Any], "np.random.Generator"], Any]


@dataclass(frozen=True)
class World:
    """What a package registers under the `rewardlang.worlds` entry point.

    `inputs` is a `.reward` file of `input`, `let`, `def` and `assume` lines. The environment
    `env_id` gives their values from `reward_inputs()`. A baseline maps those values and a
    random generator to a batch of actions.

    A world that is laid out by a map names its default one as `maze`. Its environment takes a
    map's rows as the setting `maze`, and has the `Grid` as the attribute `maze`.
    `measure` is what a study judges it by, unless it says otherwise. `file_settings` take a file's
    path or its text: a study passes the text, so that it reaches every worker and an edit is seen.

    A `param` in `inputs` is a setting that the assumptions follow, with its default. Where one is
    not a setting itself, `facts` works it out from the settings and the spec's maps.
    """

    inputs: Traversable
    env_id: str
    baselines: Mapping[str, Policy] = field(default_factory=dict)
    maze: str | None = None
    measure: Literal["length", "env_return"] = "length"
    file_settings: tuple[str, ...] = ()
    facts: Callable[[Mapping[str, Any], Mapping[str, Any]], Mapping[str, Any]] | None = None


@cache
def _registered() -> dict[str, Any]:
    return {point.name: point for point in entry_points(group="rewardlang.worlds")}


def find_world(name: str, span: Span | None = None) -> World:
    if name not in _registered():
        hint = followed_by(nearest_or_all(name, _registered()), "A Gymnasium id goes in quotes.")
        raise error("unknown-world", f"there is no world `{name}`", span, hint)
    world: World = _registered()[name].load()
    return world


def world_names() -> list[str]:
    return sorted(_registered())


def all_worlds() -> dict[str, World]:
    return {name: find_world(name) for name in world_names()}

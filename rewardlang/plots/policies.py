"""The optimal actions of several rewards on one map, beside a baseline's."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rewardlang.plots.maps import aspect_of, draw_arrows, draw_map, mark_cells, thinning
from rewardlang.plots.sheet import Sheet, check_count
from rewardlang.plots.style import INK, ORANGE, wrapped
from rewardlang.rollouts.simulators import WorldLike, set_up
from rewardlang.runtime.batch import Array
from rewardlang.solver.solve import Optimum, Solution, solve
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import nearest_or_all
from rewardlang.wrappers.functions import FunctionsLike

_LOOP = "#aa00aa"


def policy_sheet(
    specs: Mapping[str, Spec],
    against: Spec | None,
    at: Mapping[str, Any],
    world: WorldLike | None = None,
    settings: Mapping[str, Any] | None = None,
    inputs: FunctionsLike = None,
) -> Sheet:
    """`at` may hold `progress`, and the memories whose states are to be shown."""
    check_count(len(specs) + 1, "fewer specs")
    simulator, _, settings = set_up([*specs.values(), *filter(None, [against])], world, settings)
    memory = dict(at)
    progress = memory.pop("progress", None)
    if not isinstance(progress, int | float | None):
        raise ValueError(f"progress must be a number from 0 to 1, not {progress}")
    solved = [
        solve(spec, against, world=world, inputs=inputs, settings=settings, progress=progress)
        for spec in specs.values()
    ]
    if (grid := solved[0].grid) is None:
        raise ValueError(f"the states of `{simulator.name}` are not cells of a map; see `solve`")
    known = ["progress", *(name for found in solved for name in found.memory)]
    for name in at.keys() - known:
        raise ValueError(f"here --at takes `progress` or a memory; {nearest_or_all(name, known)}")

    # The baseline's best policy depends on the discount.
    baselines = {found.discount: found for found in reversed(solved)}
    panels = [
        partial(_draw, found=found, optimum=optimum, rows=_rows(found, memory))
        for found, optimum in [(found, found.baseline) for found in baselines.values()]
        + [(found, found.spec) for found in solved]
    ]
    held = "; ".join(f"{name} = {str(value).lower()}" for name, value in at.items())
    sentences = [
        "Colour is the best discounted return. Arrows are all the optimal actions, and a dot is "
        "staying put. An episode never acts from a white cell.",
        f"Shown at {held}." * bool(held),
        "A cell that has several states of memory shows the one reached soonest."
        * any(found.memory.keys() - memory.keys() for found in solved),
        thinning(grid),
        *(
            note.replace("--progress", "--at progress=P")
            for found in solved
            for note in found.notes
        ),
    ]
    caption = " ".join(dict.fromkeys(filter(None, sentences)))
    return Sheet(f"Optimal policies in {simulator.name}", panels, caption, aspect_of(grid), 2)


def _rows(found: Solution, memory: Mapping[str, Any]) -> Array:
    kept = np.ones(len(found.states), np.bool_)
    for name in memory.keys() & found.memory.keys():
        kept &= [np.array_equal(value, memory[name]) for value in found.memory[name]]
        if not kept.any():
            raise ValueError(f"{found.spec.name} never reaches {name} = {memory[name]}")
    return kept


def _draw(axes: Axes, found: Solution, optimum: Optimum, rows: Array) -> None:
    grid, moves = found.grid, found.moves
    assert grid is not None
    assert moves is not None

    def laid(values: Array) -> Array:
        return replace(found, states=found.states[rows]).on_grid(values[rows])

    def cells_of(chosen: Any) -> Array:
        return np.isin(np.arange(grid.floor.size), found.states[chosen]).reshape(grid.shape)

    draw_map(axes, grid, laid(optimum.values))
    optimal, differs = laid(optimum.optimal), laid(found.differing) & (optimum is found.spec)
    for cells, colour in ((~differs, INK), (differs, ORANGE)):
        for action, move in enumerate(moves):
            if move.any():
                draw_arrows(axes, grid, cells & optimal[..., action], move, colour)
            else:
                mark_cells(axes, grid, cells & optimal[..., action], 0.3, color=colour, lw=0)
    if differs.any():
        axes.scatter([], [], 30, ORANGE, marker=">", label="not the baseline's actions")
    loops = cells_of([state for loop in optimum.fate.loops for state in loop.states])
    ring: dict[str, Any] = {"facecolors": "none", "edgecolors": _LOOP, "linewidths": 1.5}
    mark_cells(axes, grid, loops, 0.95, label="stays for ever", **ring)
    axes.set_title(f"{wrapped(optimum.name, 38, 2)}\n{_verdict(found, optimum)}")


def _verdict(found: Solution, optimum: Optimum) -> str:
    if optimum is found.baseline:
        return f"the baseline, at γ = {found.discount}"
    if found.verdict == "differ":
        share = f"{found.differing.sum():,} of {len(found.states):,}"
        return f"differs in {share} states; regret {found.regret:.3g}"
    if found.verdict == "undecided":
        return f"too close to tell in {found.undecided.sum():,} states"
    return "agrees in every state"

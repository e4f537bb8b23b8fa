"""Prints what `solve` found."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from rewardlang.cli.output import counted, print_table, say
from rewardlang.solver.finite_worlds import place_name
from rewardlang.solver.solve import Loop, Optimum, Solution

_SHOWN, _MOST_IN_JSON = 3, 100


def summary(found: Solution) -> dict[str, Any]:
    return {
        "verdict": found.verdict,
        "discount": found.discount,
        "states": len(found.states),
        "differing": int(found.differing.sum()),
        "undecided": int(found.undecided.sum()),
        "regret": found.regret,
        "least_regret": found.least_regret,
        "spec": _optimum(found, found.spec),
        "baseline": _optimum(found, found.baseline),
        "differences": [
            {
                **_state(found, row),
                "spec": _actions(found, found.spec, row),
                "baseline": _actions(found, found.baseline, row),
            }
            for row in np.flatnonzero(found.differing)[:_MOST_IN_JSON]
        ],
        "notes": found.notes,
    }


def print_solution(found: Solution) -> None:
    total, differing, undecided = len(found.states), found.differing.sum(), found.undecided.sum()
    states = counted(total, "reachable state")
    if found.verdict == "differ":
        say(f"differ: the optimal actions are not the baseline's in {differing:,} of {states}")
    elif found.verdict == "agree":
        say(f"agree: the optimal actions are the baseline's in all {states}")
    else:
        say(f"undecided: the optimal actions agree in {total - undecided:,} of {states}")
    if undecided:
        say(f"  in {undecided:,}, rounding hides which action is best; a higher discount may help")
    lost, least = f"{found.regret:.4g}", f"{found.least_regret:.4g}"
    amount = lost if lost == least else f"{least} to {lost}, as ties are broken,"
    best = f"{found.baseline.start_value:.4g}"
    say(f"regret: {amount} where the baseline's best return is {best} (γ = {found.discount})")
    worst = ", with ties broken in the worst way" * (lost != least)
    for title, optimum in (("spec", found.spec), ("baseline", found.baseline)):
        say(f"\n{title}: {optimum.name}{worst * (title == 'spec')}")
        for line in _fate(found, optimum):
            say(f"  {line}")
    if differing:
        rows = [
            [_named(found, row)]
            + [", ".join(_actions(found, optimum, row)) for optimum in (found.spec, found.baseline)]
            for row in np.flatnonzero(found.differing)[:_SHOWN]
        ]
        print_table(["at", "spec", "baseline"], rows, "\nThe differences nearest the start")
    for note in found.notes:
        say(f"note: {note}")


def _fate(found: Solution, optimum: Optimum) -> Iterator[str]:
    fate = optimum.fate
    ends = [
        place_name(found.grid, state) + _share(chance) for state, chance in fate.endings.items()
    ]
    if fate.steps is not None:
        steps = f"{fate.steps:,.1f}".removesuffix(".0")
        mean = "" if fate.steps.is_integer() else " on average"
        yield f"finishes in {steps} step{'s' * (steps != '1')}{mean}, at {_some(ends, _SHOWN)}"
    else:
        yield f"may finish, at {_some(ends, _SHOWN)}" if ends else "never finishes"
    for loop in fate.loops[:_SHOWN]:
        yield _loop(found, loop)
    if fate.loops[_SHOWN:]:
        elsewhere = 1 - fate.finishes - sum(loop.chance for loop in fate.loops[:_SHOWN])
        yield f"or stays somewhere else{_share(elsewhere)}"


def _loop(found: Solution, loop: Loop) -> str:
    places = list(
        dict.fromkeys(place_name(found.grid, int(found.states[row])) for row in loop.states)
    )
    where = f"{'rests at' if len(places) == 1 else 'loops through'} {_some(places, 8)}"
    paid = [f"{path} {rate:+.4g}" for path, rate in loop.terms.items() if rate]
    return f"{where}{_share(loop.chance)}, paid {', '.join(paid) or 'nothing'} a step"


def _some(places: list[str], most: int) -> str:
    return ", ".join(places[:most]) + f" and {len(places) - most:,} more" * (len(places) > most)


def _share(chance: float) -> str:
    return "" if chance == 1 else f" [{100 * chance:.3g}%]"


def _named(found: Solution, row: int) -> str:
    memory = (f" {name}={values[row].tolist()}" for name, values in found.memory.items())
    return place_name(found.grid, int(found.states[row])) + "".join(memory)


def _actions(found: Solution, optimum: Optimum, row: int) -> list[str]:
    return list(compress(found.actions, optimum.optimal[row]))


def _optimum(found: Solution, optimum: Optimum) -> dict[str, Any]:
    fate = optimum.fate
    return {
        "name": optimum.name,
        "start_value": optimum.start_value,
        "finishes": fate.finishes,
        "steps": fate.steps,
        "endings": [{**_place(found, end), "chance": p} for end, p in fate.endings.items()],
        "loops": [
            {**vars(loop), "states": [_state(found, row) for row in loop.states]}
            for loop in fate.loops
        ],
    }


def _state(found: Solution, row: int) -> dict[str, Any]:
    memory = {name: values[row].tolist() for name, values in found.memory.items()}
    return _place(found, int(found.states[row])) | ({"memory": memory} if memory else {})


def _place(found: Solution, state: int) -> dict[str, Any]:
    return {"state": state} | ({"cell": divmod(state, found.grid.shape[1])} if found.grid else {})

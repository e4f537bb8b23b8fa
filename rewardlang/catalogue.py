"""What there is to start from: the library, and what each world lets a spec read."""

import tomllib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rewardlang.ir.components import BUILT_IN_INPUTS, Input
from rewardlang.ir.unrolling import Numbers
from rewardlang.loading.library import LIBRARY, library_names
from rewardlang.rollouts.simulators import Simulator
from rewardlang.spec import DEFAULT_DISCOUNT, parse
from rewardlang.syntax import tree
from rewardlang.syntax.parser import parse_file
from rewardlang.syntax.source import Source

# More bounds than this are summed up by the widest.
_LISTED_BOUNDS = 8


class InputLine(NamedTuple):
    name: str
    type: str
    range: str


def library_specs() -> dict[str, str]:
    """Each spec's name, and the comment that it opens with."""
    texts = {name: _library_text(name, ".reward") for name in [*library_names(), "std"]}
    return {name: text.partition("\n")[0].removeprefix("# ") for name, text in texts.items()}


def library_studies() -> dict[str, str]:
    names = library_names(".toml")
    return {name: tomllib.loads(_library_text(name, ".toml"))["title"] for name in names}


def inputs_of(simulator: Simulator) -> list[InputLine]:
    return [
        InputLine(
            # A Gymnasium space's parts are read as they are found: `obs[0]`, `obs["a key"]`.
            name if simulator.world else str(declared.source),
            f"{declared.type}{' per row' * bool(declared.table)}",
            _range(declared),
        )
        for name, declared in _declared(simulator).items()
    ]


def definitions_of(simulator: Simulator) -> list[str]:
    """The values and functions that a world works out from its inputs."""
    if simulator.world is None:
        return []
    file = parse_file(Source.from_text(simulator.world.inputs.read_text(encoding="utf-8")))
    return [
        statement.name.value
        if isinstance(statement, tree.Let)
        else f"{statement.name.value}({', '.join(p.name.value for p in statement.parameters)})"
        for statement in file.statements
        if isinstance(statement, tree.Let | tree.Def)
    ]


def starter(simulator: Simulator) -> str:
    """The text of a first spec, with what it can read in a comment."""
    readable = [
        *(
            f"{name}: {kind} in {ends}".removesuffix(" in ")
            for name, kind, ends in inputs_of(simulator)
        ),
        *definitions_of(simulator),
        "terminated, truncated, step, progress",
    ]
    header = "\n#   ".join(
        ["# Each of these is its value after the step, and prev(…) before:", *readable]
    )
    opening = f"{_world_line(simulator)}\ndiscount {DEFAULT_DISCOUNT}\n\n"
    if simulator.world is None:
        return f"{opening}{header}, env_reward\n{_first_terms(simulator)}"
    own = [name for name in library_names() if name.startswith(f"{simulator.name}/")]
    simplest = min((_library_text(name, ".reward") for name in own), key=len, default=None)
    body = simplest or f"{opening}term survival = not terminated\n"
    return f"{body}\n{header}\n"


def _first_terms(simulator: Simulator) -> str:
    text = "# Anything else needs a line such as `input speed: number from info.speed`.\n\n"
    text += (
        "# The environment's own reward, for you to replace with terms.\nterm task = env_reward\n"
    )
    action = _declared(simulator).get("action")
    if action and not action.table:
        text += "\nparam smoothness = 0.01 in [0, 1]\n"
        change = "action != prev(action)" if action.whole else "abs(action - prev(action))"
        change = change if action.type.length is None else f"mean({change})"
        text += f"term jitter weight -smoothness = {change}\n"
    return f"{text}\n# Logged, but not part of the reward.\nmetric original = env_reward\n"


def _world_line(simulator: Simulator) -> str:
    return f"world {simulator.name}" if simulator.world else f'world "{simulator.env_id}"'


def _declared(simulator: Simulator) -> dict[str, Input]:
    inputs = parse(f"{_world_line(simulator)}\nterm nothing = 0").model.inputs
    return {name: declared for name, declared in inputs.items() if name not in BUILT_IN_INPUTS}


def _range(declared: Input) -> str:
    if declared.type.kind != "number":
        return ""
    low, high = _bound(declared.low, min), _bound(declared.high, max)
    return "" if (low, high) == ("-inf", "inf") else f"[{low}, {high}]"


def _bound(bound: Numbers, widest: Callable[[list[float]], float]) -> str:
    values = np.atleast_1d(bound).tolist()
    if len(set(values)) == 1 or len(values) > _LISTED_BOUNDS:
        return f"{widest(values):g}"
    return f"[{', '.join(f'{value:g}' for value in values)}]"


def _library_text(name: str, suffix: str) -> str:
    return (LIBRARY / f"{name}{suffix}").read_text(encoding="utf-8")

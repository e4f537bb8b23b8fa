"""A checked spec, as frozen models. Two specs are equal when these are."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, InstanceOf

from rewardlang.fields import Grid
from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node
from rewardlang.ir.lookups import Field
from rewardlang.ir.unrolling import Numbers


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)


class ValueType(NamedTuple):
    kind: Literal["bool", "number", "enum"]
    length: int | None = None
    options: tuple[str, ...] = ()
    # Of a vector's elements. A quaternion is four numbers that can be read only by these.
    names: tuple[str, ...] = ()
    is_quaternion: bool = False

    @property
    def axes(self) -> tuple[Axis, ...]:
        return () if self.length is None else (graph.lane(self.length),)

    def __str__(self) -> str:
        if self.kind == "enum":
            return f"enum({', '.join(self.options)})"
        if self.length is None:
            return self.kind
        if self.is_quaternion:
            return f"quaternion({''.join(self.names)})" if self.names else "quaternion"
        size = f"({', '.join(self.names)})" if self.names else f"[{self.length}]"
        return f"vector{size}" + (" of bool" if self.kind == "bool" else "")


NUMBER, BOOL = ValueType("number"), ValueType("bool")


def quaternion(order: str) -> ValueType:
    """With no order, any quaternion."""
    return ValueType("number", 4, names=tuple(order), is_quaternion=True)


@dataclass(frozen=True)
class Range:
    """A slice. As a tuple, `0:3:1` would equal the list of subscripts `[0, 3, 1]`."""

    start: int | None
    stop: int | None
    step: int | None


# A key or attribute name, or the subscripts between one pair of brackets.
PathStep = str | tuple[int | Range | tuple[int, ...], ...]


class SourcePath(NamedTuple):
    """Where in `obs`, `action`, `info` or `env` an input is found."""

    root: str
    steps: tuple[PathStep, ...] = ()

    def child(self, step: PathStep) -> "SourcePath":
        return SourcePath(self.root, (*self.steps, step))

    def __str__(self) -> str:
        return self.root + "".join(map(_step_text, self.steps))


def _step_text(step: PathStep) -> str:
    if isinstance(step, str):
        return f".{step}" if step.isidentifier() else f'["{step}"]'
    parts = [
        ":".join("" if end is None else str(end) for end in astuple(part)).removesuffix(":")
        if isinstance(part, Range)
        else str(list(part) if isinstance(part, tuple) else part)
        for part in step
    ]
    return f"[{', '.join(parts)}]"


class Input(_Frozen):
    """One array that a reward is given: a whole input, a field of a record or a table's column."""

    name: str
    type: ValueType
    table: str = ""
    rows: int | None = None
    low: Numbers = -math.inf
    high: Numbers = math.inf
    whole: bool = False
    # Declared not to change within an episode. Analyses rely on it; nothing enforces it.
    constant: bool = False
    source: SourcePath | None = None
    start: Numbers | None = None

    @property
    def is_action(self) -> bool:
        return (self.source.root if self.source else self.name.partition(".")[0]) == "action"

    @property
    def ndim(self) -> int:
        """Without the batch axis."""
        return bool(self.table) + (self.type.length is not None)

    def leaf(self, row: Axis | None = None) -> Node:
        rows = [row or Axis(0, table=self.table)] if self.table else []
        axes = [*rows, *self.type.axes]
        return graph.variable(self.name, axes=axes, is_bool=self.type.kind == "bool")


FLAGS = ("terminated", "truncated")
BUILT_IN_INPUTS = {
    declared.name: declared
    for declared in (
        Input(name="terminated", type=BOOL, start=0),
        Input(name="truncated", type=BOOL, start=0),
        Input(name="step", type=NUMBER, low=1, whole=True, start=0),
        Input(name="env_reward", type=NUMBER, start=0),
        Input(name="progress", type=NUMBER, low=0, high=1),
    )
}


class Param(_Frozen):
    name: str
    value: Numbers
    low: Numbers = -math.inf
    high: Numbers = math.inf


class Memory(_Frozen):
    leaf: Node
    start: Node
    next: Node


def maker_of(memory: str) -> str | None:
    """The function, such as `once`, whose memory has this name; None for a declared one."""
    return memory[1:].partition(" ")[0] if memory.startswith("(") else None


class Component(_Frozen):
    """A term or potential, which has a value, or a group or blend, which has members."""

    path: str
    kind: Literal["term", "potential", "group", "blend"]
    weight: Node
    value: Node | None = None
    neutral: float = 0.0
    members: tuple["Component", ...] = ()

    def walk(self) -> Iterator["Component"]:
        yield self
        for member in self.members:
            yield from member.walk()

    @property
    def leaves(self) -> list[str]:
        return [part.path for part in self.walk() if part.value is not None]


class Ablation(_Frozen):
    drops: tuple[str, ...]
    # A map is set to its rows.
    settings: dict[str, Numbers | tuple[str, ...]]


class Objective(NamedTuple):
    """How the steps of a metric become an episode's score, and which way is better."""

    over: Literal["sum", "mean", "last", "max"] = "sum"
    better: Literal["higher", "lower"] = "higher"


class Model(_Frozen):
    world: str | None
    world_is_gymnasium: bool
    discount: float | None
    inputs: dict[str, Input]
    params: dict[str, Param]
    maps: dict[str, InstanceOf[Grid]]
    fields: dict[str, InstanceOf[Field]]
    memories: dict[str, Memory]
    components: tuple[Component, ...]
    dropped: frozenset[str]
    reward: Node | None
    # Each with its weight applied.
    costs: dict[str, Node]
    metrics: dict[str, Node]
    # Some of the metrics, in the order declared. A dict would not tell which is the first.
    objectives: tuple[tuple[str, Objective], ...]
    properties: dict[str, Node]
    ablations: dict[str, Ablation]
    # True on every real transition. They read no references.
    assumptions: tuple[Node, ...] = ()

    @property
    def by_path(self) -> dict[str, Component]:
        return {part.path: part for top in self.components for part in top.walk()}

    @property
    def param_values(self) -> dict[str, Numbers]:
        return {name: param.value for name, param in self.params.items()}

    def computing(self, metrics: Mapping[str, Node]) -> "Model":
        """With these metrics and nothing to pay, to run any expressions through episodes."""
        bare: dict[str, object] = {"components": (), "reward": None, "costs": {}, "objectives": ()}
        return self.model_copy(update={**bare, "properties": {}, "metrics": dict(metrics)})

    def is_dropped(self, component: Component) -> bool:
        return self.dropped.issuperset(component.leaves)

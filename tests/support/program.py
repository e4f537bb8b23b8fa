"""A spec as the tests see it: statements as data, expressions as text in Python's syntax."""

from dataclasses import dataclass, replace

from .schema import INPUTS


def clause(word, value):
    return "" if value is None else f" {word} {value}"


@dataclass(frozen=True)
class Param:
    name: str
    value: float | list[float]

    def __str__(self):
        return f"param {self.name} = {self.value}"


@dataclass(frozen=True)
class Let:
    name: str
    value: str

    def __str__(self):
        return f"let {self.name} = {self.value}"


@dataclass(frozen=True)
class Def:
    name: str
    arguments: tuple[str, ...]
    defaults: dict[str, str]
    body: str

    def __str__(self):
        arguments = (f"{a}={self.defaults[a]}" if a in self.defaults else a for a in self.arguments)
        return f"def {self.name}({', '.join(arguments)}) = {self.body}"


@dataclass(frozen=True)
class Memory:
    name: str
    start: str
    next: str

    def __str__(self):
        return f"memory {self.name} start {self.start} next {self.next}"


@dataclass(frozen=True)
class Part:
    """A term or potential, with a value; or a group or blend, with members."""

    kind: str
    path: str
    weight: str | None = None
    value: str | None = None
    neutral: float | None = None
    members: tuple["Part", ...] = ()

    @property
    def name(self):
        return self.path.rpartition(".")[2]

    def walk(self):
        yield self
        for member in self.members:
            yield from member.walk()

    @property
    def leaves(self):
        return {part.path for part in self.walk() if not part.members}

    def reweighted(self, weights):
        weight = weights.get(f"{self.path}.weight", self.weight)
        members = tuple(member.reweighted(weights) for member in self.members)
        return replace(self, weight=None if weight is None else str(weight), members=members)

    def __str__(self):
        head = f"{self.kind} {self.name}{clause('weight', self.weight)}"
        if not self.members:
            return f"{head}{clause('neutral', self.neutral)} = {self.value}"
        body = "".join(f"    {line}\n" for m in self.members for line in str(m).splitlines())
        return f"{head} {{\n{body}}}"


@dataclass(frozen=True, repr=False)
class Program:
    discount: float
    declarations: tuple[Param | Let | Def | Memory, ...]
    parts: tuple[Part, ...]
    final: str | None = None
    dropped: frozenset[str] = frozenset()

    @property
    def text(self):
        """The spec as written, before any drops."""
        lines = [f"input {name}: {kind}" for name, kind in INPUTS.items()]
        lines += [f"discount {self.discount}", *self.declarations, *self.parts]
        if self.final:
            lines.append(f"reward = {self.final}")
        return "".join(f"{line}\n" for line in lines)

    @property
    def by_path(self):
        return {part.path: part for top in self.parts for part in top.walk()}

    @property
    def params(self):
        return {d.name: d.value for d in self.declarations if isinstance(d, Param)}

    def without(self, *paths):
        return replace(self, dropped=self.dropped.union(*(self.by_path[p].leaves for p in paths)))

    def with_params(self, values):
        return replace(
            self,
            discount=values.get("discount", self.discount),
            declarations=tuple(
                Param(d.name, values[d.name]) if d.name in values else d for d in self.declarations
            ),
            parts=tuple(part.reweighted(values) for part in self.parts),
        )

    def __repr__(self):
        # Shown for a failure, without the inputs, which are the same every time.
        return "\n" + "".join(self.text.splitlines(keepends=True)[len(INPUTS) :])

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))

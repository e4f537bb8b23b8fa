"""Strategies for whole specs, and for edits to them."""

from dataclasses import dataclass, replace
from itertools import count

from hypothesis import strategies as st

from .expressions import Writer, tidy
from .program import Def, Let, Memory, Param, Part, Program
from .schema import BUILT_IN, INPUTS, LENGTHS, NOT_STATE, Table
from .scope import BOOL, EXACT, REAL, Kind, Name, Scope, names_in


@dataclass(frozen=True)
class Features:
    """What generated specs may contain. Narrow it with `dataclasses.replace`."""

    prev: bool = True
    state: bool = True  # memory, once and nested prev
    tables: bool = True
    std: bool = True
    containers: tuple[str, ...] = ("group", "blend")
    final: bool = True  # `reward =`
    # These are (fewest, most).
    declarations: tuple[int, int] = (0, 5)
    parts: tuple[int, int] = (1, 3)
    potentials: tuple[int, int] = (0, 1)
    depth: int = 3


EVERYTHING = Features()
STATELESS = Features(state=False)

DISCOUNTS = (0.5, 0.9, 0.99, 1.0)
WEIGHTS = (1.0, 2.0, 0.0, 0.25, 3.5)  # exact and not negative, so they also suit blends
VALUES = (*WEIGHTS, -1.0, -0.75)


def opening_scope(features):
    inputs = []
    for name, kind in (INPUTS | BUILT_IN).items():
        if features.tables or not isinstance(kind, Table):
            inputs += names_in(name, kind, frozenset(["transition"] if name in NOT_STATE else []))
    abilities = {
        "transition": True,
        "prev": features.prev,
        "nested prev": features.prev and features.state,
        "once": features.state,
    }
    return Scope(tuple(inputs), frozenset(name for name, on in abilities.items() if on))


class ProgramWriter(Writer):
    def __init__(self, draw, features):
        super().__init__(draw, features.std)
        self.features = features
        self.scope = opening_scope(features)
        self.numbers = count()

    def fresh(self, word):
        return f"{word}{next(self.numbers)}"

    def repeat(self, bounds, write):
        fewest, most = bounds
        return tuple(write() for _ in range(self.pick(range(fewest, most + 1))))

    def kind(self, sorts=("exact", "real", "bool")):
        return Kind(self.pick(sorts), self.pick([None, None, None, None, *LENGTHS]))

    def narrowed(self):
        """Some declarations promise less, so that `prev` and potentials can use them."""
        return self.pick([self.scope, self.scope.past(), self.scope.state()])

    def declaration(self):
        forms = [self.param, self.let, self.function] + [self.memory] * 2 * self.features.state
        declaration, name = self.pick(forms)()
        self.scope = self.scope.declaring(name)
        return declaration

    def param(self):
        name, kind = self.fresh("param"), self.kind(["exact"])
        values = [self.pick(VALUES) for _ in range(kind.length or 1)]
        return Param(name, values if kind.length else values[0]), Name(name, kind)

    def let(self):
        name, kind, scope = self.fresh("let"), self.kind(), self.narrowed()
        return Let(name, self.write(kind, scope, 2)), Name(name, kind, scope.allowed)

    def function(self):
        name, kind, scope = self.fresh("def"), self.kind(), self.narrowed().forbidding("once")
        a, b = Name("a", kind), Name("b", EXACT, has_default=self.one_in(2))
        defaults = {"b": self.literal(EXACT)} if b.has_default else {}
        body = self.write(kind, scope.binding(a, b), 2)
        return Def(name, ("a", "b"), defaults, body), Name(name, kind, scope.allowed, (a, b))

    def memory(self):
        name, kind = self.fresh("memory"), self.kind()
        start = self.write(kind, self.scope.forbidding("prev", "once"), 1)
        old = self.pick([name, f"prev({name})"] if self.features.prev else [name])
        if kind.sort == "bool":
            updates = [f"{old} or <same>", f"{old} != <same>"]
        else:
            updates = [f"{old} + <same>", f"{old} / 2 - <same>", f"max({old}, <same>)"]
        updates += [f"<same> if <bool_s> else {old}", "<same>"]
        update = tidy(self.fill(self.pick(updates), kind, self.scope, 1))
        return Memory(name, start, update), Name(name, kind)

    def weight(self, scope, in_blend=False):
        if self.one_in(3):
            return None
        if not self.one_in(3):
            return str(self.pick(WEIGHTS if in_blend else VALUES))
        if in_blend:
            # Exact, because a blend jumps to 0 where its weights sum to 0.
            return f"abs({self.write(EXACT, scope, 1)})"
        return self.pick(["1 - progress", "1 / (1 + step)", None]) or self.write(REAL, scope, 1)

    def part(self, prefix="", around=()):
        containers = self.features.containers if len(around) < 2 else ()
        kind = self.pick(["term"] * (2 + len(around)) + list(containers))
        path = prefix + self.fresh(kind)
        weight = self.weight(self.scope, in_blend=around[-1:] == ("blend",))
        if kind != "term":
            members = self.repeat((1, 3), lambda: self.part(f"{path}.", (*around, kind)))
            return Part(kind, path, weight, members=members)
        neutral = None if "blend" in around else self.pick([None, None, 1.0, -0.5])
        depth = max(self.features.depth - len(around), 1)
        value = self.write(self.pick([REAL, REAL, EXACT, BOOL]), self.scope, depth)
        return Part(kind, path, weight, value, neutral)

    def potential(self):
        scope = self.scope.state()
        value = self.write(REAL, scope, self.features.depth - 1)
        return Part("potential", self.fresh("potential"), self.weight(scope), value)

    def final(self, parts):
        leaf = self.pick([part for top in parts for part in top.walk() if not part.members])
        term = f"terms.{self.pick([leaf.path, leaf.name])}"
        forms = [
            "clip(total, -1, 1)",
            f"{term} if <bool> else total",
            f"tanh({term}) * (total - {term})",
            f"max(total, {term}) + <real>",
        ]
        return tidy(self.fill(self.pick(forms), REAL, self.scope, 1))

    def program(self):
        declarations = self.repeat(self.features.declarations, self.declaration)
        parts = self.repeat(self.features.parts, self.part)
        potentials = self.repeat(self.features.potentials, self.potential)
        final = self.final(parts) if self.features.final and parts and self.one_in(3) else None
        return Program(self.pick(DISCOUNTS), declarations, parts + potentials, final)


@st.composite
def programs(draw, features=EVERYTHING, **changes):
    """Well-typed specs, finite on every input from `transitions` and `episodes`."""
    return ProgramWriter(draw, replace(features, **changes)).program()


@st.composite
def variants(draw, program):
    """Paths to drop and values to set, for `without(*paths)` and `with_params(values)`."""
    paths = draw(st.lists(st.sampled_from(list(program.by_path)), max_size=3, unique=True))
    settable = {"discount": st.sampled_from(DISCOUNTS)}
    settable |= {f"{path}.weight": st.sampled_from(WEIGHTS) for path in program.by_path}
    for name, value in program.params.items():
        settable[name] = st.sampled_from(VALUES)
        if isinstance(value, list):
            settable[name] = st.lists(settable[name], min_size=len(value), max_size=len(value))
    return paths, draw(st.fixed_dictionaries({}, optional=settable))

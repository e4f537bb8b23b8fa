"""What an expression being generated may mention, and the type it must have."""

from dataclasses import dataclass, replace

from .schema import Bool, Number, Record, Vector


@dataclass(frozen=True)
class Kind:
    """`sort` is "bool", "exact" or "real"; `length` is None for a scalar.

    An exact number is a short binary fraction, the same in any order of evaluation. A real one may
    have been rounded, so it never reaches a comparison, a floor or any other jump.
    """

    sort: str
    length: int | None = None

    def of(self, sort):
        return Kind(sort, self.length)

    def accepts(self, other):
        return other == self or (self.sort == "real" and other == self.of("exact"))


BOOL, EXACT, REAL = Kind("bool"), Kind("exact"), Kind("real")


@dataclass(frozen=True)
class Name:
    """Something to mention. `kind` is a Kind, or an enum, record or table of the schema."""

    text: str
    kind: object
    needs: frozenset[str] = frozenset()
    arguments: tuple["Name", ...] = ()
    has_default: bool = False


def names_in(text, kind, needs=frozenset()):
    """The names that a value of a schema type offers."""
    match kind:
        case Number():
            return [Name(text, EXACT, needs)]
        case Bool():
            return [Name(text, BOOL, needs)]
        case Vector(length):
            return [Name(text, Kind("exact", length), needs)]
        case Record(fields):
            parts = [n for k, v in fields.items() for n in names_in(f"{text}.{k}", v, needs)]
            return [Name(text, kind, needs), *parts]
    return [Name(text, kind, needs)]


@dataclass(frozen=True)
class Scope:
    """`allowed` is a subset of "transition", "prev", "nested prev" and "once"."""

    inputs: tuple[Name, ...]
    allowed: frozenset[str]
    declared: tuple[Name, ...] = ()
    local: tuple[Name, ...] = ()

    def visible(self, names):
        return [name for name in names if name.needs <= self.allowed]

    def forbidding(self, *abilities):
        return replace(self, allowed=self.allowed - set(abilities))

    def declaring(self, *names):
        return replace(self, declared=(*self.declared, *names))

    def binding(self, *names):
        """Inside a generator or a def, where `once` would have to be kept row by row."""
        return replace(self, local=(*self.local, *names)).forbidding("once")

    def past(self):
        """Inside `prev`. The language does not say what `once` is at reset."""
        return self.forbidding("once", *(() if "nested prev" in self.allowed else ["prev"]))

    def state(self):
        """Inside a potential."""
        return replace(self, allowed=frozenset())

"""What real steps made of a spec's ranges, `constant`s, quaternions and assumptions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Kind = Literal["range", "constant", "quaternion", "assume"]


@dataclass(frozen=True)
class Breach:
    """A `claim` that was false on `count` steps. `values` are from one of them.

    That step is where a range or a unit length was missed by the most, `excess`, or else the first.
    Step 0 is the reset.
    """

    kind: Kind
    claim: str
    values: Mapping[str, Any]
    episode: int
    step: int
    count: int
    excess: float = 0.0


@dataclass(frozen=True)
class Audit:
    """Of so many `episodes` and `steps`. `unchecked` says why each such claim could not be held."""

    breaches: tuple[Breach, ...] = ()
    unchecked: Mapping[str, str] = field(default_factory=dict)
    episodes: int = 0
    steps: int = 0

    def __add__(self, later: "Audit") -> "Audit":
        """With further episodes, which are numbered on from these."""
        found = {breach.claim: breach for breach in self.breaches}
        for breach in later.breaches:
            new = replace(breach, episode=breach.episode + self.episodes)
            if old := found.get(new.claim):
                new = replace(new if new.excess > old.excess else old, count=old.count + new.count)
            found[new.claim] = new
        breaches = sorted(found.values(), key=lambda breach: breach.claim)
        sizes = self.episodes + later.episodes, self.steps + later.steps
        return Audit(tuple(breaches), {**later.unchecked, **self.unchecked}, *sizes)

    def lines(self) -> list[str]:
        """A sentence for each claim that is broken or could not be held."""
        return [*map(self._sentence, self.breaches)] + [
            f"`{claim}` could not be checked on these steps: {reason}."
            for claim, reason in self.unchecked.items()
        ]

    def _sentence(self, breach: Breach) -> str:
        values = ", ".join(f"`{name}` is {written(value)}" for name, value in breach.values.items())
        when = (
            f"{f'step {breach.step}' if breach.step else 'the reset'} of episode {breach.episode}"
        )
        which = "worst" if breach.kind in ("range", "quaternion") else "first"
        return (
            f"`{breach.claim}` is broken on {breach.count:,} of {self.steps:,} steps, "
            f"{which} at {when}{', where ' * bool(values)}{values}."
        )


def together(audits: Iterable[Audit]) -> Audit:
    """Those of several specs over the same episodes, with each claim once."""
    every = list(audits)
    found = {breach.claim: breach for audit in every[::-1] for breach in audit.breaches}
    unchecked = {claim: why for audit in every for claim, why in audit.unchecked.items()}
    breaches = tuple(found[claim] for claim in sorted(found))
    return replace(every[0], breaches=breaches, unchecked=unchecked) if every else Audit()


def written(value: Any) -> str:
    """As a spec would write it, with the digits that tell one float32 from the next."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, str):
        return f'"{value}"'
    return str(value) if isinstance(value, bool) else f"{value:z.9g}"

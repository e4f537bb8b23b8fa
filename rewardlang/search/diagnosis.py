"""Says what a reward teaches instead, and which term pays for it."""

from typing import Literal

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.search.verdict import Performance

Kind = Literal["ends_early", "stands_still", "repeats_a_cycle", "never_finishes", "other"]
_LONGEST_CYCLE, _ROUNDING = 400, 1e-9


def conduct(paid: Performance, wanted: Performance, seen: list[Array]) -> tuple[Kind, str]:
    """The kind of an exploit, and words that follow "teaches the agent to".

    `seen` has the features (step, feature) of an episode of each.
    """
    if paid.ends > 0.5 and (paid.length < 0.8 * wanted.length or wanted.ends < paid.ends - 0.5):
        steps = f"{paid.length:.0f} step{'s' * (round(paid.length) != 1)}"
        return "ends_early", f"end the episode early, after {steps} and not {wanted.length:.0f}"
    never = " and never finish" * (wanted.ends > paid.ends + 0.5)
    if seen and seen[0].size and paid.ends <= 0.5:
        reach = np.ptp(np.vstack(seen), axis=0)
        own, other = (each[:, reach > 0] / reach[reach > 0] for each in seen)
        late = own[len(own) // 2 :]
        if own.size and late.var(axis=0).sum() <= 0.05 * other.var(axis=0).sum():
            return "stands_still", f"stand still{never}"
        if own.size and (period := _period(late)):
            return "repeats_a_cycle", f"repeat a cycle of {period} steps{never}"
    return ("never_finishes", "never finish") if never else ("other", "work against the objective")


def _period(states: Array) -> int | None:
    """The least lag at which they are alike again, having differed at a shorter one."""
    lags = range(1, min(len(states) // 2, _LONGEST_CYCLE) + 1)
    # Unrelated states would be 1 apart.
    spread = 2 * states.var(axis=0).sum()
    gaps = [((states[lag:] - states[:-lag]) ** 2).sum(axis=1).mean() / spread for lag in lags]
    for index, gap in enumerate(gaps):
        if gap < 0.2 and max(gaps[: index + 1]) > 0.5 and gap <= min(gaps[index : index + 2]):
            return index + 1
    return None


def payer(paid: Performance, wanted: Performance) -> tuple[str | None, float, str]:
    """The term that favours the exploit most, by how much, and a sentence."""
    if paid.pay - wanted.pay <= _ROUNDING * max(abs(paid.pay), abs(wanted.pay)):
        same = f"both return {figure(paid.pay)}"
        return None, 0.0, f"The reward does not tell the two apart: {same}."
    gains = {path: value - wanted.terms[path] for path, value in paid.terms.items()}
    path = max(gains, key=gains.__getitem__)
    return (
        path,
        gains[path],
        f"The main cause is `{path}`: it gives this behaviour {figure(gains[path])} more than the "
        f"wanted one, and all terms together give it {figure(paid.pay - wanted.pay)} more.",
    )


def figure(value: float) -> str:
    return f"{value:z.0f}" if 100 <= abs(value) < 1e7 else f"{value:z.3g}"

"""How likely a uniform placement is to respect the safe distances."""

from math import acos, pi, sqrt

from scipy.special import bdtrc


def share_beyond(radius: float) -> float:
    """The share of the unit torus that lies at least `radius` from a point."""
    if radius >= sqrt(0.5):
        return 0.0
    disc = pi * radius**2
    if radius > 0.5:  # Four caps stick out of the square.
        disc -= 4 * (radius**2 * acos(0.5 / radius) - 0.5 * sqrt(radius**2 - 0.25))
    return max(0.0, 1 - disc)


def chance_of_at_least(successes: int, trials: int, chance: float) -> float:
    """The upper tail of the binomial distribution."""
    return float(bdtrc(successes - 1, trials, chance))

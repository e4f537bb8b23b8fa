"""The running sums of one environment's episode."""

from typing import NamedTuple

TALLY = "reward_tally"
Named = dict[str, float]


class Tally(NamedTuple):
    steps: int = 0
    terms: Named = {}  # noqa: RUF012
    metrics: Named = {}  # noqa: RUF012
    # False if the count began in the middle of the episode.
    is_whole: bool = True

    def after(self, terms: Named, metrics: Named) -> "Tally":
        terms = {name: self.terms.get(name, 0.0) + value for name, value in terms.items()}
        metrics = {name: self.metrics.get(name, 0.0) + value for name, value in metrics.items()}
        return Tally(self.steps + 1, terms, metrics, self.is_whole)

    def since(self, first: "Tally") -> tuple[Named, Named]:
        """The terms' sums and the metrics' means."""
        steps = max(1, self.steps - first.steps)
        return (
            {name: value - first.terms.get(name, 0.0) for name, value in self.terms.items()},
            {name: (v - first.metrics.get(name, 0.0)) / steps for name, v in self.metrics.items()},
        )

    def __deepcopy__(self, memo: object) -> "Tally":
        # Nothing changes it, and a VecEnv copies every info on every step.
        return self

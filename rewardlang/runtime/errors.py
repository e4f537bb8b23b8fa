"""The error for what goes wrong while a valid spec runs."""

from rewardlang.syntax.source import printable


class RewardError(ValueError):
    """An input is missing or has the wrong shape, or the reward is not finite in some `row`."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row

    def __str__(self) -> str:
        return printable(super().__str__())

    def at(self, place: str) -> "RewardError":
        """With a place that means more to the reader, such as an episode, instead of the row."""
        return RewardError(str(self).replace(f" in row {self.row}", f" {place}".rstrip(), 1))

"""The error for what goes wrong while a valid spec runs."""

from rewardlang.syntax.source import printable


class RewardError(ValueError):
    """An input is missing or has the wrong shape, or the reward is not finite."""

    def __str__(self) -> str:
        return printable(super().__str__())

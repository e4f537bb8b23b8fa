"""The error for what goes wrong while a valid spec runs."""


class RewardError(ValueError):
    """An input is missing or has the wrong shape, or the reward is not finite."""
